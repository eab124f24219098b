//! One message for each batch that changed something, against a Bot API played on loopback.

use serde_json::{Value, json};

use crate::support::claude::Chat;
use crate::support::learner::{Learner, entry};
use crate::support::mock::{Answer, Mock};
use crate::support::{MEMCTL, run, wait_until};

const TOKEN: &str = "123:made-up";

fn user_of(bot: &Mock) -> Learner {
    Learner::with_config(&format!(
        "[telegram]\nbot_token = \"{TOKEN}\"\nbase_url = \"{}\"\nchat = 77",
        bot.url
    ))
}

fn messages(bot: &Mock, count: usize) -> Vec<Value> {
    wait_until("the message is sent", || bot.asked().len() >= count);
    bot.asked().iter().map(|asked| serde_json::from_str(&asked.body).unwrap()).collect()
}

#[test]
fn it_goes_to_the_conversations_chat_and_topic_as_plain_text() {
    let bot = Mock::start(|_| Answer::error(200, r#"{"ok": true}"#));
    let user = user_of(&bot);
    user.write(
        "home/.local/state/agy-telegram/state.json",
        r#"{"sessions": {"-100:5": {"conversationId": "a"}}}"#,
    );
    let fact = "The *kiln* is <b>electric</b> [x](y)";
    for (id, fact, chat) in [
        ("a", fact, ""),
        ("b", "The wheel is old", "42"),
        ("c", "The shed is new", ""),
        ("d", "The shed is new", ""),
    ] {
        let payload =
            Chat::new(&user, id, &user.home()).payload("UserPromptSubmit", json!({"prompt": fact}));
        run(
            user.command(MEMCTL).env("AGY_TELEGRAM_CHAT_ID", chat).args(["hook", "claude-code"]),
            &payload,
        );
        user.will_reply(json!({"facts": if id == "d" { json!([]) } else { json!([entry(id, fact, fact, json!({}))]) }}));
        user.ok(&["flush"]);
    }
    let sent = messages(&bot, 3);
    let places: Vec<_> =
        sent.iter().map(|it| format!("{} {}", it["chat_id"], it["message_thread_id"])).collect();
    assert_eq!(places, [r#""-100" 5"#, r#""42" null"#, r#""77" null"#]);
    assert!(
        sent[0]["text"].as_str().unwrap().ends_with(&format!("➕ {fact}"))
            && sent[0]["parse_mode"].is_null()
    );
    assert_eq!(bot.asked()[0].path, format!("/bot{TOKEN}/sendMessage"));
}

#[test]
fn length_and_rate_limits_hold_and_a_failure_loses_nothing() {
    let bot = Mock::scripted(vec![Answer::error(
        429,
        r#"{"ok": false, "parameters": {"retry_after": 30}}"#,
    )]);
    let mut user = user_of(&bot);
    let facts: Vec<_> =
        (0..60).map(|at| format!("Shelf {at} holds {}", "glaze ".repeat(30).trim())).collect();
    let entries: Vec<_> = facts.iter().map(|fact| entry("", fact, fact, json!({}))).collect();
    user.hears(
        "2026-03-01",
        &facts.iter().map(|fact| ("user", fact.as_str())).collect::<Vec<_>>(),
        json!({"facts": entries}),
    );
    user.is_told("2026-03-02", "kiln", "The kiln is electric", json!({}));
    wait_until("the failure is shown", || {
        user.ok(&["status"]).contains("Telegram answered HTTP 429")
    });
    assert_eq!(user.facts().len(), 61);

    for (seconds, count) in [(29, 1), (1, 2), (1, 3)] {
        user.advance(seconds);
        messages(&bot, count);
        wait_until("a delivery is noted", || {
            count == 1 || !user.ok(&["status"]).contains("Telegram")
        });
        assert_eq!(bot.asked().len(), count);
    }
    let text = messages(&bot, 3)[1]["text"].as_str().unwrap().to_owned();
    assert!(text.encode_utf16().count() <= 4096 && text.ends_with(" more"));
}

#[test]
fn the_token_is_in_no_log_or_message() {
    let bot = Mock::start(|_| Answer::error(200, ""));
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let user = user_of(&bot);
    let config = std::fs::read_to_string(user.state().join("config.toml")).unwrap();
    user.configure(&config.replace(&bot.url, &format!("http://{closed}")));
    user.ok(&["reload"]);
    user.is_told("2026-03-02", "kiln", "The kiln is electric", json!({}));
    wait_until("the failure is shown", || user.ok(&["status"]).contains("can't reach Telegram"));
    assert!(!user.ok(&["status"]).contains(TOKEN));
    assert_eq!(user.files_holding(TOKEN), [user.state().join("config.toml")]);
}
