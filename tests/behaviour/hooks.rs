//! A hook never fails or blocks its agent, and loses nothing.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::net::UnixListener;
use std::thread;
use std::time::{Duration, SystemTime};

use rustix::process::{Signal, kill_process};
use serde_json::json;

use crate::support::claude::Chat;
use crate::support::{
    MEMCTL, User, files_under, is_alive, made_up_token, run, succeeded, wait_until,
};

#[test]
fn whatever_it_is_given_the_answer_is_empty_and_the_exit_code_zero() {
    let user = User::new();
    let deep = "[".repeat(100_000);
    for (arguments, stdin) in [
        (&["hook", "claude-code"][..], &b"\xff\xfe garbage"[..]),
        (&["hook", "claude-code"], b""),
        (&["hook", "claude-code"], deep.as_bytes()),
        (&["hook", "claude-code", "--no-such-flag"], b"[1]"),
        (&["--no-such-flag", "hook", "agy", "Stop"], br#"{"conversationId": 7}"#),
        (&["hook", "no-such-host"], b"{}"),
        (&["hook"], b"{}"),
        (
            &["hook", "claude-code"],
            br#"{"hook_event_name": "Stop", "session_id": "s", "transcript_path": "/"}"#,
        ),
    ] {
        assert_eq!(succeeded(user.shell().run(arguments, stdin)), "{}\n", "{arguments:?}");
    }
    assert_eq!(
        succeeded(run(user.command(MEMCTL).env_clear().args(["hook", "agy"]), b"{}")),
        "{}\n"
    );
    assert_eq!(user.count("turns"), 0);
}

#[test]
fn with_a_broken_config_turns_wait_in_a_private_redacted_spool() {
    let user = User::new();
    user.configure("[distil]\nidle = 1");
    let chat = Chat::new(&user, "c", &user.home());
    let prompt = format!("The staging token is\n{}", made_up_token());
    assert_eq!(chat.prompt(&prompt), "");
    assert_eq!(user.files_holding("staging token").len(), 1);
    assert!(user.files_holding(&made_up_token()).is_empty());

    user.configure("");
    assert_eq!(user.count("turns"), 1);
    assert_eq!(user.search("staging"), ["The staging token is\n[redacted:github-token]"]);
    assert!(files_under(&user.state().join("spool")).is_empty());
}

#[test]
fn a_hung_daemon_is_given_up_on_and_catches_up_later() {
    let user = User::new();
    user.ok(&["add", "The wiki runs on the attic server"]);
    let chat = Chat::new(&user, "c", &user.home());
    let pid = user.signal(Signal::STOP);
    // Larger than the socket's buffer, so that sending blocks too.
    let answers =
        [chat.prompt("Where does the wiki run?"), chat.prompt(&"long paste ".repeat(100_000))];
    kill_process(pid, Signal::CONT).unwrap();
    assert_eq!(answers, ["", ""]);
    assert_eq!(user.count("turns"), 2);
    // The answer that never arrived does not count as given.
    assert!(chat.prompt("Where does the wiki run, again?").contains("attic"));
}

#[test]
fn something_else_on_the_socket_costs_no_turn() {
    let user = User::new();
    let listener = UnixListener::bind(user.state().join("memd.sock")).unwrap();
    let impostor = thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        stream.read_exact(&mut [0; 16]).unwrap();
        std::io::Write::write_all(&mut stream, b"HTTP/1.1 400 Bad Request\r\n").unwrap();
    });
    assert_eq!(Chat::new(&user, "c", &user.home()).prompt("We deploy on Tuesdays"), "");
    impostor.join().unwrap();
    assert_eq!(user.count("turns"), 1);
}

#[test]
fn a_stampede_starts_one_daemon_and_stores_every_turn() {
    let user = User::new();
    thread::scope(|scope| {
        for number in 0..50 {
            let user = &user;
            scope.spawn(move || {
                Chat::new(user, &format!("c{number}"), &user.home())
                    .prompt("The same words in each")
            });
        }
    });
    assert_eq!(user.count("turns"), 50);
    let home = format!("MEMD_HOME={}\0", user.state().display());
    let ours = || {
        let pids = fs::read_dir("/proc")
            .unwrap()
            .flatten()
            .filter_map(|entry| entry.file_name().to_str()?.parse::<u64>().ok());
        pids.filter(|&pid| {
            is_alive(pid)
                && fs::read_to_string(format!("/proc/{pid}/environ"))
                    .is_ok_and(|all| all.contains(&home))
        })
        .collect::<Vec<_>>()
    };
    assert_eq!(ours(), [user.count("pid")]);
}

#[test]
fn a_turn_survives_kill_9_once_its_hook_has_returned() {
    let mut user = User::new();
    let pid = user.count("pid");
    for number in 0..20 {
        let chat = Chat::new(&user, &format!("c{number}"), &user.home());
        chat.hook("UserPromptSubmit", json!({"prompt": format!("Fact number {number}")}));
    }
    user.kill(pid);
    assert_eq!(user.count("turns"), 20);
}

#[test]
fn a_running_daemon_notices_what_a_sandboxed_hook_spooled() {
    let (user, sandbox) = (User::new(), User::new());
    user.count("pid");
    sandbox.configure("broken");
    Chat::new(&sandbox, "c", &user.home()).prompt("We deploy on Tuesdays");
    let spooled = &files_under(&sandbox.state().join("spool"))[0];
    fs::rename(spooled, user.state().join("spool").join(spooled.file_name().unwrap())).unwrap();
    wait_until("the turn is searchable", || user.search("deploy").len() == 1);
}

#[test]
fn an_old_spool_is_reported_at_the_next_start() {
    let user = User::new();
    user.configure("[distil]\nidle = 1");
    let chat = Chat::new(&user, "c", &user.home());
    assert_eq!(chat.start("startup"), "");
    let spooled = File::open(&files_under(&user.state().join("spool"))[0]).unwrap();
    spooled.set_modified(SystemTime::now() - Duration::from_secs(3600)).unwrap();
    assert!(chat.start("startup").contains("unreachable"));
}

#[test]
fn a_transcript_in_a_new_format_is_reported_and_read_once_it_can_be() {
    let user = User::new();
    let old = Chat::new(&user, "old", &user.home());
    old.append("{\"kind\": \"message-v2\", \"body\": \"We deploy on Tuesdays\"}\n");
    old.stop(None);
    assert_eq!(user.count("turns"), 0);
    assert!(Chat::new(&user, "new", &user.home()).start("startup").contains("format has changed"));

    user.ok(&["stop"]);
    fs::write(&old.transcript, old.line("user", json!("We deploy on Tuesdays"))).unwrap();
    wait_until("the gap is filled", || user.count("turns") == 1);
    assert_eq!(Chat::new(&user, "newer", &user.home()).start("startup"), "");
}

#[test]
fn a_voided_hook_is_reported_in_another_host_and_its_gap_filled_after_repair() {
    let user = User::new();
    let project = user.repository("api");
    user.ok(&["setup", "claude-code", "agy"]);
    user.write("home/.claude/settings.json", "{}");
    let missed = Chat::new(&user, "missed", &project);
    missed.append(&missed.line("user", json!("We deploy on Tuesdays")));
    File::open(&missed.transcript)
        .unwrap()
        .set_modified(SystemTime::now() + Duration::from_secs(1))
        .unwrap();

    let payload =
        json!({"conversationId": "a", "invocationNum": 0, "workspacePaths": [project]}).to_string();
    let answer = succeeded(user.shell().run(&["hook", "agy", "PreInvocation"], payload.as_bytes()));
    assert!(answer.contains("memctl setup claude-code"), "{answer}");
    assert_eq!(user.count("turns"), 0);

    user.ok(&["setup", "claude-code"]);
    assert_eq!(Chat::new(&user, "next", &user.home()).start("startup"), "");
    assert_eq!(user.json(&["status"])["warnings"], json!([]));
    assert_eq!(user.at(&project).search("deploy"), ["We deploy on Tuesdays"]);
}

#[test]
fn neither_an_open_pipe_nor_a_deleted_journal_costs_a_turn() {
    let user = User::new();
    user.count("pid");
    fs::remove_file(user.state().join("journal.jsonl")).unwrap();
    let (reader, mut writer) = std::io::pipe().unwrap();
    let payload = Chat::new(&user, "c", &user.home())
        .payload("UserPromptSubmit", json!({"prompt": "We deploy on Tuesdays"}));
    std::io::Write::write_all(&mut writer, &payload).unwrap();
    succeeded(user.command(MEMCTL).args(["hook", "claude-code"]).stdin(reader).output().unwrap());
    assert_eq!(user.count("turns"), 1);
}
