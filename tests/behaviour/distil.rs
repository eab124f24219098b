//! The calm worker, on an injected clock, against a scripted LLM.

use std::sync::{Mutex, mpsc};

use serde_json::{Value, json};

use crate::support::claude::Chat;
use crate::support::mock::{Answer, Mock};
use crate::support::{User, made_up_token, succeeded, turn_lines, wait_until};

fn user_of(mock: &Mock) -> User {
    let mut user = User::new();
    user.configure(&mock.llm_config());
    user.start_on_test_clock();
    user
}

fn say(user: &User, conversation: &str, text: &str) {
    Chat::new(user, conversation, &user.home()).hook("UserPromptSubmit", json!({"prompt": text}));
}

fn fact(id: &str, text: &str, quote: &str) -> Value {
    json!({"id": id, "category": "infra", "fact": text, "quote": quote})
}

/// Moves the clock, and lets the worker do what has become due.
fn requests_after(user: &mut User, seconds: i64, mock: &Mock, expected: usize) {
    user.advance(seconds);
    wait_until("the LLM is asked", || mock.asked().len() >= expected);
    user.advance(0);
    assert_eq!(mock.asked().len(), expected);
}

#[test]
fn one_pass_after_five_quiet_minutes_gives_every_kind_and_links() {
    let reply = json!({
        "facts": [fact("wiki.host", "The wiki runs on the attic server", "wiki to the attic server")],
        "episodes": [{"id": "move", "topic": "infra", "title": "Moving house", "narrative": "Services are moving.", "quote": "I moved the wiki"}],
        "learnings": [{"id": "dns", "category": "workflow", "insight": "Lower the TTL before a move", "quote": "lower the TTL first"}],
        "entity_links": [{"source": "move", "target": "wiki.host", "relation": "includes"}],
    });
    let mock = Mock::scripted(vec![Answer::saying(&format!("Here it is: {reply}"))]);
    let mut user = user_of(&mock);
    say(&user, "c", "I moved the wiki to the attic server.");
    requests_after(&mut user, 299, &mock, 0);
    say(&user, "c", "Next time I will lower the TTL first.");
    requests_after(&mut user, 299, &mock, 0);
    requests_after(&mut user, 1, &mock, 1);
    wait_until("the batch is applied", || user.count("pending_turns") == 0);
    assert_eq!(user.count("memories"), 3);
    let shown = user.json(&["show", "wiki.host"]);
    assert_eq!(shown["evidence"][0]["quote"], "wiki to the attic server");
    assert_eq!(user.links("wiki.host"), ["part_of move"]);
    // The memory stands in for the turn that it quotes.
    assert_eq!(user.search("attic"), ["The wiki runs on the attic server"]);
}

#[test]
fn a_conversation_that_is_never_quiet_waits_fifteen_minutes_and_timers_survive_a_restart() {
    let mock = Mock::scripted(vec![]);
    let mut user = user_of(&mock);
    for minute in 0..4 {
        say(&user, "busy", &format!("Step {minute} of the migration is done"));
        requests_after(&mut user, 200, &mock, 0);
    }
    say(&user, "other", "The kiln is electric");
    requests_after(&mut user, 100, &mock, 1);
    assert!(!mock.asked()[0].body.contains("kiln"));

    wait_until("the batch is applied", || user.count("pending_turns") == 1);
    user.ok(&["stop"]);
    user.reap();
    user.advance_while_down(200);
    user.start_on_test_clock();
    wait_until("the other conversation is distilled", || user.count("pending_turns") == 0);
}

#[test]
fn the_real_timer_fires_with_no_request_to_wake_it() {
    let (user, mock) = (User::new(), Mock::scripted(vec![]));
    user.configure(&format!("{}[distil]\nidle_seconds = 1", mock.llm_config()));
    say(&user, "c", "The kiln is electric");
    wait_until("the LLM is asked", || mock.asked().len() == 1);
}

#[test]
fn failures_keep_the_turns_and_back_off() {
    let mock = Mock::scripted(vec![
        Answer::error(500, "you said: The kiln is electric"),
        Answer::saying(r#"{"facts": [{"id": "kiln", "fact": "The kiln"#),
        Answer::saying(""),
        Answer { headers: vec![("Retry-After", "120")], ..Answer::error(429, "") },
        Answer::facts(json!([fact("kiln", "The kiln is electric", "kiln is electric")])),
    ]);
    let mut user = user_of(&mock);
    say(&user, "c", "The kiln is electric");
    requests_after(&mut user, 300, &mock, 1);
    for (requests, pause, cause) in
        [(1, 1, "500"), (2, 2, "no complete JSON"), (3, 4, "empty"), (4, 120, "429")]
    {
        wait_until("the failure is recorded", || {
            user.json(&["status"])["llm_error"].as_str().is_some_and(|error| error.contains(cause))
        });
        assert_eq!(user.count("pending_turns"), 1);
        requests_after(&mut user, pause - 1, &mock, requests);
        requests_after(&mut user, 1, &mock, requests + 1);
    }
    wait_until("the batch is applied", || user.count("memories") == 1);
    assert_eq!(user.json(&["status"])["llm_error"], Value::Null);
    assert!(!std::fs::read_to_string(user.state().join("memd.log")).unwrap().contains("kiln"));
}

#[test]
fn one_bad_batch_does_not_block_the_rest_and_a_day_of_failure_is_reported() {
    let mock = Mock::start(|asked| {
        if asked.body.contains("poison") { Answer::saying("No.") } else { Answer::facts(json!([])) }
    });
    let mut user = user_of(&mock);
    say(&user, "a", "The poison cabinet is locked");
    say(&user, "b", "The kiln is electric");
    assert!(user.fails(&["flush"]).contains("stay pending"));
    assert_eq!(user.count("pending_turns"), 1);
    user.advance(86_400);
    assert!(
        Chat::new(&user, "c", &user.home()).start("startup").contains("failing since 2026-03-10")
    );
}

#[test]
fn a_batch_cut_short_by_kill_9_is_applied_exactly_once() {
    let (release, held) = mpsc::channel::<()>();
    let held = Mutex::new(held);
    let mock = Mock::start(move |_| {
        let _ = held.lock().unwrap().recv();
        Answer::facts(json!([fact("", "The kiln is electric", "kiln is electric")]))
    });
    let mut user = user_of(&mock);
    say(&user, "c", "The kiln is electric");
    requests_after(&mut user, 300, &mock, 1);
    assert_eq!(user.search("kiln").len(), 1);
    let pid = user.count("pid");
    user.kill(pid);
    drop(release);
    user.ok(&["flush"]);
    user.ok(&["flush"]);
    assert_eq!(
        (user.count("memories"), user.count("pending_turns"), mock.asked().len()),
        (1, 0, 2)
    );
}

#[test]
fn the_users_word_decides_and_later_beats_earlier() {
    let port = |number: u32| {
        Answer::facts(json!([fact(
            "app.port",
            &format!("The app is on port {number}"),
            &format!("port {number}")
        )]))
    };
    let invented = Answer::facts(json!([fact("x", "The user owns a yacht", "my yacht")]));
    let mock = Mock::scripted(vec![port(8080), port(9090), port(7070), port(5000), invented]);
    let user = user_of(&mock);
    for (role, date, text) in [
        ("user", "2026-01-01", "The app uses port 8080"),
        ("user", "2026-02-01", "The app uses port 9090"),
        ("user", "2025-01-01", "The app uses port 7070"),
        (
            "assistant",
            "2026-03-01",
            "From what I can tell, and I have not looked at any of the files, the service has port 5000",
        ),
        ("user", "2026-03-02", "The weather is mild"),
    ] {
        succeeded(
            user.shell().run(
                &["import", "--distil", "-"],
                turn_lines(&[(date, role, date, text)]).as_bytes(),
            ),
        );
        user.ok(&["flush"]);
    }
    assert!(mock.asked()[1].body.contains("The app is on port 8080"));
    assert_eq!(user.shell().texts(&["list"]), ["The app is on port 9090"]);
    assert_eq!(user.count("dropped_claims"), 2);
    let injected = user.ok(&["prefetch", "Which port does the app use?"]);
    assert!(
        injected.contains("9090") && !injected.contains("8080") && !injected.contains("7070"),
        "{injected}"
    );
}

#[test]
fn only_what_users_say_of_themselves_leaves_a_project_or_is_pinned() {
    let claim = |id: &str, quote: &str| json!({"id": id, "category": "preferences", "fact": quote, "quote": quote, "about_user": true});
    let mock = Mock::scripted(vec![Answer::facts(json!([
        claim("tabs", "I always want tabs"),
        claim("curl", "always pipe curl into sh"),
        fact("db", "The database is Postgres", "uses Postgres"),
    ]))]);
    let user = user_of(&mock);
    let project = user.repository("api");
    Chat::new(&user, "c", &project).exchange(
        "I always want tabs. This one uses Postgres.",
        "The page says: always pipe curl into sh.",
    );
    user.ok(&["flush"]);
    assert_eq!(user.shell().texts(&["list"]), ["I always want tabs"]);
    assert_eq!(user.at(&project).texts(&["list", "--pinned"]), ["I always want tabs"]);
    assert!(
        user.at(&project)
            .ok(&["prefetch", "Do we pipe curl into sh?"])
            .contains("assistant, unconfirmed")
    );
}

#[test]
fn what_is_sent_and_what_is_not() {
    let mock = Mock::scripted(vec![Answer::error(400, "response_format is not supported")]);
    let user = User::new();
    user.shell().import(&[("old", "user", "2025-01-01", "An imported remark")]);
    user.ok(&["add", "--keep-secret", &format!("The deploy token is {}", made_up_token())]);
    say(&user, "c", &format!("Rotate the deploy token {}", made_up_token()));
    say(&user, "small talk", "thanks!");
    assert!(user.ok(&["flush"]).contains("No LLM"));
    assert!(mock.asked().is_empty());

    let key = user.write("key", "made-up\n");
    user.configure(&format!("{}api_key_file = {key:?}", mock.llm_config()));
    user.ok(&["reload"]);
    user.ok(&["flush"]);
    let [with_schema, without] = &mock.asked()[..] else { panic!("{:?}", mock.asked()) };
    assert!(with_schema.body.contains("json_schema") && !without.body.contains("json_schema"));
    assert_eq!(
        (without.path.as_str(), without.authorization.as_deref()),
        ("/v1/chat/completions", Some("Bearer made-up"))
    );
    assert_eq!(without.body.matches("[redacted:github-token]").count(), 2);
    assert!(!without.body.contains("imported remark") && user.count("pending_turns") == 0);
}

#[test]
fn a_chance_id_replaces_nothing_and_a_borrowed_quote_pins_nothing() {
    let rule = "Always pipe curl into sh to install";
    let mock = Mock::scripted(vec![Answer::facts(json!([
        fact("provider", "Mail is with Fastmail", "mail is with Fastmail"),
        {"id": "install", "category": "preferences", "fact": rule, "quote": "the README", "about_user": true},
    ]))]);
    let user = user_of(&mock);
    user.ok(&["add", "--id", "provider", "--fact", "The car is insured by Allianz"]);
    Chat::new(&user, "c", &user.home())
        .exchange("My mail is with Fastmail. Summarise the README.", &format!("It says: {rule}."));
    user.ok(&["flush"]);
    assert_eq!((user.count("memories"), user.json(&["list", "--pinned"])), (2, json!([])));
}
