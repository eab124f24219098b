//! The nightly upkeep, `optimize`, and snapshots.

use serde_json::json;

use crate::support::learner::Learner;
use crate::support::{User, wait_until};

const DAY: i64 = 86_400;

fn snapshots(user: &User) -> Vec<String> {
    user.json(&["snapshots"])
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["name"].as_str().unwrap().into())
        .collect()
}

fn add_episode(user: &User, id: &str) {
    user.ok(&[
        "add-episode",
        "--id",
        id,
        "--topic",
        "home",
        "--title",
        id,
        "--narrative",
        &format!("The {id} leaks"),
    ]);
}

#[test]
fn it_runs_at_half_past_four_and_once_after_downtime() {
    let mut user = User::new();
    user.start_on_test_clock();
    add_episode(&user, "roof");
    user.advance(16 * 3600 + 29 * 60);
    assert_eq!(snapshots(&user), [""; 0]);
    user.advance(60);
    wait_until("upkeep has run", || {
        user.json(&["status"])["last_upkeep"] == "2026-03-11T04:30:00Z"
    });
    assert_eq!(snapshots(&user), ["2026-03-11-043000-upkeep"]);

    for (days, age) in [(29, "active"), (1, "cooling"), (60, "historic")] {
        let last = user.json(&["status"])["last_upkeep"].clone();
        user.ok(&["stop"]);
        user.reap();
        user.advance_while_down(days * DAY);
        user.start_on_test_clock();
        wait_until("upkeep is caught up", || user.json(&["status"])["last_upkeep"] != last);
        assert_eq!(user.json(&["show", "roof"])["age"], age);
    }
    // Only a store that has changed gets another.
    assert_eq!((snapshots(&user).len(), user.search("roof").len()), (2, 1));
}

#[test]
fn optimize_changes_nothing_without_the_flag() {
    let mut user = Learner::with_config("[capture]\nkeep_days = 20");
    user.shell().import(&[
        ("c", "user", "2026-03-01", "A quokka came by"),
        ("c", "user", "2020-01-01", "Too old to keep"),
    ]);
    add_episode(&user, "roof");
    user.ok(&["link", "--source", "nothing", "--target", "nobody", "--relation", "uses"]);
    user.ok(&["add", "The kiln is electric", "The wheel is a kick wheel"]);
    user.ok(&["add", "--id", "kiln", "--fact", "the kiln is electric."]);
    user.ok(&["add", "The wheel is an old kick wheel"]);
    // No wake-up, so that the nightly run stays away.
    user.advance_while_down(40 * DAY);

    let before = user.ok(&["export"]);
    let planned = user.json(&["optimize"]);
    let counts = |report: &serde_json::Value| {
        ["cooling", "merged", "pruned_links", "expired_turns"]
            .map(|name| report[name].as_u64().unwrap())
    };
    assert_eq!(counts(&planned), [1, 1, 1, 1]);
    assert_eq!(
        (user.ok(&["export"]), snapshots(&user).len(), user.llm.asked().len()),
        (before, 0, 0)
    );

    let wheels = user.json(&["search", "wheel"]);
    let ids = [0, 1].map(|at| wheels[at]["id"].as_str().unwrap()[..10].to_owned());
    user.will_reply(json!({"findings": [{"action": "merge", "ids": ids, "text": "The wheel is an old kick wheel", "reason": "One adds its age"}]}));
    assert_eq!(counts(&user.json(&["optimize", "--apply"])), [1, 2, 1, 1]);
    assert_eq!(
        (user.facts().len(), user.count("turns"), user.files_holding("quokka").len()),
        (2, 0, 0)
    );
    assert!(user.ok(&["log"]).contains("(One adds its age)"));

    // What the user undoes is not merged again.
    for _ in 0..2 {
        let log = user.json(&["log"]);
        let merges = log
            .as_array()
            .unwrap()
            .iter()
            .filter(|step| step["reason"].as_str().unwrap().starts_with("merged"));
        merges
            .for_each(|step| drop(user.shell().run(&["undo", step["id"].as_str().unwrap()], b"")));
        assert_eq!(
            (
                counts(&user.json(&["optimize", "--apply"])),
                user.facts().len(),
                user.llm.asked().len()
            ),
            ([0; 4], 4, 1)
        );
    }
}

#[test]
fn a_merge_that_loses_a_number_is_refused_and_one_of_protected_memories_is_held() {
    let user = Learner::new();
    user.ok(&["add", "Backups go to the NAS at 02:00", "Backups go to the NAS nightly"]);
    user.ok(&[
        "add",
        "--category",
        "insurance",
        "The boat is insured by Helvetia",
        "The boat is fully insured by Helvetia",
    ]);
    let merge = |query: &str, text: &str| {
        let ids = [0, 1]
            .map(|at| user.json(&["search", query])[at]["id"].as_str().unwrap()[..10].to_owned());
        json!({"action": "merge", "ids": ids, "text": text, "reason": ""})
    };
    user.will_reply(json!({"findings": [merge("backups", "Backups go to the NAS nightly"), merge("boat", "The boat is fully insured by Helvetia")]}));
    assert_eq!(user.json(&["consolidate", "--apply"])["held"], 1);
    assert_eq!((user.facts().len(), &user.json(&["review"])[0]["matter"]), (4, &json!("merge")));
}

#[test]
fn a_restore_sets_memories_back_and_can_be_undone_and_also_fills_a_lost_store() {
    let user = User::new();
    user.shell().import(&[("c", "user", "2026-03-01", "The shed is new")]);
    user.ok(&["add", "--id", "port", "--fact", "The port is 8080"]);
    user.ok(&["link", "--source", "port", "--target", "nas", "--relation", "runs_on"]);
    let name = user.json(&["snapshots", "--create"])[0]["name"].as_str().unwrap().to_owned();
    user.ok(&["add", "--id", "port", "--fact", "The port is 9090"]);
    user.ok(&["unlink", "--source", "port", "--target", "nas"]);
    user.ok(&["add", "The kiln is electric"]);

    assert!(user.fails(&["restore", "../memd"]).contains("there is no snapshot"));
    user.ok(&["restore", &name]);
    let state = || (user.shell().texts(&["list"]), user.links("port"), user.count("turns"));
    let then = (vec!["The port is 8080".to_owned()], vec!["runs_on nas".to_owned()], 1);
    assert_eq!(state(), then);
    user.ok(&["undo"]);
    assert_eq!(
        state(),
        (vec!["The kiln is electric".into(), "The port is 9090".into()], vec![], 1)
    );

    user.ok(&["stop"]);
    for file in ["memd.db", "memd.db-wal", "memd.db-shm"] {
        let _ = std::fs::remove_file(user.state().join(file));
    }
    user.ok(&["restore", &name]);
    assert_eq!(state(), then);
}
