//! Setup and doctor, among the changes that the user has made.

use std::fs;

use serde_json::json;

use crate::support::{MEMCTL, User, run, succeeded};

fn report(user: &User) -> String {
    String::from_utf8(user.shell().run(&["doctor"], b"").stdout).unwrap()
}

#[test]
fn a_command_of_the_users_own_that_runs_the_hook_is_kept_and_so_is_the_first_backup() {
    let user = User::new();
    let own = "tee -a ~/log | memctl hook claude-code; ~/bin/backup.sh";
    let original =
        json!({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": own}]}]}}).to_string();
    let file = user.write("home/.claude/settings.json", &original);
    for arguments in [&["setup"][..], &["setup", "--remove"]] {
        user.ok(arguments);
        assert!(fs::read_to_string(&file).unwrap().contains(own));
        assert_eq!(fs::read_to_string(file.with_added_extension("before-memd")).unwrap(), original);
    }
}

#[test]
fn what_the_user_has_tightened_stays_so() {
    let user = User::new();
    user.ok(&["setup", "gemini"]);
    let file = user.home().join(".gemini/settings.json");
    let tightened = fs::read_to_string(&file)
        .unwrap()
        .replace("\"trust\": true", "\"trust\": false")
        .replace("MEMD_HOME=", "MEMD_RECALL=off MEMD_HOME=");
    fs::write(&file, &tightened).unwrap();
    assert_eq!(user.ok(&["setup"]), "Nothing to change.\n");
    user.ok(&["doctor"]);
    user.ok(&["setup", "--remove"]);
    assert!(!fs::read_to_string(&file).unwrap().contains("memctl"));
}

#[test]
fn comments_line_ends_and_links_survive() {
    let user = User::new();
    let commented = user
        .write("home/.gemini/settings.json", "{\n  \"hooks\": {\n    // none for now\n  }\n}\n");
    let windows = user.write("home/.codex/config.toml", "model = \"m\"\r\n");
    let linked = user.write("dotfiles/other", "").with_file_name("hooks.json");
    std::os::unix::fs::symlink(&linked, user.home().join(".codex/hooks.json")).unwrap();
    user.ok(&["setup"]);
    assert!(fs::read_to_string(&linked).unwrap().contains("memctl"));
    assert!(
        fs::read_to_string(&windows)
            .unwrap()
            .split_inclusive('\n')
            .all(|line| line.ends_with("\r\n"))
    );
    user.ok(&["setup", "--remove"]);
    assert!(fs::read_to_string(&commented).unwrap().contains("// none for now"));
}

#[test]
fn a_host_with_a_memory_of_its_own_is_left_alone_unless_it_is_named() {
    for host in ["hermes", "openclaw", "claude-code", "codex", "opencode", "pi", "reasonix"] {
        let user = User::with_default_home();
        user.script(host, "");
        succeeded(run(
            user.command(MEMCTL).env("MEMD_HOME", user.path("gateway")).args(["setup", host]),
            b"",
        ));
        assert_eq!(user.json(&["setup"])["changed"], json!([]), "{host}");
        assert!(report(&user).contains("has a memory of its own"));
        assert_ne!(user.json(&["setup", host])["changed"], json!([]));
    }
}

#[test]
fn a_setting_that_turns_the_hooks_off_is_named() {
    for (file, settings, key) in [
        (".claude/settings.json", json!({"disableAllHooks": true}), "`disableAllHooks`"),
        (
            ".gemini/settings.json",
            json!({"hooksConfig": {"enabled": false}}),
            "`hooksConfig.enabled`",
        ),
        (".openclaw/openclaw.json", json!({"plugins": {"allow": ["other"]}}), "`plugins.allow`"),
    ] {
        let user = User::new();
        user.write(&format!("home/{file}"), settings.to_string());
        assert!(user.ok(&["setup"]).contains(key) && report(&user).contains(key));
        user.fails(&["doctor"]);
    }
}
