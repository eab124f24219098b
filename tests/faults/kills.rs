//! `kill -9` at random moments of every kind of work.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{fs, thread};

use fastrand::Rng;
use rusqlite::{Connection, OpenFlags};
use serde_json::{Value, json};

use crate::support::claude::Chat;
use crate::support::learner::{entry, lines_under};
use crate::support::mock::{Answer, Mock};
use crate::support::turns::turn_texts;
use crate::support::{MEMD, User, fixture, turn_lines, wait_until};
use crate::{random, scaled, word};

const ROUNDS_A_HOME: u64 = 25;
const TOPICS: [&str; 4] = ["kiln", "pump", "roof", "ladder"];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Work {
    Starting,
    Adding,
    Hooks,
    Distilling,
    Upkeep,
    Migrating,
    Importing,
    Syncing,
    Forgetting,
}
use Work::*;

/// What memd has acknowledged.
#[derive(Default)]
struct Promised {
    facts: Vec<String>,
    turns: Vec<String>,
    forgotten: Vec<String>,
}

#[test]
fn nothing_acknowledged_is_lost_and_nothing_is_applied_twice() {
    let mut random = random();
    // Each call's reply differs, so that a batch that is applied twice leaves a second version.
    let llm = Mock::start(|asked| {
        let fact = |turn: &Value| {
            let said = turn["text"].as_str()?.strip_prefix("Note that ")?;
            let fields = json!({"category": "home", "keywords": word(&mut Rng::new())});
            Some(entry(&word(&mut Rng::new()), said, said, fields))
        };
        Answer::facts(lines_under(asked, "Conversation").iter().filter_map(fact).collect())
    });
    for _ in 0..scaled(100) / ROUNDS_A_HOME {
        let (mut user, mut promised) = (User::new(), Promised::default());
        user.configure(&format!("{}[distil]\ndaily_tokens = 4000000000", llm.llm_config()));
        user.write("home/.gemini/memory.db", fixture("agy/memory-v1.0.db"));
        user.git(&user.home(), &["init", "--bare", "../remote.git"]);
        let kinds = [
            Starting, Adding, Hooks, Distilling, Upkeep, Migrating, Importing, Syncing, Forgetting,
        ];
        for round in 0..ROUNDS_A_HOME {
            // The first start makes the schema.
            let work = if round == 0 { Starting } else { random.choice(kinds).unwrap() };
            kill_during(&user, work, &mut random, &mut promised);
            check(&user, &promised, work);
            user.kill(user.count("pid"));
        }
        check_at_the_end(&user, &promised);
    }
}

fn kill_during(user: &User, work: Work, random: &mut Rng, promised: &mut Promised) {
    let mut daemon = user.command(MEMD).arg("--detached").spawn().unwrap();
    if work != Starting {
        wait_until("the daemon listens", || user.connect().is_ok());
    }
    let longest_ms = if matches!(work, Starting | Adding | Hooks) { 60 } else { 300 };
    let (moment, is_killed) = (random.u64(..longest_ms * 1000), AtomicBool::new(false));
    thread::scope(|scope| {
        scope.spawn(|| {
            while work != Starting && !is_killed.load(Ordering::Relaxed) {
                perform(user, work, random, promised);
            }
        });
        thread::sleep(Duration::from_micros(moment));
        daemon.kill().and_then(|()| daemon.wait()).unwrap();
        is_killed.store(true, Ordering::Relaxed);
    });
}

fn perform(user: &User, work: Work, random: &mut Rng, promised: &mut Promised) {
    let succeeds = |arguments: &[&str], stdin: &str| {
        user.shell().run(arguments, stdin.as_ref()).status.success()
    };
    let (name, topic) = (word(random), random.choice(TOPICS).unwrap());
    let fact = format!("the {topic} is called {name}");
    if matches!(work, Adding | Upkeep | Syncing) && succeeds(&["add", &fact], "") {
        promised.facts.push(fact.clone());
    }
    match work {
        Starting | Adding => {}
        Hooks | Distilling => {
            let (chat, said) = (Chat::new(user, &name, &user.home()), format!("Note that {fact}"));
            let reply = format!("Fine, {}", word(random));
            chat.prompt(&said);
            chat.reply(&reply);
            promised.turns.extend([said, reply]);
            if work == Distilling {
                succeeds(&["flush"], "");
            }
        }
        Upkeep => _ = succeeds(&["optimize", "--apply"], ""),
        Migrating => _ = succeeds(&["migrate"], ""),
        Syncing => _ = succeeds(&["sync", "../remote.git", "--every", "0"], ""),
        Importing => {
            let texts: Vec<_> = (0..200).map(|_| format!("A {topic}, {}", word(random))).collect();
            let turns: Vec<_> =
                texts.iter().map(|it| (&*name, "user", "2026-01-01", &**it)).collect();
            // As a user would whose import was cut short.
            assert!((0..2).any(|_| succeeds(&["import", "-"], &turn_lines(&turns))));
            promised.turns.extend(texts);
        }
        Forgetting => {
            let id = word(random);
            if succeeds(&["add", "--id", &id, "--fact", &fact], "")
                && succeeds(&["forget", &id], "")
            {
                promised.forgotten.push(name);
            }
        }
    }
}

fn store(user: &User) -> Connection {
    let file = user.state().join("memd.db");
    Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_ONLY).unwrap()
}

fn column(user: &User, sql: &str) -> Vec<String> {
    let store = store(user);
    let mut statement = store.prepare(sql).unwrap();
    statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

fn assert_each_once(wanted: &[String], stored: Vec<String>, work: Work) {
    let mut counts = BTreeMap::<_, u32>::new();
    stored.into_iter().for_each(|text| *counts.entry(text).or_default() += 1);
    for text in wanted {
        assert_eq!(counts.get(text), Some(&1), "{text}, after a kill during {work:?}");
    }
}

fn check(user: &User, promised: &Promised, work: Work) {
    assert_each_once(&promised.turns, turn_texts(user), work);
    assert_each_once(&promised.facts, user.shell().texts(&["list"]), work);
    assert_eq!(column(user, "PRAGMA integrity_check"), ["ok"]);
    assert_eq!(column(user, "PRAGMA foreign_key_check"), [""; 0]);
    assert!(!user.state().join("damaged").exists(), "{}", user.log());

    let answers = || TOPICS.map(|topic| user.shell().texts(&["search", "--limit", "1000", topic]));
    let after_the_kill = answers();
    user.ok(&["stop"]);
    let saved = fs::read(user.state().join("index.bin"));
    let _ = fs::remove_file(user.state().join("index.bin"));
    assert_eq!(after_the_kill, answers(), "{work:?}");
    // The next round goes on with the index that has been through the kills.
    user.ok(&["stop"]);
    saved.into_iter().for_each(|bytes| drop(user.write("memd/index.bin", bytes)));
}

fn check_at_the_end(user: &User, promised: &Promised) {
    user.ok(&["flush"]);
    let said = promised.turns.iter().filter_map(|turn| turn.strip_prefix("Note that "));
    let versions =
        "SELECT body ->> '$.memory.text' FROM versions WHERE body ->> '$.memory.text' NOTNULL";
    assert_each_once(
        &said.map(String::from).collect::<Vec<_>>(),
        column(user, versions),
        Distilling,
    );
    for name in &promised.forgotten {
        assert_eq!(user.files_holding(name), Vec::<std::path::PathBuf>::new());
    }

    let (unharmed, other) = (User::new(), User::new());
    unharmed.write("home/.gemini/memory.db", fixture("agy/memory-v1.0.db"));
    [user, &unharmed].into_iter().for_each(|it| drop(it.ok(&["migrate"])));
    let all = |user: &User| user.shell().texts(&["list"]);
    assert_each_once(&all(&unharmed), all(user), Migrating);

    let remote = user.path("remote.git").display().to_string();
    [user, &other].into_iter().for_each(|it| drop(it.ok(&["sync", &remote, "--every", "0"])));
    assert_each_once(&all(user), all(&other), Syncing);
}
