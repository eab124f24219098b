//! The walls between namespaces, at every door.

use std::path::{Path, PathBuf};

use serde_json::json;

use crate::support::claude::Chat;
use crate::support::learner::Learner;
use crate::support::mcp::Agent;
use crate::support::{User, succeeded};

const QUESTION: &str = "What is our staging server called?";

fn client_of(user: &User, more: &str) -> PathBuf {
    let folder = user.repository("clients/acme/api");
    user.configure(&format!(
        "{more}\n[namespaces.acme]\nfolders = [{:?}]",
        user.path("clients/acme")
    ));
    folder
}

#[test]
fn a_mapped_folder_is_walled_off_at_every_door() {
    let user = User::new();
    let acme = client_of(&user, "");
    user.ok(&["add", "Our staging server is called heron"]);
    user.at(&acme).ok(&["add", "--global", "Our staging server is called egret"]);
    Agent::new(&user, &acme)
        .text("store_memory", json!({"id": "b", "fact": "The backup server is called ibis"}));
    Chat::new(&user, "said", &acme).exchange("The build server is called stork.", "Noted.");

    for (folder, own, others) in
        [(&acme, "egret", &["heron"][..]), (&user.home(), "heron", &["egret", "ibis", "stork"])]
    {
        for answer in [
            Chat::new(&user, own, folder).prompt(QUESTION),
            user.at(folder).ok(&["search", "--all-projects", "server"]),
            user.at(folder).ok(&["list", "--all-projects"]),
            user.at(folder).ok(&["log"]),
            user.at(folder).ok(&["export"]),
            Agent::new(&user, folder).text("search_memory", json!({"query": "server"})),
        ] {
            assert!(
                answer.contains(own) && !others.iter().any(|it| answer.contains(it)),
                "{answer}"
            );
        }
    }
    let id = user.json(&["search", "heron"])[0]["id"].as_str().unwrap().to_owned();
    for command in ["show", "why", "pin", "forget"] {
        assert!(!user.at(&acme).fails(&[command, &id]).contains("heron"));
    }
}

#[test]
fn a_remote_maps_a_clone_wherever_it_lies() {
    let user = User::new();
    user.configure("[namespaces.acme]\nremotes = [\"git.example/acme\"]");
    let [ours, theirs] =
        [("a", "git@git.example:acme/api.git"), ("b", "https://git.example/acme-fans/api")].map(
            |(name, remote)| {
                let folder = user.repository(name);
                user.git(&folder, &["remote", "add", "origin", remote]);
                folder
            },
        );
    user.ok(&["add", "Our staging server is called heron"]);
    assert!(user.at(&ours).search("staging").is_empty());
    assert_eq!(user.at(&theirs).search("staging").len(), 1);
}

#[test]
fn an_import_goes_by_where_each_turn_was_said_and_an_export_by_where_it_is_imported() {
    let user = User::new();
    let acme = client_of(&user, "");
    let turn = |text: &str, cwd: &PathBuf| {
        format!(
            "{}\n",
            json!({"conversation": text, "role": "user", "time": "2026-01-01T10:00Z", "text": text, "cwd": cwd})
        )
    };
    let lines = turn("egret server", &acme) + &turn("heron server", &user.home());
    succeeded(user.at(&acme).run(&["import", "-"], lines.as_bytes()));
    let other = User::new();
    other.ok(&["add", "ibis server"]);
    succeeded(user.at(&acme).run(&["import", "-"], other.ok(&["export"]).as_bytes()));

    let everything = ["search", "--all-projects", "server"];
    assert_eq!(user.shell().texts(&everything), ["heron server"]);
    assert_eq!(user.at(&acme).texts(&everything), ["ibis server", "egret server"]);
}

#[test]
fn sharing_is_one_way_signed_and_for_reading_alone() {
    let user = User::new();
    let acme = client_of(&user, "[namespaces.default]\nvisible_to = [\"acme\"]");
    user.ok(&["add", "--id", "staging", "--fact", "Our staging server is called heron"]);
    user.at(&acme).ok(&["add", "--global", "Our backup server is called egret"]);

    assert!(Chat::new(&user, "c", &acme).prompt(QUESTION).contains("heron [from: default]"));
    assert_eq!(user.search("server"), ["Our staging server is called heron"]);
    user.at(&acme).fails(&["forget", "staging"]);

    user.configure("[recall]\nnamespaces = \"all\"");
    user.ok(&["reload"]);
    assert!(user.ok(&["search", "backup"]).contains("egret [from: acme]"));
}

#[test]
fn a_mapped_namespace_sends_nothing_to_the_common_llm() {
    let user = Learner::new();
    let acme = client_of(&user, &user.llm.llm_config());
    user.ok(&["reload"]);
    Chat::new(&user, "a", &acme).exchange("Our staging server is called egret.", "Noted.");
    Chat::new(&user, "b", &user.home()).exchange("Our staging server is called heron.", "Noted.");
    user.ok(&["flush"]);
    user.ok(&["optimize", "--apply"]);
    let sent: String = user.llm.asked().into_iter().map(|asked| asked.body).collect();
    assert!(sent.contains("heron") && !sent.contains("egret"));
}

/// The turns of the default namespace, and of the client's.
fn turns_by_side(user: &User, acme: &Path) -> [Vec<String>; 2] {
    [user.shell(), user.at(acme)].map(|shell| {
        shell.texts(&["list", "--kind", "turn", "--all-projects"]).into_iter().rev().collect()
    })
}

#[test]
fn a_conversation_that_has_been_behind_a_wall_stays_there() {
    let user = User::new();
    let acme = client_of(&user, "");
    let mut chat = Chat::new(&user, "c", &user.home());
    for (folder, text) in
        [(user.home(), "before"), (acme.clone(), "inside"), (user.home(), "after")]
    {
        chat.folder = folder;
        chat.exchange(text, &format!("Said {text}"));
    }
    let expected =
        [vec!["before", "Said before"], vec!["inside", "Said inside", "after", "Said after"]];
    assert_eq!(turns_by_side(&user, &acme), expected);

    let newcomer = User::new();
    newcomer.configure(&std::fs::read_to_string(user.state().join("config.toml")).unwrap());
    for importer in [&user, &newcomer] {
        importer.ok(&["import", chat.transcript.to_str().unwrap()]);
        assert_eq!(turns_by_side(importer, &acme), expected);
    }
}

#[test]
fn an_import_copies_nothing_across_when_a_worktree_is_gone_or_a_mapping_is_new() {
    let user = User::new();
    let (acme, worktree) = (client_of(&user, ""), user.path("feature"));
    user.git(&acme, &["worktree", "add", worktree.to_str().unwrap()]);
    let (inside, outside) =
        (Chat::new(&user, "a", &worktree), Chat::new(&user, "b", &user.repository("beta")));
    inside.exchange("Payroll", "Done.");
    outside.exchange("Narwhal", "Noted.");
    user.git(&acme, &["worktree", "remove", worktree.to_str().unwrap()]);
    user.ok(&["forget", "--query", "Narwhal", "--yes"]);
    user.configure(&format!("[namespaces.acme]\nfolders = [{acme:?}, {:?}]", outside.folder));
    user.ok(&["reload"]);
    inside.append(&inside.line("user", json!("Layoffs")));

    user.ok(&["import", user.home().to_str().unwrap()]);
    assert_eq!(turns_by_side(&user, &acme), [vec!["Noted."], vec!["Payroll", "Done.", "Layoffs"]]);
}

#[test]
fn an_agent_cannot_migrate_the_users_store_into_a_clients_namespace() {
    let user = User::new();
    user.write("home/.gemini/memory.db", include_bytes!("../fixtures/agy/memory-v2.1.db"));
    let answer =
        Agent::new(&user, &client_of(&user, "")).text("migrate_memory", json!({"dry_run": false}));
    assert!(answer.contains("only the user"), "{answer}");
}
