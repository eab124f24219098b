//! What is forgotten is in no file, and does not come back.

use std::fs;

use serde_json::json;

use crate::support::claude::Chat;
use crate::support::mock::{Answer, Mock};
use crate::support::{User, succeeded};

#[track_caller]
fn assert_gone(user: &User, word: &str) {
    assert_eq!(user.search(word), [""; 0]);
    assert_eq!(user.files_holding(word), Vec::<std::path::PathBuf>::new());
    user.ok(&["stop"]);
    assert_eq!(user.files_holding(word), Vec::<std::path::PathBuf>::new());
}

#[test]
fn a_memory_goes_with_its_history_and_only_an_explicit_add_brings_it_back() {
    let user = User::new();
    let filler: String = (0..200).map(|number| format!("Filler {number}\n")).collect();
    succeeded(user.shell().run(&["add", "-f", "-"], filler.as_bytes()));
    user.ok(&["link", "--source", "quokka", "--target", "zoo", "--relation", "lives_at"]);
    user.ok(&["add", "--id", "quokka", "--fact", "The quokka is small"]);
    user.ok(&["add", "--id", "quokka", "--fact", "The quokka is large"]);
    let export = user.ok(&["export"]);
    user.ok(&["stop"]);
    user.ok(&["forget", "quokka"]);
    assert_gone(&user, "quokka");
    assert!(user.fails(&["forget", "quokka"]).contains("there is no"));

    succeeded(user.shell().run(&["import", "-"], export.as_bytes()));
    assert_gone(&user, "quokka");
    user.ok(&["add", "The quokka is large"]);
    assert_eq!(user.search("quokka").len(), 1);
}

#[test]
fn a_distilled_memory_and_its_turn_take_each_others_words_along() {
    for target in ["memory", "turn"] {
        let claim =
            json!([{"id": "pet", "fact": "The user keeps a quokka", "quote": "I keep a quokka"}]);
        let (user, mock) = (User::new(), Mock::start(move |_| Answer::facts(claim.clone())));
        user.configure(&mock.llm_config());
        let chat = Chat::new(&user, "c", &user.home());
        chat.exchange(
            "I keep a quokka. The kiln is electric.",
            if target == "memory" { "So you keep a quokka." } else { "Noted." },
        );
        user.ok(&["flush"]);
        let id = user.json(&["show", "pet"])["evidence"][0]["turn"].as_str().unwrap().to_owned();
        user.ok(&["forget", if target == "turn" { &id } else { "pet" }]);
        assert_eq!(user.search("kiln").len(), usize::from(target == "memory"));

        fs::write(&chat.transcript, format!("\n{}", fs::read_to_string(&chat.transcript).unwrap()))
            .unwrap();
        chat.start("resume");
        assert_eq!(user.count("memories"), 0);
        assert_gone(&user, "quokka");
    }
}

#[test]
fn erasing_many_needs_a_yes() {
    let user = User::new();
    for name in ["a", "b"] {
        user.ok(&["add", "--id", name, "--fact", name]);
    }
    assert!(user.fails(&["forget", "a", "b"]).contains("--yes"));
    assert!(user.fails(&["forget", "--yes", "a", "typo"]).contains("typo"));
    assert_eq!(user.count("memories"), 2);
    user.ok(&["forget", "--yes", "a", "b"]);
    assert_eq!(user.count("memories"), 0);
}
