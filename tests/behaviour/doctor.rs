//! `doctor`, and the manual that the commands generate.

use std::fs;

use serde_json::Value;

use crate::support::User;
use crate::support::claude::Chat;

/// Each problem, as its name and advice.
fn problems(user: &User) -> Vec<String> {
    let output = user.shell().run(&["doctor", "--json"], b"");
    let checks: Vec<Value> = serde_json::from_slice(&output.stdout).unwrap();
    let problems: Vec<_> = checks
        .iter()
        .filter(|check| check["ok"] == false)
        .map(|check| format!("{} {}", check["name"], check["detail"]))
        .collect();
    assert_eq!(output.status.success(), problems.is_empty());
    problems
}

#[test]
fn it_names_each_broken_link_and_its_remedy() {
    let user = User::new();
    user.ok(&["setup", "claude-code"]);
    Chat::new(&user, "c", &user.home()).exchange("The kiln is electric", "Noted.");
    assert_eq!(problems(&user), [""; 0]);
    assert!(user.ok(&["doctor"]).contains("last on "));

    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    user.configure(&format!("[llm]\nbase_url = \"http://{closed}/v1\""));
    user.ok(&["reload"]);
    user.write("home/.claude/settings.json", "{}");
    let found = problems(&user).join("\n");
    assert!(
        found.contains("\"LLM\" \"can't reach") && found.contains("memctl setup claude-code"),
        "{found}"
    );

    user.ok(&["stop"]);
    user.configure("[distil]\nidle = 1");
    assert!(problems(&user)[0].contains("config.toml, line 2"));
}

#[test]
fn it_leads_from_a_damaged_store_to_a_snapshot() {
    let user = User::new();
    user.ok(&["add", "The kiln is electric"]);
    user.ok(&["stop"]);
    let store = user.state().join("memd.db");
    let mut bytes = fs::read(&store).unwrap();
    bytes[8192..].fill(0x55);
    fs::write(store, bytes).unwrap();
    assert!(problems(&user).iter().any(|problem| problem.contains("memctl restore")));
}

#[test]
fn completions_and_man_pages_know_every_flag() {
    let user = User::new();
    for shell in ["bash", "zsh", "fish"] {
        assert!(user.ok(&["completions", shell]).contains("as-of"), "{shell}");
    }
    user.ok(&["man", "man1"]);
    assert!(
        fs::read_to_string(user.home().join("man1/memctl-search.1")).unwrap().contains("as\\-of")
    );
}
