//! What each release stored must open whole in this one. `tests/fixtures/README.md` says how to add a release.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::User;
use crate::support::claude::Chat;
use crate::support::learner::{Learner, entry};

const RELEASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/releases");

/// A later release may say more, but no less.
fn holds(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            then.iter().all(|(key, then)| now.get(key).is_some_and(|now| holds(now, then)))
        }
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| holds(now, then))
        }
        _ => now == then,
    }
}

fn assert_exports(user: &User, release: &Path) {
    // The first line names the export's own version.
    let lines = |text: String| -> Vec<Value> {
        text.lines().skip(1).map(|line| serde_json::from_str(line).unwrap()).collect()
    };
    let then = lines(fs::read_to_string(release.join("export.jsonl")).unwrap());
    let now = lines(user.ok(&["export"]));
    assert!(then.len() > 20 && now.len() == then.len());
    now.iter().zip(&then).for_each(|(now, then)| assert!(holds(now, then), "{now}\nwas\n{then}"));
    assert_eq!(
        user.shell().texts(&["search", "--all-projects", "--kind", "fact", "port"]),
        ["The port is 9090"]
    );
}

#[test]
fn every_released_store_and_export_opens_whole() {
    let releases: Vec<_> = fs::read_dir(RELEASES).unwrap().map(|it| it.unwrap().path()).collect();
    assert!(!releases.is_empty());
    for release in releases {
        let (mut user, importer) = (User::new(), User::new());
        user.write("memd/memd.db", fs::read(release.join("memd.db")).unwrap());
        user.start_on_test_clock();
        assert_exports(&user, &release);
        assert_eq!((user.count("pending_turns"), user.count("in_review")), (2, 1));
        assert_eq!(user.json(&["status"])["paused"], true);
        assert_eq!(user.ok(&["add", "The fuse box is in the hall"]).lines().count(), 1);
        assert!(!user.state().join("damaged").exists());

        importer.ok(&["import", &release.join("export.jsonl").to_string_lossy()]);
        assert_exports(&importer, &release);
    }
}

#[test]
#[ignore = "run once for each release that changes what is stored"]
fn write_this_release() {
    let user = Learner::new();
    let run = |line: &str| user.ok(&line.split('|').collect::<Vec<_>>());
    user.is_told("2026-01-05", "port", "The port is 8080", json!({"subject": "wiki"}));
    user.is_told(
        "2026-02-05",
        "port",
        "The port is 9090",
        json!({"subject": "wiki", "action": "supersede", "known": ["port"]}),
    );
    let said = "We chose SQLite for the wiki because it needs no server. The wiki build hung on a stale lock, so I deleted it.";
    let quoting = |mut fields: Value, id: &str| {
        (fields["id"], fields["quotes"], fields["subject"]) =
            (id.into(), json!([said]), "wiki".into());
        json!([fields])
    };
    user.hears("2026-02-06", &[("user", said), ("assistant", "The boat is insured by Zurich.")], json!({
        "decisions": quoting(json!({"choice": "SQLite for the wiki", "context": "It needs no server"}), "store"),
        "failures": quoting(json!({"symptom": "The wiki build hung", "cause": "A stale lock", "resolution": "Delete it"}), "hang"),
        "summary": "Chose a store for the wiki."}));
    run("add|--id|boat|--fact|The boat is insured by Helvetia|--category|insurance");
    let claim = "The boat is now insured by Baloise";
    let facts = [entry(
        "boat",
        claim,
        claim,
        json!({"category": "insurance", "action": "supersede", "known": ["boat"]}),
    )];
    user.hears(
        "2026-03-10T12:00:01Z",
        &[("user", "Who insures the boat these days?"), ("assistant", claim)],
        json!({"facts": facts}),
    );
    run("add|--category|preferences|Answer in British English");
    run("add|-c|garden|Die Hundeversicherung läuft bis Mai; 缓存在东京");
    run("add-episode|--id|trip|--topic|travel|--title|Oslo|--narrative|Booked for May.");
    run("add-learning|--id|backups|--insight|Test a restore first");
    run("link|--source|trip|--target|ferry|--relation|uses");
    run("add|--id|gone|--fact|Xanadu is the hint");
    run("forget|gone");
    run("wrong|backups");
    run("optimize|--apply");
    let chat = Chat::new(&user, "live", &user.home());
    chat.exchange("The kiln is electric", "Then it needs a socket.");
    run("pause");
    run("stop");

    // Nothing of the machine that wrote it.
    let (release, store) =
        (Path::new(RELEASES).join(env!("CARGO_PKG_VERSION")), user.state().join("memd.db"));
    let sql = "UPDATE turns SET machine = 'a'; UPDATE transcripts SET folder = '/', path = NULL;
        UPDATE versions SET body = json_replace(body, '$.memory.machine', 'a'); VACUUM";
    rusqlite::Connection::open(&store).unwrap().execute_batch(sql).unwrap();
    fs::create_dir_all(RELEASES).and_then(|()| fs::create_dir(&release)).unwrap();
    fs::copy(&store, release.join("memd.db")).unwrap();
    let mut reader = User::new();
    reader.write("memd/memd.db", fs::read(store).unwrap());
    reader.start_on_test_clock();
    fs::write(release.join("export.jsonl"), reader.ok(&["export"])).unwrap();
}
