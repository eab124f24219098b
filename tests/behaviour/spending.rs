//! The daily cap, and who goes first.

use serde_json::{Value, json};

use crate::support::claude::Chat;
use crate::support::learner::Learner;
use crate::support::mock::{Answer, Mock};
use crate::support::{User, succeeded, turn_lines, wait_until};

fn import_backlog(user: &User, count: usize) {
    let texts: Vec<_> = (0..count)
        .map(|at| {
            format!("Shelf {at} of the workshop holds the glazes that we ordered last autumn")
        })
        .collect();
    let turns: Vec<_> =
        texts.iter().map(|text| ("old", "user", "2025-01-01", text.as_str())).collect();
    succeeded(user.shell().run(&["import", "--distil", "-"], turn_lines(&turns).as_bytes()));
}

fn sent_tokens(mock: &Mock) -> usize {
    mock.asked().iter().map(|asked| asked.body.len() / 4).sum()
}

fn waits_for(user: &User, cause: &str) -> bool {
    user.json(&["status"])["llm_error"].as_str().is_some_and(|error| error.contains(cause))
}

#[test]
fn the_cap_holds_through_failures_and_a_restart_and_is_waited_out() {
    let (mut user, mock) = (User::new(), Mock::start(|_| Answer::error(500, "")));
    user.configure(&format!("{}[distil]\ndaily_tokens = 10000", mock.llm_config()));
    user.start_on_test_clock();
    import_backlog(&user, 500);
    for _ in 0..2 {
        for _ in 0..4 {
            user.advance(900);
            user.fails(&["flush"]);
        }
        wait_until("status names the cap", || waits_for(&user, "daily cap of 10000"));
        let pid = user.count("pid");
        user.kill(pid);
        user.start_on_test_clock();
    }
    let calls = mock.asked().len();
    assert!(
        calls > 0 && sent_tokens(&mock) <= 10_000,
        "{calls} calls, {} tokens",
        sent_tokens(&mock)
    );
    assert_eq!(
        (user.count("pending_turns"), user.search("shelf 7 glazes").is_empty()),
        (500, false)
    );
    wait_until("it waits for midnight", || {
        user.json(&["status"])["next_pass"] == "2026-03-11T00:00:00Z"
    });
    user.advance(12 * 3600);
    wait_until("it asks again", || mock.asked().len() > calls);
}

#[test]
fn a_live_conversation_goes_before_the_backlog_and_has_tokens_left() {
    let mut user = Learner::with_config("[distil]\ndaily_tokens = 30000");
    Chat::new(&user, "first", &user.home()).exchange("The kiln is electric", "Noted.");
    import_backlog(&user, 2000);
    user.advance(300);
    wait_until("the backlog has had its share", || waits_for(&user, "kept for live conversations"));
    assert!(user.llm.asked()[0].body.contains("kiln"));

    Chat::new(&user, "second", &user.home()).exchange("The wheel is a kick wheel", "Noted.");
    user.advance(300);
    wait_until("the live one is distilled", || {
        user.llm.asked().last().unwrap().body.contains("kick wheel")
    });
    assert!(sent_tokens(&user.llm) <= 30_000);
}

#[test]
fn anthropics_api_is_asked_for_structured_output_and_its_counts_are_shown() {
    let text = json!({"facts": [{"id": "kiln", "fact": "The kiln is electric", "quotes": ["kiln is electric"]}]}).to_string();
    let usage = json!({"input_tokens": 40, "cache_read_input_tokens": 900, "output_tokens": 25});
    let message = |stop_reason: &str| {
        let content =
            json!([{"type": "thinking", "thinking": "{}"}, {"type": "text", "text": text}]);
        Answer::error(
            200,
            &json!({"content": content, "stop_reason": stop_reason, "usage": usage}).to_string(),
        )
    };
    let (user, mock) =
        (User::new(), Mock::scripted(vec![message("max_tokens"), message("end_turn")]));
    user.configure(&format!("{}api = \"anthropic\"\napi_key = \"made-up\"", mock.llm_config()));
    Chat::new(&user, "c", &user.home()).exchange("The kiln is electric", "Noted.");
    assert!(user.fails(&["flush"]).contains("cut off"));
    user.ok(&["flush"]);
    let asked = mock.asked().pop().unwrap();
    let request: Value = serde_json::from_str(&asked.body).unwrap();
    assert_eq!(
        (asked.path.as_str(), &request["output_config"]["format"]["type"]),
        ("/v1/messages", &json!("json_schema"))
    );
    assert!(
        request["max_tokens"].is_u64()
            && request["system"].is_string()
            && asked.authorization.is_none()
    );

    assert!(Chat::new(&user, "d", &user.home()).prompt("Is our kiln electric?").contains("fact"));
    let day = user.json(&["usage"])["days"][0].clone();
    let counts = ["calls", "input_tokens", "cached_tokens", "output_tokens"]
        .map(|name| day[name].as_u64().unwrap());
    assert_eq!(counts, [2, 1880, 1800, 50]);
    assert!(day["injected_tokens"].as_u64().unwrap() > 30);
}
