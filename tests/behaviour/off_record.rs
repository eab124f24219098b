//! What is said off the record is not stored, nor are the replies to it, by any later read or import.

use std::fs;

use serde_json::json;

use crate::support::claude::Chat;
use crate::support::{User, succeeded};

/// Has the transcript read again from its start.
fn reread(chat: &Chat) {
    fs::write(&chat.transcript, format!("\n{}", fs::read_to_string(&chat.transcript).unwrap()))
        .unwrap();
    chat.start("resume");
}

#[track_caller]
fn assert_only_the_kiln_is_kept(user: &User) {
    assert_eq!(user.count("turns"), 2);
    assert_eq!(user.shell().texts(&["search", "--all-projects", "kiln"]).len(), 2);
    assert_eq!(user.files_holding("quokka"), Vec::<std::path::PathBuf>::new());
}

#[test]
fn a_pause_covers_the_reply_that_comes_after_it() {
    let user = User::new();
    let chat = Chat::new(&user, "c", &user.home());
    user.ok(&["pause"]);
    assert!(chat.start("startup").contains("paused"));
    chat.exchange("The kiln is electric", "A quokka told me");
    chat.prompt("I keep a quokka");
    user.ok(&["stop"]);
    user.ok(&["resume"]);
    chat.reply("So you keep a quokka");
    chat.exchange("The kiln is electric", "The kiln, noted");
    reread(&chat);
    assert_only_the_kiln_is_kept(&user);
}

#[test]
fn an_exchange_with_a_private_tag_is_left_out_whole() {
    let user = User::new();
    let chat = Chat::new(&user, "c", &user.home());
    chat.prompt("About the kiln: <private>I keep a quokka</private>");
    assert!(user.files_holding("quokka").is_empty());
    chat.append(&chat.line("assistant", json!([{"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": "feed quokka"}}])));
    chat.reply("So you keep a quokka");
    chat.exchange("The kiln is electric", "The kiln, noted. <private>Like the quokka");
    reread(&chat);
    assert_only_the_kiln_is_kept(&user);
    assert!(user.fails(&["add", "<private>A quokka</private>"]).contains("rule: private"));
}

#[test]
fn an_excluded_folder_covers_its_subfolders_and_worktrees() {
    let user = User::new();
    let project = user.repository("home/diary/2026");
    user.git(&project, &["worktree", "add", "../../elsewhere"]);
    user.configure("[capture]\nexcluded_folders = [\"~/diary/\"]");
    for (id, folder) in [("a", project), ("b", user.path("home/elsewhere"))] {
        Chat::new(&user, id, &folder).exchange("I keep a quokka", "So you keep a quokka");
    }
    Chat::new(&user, "c", &user.repository("home/diary-app"))
        .exchange("The kiln is electric", "The kiln, noted");
    assert_only_the_kiln_is_kept(&user);
}

#[test]
fn an_import_keeps_to_the_same_rules() {
    let mut user = User::new();
    user.configure("[capture]\nexcluded_folders = [\"~/diary\"]");
    user.start_on_test_clock();
    user.ok(&["pause"]);
    user.advance(3600);
    user.ok(&["resume"]);
    let lines = [
        ("user", "12:30", "~", "A quokka in the pause"),
        ("assistant", "13:30", "~", "A late quokka"),
        ("user", "14:00", "~/diary/x", "A quokka in the diary"),
        ("user", "14:01", "~", "<private>A quokka</private>"),
        ("assistant", "14:02", "~", "Your quokka"),
        ("user", "14:03", "~", "The kiln is electric"),
        ("assistant", "14:04", "~", "The kiln, noted"),
    ]
    .map(|(role, time, cwd, text)| {
        let time = format!("2026-03-10T{time}Z");
        format!(
            "{}\n",
            json!({"conversation": "c", "role": role, "time": time, "cwd": cwd, "text": text})
        )
    });
    succeeded(user.shell().run(&["import", "-"], lines.concat().as_bytes()));
    assert_only_the_kiln_is_kept(&user);
}

#[test]
fn hooks_that_waited_in_the_spool_keep_to_the_same_rules() {
    let user = User::new();
    user.configure("broken");
    let chat = Chat::new(&user, "c", &user.home());
    chat.prompt("<private>I keep a quokka</private>");
    chat.reply("So you keep a quokka");
    chat.prompt("The kiln is electric");
    chat.reply("The kiln, noted");
    user.configure("");
    assert_only_the_kiln_is_kept(&user);
}

#[test]
fn a_saved_exclusion_holds_at_once_and_also_for_an_agents_tools() {
    let user = User::new();
    let secret = user.repository("secret");
    user.count("turns");
    user.configure(&format!("[capture]\nexcluded_folders = [{secret:?}]"));
    Chat::new(&user, "c", &secret).exchange("A quokka came by", "Lovely.");
    let fact = serde_json::json!({"id": "q", "fact": "A quokka came by"});
    let store =
        |folder| crate::support::mcp::Agent::new(&user, folder).text("store_memory", fact.clone());
    assert!(store(&secret).contains("off the record"));
    user.ok(&["pause"]);
    assert!(store(&user.home()).contains("off the record"));
    assert_eq!(user.files_holding("quokka").len(), 0);
}
