//! The real Claude Code client, against a model played on loopback.

use std::path::Path;

use serde_json::{Value, json};

use crate::agents::{CLAUDE_CODE, claude_variables};
use crate::model::model;
use crate::support::User;

const SAID: &str = "Remember that our staging server is called heron-42.";
const DISTILLED: &str = "The staging server's name is heron-42";

fn extraction() -> String {
    json!({"summary": "The user named a server.", "facts": [{"id": "staging", "category": "infra", "fact": DISTILLED, "quote": "staging server is called heron-42"}]}).to_string()
}

fn converse(user: &User, project: &Path, prompt: &str) -> String {
    CLAUDE_CODE.converse(user, project, prompt, Vec::new())
}

#[test]
fn a_fact_reaches_the_next_conversation_with_no_llm() {
    let user = User::with_default_home();
    let project = user.repository("api");
    CLAUDE_CODE.install(&user);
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
    let (user, distiller) = (User::new(), model(Vec::new(), |_| extraction()));
    let project = user.repository("api");
    CLAUDE_CODE.install(&user);
    user.ok(&["setup", "claude-code", "--llm", "claude"]);
    let config = std::fs::read_to_string(user.state().join("config.toml")).unwrap();
    user.configure(&format!(
        "{config}[llm.cli_env]\n{}",
        claude_variables(&distiller.url)
            .map(|(name, value)| format!("{name} = {value:?}\n"))
            .concat()
    ));

    converse(&user, &project, SAID);
    user.ok(&["flush"]);
    let asked =
        distiller.asked().into_iter().find(|asked| asked.body.contains("heron-42")).unwrap();
    let tools = &serde_json::from_str::<Value>(&asked.body).unwrap()["tools"];
    assert!(tools.as_array().is_none_or(Vec::is_empty), "{tools}");
    assert_eq!(
        (user.count("memories"), user.count("turns"), user.count("pending_turns")),
        (2, 2, 0)
    );

    let request = converse(&user, &project, "What is our staging server called?");
    assert!(request.contains(DISTILLED) && !request.contains(SAID));
}
