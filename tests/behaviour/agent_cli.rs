//! An agent CLI as the LLM, played by a script.

use std::fs;

use serde_json::json;

use crate::support::claude::Chat;
use crate::support::{User, is_alive, wait_until};

fn user_with(cli: &str, script: &str) -> User {
    let user = User::new();
    user.script(cli, script);
    user.ok(&["setup", "--llm", cli]);
    Chat::new(&user, "c", &user.home())
        .hook("UserPromptSubmit", json!({"prompt": "The kiln is electric"}));
    user
}

fn recorded(user: &User, name: &str) -> String {
    fs::read_to_string(user.home().join(name)).unwrap_or_default()
}

#[test]
fn it_runs_guarded_in_an_empty_folder_with_the_prompt_on_stdin() {
    let answer = json!({"facts": [{"id": "kiln", "fact": "The kiln is electric", "quote": "kiln is electric"}]}).to_string();
    let envelope = json!({"type": "result", "is_error": false, "result": answer}).to_string();
    for (cli, output, tools_off) in
        [("claude", &envelope, "--tools= "), ("agy", &answer, "tools: []")]
    {
        let record = r#"cat > ~/stdin; ls > ~/folder; env > ~/env; (echo "$@"; cat .agents/agents/memd/agent.md) > ~/setup"#;
        let user = user_with(cli, &format!("{record}; cat <<'END'\n{output}\nEND"));
        user.ok(&["flush"]);
        assert_eq!(user.count("memories"), 1);
        assert!(
            recorded(&user, "stdin").starts_with("[memd internal run]")
                && recorded(&user, "stdin").contains("kiln")
        );
        assert_eq!(recorded(&user, "folder"), "");
        assert!(recorded(&user, "env").contains("AGY_INTERNAL_INVOCATION=1"));
        let setup = recorded(&user, "setup");
        assert!(
            setup.contains(tools_off) && !setup.contains("dangerously") && !setup.contains("kiln"),
            "{setup}"
        );
    }
}

#[test]
fn a_hung_cli_and_its_children_end_with_the_time_limit_or_the_daemon() {
    for ending in ["limit", "stop", "kill"] {
        let mut user = user_with("claude", "sleep 600 & echo $$ $! > ~/pids; wait");
        let config = fs::read_to_string(user.state().join("config.toml")).unwrap();
        user.configure(&format!(
            "{config}timeout_seconds = {}\n[distil]\nidle_seconds = 0",
            if ending == "limit" { 1 } else { 600 }
        ));
        user.ok(&["reload"]);
        let mut pids = Vec::new();
        wait_until("the CLI runs", || {
            pids = recorded(&user, "pids")
                .split_whitespace()
                .map(|pid| pid.parse().unwrap())
                .collect();
            pids.len() == 2
        });
        assert_eq!(user.count("pending_turns"), 1);
        match ending {
            "stop" => drop(user.ok(&["stop"])),
            "kill" => user.kill(user.count("pid")),
            _ => {}
        }
        wait_until("no orphan is left", || !pids.iter().any(|&pid| is_alive(pid)));
    }
}
