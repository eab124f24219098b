//! The real Claude Code client, against a model played on loopback.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::mock::{Answer, Mock};
use crate::support::{User, run, succeeded};
use crate::tool;

const CLAUDE: &str = "claude/node_modules/.bin/claude";
const SAID: &str = "Remember that our staging server is called heron-42.";
const DISTILLED: &str = "The staging server's name is heron-42";

fn extraction() -> String {
    json!({"facts": [{"id": "staging", "category": "infra", "fact": DISTILLED, "quote": "staging server is called heron-42"}]}).to_string()
}

fn model() -> Mock {
    Mock::start(|asked| {
        let text =
            if asked.body.contains("[memd internal run]") { extraction() } else { "Noted.".into() };
        let message = json!({"id": "m", "type": "message", "role": "assistant", "model": "mock", "content": [], "usage": {"input_tokens": 1, "output_tokens": 1}});
        let events = [
            json!({"type": "message_start", "message": message}),
            json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}),
            json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}}),
            json!({"type": "content_block_stop", "index": 0}),
            json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 1}}),
            json!({"type": "message_stop"}),
        ];
        let body = events
            .iter()
            .map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap()))
            .collect();
        Answer { status: 200, headers: vec![("Content-Type", "text/event-stream")], body }
    })
}

fn offline(model: &Mock) -> [(&str, &str); 5] {
    [
        ("ANTHROPIC_BASE_URL", &model.url),
        ("ANTHROPIC_API_KEY", "made-up"),
        ("DISABLE_AUTOUPDATER", "1"),
        ("DISABLE_TELEMETRY", "1"),
        ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
    ]
}

/// Holds a new conversation, and returns all that the model was sent.
fn converse(user: &User, project: &Path, prompt: &str) -> String {
    let model = model();
    succeeded(run(
        user.command(tool(CLAUDE)).envs(offline(&model)).current_dir(project).args(["-p", prompt]),
        b"",
    ));
    model.asked().into_iter().map(|asked| asked.body).collect()
}

#[test]
fn a_fact_reaches_the_next_conversation_with_no_llm() {
    let user = User::with_default_home();
    let project = user.repository("api");
    user.ok(&["setup", "claude-code"]);
    assert!(!converse(&user, &project, SAID).contains("memd-context"));
    assert_eq!(user.count("turns"), 2);
    user.ok(&["stop"]);

    let request = converse(&user, &project, "What is our staging server called?");
    assert!(request.contains("<memd-context>") && request.contains(SAID));
    assert_eq!(user.count("turns"), 4);
    assert_eq!(user.json(&["status"])["warnings"], json!([]));
    assert!(
        !converse(&user, &user.repository("other"), "What is our staging server called?")
            .contains("heron-42")
    );
}

#[test]
fn a_fact_reaches_the_next_conversation_distilled_by_claude_itself() {
    let (user, distiller) = (User::new(), model());
    let project = user.repository("api");
    std::os::unix::fs::symlink(tool(CLAUDE), user.tools().join("claude")).unwrap();
    user.ok(&["setup", "claude-code", "--llm", "claude"]);
    let config = std::fs::read_to_string(user.state().join("config.toml")).unwrap();
    user.configure(&format!(
        "{config}[llm.cli_env]\n{}",
        offline(&distiller).map(|(name, value)| format!("{name} = {value:?}\n")).concat()
    ));

    converse(&user, &project, SAID);
    user.ok(&["flush"]);
    let asked =
        distiller.asked().into_iter().find(|asked| asked.body.contains("heron-42")).unwrap();
    let tools = &serde_json::from_str::<Value>(&asked.body).unwrap()["tools"];
    assert!(tools.as_array().is_none_or(Vec::is_empty), "{tools}");
    assert_eq!(
        (user.count("memories"), user.count("turns"), user.count("pending_turns")),
        (1, 2, 0)
    );

    let request = converse(&user, &project, "What is our staging server called?");
    assert!(request.contains(DISTILLED) && !request.contains(SAID));
}
