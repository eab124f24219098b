//! What is forgotten is in no file, and does not come back.

use std::fs;

use serde_json::json;

use crate::support::claude::Chat;
use crate::support::learner::{Learner, entry};
use crate::support::mock::{Answer, Mock};
use crate::support::{User, succeeded, wait_until};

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

/// A fact with its turn, the reply, a summary, a page, an echo elsewhere, and a snapshot from before and after.
fn well_known() -> (Learner, std::path::PathBuf) {
    let user = Learner::new();
    let project = user.repository("zoo");
    user.at(&project).ok(&["add", "--global", "The kiln is electric"]);
    user.at(&project).ok(&[
        "add",
        "--subject",
        "pets",
        "Pets are fed at noon",
        "Pets sleep in the barn",
    ]);
    let chat = Chat::new(&user, "told", &project);
    chat.exchange("Our mascot is a quokka from Perth", "So the mascot is a quokka from Perth.");
    user.ok(&["snapshots", "--create"]);
    let fact =
        entry("mascot", "The mascot is a quokka", "Our mascot is", json!({"subject": "pets"}));
    user.will_reply(json!({"facts": [fact], "summary": "Talked about the quokka."}));
    assert_eq!(user.json(&["flush"])["pages"], 1);
    let later = Chat::new(&user, "asked", &project);
    assert!(later.exchange("What is our mascot?", "Your mascot is a quokka.").contains("quokka"));
    user.will_reply(json!({"facts": [], "summary": "Asked after the quokka."}));
    user.ok(&["optimize", "--apply"]);
    user.ok(&["flush"]);
    (user, project)
}

#[test]
fn by_every_means_it_leaves_every_file_and_comes_back_by_none() {
    for means in [
        &["mascot"][..],
        &["--conversation", "told"],
        &["--project", "zoo"],
        &["--query", "Quokkas"],
        &["--query", "QUOKKA"],
    ] {
        let (user, project) = well_known();
        let (export, shell) = (user.ok(&["export"]), user.at(&project));
        if means.len() > 1 {
            assert!(shell.fails(&[&["forget"], means].concat()).contains("--yes"));
            shell.ok(&[&["forget", "--dry-run"], means].concat());
        }
        assert_eq!(user.ok(&["export"]), export);
        shell.ok(&[&["forget", "--yes"], means].concat());
        if means.contains(&"Quokkas") {
            // A longer word is another word.
            assert_eq!(user.ok(&["export"]), export);
            continue;
        }
        assert_eq!(user.files_holding("quokka"), Vec::<std::path::PathBuf>::new(), "{means:?}");

        for id in ["told", "asked"] {
            let chat = Chat::new(&user, id, &project);
            fs::write(
                &chat.transcript,
                format!("\n{}", fs::read_to_string(&chat.transcript).unwrap()),
            )
            .unwrap();
            chat.start("resume");
        }
        succeeded(shell.run(&["import", "-"], export.as_bytes()));
        for snapshot in user.json(&["snapshots"]).as_array().unwrap() {
            user.ok(&["restore", snapshot["name"].as_str().unwrap()]);
        }
        user.ok(&["flush"]);
        assert!(user.facts().contains(&"The kiln is electric".into()));
        assert_gone(&user, "quokka");
    }
}

#[test]
fn a_memory_goes_with_those_it_replaced_and_one_added_by_hand_outlives_a_turn_that_repeats_it() {
    let user = Learner::new();
    user.is_told("2026-03-01", "pet", "The pet is a quokka", json!({}));
    user.is_told("2026-03-02", "pet", "The pet is a wombat", json!({}));
    user.ok(&["add", "--id", "kiln", "--fact", "The kiln is electric"]);
    user.is_told("2026-03-03", "kiln", "The kiln is electric", json!({}));
    user.ok(&["forget", user.json(&["show", "kiln"])["evidence"][0]["turn"].as_str().unwrap()]);
    user.ok(&["forget", "pet"]);
    assert_eq!(user.facts(), ["The kiln is electric"]);
    assert_gone(&user, "wombat");
    assert_gone(&user, "quokka");
}

#[test]
fn a_reply_that_was_under_way_does_not_bring_it_back() {
    let (release, held) = std::sync::mpsc::channel::<()>();
    let held = std::sync::Mutex::new(held);
    let mock = Mock::start(move |asked| {
        let _ = held.lock().unwrap().recv();
        Answer::saying(&json!({"facts": [], "summary": if asked.body.contains("quokka") { "A quokka" } else { "A pet" }}).to_string())
    });
    let user = User::new();
    user.configure(&format!("{}[distil]\nidle_seconds = 0", mock.llm_config()));
    user.ok(&["add", "--id", "pet", "--fact", "The pet is a quokka"]);
    user.shell().run(
        &["import", "--distil", "-"],
        crate::support::turn_lines(&[("c", "user", "2026-03-01", "Feed the pet")]).as_bytes(),
    );
    wait_until("the LLM is asked", || mock.asked().len() == 1);
    user.ok(&["forget", "pet"]);
    drop(release);
    user.ok(&["flush"]);
    assert_eq!(user.shell().texts(&["list"]), ["A pet"]);
    assert_gone(&user, "quokka");
}

#[test]
fn what_the_assistant_and_summaries_said_of_a_memory_goes_with_it() {
    let user = Learner::new();
    let fact = "My therapist is Dr Quillfeather";
    let turns = [
        ("user", "My therapist is Dr Quillfeather. What should I ask?"),
        ("assistant", "Ask Quillfeather about sleep. Bring your notes."),
    ];
    user.hears("2026-01-01", &turns, json!({"facts": [entry("therapist", fact, fact, json!({}))]}));
    let summary = json!({"summary": "The user must call their therapist, Dr Quillfeather."});
    user.hears("2026-01-02", &[("user", "I need to call my therapist about the invoice")], summary);
    user.ok(&["forget", "therapist"]);
    assert_eq!(user.files_holding("Quillfeather"), [] as [std::path::PathBuf; 0]);
    assert!(user.search("notes")[0].contains("Bring your notes."));
}

#[test]
fn forgetting_a_project_does_not_bar_its_facts_from_another() {
    let user = Learner::new();
    let fact = "The tests run with cargo nextest";
    let reply = json!({"facts": [entry("tests", fact, fact, json!({}))]});
    user.hears_in(&user.repository("api"), "2026-01-01", &[("user", fact)], reply.clone());
    user.ok(&["forget", "--project", "api", "--yes"]);
    user.hears_in(&user.repository("web"), "2026-01-02", &[("user", fact)], reply);
    assert_eq!(user.facts(), [fact]);
}

#[test]
fn a_turn_takes_along_the_reply_that_says_it_back() {
    let user = User::new();
    let reply = "Noted, the staging host is kestrel.internal. Shall I restart the queue?";
    Chat::new(&user, "c", &user.home()).exchange("The staging host is kestrel.internal", reply);
    let prompt = &crate::support::turns::exported_turns(&user)[0];
    user.ok(&["forget", prompt["uid"].as_str().unwrap()]);
    assert_eq!((user.files_holding("kestrel").len(), user.search("restart queue").len()), (0, 1));
}
