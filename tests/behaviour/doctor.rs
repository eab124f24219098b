//! `doctor`, and the manual that the commands generate.

use std::fs;

use crate::support::User;
use crate::support::claude::Chat;

#[test]
fn it_names_each_broken_link_and_its_remedy() {
    let user = User::new();
    user.ok(&["setup", "claude-code"]);
    Chat::new(&user, "c", &user.home()).exchange("The kiln is electric", "Noted.");
    assert_eq!(user.problems(), [""; 0]);
    assert!(user.ok(&["doctor"]).contains("last on "));

    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    user.configure(&format!("[llm]\nbase_url = \"http://{closed}/v1\""));
    user.ok(&["reload"]);
    user.write("home/.claude/settings.json", "{}");
    let found = user.problems().join("\n");
    assert!(
        found.contains("\"LLM\" \"can't reach") && found.contains("memctl setup claude-code"),
        "{found}"
    );

    user.ok(&["stop"]);
    user.configure("[distil]\nidle = 1");
    assert!(user.problems()[0].contains("config.toml, line 2"));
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
