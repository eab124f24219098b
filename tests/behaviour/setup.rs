//! Wiring memd into hosts.

use std::fs;

use serde_json::{Value, json};

use crate::support::{MEMCTL, User, run, succeeded};

const THEIRS: &str = r#"{
    // Mine
    "model": "opus",
    "hooks": {
        "Stop": [
            { "hooks": [{ "type": "command", "command": "say done" }] }
        ]
    }
}
"#;

#[test]
fn it_merges_once_through_a_link_and_takes_itself_out_again() {
    let user = User::new();
    let real = user.write("dotfiles/settings.json", THEIRS);
    let link = user.write("home/.claude/x", "").with_file_name("settings.json");
    std::os::unix::fs::symlink(&real, &link).unwrap();
    assert!(user.ok(&["setup", "--dry-run"]).starts_with("Would update"));
    assert_eq!(fs::read_to_string(&real).unwrap(), THEIRS);

    assert_eq!(user.json(&["setup"])["changed"], json!([link]));
    let merged = fs::read_to_string(&real).unwrap();
    assert!(merged.contains("// Mine") && merged.contains("say done") && link.is_symlink());
    assert_eq!(merged.matches(" hook claude-code").count(), 4);
    assert_eq!(fs::read_to_string(link.with_added_extension("before-memd")).unwrap(), THEIRS);
    assert_eq!(user.ok(&["setup"]), "Nothing to change.\n");

    fs::write(&real, merged.replace(MEMCTL, "/old/place/memctl")).unwrap();
    user.ok(&["setup"]);
    assert_eq!(fs::read_to_string(&real).unwrap().matches(" hook claude-code").count(), 4);
    user.ok(&["setup", "--remove"]);
    assert_eq!(fs::read_to_string(&real).unwrap(), THEIRS);
}

#[test]
fn the_installed_command_works_in_a_bare_shell() {
    let user = User::new();
    user.ok(&["setup", "agy"]);
    let hooks: Value =
        serde_json::from_slice(&fs::read(user.home().join(".gemini/config/hooks.json")).unwrap())
            .unwrap();
    let payload = json!({"conversationId": "c", "lastUserInput": "The kiln is electric", "workspacePaths": []});
    let command = hooks["memd"]["PreInvocation"][0]["command"].as_str().unwrap();
    succeeded(run(
        user.command("/bin/sh").env_clear().args(["-c", command]),
        payload.to_string().as_bytes(),
    ));
    assert_eq!(user.count("turns"), 1);
}

#[test]
fn one_broken_file_stops_every_change() {
    let user = User::new();
    let broken = user.write("home/.gemini/config/hooks.json", "{\n\"a\": }");
    let message = user.fails(&["setup", "claude-code", "agy"]);
    assert!(message.contains(broken.to_str().unwrap()) && message.contains("line 2"), "{message}");
    assert!(!user.home().join(".claude").exists());
}

#[test]
fn with_systemd_the_units_are_enabled_and_asked_for_first() {
    let user = User::with_default_home();
    user.script("systemctl", r#"echo "$@" >> ~/calls; [ "$2" != is-active ]"#);
    user.ok(&["setup"]);
    user.ok(&["status"]);
    user.ok(&["setup", "--remove"]);
    let calls = fs::read_to_string(user.home().join("calls")).unwrap();
    for call in [
        "--user enable --now memd.socket memd.service",
        "--user start memd.socket",
        "--user disable --now",
    ] {
        assert!(calls.contains(call), "{calls}");
    }
    assert!(!user.home().join(".config/systemd/user/memd.service").exists());
}
