//! A damaged store or spool. `behaviour/daemon.rs` has the index and the socket.

use std::fs;
use std::path::PathBuf;

use serde_json::json;

use crate::support::claude::Chat;
use crate::support::turns::turn_texts;
use crate::support::{User, files_under, is_alive, wait_until};
use crate::{random, scaled};

const PAGE: usize = 4096;

/// 300 turns and a fact, a snapshot, and then another 300 and another fact. Returns the snapshot's name.
fn fill(user: &User) -> String {
    let tell = |name: &str| {
        let texts: Vec<_> = (0..300).map(|number| format!("{name} turn {number}")).collect();
        let turns: Vec<_> =
            texts.iter().map(|text| (name, "user", "2026-01-01", &**text)).collect();
        user.shell().import(&turns);
        user.ok(&["add", "--id", name, "--fact", &format!("The {name} fact")]);
    };
    tell("older");
    user.ok(&["add", "--id", "hint", "--fact", "Xanadu is the hint"]);
    let snapshot = user.json(&["snapshots", "--create"])[0]["name"].as_str().unwrap().to_owned();
    user.ok(&["forget", "hint"]);
    tell("newer");
    user.ok(&["stop"]);
    snapshot
}

fn spoil(user: &User, spoil: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut bytes = fs::read(user.state().join("memd.db")).unwrap();
    spoil(&mut bytes);
    user.write("memd/memd.db", &bytes);
    bytes
}

fn spoil_page_with(user: &User, text: &str) -> Vec<u8> {
    spoil(user, |bytes| {
        let at = bytes.windows(text.len()).position(|it| it == text.as_bytes()).unwrap();
        bytes[at / PAGE * PAGE..][..PAGE].fill(0x55);
    })
}

fn set_aside(user: &User, name: &str) -> Vec<PathBuf> {
    let mut files = files_under(&user.state().join("damaged"));
    files.retain(|file| file.ends_with(name));
    files
}

#[test]
fn a_store_that_cannot_be_opened_is_kept_and_the_snapshot_comes_back() {
    let ways: [fn(&mut Vec<u8>); 4] = [
        |bytes| bytes[..100].fill(0x55),
        |bytes| bytes[2 * PAGE..].fill(0),
        |bytes| bytes.truncate(bytes.len() / 2),
        Vec::clear,
    ];
    for way in ways {
        let user = User::new();
        let (snapshot, spoilt) = (fill(&user), spoil(&user, way));
        assert!(Chat::new(&user, "c", &user.home()).hook("SessionEnd", json!({})) == json!({}));
        assert!(user.problems().concat().contains(&snapshot));
        assert!(Chat::new(&user, "d", &user.home()).start("startup").contains("set aside"));
        assert!(user.count("turns") >= 300 && user.search("older fact")[0] == "The older fact");
        assert_eq!(user.search("Xanadu"), [""; 0]);
        user.ok(&["add", "Life goes on"]);
        assert!(fs::read(&set_aside(&user, "memd.db")[0]).unwrap() == spoilt);

        fs::remove_dir_all(user.state().join("damaged")).unwrap();
        assert!(!user.problems().concat().contains("damaged"));
    }
}

#[test]
fn a_page_that_the_snapshot_has_costs_nothing_and_a_pause_goes_on() {
    let user = User::new();
    let snapshot = fill(&user);
    user.ok(&["pause"]);
    let (pid, export) = (user.count("pid"), user.ok(&["export"]));
    user.ok(&["stop"]);
    assert!(!is_alive(pid));
    spoil_page_with(&user, "older turn 150");

    let pid = user.count("pid");
    assert!(user.problems().iter().any(|it| it.contains("is damaged") && it.contains(&snapshot)));
    wait_until("the daemon has ended", || !is_alive(pid));
    assert_eq!(user.ok(&["export"]), export);
    assert_eq!(user.json(&["status"])["paused"], true);
}

#[test]
fn any_read_that_meets_damage_leads_to_recovery_and_no_snapshot_copies_it() {
    for command in [&["export"][..], &["search", "newer turn 150"], &["optimize", "--apply"]] {
        let user = User::new();
        fill(&user);
        spoil_page_with(&user, "newer turn 150");
        let pid = user.count("pid");
        user.fails(command);
        wait_until("the daemon has ended", || !is_alive(pid));
        // That one page is lost, and nothing before or after it.
        let turns = turn_texts(&user);
        assert!(
            (520..600).contains(&turns.len()) && turns.contains(&"newer turn 299".into()),
            "{}",
            turns.len()
        );
        assert_eq!(user.json(&["snapshots"]).as_array().unwrap().len(), 1);
        assert_eq!(user.count("memories"), 2);
    }
}

#[test]
fn whichever_page_is_damaged_the_snapshots_records_are_there() {
    let (user, mut random) = (User::new(), random());
    fill(&user);
    let whole = fs::read(user.state().join("memd.db")).unwrap();
    for _ in 0..scaled(8) {
        let page = random.usize(..whole.len() / PAGE);
        spoil(&user, |bytes| {
            bytes.clone_from(&whole);
            random.fill(&mut bytes[page * PAGE..][..PAGE]);
        });
        user.problems();
        user.ok(&["stop"]);
        assert!(turn_texts(&user).len() >= 300, "page {page}");
        assert_eq!(user.search("older fact")[0], "The older fact", "page {page}");
        user.ok(&["stop"]);
        let _ = fs::remove_dir_all(user.state().join("damaged"));
    }
}

#[test]
fn a_damaged_spool_is_kept_and_its_turns_come_from_the_transcript() {
    let user = User::new();
    user.configure("broken");
    let chat = Chat::new(&user, "c", &user.home());
    chat.prompt("The kiln is electric");
    chat.reply("So it needs a socket");
    let mut spooled = files_under(&user.state().join("spool"));
    spooled.sort();
    fs::write(&spooled[0], "\0\0\0 the rest of a line\n").unwrap();
    user.write("memd/journal.jsonl", r#"{"host":"claude-code","event":nu"#);

    user.configure("");
    assert_eq!(turn_texts(&user), ["The kiln is electric", "So it needs a socket"]);
    assert!(user.problems().concat().contains("spool were damaged"));
    let kept = fs::read_to_string(&set_aside(&user, "spool.jsonl")[0]).unwrap();
    assert_eq!(kept, "\0\0\0 the rest of a line\n");
}

#[test]
fn an_undo_that_may_have_been_done_is_not_sent_again() {
    let user = User::new();
    let listener = std::os::unix::net::UnixListener::bind(user.state().join("memd.sock")).unwrap();
    let dying =
        std::thread::spawn(move || memd_proto::frame::read(&mut listener.accept().unwrap().0));
    assert!(user.fails(&["undo"]).contains("look whether it was done"));
    dying.join().unwrap().unwrap();
}
