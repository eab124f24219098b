//! The real Codex and Gemini CLI as memd's LLM, each with memd's own hooks and tools installed.

use std::fs;

use serde_json::{Value, json};

use crate::agents::{Agent, CODEX, CODEX_OFFLINE, GEMINI, keep_gemini_offline};
use crate::model::model;
use crate::support::claude::Chat;
use crate::support::{User, files_under};

/// `point_at` gives the end of memd's config. Returns the request that held the conversation.
fn distil_with(agent: &Agent, point_at: impl Fn(&User, &str) -> String) -> Value {
    let fact = json!({"fact": "The staging server is heron-42", "quotes": ["called heron-42"]});
    let (user, llm) =
        (User::new(), model(Vec::new(), move |_| json!({"facts": [fact]}).to_string()));
    agent.install(&user);
    user.ok(&["setup", agent.name, "--llm", agent.name]);
    let config = fs::read_to_string(user.state().join("config.toml")).unwrap();
    user.configure(&(config + &point_at(&user, &llm.url)));
    user.ok(&["reload"]);
    let file = user.write("home/diary.txt", "the diary's own words");

    let said = format!("Our staging server is called heron-42. See @{}", file.display());
    Chat::new(&user, "c", &user.home()).exchange(&said, "Noted.");
    user.ok(&["flush"]);
    assert_eq!(["memories", "turns", "pending_turns"].map(|it| user.count(it)), [1, 2, 0]);
    let has_copy = |file: &std::path::PathBuf| {
        !file.starts_with(user.home().join(".claude"))
            && String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).contains("heron-42")
    };
    assert_eq!(files_under(&user.home()).into_iter().find(has_copy), None);
    let asked = llm.asked().into_iter().rfind(|asked| asked.body.contains("heron-42")).unwrap();
    assert!(!asked.body.contains("diary's own words") && !asked.body.contains("search_memory"));
    serde_json::from_str(&asked.body).unwrap()
}

#[test]
fn codex_distils_without_tools_and_keeps_no_copy() {
    let request = distil_with(&CODEX, |user, url| {
        let file = user.home().join(".codex/config.toml");
        let provider = format!(
            r#"model_providers.mock={{name="mock",base_url="{url}/v1",env_key="MOCK_KEY"}}"#
        );
        let mut lines = vec!["model_provider=\"mock\"", &provider];
        lines.extend(CODEX_OFFLINE);
        fs::write(&file, lines.join("\n") + "\n" + &fs::read_to_string(&file).unwrap()).unwrap();
        "model = \"mock\"\ncli_env = { MOCK_KEY = \"made-up\" }".into()
    });
    assert_eq!(request["tools"].as_array().map_or(0, Vec::len), 0, "{}", request["tools"]);
    assert_eq!(request["text"]["format"]["type"], "json_schema");
}

#[test]
fn gemini_distils_without_tools_and_keeps_no_copy() {
    let request = distil_with(&GEMINI, |user, url| {
        keep_gemini_offline(user);
        format!(
            "model = \"gemini-2.5-flash\"\ncli_env = {{ GEMINI_API_KEY = \"made-up\", GOOGLE_GEMINI_BASE_URL = {url:?} }}"
        )
    });
    assert!(!request["tools"].to_string().contains("name"), "{}", request["tools"]);
}
