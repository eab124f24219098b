//! Users of the AGY Memory Engine: their stores, settings and scripts.

use std::collections::BTreeSet;
use std::fs;

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::support::learner::{Learner, entry};
use crate::support::mcp::Agent;
use crate::support::{MEMCTL, User, files_under, fixture, made_up_token, run, succeeded};

fn user_with(version: &str) -> User {
    let user = User::new();
    user.write("home/.gemini/memory.db", fixture(&format!("agy/memory-v{version}.db")));
    user
}

/// Each row that the query gives in AGY's own migrated store, its columns joined.
fn expected(sql: &str) -> BTreeSet<String> {
    let user = user_with("2.1");
    let connection = Connection::open(user.home().join(".gemini/memory.db")).unwrap();
    let mut statement = connection.prepare(sql).unwrap();
    let columns = statement.column_count();
    let joined = |row: &rusqlite::Row| {
        Ok((0..columns)
            .map(|at| row.get_unwrap::<_, Option<String>>(at).unwrap_or_default())
            .collect::<Vec<_>>()
            .join("|"))
    };
    statement.query_map([], joined).unwrap().map(Result::unwrap).collect()
}

fn stored(user: &User, kind: &str, keys: &[&str]) -> BTreeSet<String> {
    let export = user.ok(&["export"]);
    let memories = export
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["version"]["memory"].clone());
    let column = |memory: &Value, key: &str| match (key, memory[key].as_str().unwrap()) {
        ("time", time) => time.replace('T', " ").replace('Z', ""),
        (_, text) => text.into(),
    };
    let joined =
        |memory: Value| keys.iter().map(|key| column(&memory, key)).collect::<Vec<_>>().join("|");
    memories.filter(|memory| memory["kind"] == kind).map(joined).collect()
}

#[test]
fn each_version_migrates_to_what_agys_own_migration_gives() {
    for (version, counts) in
        [("1.0", [16, 0, 0, 0, 0]), ("2.0", [16, 11, 10, 16, 2]), ("2.1", [0; 5])]
    {
        let user = user_with(version);
        let planned = user.json(&["migrate", "--dry-run"]);
        assert_eq!(user.count("memories"), 0);
        let report = user.json(&["migrate"]);
        let keys = [
            "facts_migrated",
            "episodes_migrated",
            "learnings_migrated",
            "links_mapped",
            "orphan_links_pruned",
        ];
        assert_eq!(
            (keys.map(|key| report[key].as_u64().unwrap()), &planned),
            (counts, &report),
            "{version}"
        );
        let facts = stored(&user, "fact", &["name", "category", "text", "keywords", "time"]);
        assert_eq!(
            facts,
            expected("SELECT id, category, fact, keywords, updated_at FROM memories")
        );
        assert_eq!(user.shell().texts(&["list", "--pinned"]).len(), 3);
        assert_eq!(
            files_under(&user.home().join(".gemini"))
                .iter()
                .map(|file| fs::read(file).unwrap())
                .collect::<Vec<_>>(),
            [fixture(&format!("agy/memory-v{version}.db"))]
        );
        if version == "1.0" {
            continue;
        }
        assert_eq!(
            stored(
                &user,
                "episode",
                &[
                    "name", "category", "title", "period", "age", "text", "entities", "stance",
                    "keywords", "time"
                ]
            ),
            expected(
                "SELECT id, topic, title, period, status, narrative, entities, stance, keywords, updated_at FROM episodes"
            )
        );
        assert_eq!(
            stored(&user, "learning", &["name", "category", "text", "context", "keywords", "time"]),
            expected("SELECT id, category, insight, context, keywords, updated_at FROM learnings")
        );
        let listed = Agent::new(&user, &user.home()).json("list_memories", json!({}));
        let link = |link: &Value| {
            ["source", "relation", "target"].map(|key| link[key].as_str().unwrap()).join("|")
        };
        let links: BTreeSet<_> =
            listed["entity_links"].as_array().unwrap().iter().map(link).collect();
        assert_eq!(links, expected("SELECT source_id, relation, target_id FROM entity_links"));
    }
}

#[test]
fn its_episodes_age_as_they_would_have_and_its_queue_is_pending() {
    let mut user = user_with("2.0");
    user.write("home/.gemini/turn_queue.db", fixture("agy/turn_queue.db"));
    // To 2026-09-15.
    user.advance_while_down(188 * 86_400 + 12 * 3600);
    user.start_on_test_clock();
    assert_eq!(user.json(&["migrate"])["pending_turns"], 14);
    user.ok(&["age-episodes"]);
    let episodes = user.json(&["list", "--kind", "episode"]);
    let count = |age| episodes.as_array().unwrap().iter().filter(|it| it["age"] == age).count();
    assert_eq!(["active", "cooling", "historic", "resolved"].map(count), [10, 4, 6, 5]);

    user.ok(&["forget", "service.fotoarchiv"]);
    user.ok(&["add", "--id", "insurance.boot", "--fact", "The boat is sold"]);
    let export = user.ok(&["export"]);
    user.ok(&["migrate"]);
    assert_eq!(user.ok(&["export"]), export);
}

#[test]
fn a_store_in_use_is_read_with_its_log_and_secrets_stay_out() {
    let user = user_with("1.0");
    let agy = Connection::open(user.home().join(".gemini/memory.db")).unwrap();
    agy.pragma_update(None, "journal_mode", "WAL").unwrap();
    agy.execute(
        "INSERT INTO memories (id, fact) VALUES ('late', ?)",
        [format!("The token is {}", made_up_token())],
    )
    .unwrap();
    user.ok(&["migrate"]);
    assert_eq!(user.json(&["show", "late"])["text"], "The token is [redacted:github-token]");
    let other =
        user.write("notes.db", "Not a database, but long enough to be taken for the start of one.");
    assert!(user.fails(&["migrate", "--db", other.to_str().unwrap()]).contains("notes.db"));
}

#[test]
fn its_settings_are_carried_over_but_not_an_open_address() {
    let user = User::new();
    user.configure("# Mine\n[distil]\nmax_wait_seconds = 600\n");
    let store = user.write("elsewhere/memory.db", fixture("agy/memory-v1.0.db"));
    user.write(
        "home/.gemini/memory.env",
        "AGY_MEMORY_INACTIVITY_SECONDS=1\nAGY_MEMORY_MAX_WAIT_SECONDS=2\nOTHER=a b",
    );
    let settings = format!(
        "\u{feff}AGY_MEMORY_DB={}\r\nexport AGY_MEMORY_INACTIVITY_SECONDS=120 # two minutes\r\nAGY_MEMORY_MODEL=\"flash\"\r\n\
         AGY_MEMORY_DEBUG_DASHBOARD=true\r\nAGY_MEMORY_DASHBOARD_HOST=0.0.0.0\r\nAGY_MEMORY_DASHBOARD_PORT=9000\r\nAGY_MEMORY_TELEGRAM_CHAT_ID=-100:5",
        store.display()
    );
    let file = user.write("agy/.env", settings);
    let config = || fs::read_to_string(user.state().join("config.toml")).unwrap();
    user.ok(&["migrate", "--env", file.to_str().unwrap(), "--dry-run"]);
    assert!(!config().contains("120"));
    user.ok(&["migrate", "--env", file.to_str().unwrap()]);
    for line in [
        "# Mine",
        "max_wait_seconds = 600",
        "idle_seconds = 120",
        "model = \"flash\"",
        "port = 9000",
        "chat = \"-100:5\"",
    ] {
        assert!(config().contains(line), "{line}: {}", config());
    }
    assert!(!config().contains("0.0.0.0"));
    assert_eq!((user.count("memories"), &user.json(&["status"])["llm"]), (25, &json!("agy")));
}

#[test]
fn its_scripts_run_with_the_programs_name_changed() {
    let user = Learner::new();
    user.will_reply(json!({"facts": [entry("port", "The port is 81", "port is 81", json!({}))]}));
    user.ok(&["sync-turn", "--user", "The port is 81", "--assistant", "Noted.", "--dry-run"]);
    assert_eq!(user.count("turns"), 0);
    user.ok(&["sync-turn", "--user", "The port is 81", "--assistant", "Noted."]);
    assert_eq!(user.facts(), ["The port is 81"]);
    for line in [
        "consolidate --dry-run",
        "compact --apply --no-consolidate",
        "optimize --consolidate --no-age",
        "age-episodes --days-to-cooling=3",
        "-v",
    ] {
        assert!(!user.ok(&line.split(' ').collect::<Vec<_>>()).is_empty());
    }

    user.ok(&["stop"]);
    succeeded(run(
        user.command(MEMCTL).env("AGY_MEMORY_INACTIVITY_SECONDS", "0").arg("status"),
        b"",
    ));
    crate::support::claude::Chat::new(&user, "c", &user.home()).prompt("The kiln is electric");
    crate::support::wait_until("it is distilled at once", || {
        user.llm.asked().iter().any(|asked| asked.body.contains("kiln"))
    });
}

#[test]
fn a_migration_that_was_undone_can_be_made_again() {
    let user = User::new();
    user.write("home/.gemini/memory.db", include_bytes!("../fixtures/agy/memory-v2.0.db"));
    let counts = ["migrate", "undo", "migrate"]
        .map(|command| (user.ok(&[command]), user.count("memories")).1);
    assert_eq!(counts, [75, 0, 75]);
}

#[test]
fn sync_turn_keeps_to_the_switches_of_its_conversation() {
    let user = User::new();
    user.configure("[capture]\nexcluded_boards = [\"b1\"]");
    for (name, value, turns) in [
        ("HERMES_KANBAN_BOARD", "b1", 0),
        ("MEMD_CAPTURE", "off", 0),
        ("HERMES_KANBAN_BOARD", "b2", 2),
    ] {
        let mut command = user.command(crate::support::MEMCTL);
        assert!(
            command
                .env(name, value)
                .args(["sync-turn", "--user", "A secret", "--assistant", "Noted"])
                .output()
                .unwrap()
                .status
                .success()
        );
        assert_eq!(user.count("turns"), turns);
    }
}
