//! The daemon's life and its files.

use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Mutex;
use std::{fs, thread};

use memd_proto::frame::{self, Header, Version};
use rustix::process::Signal;

use crate::support::{MEMCTL, MEMD, User, files_under, is_alive, run, succeeded, wait_until};

const OLDER: Version = Version { release: [0, 0, 0], wire: 0 };
const NEWER: Version = Version { release: [999, 0, 0], wire: 999 };

/// Answers one request as a daemon of another version does, and exits.
fn pose_as_daemon(user: &User, version: Version) -> thread::JoinHandle<()> {
    let listener = UnixListener::bind(user.state().join("memd.sock")).unwrap();
    thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        frame::read(&mut stream).unwrap();
        stream.write_all(&Header { version, body_bytes: 0 }.to_bytes()).unwrap();
        drop(listener);
    })
}

fn pose_as_client(user: &User, version: Version) -> Header {
    let mut stream = UnixStream::connect(user.state().join("memd.sock")).unwrap();
    stream
        .write_all(&[&Header { version, body_bytes: 3 }.to_bytes()[..], b"???"].concat())
        .unwrap();
    frame::read(&mut stream).unwrap().0
}

#[test]
fn an_older_daemon_is_replaced_and_a_newer_one_never() {
    let user = User::new();
    let older = pose_as_daemon(&user, OLDER);
    user.ok(&["add", "Added after an upgrade"]);
    older.join().unwrap();

    let pid = user.count("pid");
    assert_eq!(pose_as_client(&user, OLDER), Header::REFUSAL);
    assert_eq!(user.count("pid"), pid);
    assert_eq!(pose_as_client(&user, NEWER), Header::REFUSAL);
    wait_until("the daemon has stepped down", || !is_alive(pid));

    let newer = pose_as_daemon(&user, NEWER);
    assert!(user.fails(&["status"]).contains("999.0.0 (protocol 999) is newer"));
    newer.join().unwrap();
}

#[test]
fn one_private_daemon_a_home_with_a_clean_environment() {
    let user = User::with_default_home();
    succeeded(run(
        user.command(MEMCTL).env("OPENAI_API_KEY", "made-up").args(["add", "A fact"]),
        b"",
    ));
    let pid = user.count("pid");
    assert!(!fs::read_to_string(format!("/proc/{pid}/environ")).unwrap().contains("made-up"));
    let second = run(&mut user.command(MEMD), b"");
    assert!(
        second.status.code() == Some(1)
            && String::from_utf8_lossy(&second.stderr).contains("another memd")
    );

    let files = files_under(&user.home().join(".local"));
    assert!(
        files.iter().any(|file| file.ends_with("memd.sock"))
            && files.iter().any(|file| file.ends_with("memd.db-wal"))
    );
    for file in files {
        let mode =
            |path: &std::path::Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
        assert_eq!(
            (mode(&file), mode(file.parent().unwrap())),
            (0o600, 0o700),
            "{}",
            file.display()
        );
    }
    user.ok(&["stop"]);
    assert!(!is_alive(pid));
    assert_eq!(user.ok(&["stop"]), "memd is not running\n");
}

#[test]
fn a_caller_without_the_xdg_variables_reaches_the_same_store() {
    let user = User::with_default_home();
    succeeded(run(
        user.command(MEMCTL)
            .env("XDG_DATA_HOME", user.path("data"))
            .args(["add", "The kiln is electric"]),
        b"",
    ));
    user.ok(&["stop"]);
    assert_eq!(user.search("kiln").len(), 1);
    assert!(user.path("data/memd/memd.db").exists());
}

#[test]
fn a_home_may_be_deeper_than_a_socket_address_is_long() {
    let user = User::new();
    for arguments in [&["add", "A fact"][..], &["stop"]] {
        succeeded(run(
            user.command(MEMCTL).env("MEMD_HOME", user.path(&"deep/".repeat(30))).args(arguments),
            b"",
        ));
    }
    assert!(user.path(&"deep/".repeat(30)).join("memd.db").exists());
}

#[test]
fn a_socket_out_of_reach_never_leads_to_a_second_daemon() {
    let user = User::new();
    std::os::unix::fs::symlink("memd.sock", user.state().join("memd.sock")).unwrap();
    assert!(user.fails(&["status"]).contains("can't reach memd"));
    assert!(!user.state().join("memd.db").exists());
}

#[test]
fn a_deleted_socket_is_replaced() {
    let user = User::new();
    user.ok(&["add", "The kiln is electric"]);
    fs::remove_file(user.state().join("memd.sock")).unwrap();
    assert_eq!(user.search("kiln").len(), 1);
}

#[test]
fn sighup_reloads_and_sigterm_drains() {
    let mut user = User::new();
    user.start_on_test_clock();
    user.configure("\u{feff}[llm]\r\ncli = \"agy\"\r\n");
    user.signal(Signal::HUP);
    wait_until("the config is in force", || user.json(&["status"])["llm"] == "agy");
    user.configure("[llm]\ncli = \"agy\"\nmodle = \"m\"");
    assert!(user.fails(&["reload"]).contains("config.toml, line 3, key `llm.modle`"));
    assert_eq!(user.json(&["status"])["llm"], "agy");

    // A client that is halfway through its request when the signal comes is still answered.
    let caller = memd_proto::message::Caller::at("/");
    let action = memd_proto::message::Action::Command {
        command: Box::new(memd_proto::command::Command::Status),
        json: true,
    };
    let request = frame::encode(&memd_proto::message::Request { caller, action }).unwrap();
    let mut stream = UnixStream::connect(user.state().join("memd.sock")).unwrap();
    stream.write_all(&request[..10]).unwrap();
    user.signal(Signal::TERM);
    wait_until("it has stopped accepting", || !user.state().join("memd.sock").exists());
    stream.write_all(&request[10..]).unwrap();
    let mut reply = Vec::new();
    stream.read_to_end(&mut reply).unwrap();
    assert!(String::from_utf8_lossy(&reply).contains("pending_turns"));
    assert!(user.reap().unwrap().success());
    assert!(user.fails(&["status"]).contains("config.toml, line 3, key `llm.modle`"));
}

#[test]
fn a_newer_schema_is_refused_untouched() {
    let user = User::new();
    user.ok(&["add", "A fact"]);
    user.ok(&["stop"]);
    let store = user.state().join("memd.db");
    rusqlite::Connection::open(&store).unwrap().pragma_update(None, "user_version", 999).unwrap();
    let before = fs::read(&store).unwrap();
    assert!(user.fails(&["status"]).contains("schema 999 is newer"));
    assert!(fs::read(&store).unwrap() == before);
}

#[test]
fn every_acknowledged_write_survives_kill_9() {
    let user = User::new();
    let acknowledged = Mutex::new(Vec::new());
    thread::scope(|scope| {
        for writer in 0..20 {
            let (user, acknowledged) = (&user, &acknowledged);
            scope.spawn(move || {
                for fact in (0..10).map(|number| format!("Fact {number} of writer {writer}")) {
                    if user.shell().run(&["add", &fact], b"").status.success() {
                        acknowledged.lock().unwrap().push(fact);
                    }
                }
            });
        }
        for count in [30, 90] {
            wait_until("writes are under way", || acknowledged.lock().unwrap().len() >= count);
            user.signal(Signal::KILL);
        }
    });
    let (stored, acknowledged) =
        (user.shell().texts(&["list"]), acknowledged.into_inner().unwrap());
    assert!(acknowledged.len() >= 160 && acknowledged.iter().all(|fact| stored.contains(fact)));
}

#[test]
fn a_loaded_stale_or_damaged_index_answers_as_a_rebuilt_one() {
    let user = User::new();
    let mut random = fastrand::Rng::with_seed(1);
    let words = [
        "kiln", "kilns", "pump", "Zürich", "roof", "roofing", "10.0.0.1", "ladder", "green",
        "Haustür",
    ];
    let mut text = || {
        (0..random.usize(2..8))
            .map(|_| words[random.usize(..words.len())])
            .collect::<Vec<_>>()
            .join(" ")
    };
    let texts: Vec<_> = (0..150).map(|_| text()).collect();
    user.shell().import(
        &texts
            .iter()
            .map(|text| (text.split(' ').next().unwrap(), "user", "2026-01-01", text.as_str()))
            .collect::<Vec<_>>(),
    );
    user.ok(&["stop"]);
    let (file, store) = (user.state().join("index.bin"), user.state().join("memd.db"));
    let (stale, old_store) = (fs::read(&file).unwrap(), fs::read(&store).unwrap());
    for number in 0..20 {
        user.ok(&["add", "--id", &format!("n{}", number % 7), "--fact", &text()]);
    }
    user.ok(&["forget", "n3"]);
    let answers = || words.map(|word| user.search(&format!("{word} pump")));
    let (live, log) = (answers(), || {
        fs::read_to_string(user.state().join("memd.log")).unwrap().matches("rebuilding").count()
    });
    user.ok(&["stop"]);
    let whole = fs::read(&file).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() - 200] ^= 1;
    for (bytes, rebuilds) in
        [(&whole[..], 0), (&stale, 0), (&flipped, 1), (&whole[..whole.len() / 2], 2), (b"", 3)]
    {
        fs::write(&file, bytes).unwrap();
        assert_eq!((answers(), log()), (live.clone(), rebuilds));
        user.ok(&["stop"]);
    }
    // An index that is ahead of its store, as after restoring a backup.
    fs::write(&store, old_store).unwrap();
    assert_eq!(user.json(&["list"]), serde_json::json!([]));
    assert_eq!(log(), 4);
}
