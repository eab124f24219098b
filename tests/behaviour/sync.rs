//! Several machines, and a bare repository between them.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::claude::Chat;
use crate::support::learner::{Learner, entry};
use crate::support::turns::turn_texts;
use crate::support::{User, run, wait_until};

/// Returns the remote's address.
fn connect(machines: &[&User], flags: &[&str]) -> String {
    let remote = machines[0].path("remote.git").display().to_string();
    machines[0].git(&machines[0].home(), &["init", "--bare", &remote]);
    machines
        .iter()
        .for_each(|it| drop(it.ok(&[&["sync", &remote, "--every", "0"], flags].concat())));
    remote
}

fn sync(machines: &[&User]) {
    machines.iter().for_each(|it| drop(it.ok(&["sync"])));
}

fn set(user: &User, id: &str, fact: &str) {
    user.ok(&["add", "--id", id, "--fact", fact]);
}

/// The current memories, and those in review.
fn state(user: &User) -> [BTreeSet<String>; 2] {
    let describe =
        |it: &Value| format!("{} {} {} {}", it["id"], it["name"], it["text"], it["pinned"]);
    [user.json(&["list", "--all-projects"]), user.json(&["review"])]
        .map(|list| list.as_array().unwrap().iter().map(describe).collect())
}

fn holds(user: &User, repository: impl AsRef<Path>, text: &str) -> bool {
    let objects = run(
        user.command("git").current_dir(repository).args([
            "cat-file",
            "--batch-all-objects",
            "--batch",
        ]),
        b"",
    );
    assert!(objects.status.success());
    String::from_utf8_lossy(&objects.stdout).contains(text)
}

#[test]
fn a_forgets_x_while_b_adds_y_and_both_edit_z() {
    for is_a_first in [true, false] {
        let (a, b) = (User::new(), User::new());
        set(&a, "x", "Xanadu is the password hint");
        set(&a, "z", "The port is 1");
        connect(&[&a, &b], &[]);
        a.ok(&["forget", "x"]);
        set(&b, "y", "Yaks are shaved on Fridays");
        b.ok(&["link", "--source", "y", "--target", "x", "--relation", "uses"]);
        set(&a, "z", "The port is 2");
        set(&b, "z", "The port is 3");
        sync(&if is_a_first { [&a, &b, &a, &b] } else { [&b, &a, &b, &a] });

        assert_eq!(state(&a), state(&b));
        for it in [&a, &b] {
            assert_eq!(
                it.shell().texts(&["list"]),
                ["The port is 3", "Yaks are shaved on Fridays"]
            );
            assert_eq!(it.shell().texts(&["review"]), ["The port is 2"]);
            assert!(it.files_holding("Xanadu").is_empty() && it.links("y").is_empty());
            assert_eq!(it.json(&["sync"]), json!({"received": 0, "sent": 0, "conflicts": 0}));
        }
        a.ok(&["review", "accept", a.json(&["review"])[0]["id"].as_str().unwrap()]);
        sync(&[&a, &b]);
        assert_eq!(b.search("port"), ["The port is 2"]);
    }
}

#[test]
fn three_machines_converge_whatever_they_do_and_lose_no_edit() {
    for seed in 0..4 {
        let (users, mut random) =
            ([User::new(), User::new(), User::new()], fastrand::Rng::with_seed(seed));
        let all = users.each_ref();
        connect(&all, &[]);
        // By text: the record that it was written into, and whether anybody has knowingly written over it.
        let (mut written, mut replaced, mut forgotten) =
            (Vec::new(), BTreeSet::new(), BTreeSet::new());
        for step in 0..45 {
            let (user, name) = (all[random.usize(..3)], format!("n{}", random.usize(..4)));
            let listed = user.json(&["list"]);
            let current = listed.as_array().unwrap().iter().find(|it| it["name"] == *name);
            match (random.usize(..10), current) {
                (0..4, _) => {
                    let text = format!("Statement s{step}x");
                    replaced.extend(current.map(|it| it["text"].as_str().unwrap().to_owned()));
                    written.push((
                        user.json(&["add", "--id", &name, "--fact", &text])[0]["id"].to_string(),
                        text,
                    ));
                }
                (4, Some(_)) => drop(user.ok(&["pin", &name])),
                (5, Some(_)) => forgotten.extend(
                    user.json(&["forget", &name])["forgotten"]
                        .as_array()
                        .unwrap()
                        .iter()
                        .map(Value::to_string),
                ),
                _ => sync(&[user]),
            }
        }
        sync(&[all, all, all].concat());

        let [current, in_review] = state(all[0]);
        assert!(all.iter().all(|it| state(it) == state(all[0])), "seed {seed}");
        assert_eq!(
            current.len(),
            current.iter().map(|it| it.split(' ').nth(1)).collect::<BTreeSet<_>>().len(),
            "seed {seed}"
        );
        for (id, text) in written {
            let is_in_sight = current.iter().chain(&in_review).any(|it| it.contains(&text));
            let is_forgotten = forgotten.contains(&id)
                || all.iter().all(|it| it.files_holding(&text).is_empty()) && !forgotten.is_empty();
            assert!(
                is_in_sight || replaced.contains(&text) || is_forgotten,
                "seed {seed}: {text} is lost"
            );
            assert!(
                !forgotten.contains(&id) || !current.iter().any(|it| it.contains(&id)),
                "seed {seed}: {text} is back"
            );
        }
    }
}

#[test]
fn a_pin_on_one_machine_and_an_edit_on_another_both_hold() {
    let (a, b) = (User::new(), User::new());
    set(&a, "z", "The port is 1");
    connect(&[&a, &b], &[]);
    set(&a, "z", "The port is 2");
    b.ok(&["pin", "z"]);
    sync(&[&a, &b, &a]);
    assert_eq!(
        (a.shell().texts(&["list", "--pinned"]), a.count("in_review")),
        (vec!["The port is 2".into()], 0)
    );
}

#[test]
fn projects_match_across_paths_by_remote_or_first_commit_and_stay_apart_otherwise() {
    let (a, b) = (User::new(), User::new());
    let [with_remote, elsewhere] = [a.repository("code/api"), b.repository("src/api-server")];
    a.git(&with_remote, &["remote", "add", "origin", "git@git.example:ada/api.git"]);
    b.git(&elsewhere, &["remote", "add", "origin", "https://git.example/ada/api"]);
    let (local, copy) = (a.repository("code/tool"), b.path("tool-copy"));
    a.git(&local, &["commit", "--amend", "--allow-empty", "-m", "Unlike any other"]);
    a.git(&local, &["clone", ".", copy.to_str().unwrap()]);
    b.git(&copy, &["remote", "remove", "origin"]);
    a.at(&with_remote).ok(&["add", "The api uses Postgres"]);
    a.at(&local).ok(&["add", "The tool uses SQLite"]);
    connect(&[&a, &b], &[]);

    assert_eq!(b.at(&elsewhere).search("uses"), ["The api uses Postgres"]);
    assert_eq!(b.at(&copy).search("uses"), ["The tool uses SQLite"]);
    assert!(b.at(&b.repository("tool")).search("uses").is_empty());
    b.at(&copy).ok(&["add", "The tool needs Rust"]);
    sync(&[&b, &a]);
    assert_eq!(a.at(&local).search("Rust").len(), 1);
}

#[test]
fn only_what_setup_says_will_travel_does() {
    let (a, b) = (Learner::new(), User::new());
    let fact = entry("day", "Deploys are on Tuesdays", "we deploy on Tuesdays", json!({}));
    a.hears(
        "2026-03-01",
        &[("user", "My goldfish died. Anyway, we deploy on Tuesdays")],
        json!({"facts": [fact]}),
    );
    a.ok(&["add", "This laptop has 16 GB of RAM"]);
    a.ok(&["add", "--keep-secret", &crate::support::made_up_token()]);
    crate::support::succeeded(run(
        a.command(crate::support::MEMCTL)
            .env("MEMD_NAMESPACE", "acme")
            .args(["add", "Acme plans layoffs"]),
        b"",
    ));
    assert!(a.ok(&["sync", "--dry-run", "somewhere"]).contains("the quotes from conversations"));
    assert!(
        a.fails(&["sync", "/no/such/remote"]).contains("git fetch failed")
            && a.json(&["status"])["sync"].is_null()
    );

    let remote = connect(&[&a, &b], &[]);
    assert_eq!(
        (b.shell().texts(&["list"]), b.count("turns")),
        (vec!["Deploys are on Tuesdays".into()], 0)
    );
    assert!(holds(&a, &remote, "we deploy on Tuesdays"));
    assert!(["goldfish", "16 GB", "ghp_", "layoffs"].iter().all(|text| !holds(&a, &remote, text)));
}

#[test]
fn turns_travel_if_asked_and_forgetting_follows_them_into_the_history_on_request() {
    let (a, b) = (User::new(), User::new());
    Chat::new(&a, "c", &a.home()).exchange("My therapist is Quillfeather", "Noted.");
    set(&a, "x", "Xanadu is the hint");
    let remote = connect(&[&a, &b], &["--turns"]);
    assert_eq!((turn_texts(&b).len(), b.count("pending_turns")), (2, 0));

    b.ok(&["forget", "--query", "Quillfeather", "--yes"]);
    assert!(b.ok(&["forget", "x"]).contains("still holds the text. `memctl sync --purge`"));
    b.ok(&["sync", "--purge"]);
    sync(&[&a, &b]);
    a.git(Path::new(&remote), &["gc", "--prune=now"]);
    assert_eq!((turn_texts(&a), a.count("memories")), (vec!["Noted.".into()], 0));
    for repository in
        [remote.into(), a.state().join("sync/default"), b.state().join("sync/default")]
    {
        assert!(
            holds(&a, &repository, "Noted.")
                && !holds(&a, &repository, "Quillfeather")
                && !holds(&a, &repository, "Xanadu"),
            "{repository:?}"
        );
    }
}

#[test]
fn a_quote_that_is_struck_on_one_machine_is_struck_on_the_other() {
    let (a, b) = (Learner::new(), User::new());
    let said = "The door code is 4711 and the wifi is Falcon";
    let facts = [
        entry("door", "The door code is 4711", said, json!({})),
        entry("wifi", "The wifi is Falcon", said, json!({})),
    ];
    a.hears("2026-03-01", &[("user", said)], json!({"facts": facts}));
    connect(&[&a, &b], &[]);
    b.ok(&["forget", "door"]);
    sync(&[&b, &a, &b]);
    assert!([&*a, &b].iter().all(|it| it.files_holding("code is 4711").is_empty()
        && it.search("wifi").contains(&"The wifi is Falcon".into())));
}

#[test]
fn only_one_machine_consolidates_and_the_timer_syncs() {
    let (a, mut b) = (User::new(), User::new());
    b.start_on_test_clock();
    [&a, &b].iter().for_each(|it| drop(it.ok(&["add", "We deploy on Tuesdays"])));
    connect(&[&a, &b], &[]);
    assert_eq!(b.json(&["consolidate", "--apply"])["merged"], 0);
    b.ok(&["sync", "--every", "5"]);
    sync(&[&a]);
    assert_eq!(a.json(&["consolidate", "--apply"])["merged"], 1);
    sync(&[&a]);
    assert_eq!(b.count("memories"), 2);
    b.advance(301);
    wait_until("the merge has arrived", || b.count("memories") == 1);
}

#[test]
fn a_remote_that_was_emptied_is_filled_again() {
    let (a, b) = (User::new(), User::new());
    set(&a, "z", "The port is 1");
    let remote = connect(&[&a], &[]);
    a.git(Path::new(&remote), &["branch", "-D", "memd/default"]);
    a.ok(&["sync"]);
    b.ok(&["sync", &remote]);
    assert_eq!(state(&a), state(&b));
}

#[test]
fn a_fact_about_this_machine_is_not_displaced_by_another_machines() {
    let (a, b) = (User::new(), User::new());
    set(&a, "gpu", "The GPU is a 3090");
    connect(&[&a, &b], &[]);
    set(&a, "gpu", "This machine has a 4090 GPU");
    set(&a, "ram", "This machine has 16 GB of RAM");
    sync(&[&a, &b]);
    for card in ["5090", "6090"] {
        set(&b, "gpu", &format!("The GPU is a {card}"));
        set(&b, "ram", "RAM should be 64 GB");
        sync(&[&b, &a, &b]);
        let ([here, in_review], [there, _]) = (state(&a), state(&b));
        let own: Vec<_> = here.difference(&there).collect();
        assert!(own.len() == 2 && own.iter().all(|it| it.contains("This machine")), "{own:?}");
        assert!(here.len() == 4 && there.len() == 2 && in_review.is_empty(), "{here:?}");
        assert!(there.iter().any(|it| it.contains(card)));
    }
}

#[test]
fn what_two_machines_have_both_added_is_forgotten_at_once() {
    let (a, b) = (User::new(), User::new());
    let [id, _] = [&a, &b].map(|it| it.json(&["add", "The llama is Lou"])[0]["id"].clone());
    connect(&[&a, &b], &[]);
    sync(&[&a]);
    a.ok(&["forget", id.as_str().unwrap()]);
    sync(&[&a, &b]);
    assert!([&a, &b].iter().all(|it| it.search("llama").is_empty()));
}
