//! The log, undoing, and calling something wrong.

use serde_json::{Value, json};

use crate::support::learner::{Learner, entry};
use crate::support::{User, succeeded};

fn id_of(value: &Value) -> &str {
    value.as_str().unwrap()
}

#[test]
fn a_batch_is_undone_whole_or_a_change_at_a_time() {
    let user = Learner::new();
    user.is_told("2026-03-01", "port", "The app is on port 8080", json!({}));
    user.ok(&["link", "--source", "port", "--target", "nas", "--relation", "runs_on"]);
    let facts = [("port", "The app is on port 9090"), ("kiln", "The kiln is electric")];
    let reply = json!({"facts": facts.map(|(id, fact)| entry(id, fact, fact, json!({})))});
    user.hears("2026-03-02", &facts.map(|(_, fact)| ("user", fact)), reply);

    let log = user.json(&["log"]);
    assert_eq!(
        (&log[1]["reason"], &log[1]["effects"][0]["action"]),
        (&json!("superseded by a later statement"), &json!("superseded"))
    );
    user.ok(&["undo", id_of(&log[1]["id"])]);
    assert_eq!(user.facts(), ["The kiln is electric", "The app is on port 8080"]);
    assert_eq!(user.links("port"), ["runs_on nas"]);
    assert!(
        user.shell()
            .prefetch("Which port is the app on?")
            .contains(&"The app is on port 8080".into())
    );
    assert!(user.fails(&["undo", id_of(&log[1]["id"])]).contains("undone already"));

    user.ok(&["undo", id_of(&user.json(&["log"])[0]["id"])]);
    assert!(user.facts().contains(&"The app is on port 9090".into()));
    user.ok(&["undo", id_of(&log[0]["batch"])]);
    assert_eq!(user.facts(), ["The app is on port 8080"]);
}

#[test]
fn undo_walks_back_keeps_what_else_changed_and_refuses_to_lose_a_later_edit() {
    let user = User::new();
    for fact in ["Port 1", "Port 2", "Port 3"] {
        user.ok(&["add", "--id", "port", "--fact", fact]);
    }
    user.ok(&["pin", "port"]);
    let log = user.json(&["log"]);
    assert!(user.fails(&["undo", id_of(&log[2]["id"])]).contains("has changed again"));
    user.ok(&["undo", id_of(&log[1]["id"])]);
    assert_eq!(user.shell().texts(&["list", "--pinned"]), ["Port 2"]);
    for left in [&["Port 2"][..], &["Port 1"], &[]] {
        user.ok(&["undo"]);
        assert_eq!(user.shell().texts(&["list"]), left);
    }
    assert!(user.fails(&["undo"]).contains("nothing to undo"));

    user.ok(&["forget", "port"]);
    assert!(user.fails(&["undo"]).contains("can't be brought back"));
    assert!(!user.ok(&["log"]).contains("Port"));
}

#[test]
fn what_is_called_wrong_is_not_injected_until_that_is_undone() {
    let (user, question) = (Learner::new(), "Which port is our gateway on?");
    user.is_told("2026-03-01", "port", "The gateway is on port 5000", json!({}));
    let turn = user.json(&["show", "port"])["evidence"][0]["turn"].clone();
    for id in ["port", id_of(&turn)] {
        user.ok(&["wrong", id]);
        assert_eq!((user.shell().prefetch(question).len(), user.facts().len()), (0, 0));
        user.ok(&["undo", id]);
        assert_eq!((user.shell().prefetch(question).len(), user.facts().len()), (1, 1));
    }
}

#[test]
fn an_edit_by_hand_can_be_asked_for_as_it_was_and_the_log_keeps_to_its_project() {
    let mut user = User::new();
    user.start_on_test_clock();
    user.ok(&["add", "--id", "home", "--fact", "I live in Berlin"]);
    user.advance(2 * 86_400);
    user.ok(&["add", "--id", "home", "--fact", "I live in Zurich"]);
    assert!(
        user.ok(&["search", "--as-of", "2026-03-11", "live"])
            .contains("superseded, until 2026-03-12, home] I live in Berlin")
    );
    assert_eq!(
        user.shell().texts(&["search", "--as-of", "2026-03-12", "live"]),
        ["I live in Zurich"]
    );

    user.at(&user.repository("api")).ok(&["add", "The kiln is electric"]);
    assert!(
        !user.ok(&["log"]).contains("kiln")
            && user.ok(&["log", "--all-projects", "--limit", "1"]).contains("kiln")
    );
}

/// Every memory whole, with its standing and links, and what a prompt is given.
fn state(user: &User) -> Vec<String> {
    let changes = user.ok(&["export"]);
    let lines = changes.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let ids: std::collections::BTreeSet<_> = lines
        .filter_map(|line| Some(line["version"]["memory"]["uid"].as_str()?.to_owned()))
        .collect();
    let shown = ids.iter().map(|id| user.ok(&["--json", "show", id]));
    shown.chain([user.ok(&["review"]), user.ok(&["prefetch", "What size has our kiln?"])]).collect()
}

#[test]
fn replaying_the_log_rebuilds_the_same_state() {
    for seed in 0..4 {
        let (user, mut random) = (Learner::new(), fastrand::Rng::with_seed(seed));
        for _ in 0..40 {
            let [name, other] = [(); 2].map(|()| random.choice(["kiln", "wheel", "shed"]).unwrap());
            let fact = format!("The {name} has size {}", random.u8(..4));
            let action = random.choice(["supersede", "merge", "contradict", "reinforce"]).unwrap();
            let command: &[&str] = match random.u8(..14) {
                0..5 => {
                    let fields = json!({"action": action, "known": [name], "subject": "pottery"});
                    user.is_told(&format!("2026-03-0{}", random.u8(1..10)), name, &fact, fields);
                    continue;
                }
                5 | 6 => &["add", "--id", name, "--fact", &fact],
                7 => &["link", "--source", name, "--target", other, "--relation", "uses"],
                8 => &["pin", name],
                9 => &["wrong", name],
                10 => &["forget", name],
                11 => &["review", "accept", name],
                _ => &["undo"],
            };
            // Some make no sense at that point, and are refused.
            assert!(matches!(user.shell().run(command, b"").status.code(), Some(0 | 1)));
        }
        let mut replayed = User::new();
        replayed.start_on_test_clock();
        succeeded(replayed.shell().run(&["import", "-"], user.ok(&["export"]).as_bytes()));
        assert_eq!(state(&replayed), state(&user), "seed {seed}");
        assert!(state(&user).len() > 4);
    }
}

#[test]
fn what_is_called_wrong_is_not_injected_through_a_reply_that_repeats_it() {
    let user = User::new();
    user.ok(&["add", "--id", "ci", "--fact", "CI runs on Jenkins"]);
    let chat = crate::support::claude::Chat::new(&user, "c", &user.home());
    chat.exchange(
        "Where does CI run?",
        "CI runs on Jenkins, on the shared build farm that the platform group has.",
    );
    chat.exchange("The staging host is kestrel", "Noted, the staging host is kestrel.");
    user.ok(&["wrong", "ci"]);
    user.ok(&["wrong", crate::support::turns::exported_turns(&user)[2]["uid"].as_str().unwrap()]);
    for prompt in ["Does CI run on Jenkins?", "What is the staging host?"] {
        assert_eq!(user.shell().prefetch(prompt), [""; 0]);
    }
    user.ok(&["undo"]);
    assert_eq!(user.shell().prefetch("What is the staging host?").len(), 2);
}
