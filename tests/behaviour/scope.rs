//! Who sees what.

use std::fs;

use crate::support::claude::Chat;
use crate::support::{MEMCTL, User, run, succeeded};

#[test]
fn nothing_crosses_between_projects_and_global_facts_reach_all() {
    let user = User::new();
    let projects = ["a/api", "b/api", "a-api"].map(|name| user.repository(name));
    user.ok(&["add", "Every deploy needs a ticket"]);
    for (number, project) in projects.iter().enumerate() {
        assert!(
            user.at(project)
                .ok(&["add", "--id", "day", "--fact", &format!("We deploy on day {number}")])
                .contains("in project")
        );
        Chat::new(&user, &format!("c{number}"), project)
            .exchange(&format!("The deploy of {number} failed"), "Oh.");
    }
    for (number, project) in projects.iter().enumerate() {
        let mut found = user.at(project).search("deploy");
        found.sort();
        assert_eq!(
            found,
            [
                "Every deploy needs a ticket".into(),
                format!("The deploy of {number} failed"),
                format!("We deploy on day {number}")
            ]
        );
    }
    assert_eq!(user.search("deploy"), ["Every deploy needs a ticket"]);
    assert_eq!(user.shell().texts(&["search", "--all-projects", "deploy"]).len(), 7);
    assert_eq!(
        user.shell().texts(&["search", "--project", "a-api", "--kind", "turn", "deploy"]),
        ["The deploy of 2 failed"]
    );
    assert!(user.fails(&["search", "--project", "api", "deploy"]).contains("several projects"));
    assert!(user.fails(&["show", "day"]).contains("ambiguous"));
}

#[test]
fn private_life_is_not_injected_at_work() {
    let user = User::new();
    let project = user.repository("clinic-app");
    Chat::new(&user, "home", &user.home())
        .exchange("My diagnosis is diabetes", "I am sorry to hear it.");
    user.ok(&[
        "add",
        "--id",
        "d",
        "--category",
        "health",
        "--fact",
        "The diabetes diagnosis dates from May",
    ]);
    user.ok(&["pin", "d"]);
    user.ok(&["add", "--id", "d", "--fact", "The diabetes diagnosis dates from June"]);
    user.at(&project).ok(&[
        "add",
        "--id",
        "form",
        "--fact",
        "The diagnosis form has a diabetes field",
    ]);
    user.at(&project).ok(&["link", "--source", "form", "--target", "d", "--relation", "uses"]);

    assert_eq!(
        user.at(&project).prefetch("diabetes diagnosis"),
        ["The diagnosis form has a diabetes field"]
    );
    assert_eq!(user.at(&project).search("diabetes diagnosis").len(), 2);
    assert!(
        user.shell()
            .prefetch("diabetes diagnosis")
            .contains(&"The diabetes diagnosis dates from June".into())
    );
}

#[test]
fn worktrees_subfolders_clones_and_moves_are_one_project() {
    let user = User::new();
    let project = user.repository("api");
    user.at(&project).ok(&["add", "We deploy on Tuesdays"]);
    user.git(&project, &["worktree", "add", "-b", "faster", "../worktree"]);
    user.git(&project, &["clone", ".", "../clone"]);
    fs::create_dir(project.join("src")).unwrap();
    for folder in ["worktree", "clone", "api/src"] {
        assert_eq!(user.at(&user.path(folder)).search("deploy").len(), 1, "{folder}");
    }

    Chat::new(&user, "c", &user.path("worktree")).exchange("The cache is Redis now", "Good.");
    assert!(
        user.at(&project).ok(&["prefetch", "Is the cache Redis?"]).contains("on branch faster")
    );
    assert!(
        !user
            .at(&user.path("worktree"))
            .ok(&["prefetch", "Is the cache Redis?"])
            .contains("on branch")
    );

    fs::rename(&project, user.path("renamed")).unwrap();
    assert_eq!(user.at(&user.path("renamed")).search("deploy").len(), 1);
}

#[test]
fn the_remote_decides_between_clones() {
    let user = User::new();
    let [first, second, fork] = ["first", "second", "fork"].map(|name| user.repository(name));
    user.at(&first).ok(&["add", "We deploy on Tuesdays"]);
    user.git(&first, &["remote", "add", "origin", "git@example.com:ada/api.git"]);
    user.at(&first).ok(&["add", "We deploy by hand"]);
    user.git(&second, &["remote", "add", "origin", "https://ada:pw1234@example.com/ada/api"]);
    user.git(&fork, &["remote", "add", "origin", "git@example.com:bob/api.git"]);
    assert_eq!(user.at(&second).search("deploy").len(), 2);
    assert_eq!(user.at(&fork).search("deploy").len(), 0);
    user.at(&second).ok(&["add", "And on Fridays"]);
    assert!(user.files_holding("pw1234").is_empty());
}

#[test]
fn a_folder_is_a_project_for_turns_but_add_there_is_global() {
    let user = User::new();
    user.git(&user.home(), &["init"]);
    let notes =
        user.write("home/notes/deep/file", "").parent().unwrap().parent().unwrap().to_owned();
    let mut chat = Chat::new(&user, "c", &notes);
    chat.exchange("The kiln fires at dawn", "Noted.");
    chat.folder = notes.join("deep");
    chat.exchange("The kiln cools by dusk", "Noted.");
    user.at(&notes).ok(&["add", "The kiln is electric"]);
    assert_eq!(user.at(&notes).search("kiln").len(), 3);
    assert_eq!(user.search("kiln"), ["The kiln is electric"]);
}

#[test]
fn a_namespace_is_a_wall() {
    let user = User::new();
    let id = user.json(&["add", "The kiln is electric"])[0]["id"].as_str().unwrap().to_owned();
    let other = |arguments: &[&str]| {
        run(user.command(MEMCTL).env("MEMD_NAMESPACE", "client").args(arguments), b"")
    };
    assert_eq!(succeeded(other(&["search", "--all-projects", "kiln"])), "");
    assert!(!succeeded(other(&["export"])).contains("kiln"));
    assert_eq!(other(&["forget", &id]).status.code(), Some(1));
}

#[test]
fn each_turn_belongs_where_it_was_said_though_the_conversation_moves() {
    for is_daemon_down in [false, true] {
        let user = User::new();
        user.configure(if is_daemon_down { "broken" } else { "" });
        let folders = [user.home(), user.repository("a"), user.repository("b"), user.home()];
        let mut chat = Chat::new(&user, "c", &user.home());
        for (number, folder) in folders.iter().enumerate() {
            chat.folder = folder.clone();
            chat.prompt(&format!("Remark {number}"));
        }
        user.configure("");
        assert_eq!(user.count("turns"), 4);
        let found = folders.map(|folder| user.at(&folder).search("remark").join(", "));
        assert_eq!(found[1..3], ["Remark 1", "Remark 2"]);
        assert!(found[0].contains('0') && found[0].contains('3'));
    }
}

#[test]
fn a_name_in_a_project_never_overwrites_a_global_one_nor_the_reverse() {
    let user = User::new();
    let (acme, other) = (user.repository("acme"), user.repository("other"));
    user.ok(&["add", "--id", "port", "--fact", "The usual port is 5432"]);
    user.at(&acme).ok(&["add", "--id", "port", "--fact", "Acme's port is 6543"]);
    user.ok(&["add", "--id", "port", "--fact", "The usual port is 5433"]);
    assert_eq!(user.at(&other).search("port"), ["The usual port is 5433"]);
    assert_eq!(user.at(&acme).json(&["show", "port"])["text"], "Acme's port is 6543");
}

#[test]
fn a_new_repository_in_an_old_ones_folder_is_another_project() {
    let user = User::new();
    let app = user.repository("app");
    user.at(&app).ok(&["add", "We deploy on Tuesdays"]);
    fs::rename(&app, user.path("app-old")).unwrap();
    user.git(&user.path(""), &["init", "app"]);
    user.git(&app, &["commit", "--allow-empty", "-m", "Another start"]);
    user.at(&app).ok(&["add", "We deploy on Fridays"]);
    assert_eq!(user.at(&app).search("deploy"), ["We deploy on Fridays"]);
    assert_eq!(user.at(&user.path("app-old")).search("deploy"), ["We deploy on Tuesdays"]);
}

#[test]
fn health_and_money_added_without_a_category_stay_out_of_work() {
    let user = User::new();
    user.ok(&[
        "add",
        "I take metformin for my diabetes",
        "My salary is 95000 CHF",
        "We pay 20 USD for the CI runner",
    ]);
    let work = user.at(&user.repository("api"));
    assert_eq!(work.prefetch("Do I take metformin for diabetes, and what is my salary?"), [""; 0]);
    assert_eq!(work.prefetch("What do we pay for the CI runner?").len(), 1);
}

#[test]
fn a_changed_remote_is_a_new_project_and_the_user_is_told_where_the_old_one_is() {
    let user = User::new();
    let project = user.repository("app");
    user.git(&project, &["remote", "add", "origin", "git@example.com:me/app.git"]);
    user.at(&project).ok(&["add", "We deploy on Tuesdays"]);
    assert_eq!(Chat::new(&user, "c", &project).start("startup"), "");
    user.git(&project, &["remote", "set-url", "origin", "git@example.com:org/app.git"]);
    let warning = Chat::new(&user, "d", &project).start("startup");
    let command: Vec<_> =
        warning.split('`').nth(1).unwrap().split(' ').skip(1).chain(["deploy"]).collect();
    assert_eq!(user.shell().texts(&command), ["We deploy on Tuesdays"]);
}
