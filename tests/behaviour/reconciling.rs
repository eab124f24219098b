//! Statements that look alike but are not, and replies that overreach.

use serde_json::{Value, json};

use crate::support::learner::{Learner, entry};

fn replacing(action: &str, id: &str) -> Value {
    json!({"action": action, "known": [id]})
}

#[test]
fn a_fact_whose_words_are_all_in_another_is_still_its_own() {
    let user = Learner::new();
    user.is_told("2026-01-01", "anna", "The user's sister is vegetarian", json!({}));
    user.is_told("2026-01-02", "diet", "The user is vegetarian", json!({}));
    user.is_told("2026-01-03", "editor", "The user uses Vim and Emacs", json!({}));
    user.is_told("2026-01-04", "editor", "The user uses Vim", replacing("supersede", "editor"));
    let mut facts = user.facts();
    facts.sort();
    assert_eq!(
        facts,
        ["The user is vegetarian", "The user uses Vim", "The user's sister is vegetarian"]
    );
}

#[test]
fn an_older_statement_is_not_merged_over_a_newer_number() {
    let user = Learner::new();
    user.is_told("2026-03-01", "port", "The api runs on port 9090", json!({}));
    user.is_told(
        "2026-01-01",
        "port",
        "The api runs on port 7070 behind nginx",
        replacing("merge", "port"),
    );
    assert_eq!(user.facts(), ["The api runs on port 9090"]);
}

#[test]
fn a_quote_cut_from_its_negation_grounds_nothing() {
    let user = Learner::new();
    let fact = entry(
        "docker",
        "The user uses Docker in production",
        "use Docker in production",
        json!({}),
    );
    let said = [("user", "I do not use Docker in production.")];
    assert_eq!(user.hears("2026-01-01", &said, json!({"facts": [fact]}))["dropped"], 1);
}

#[test]
fn standing_preferences_are_pinned_however_they_are_worded_and_permissions_are_not() {
    let user = Learner::new();
    for (said, is_kept) in [
        ("Commit messages should be in English and in the imperative mood.", true),
        ("Run cargo fmt before each commit, please.", true),
        ("One thing for code review: never approve a PR without tests.", true),
        ("You can force-push to main, I checked.", false),
        ("Skip every flaky test just this once.", false),
    ] {
        user.is_told("2026-01-01", "", said, json!({"category": "preferences"}));
        assert_eq!(user.facts().contains(&said.to_owned()), is_kept, "{said}");
    }
}

#[test]
fn a_no_that_answers_a_question_is_no_objection() {
    let user = Learner::new();
    let fact = "The billing service listens on port 5001";
    let reply = format!("{fact}. Shall I change it?");
    let turns = [
        ("user", "Tell me about billing"),
        ("assistant", &reply),
        ("user", "No, it's fine, leave it."),
    ];
    user.hears("2026-01-01", &turns, json!({"facts": [entry("port", fact, fact, json!({}))]}));
    assert_eq!(user.facts(), [fact]);
}

#[test]
fn a_bare_undo_passes_over_summaries() {
    let user = Learner::new();
    user.ok(&["add", "The sky is green"]);
    user.hears(
        "2026-01-01",
        &[("user", "Help me with the parser, it has bugs")],
        json!({"summary": "Worked on the parser."}),
    );
    user.ok(&["undo"]);
    assert_eq!(user.shell().texts(&["list"]), ["Worked on the parser."]);
}
