//! Wiring memd into hosts.

use std::fs;

use serde_json::{Value, json};

use crate::support::{MEMCTL, User, files_under, run, succeeded};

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

    assert_eq!(user.json(&["setup"])["changed"], json!([link, user.home().join(".claude.json")]));
    let merged = fs::read_to_string(&real).unwrap();
    assert!(merged.contains("// Mine") && merged.contains("say done") && link.is_symlink());
    assert_eq!(merged.matches(" hook claude-code").count(), 5);
    assert_eq!(fs::read_to_string(link.with_added_extension("before-memd")).unwrap(), THEIRS);
    assert_eq!(user.ok(&["setup"]), "Nothing to change.\n");

    fs::write(&real, merged.replace(MEMCTL, "/old/place/memctl")).unwrap();
    user.ok(&["setup"]);
    assert_eq!(fs::read_to_string(&real).unwrap().matches(" hook claude-code").count(), 5);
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

const HOSTS: [&str; 11] = [
    "claude-code",
    "agy",
    "codex",
    "gemini",
    "cursor",
    "opencode",
    "pi",
    "hermes",
    "openclaw",
    "reasonix",
    "dsh",
];

fn read(user: &User, relative: &str) -> String {
    fs::read_to_string(user.home().join(relative)).unwrap()
}

#[test]
fn every_host_is_wired_once_and_leaves_no_trace_when_removed() {
    let user = User::new();
    user.ok(&[&["setup"][..], &HOSTS].concat());
    assert_eq!(user.json(&["setup"])["changed"], json!([]));
    let texts = || {
        files_under(&user.home())
            .into_iter()
            .filter(|file| file.extension() != Some("before-memd".as_ref()))
            .map(|file| fs::read_to_string(file).unwrap())
            .collect::<String>()
    };
    let all = texts();
    assert!(!all.contains("{{memctl}}") && !all.contains("{{home}}") && !all.contains("{{hook}}"));
    assert_eq!(all.matches("\"mcp\"]").count() + all.matches("- \"mcp\"\n").count(), HOSTS.len());

    user.ok(&["setup", "--remove"]);
    assert!(!texts().contains("memd") && !texts().contains("memctl"), "{}", texts());
    assert!(!user.home().join(".openclaw/extensions/memd").exists());
}

#[test]
fn each_kind_of_file_keeps_its_comments_and_other_entries() {
    for (host, file, theirs) in [
        (
            "codex",
            ".codex/config.toml",
            "# Mine\nmodel = \"m\" # why\n\n[mcp_servers.docs]\ncommand = \"docs\"\n\n[features]\napps = false\n",
        ),
        ("codex", ".codex/config.toml", "mcp_servers = { docs = { command = \"docs\" }}\n"),
        ("reasonix", ".reasonix/config.toml", "# Mine\n[[plugins]]\nname = \"docs\" # why\n"),
        (
            "hermes",
            ".hermes/config.yaml",
            "# Mine\nplugins:\n  enabled:\n  - other  # why\nmcp_servers:\n  docs:\n    command: docs\n# End\nnote: |\n  two\n  lines\n",
        ),
        ("hermes", ".hermes/config.yaml", "plugins: {enabled: [other]}\nmodel: m\n"),
        (
            "dsh",
            ".dsh/cordis.patch.yml",
            "# Mine\n- id: tools\n  config:\n    token: !!js process.env.TOKEN\n",
        ),
        ("openclaw", ".openclaw/openclaw.json", "{\n  // Mine\n  agents: { name: 'a' },\n}\n"),
        ("opencode", ".config/opencode/opencode.jsonc", "{\n  /* Mine */\n  \"model\": \"m\"\n}\n"),
    ] {
        let user = User::new();
        user.write(&format!("home/{file}"), theirs);
        user.ok(&["setup", host]);
        let merged = read(&user, file);
        assert!(
            merged.contains(MEMCTL) && merged.contains(user.state().to_str().unwrap()),
            "{merged}"
        );
        assert_eq!(read(&user, &format!("{file}.before-memd")), theirs);
        assert_eq!(user.json(&["setup", host])["changed"], json!([]), "{merged}");
        user.ok(&["setup", host, "--remove"]);
        assert_eq!(read(&user, file), theirs, "{merged}");
    }
}

#[test]
fn an_empty_yaml_key_or_file_is_filled_in_block_style() {
    let user = User::with_default_home();
    user.write("home/.hermes/config.yaml", "plugins:\n  enabled: []\nmcp_servers:\nmodel: m");
    user.write("home/.dsh/cordis.patch.yml", "# Mine\n");
    user.ok(&["setup", "hermes", "dsh"]);
    let (hermes, dsh) = (read(&user, ".hermes/config.yaml"), read(&user, ".dsh/cordis.patch.yml"));
    assert!(
        hermes.contains("enabled: [\"memd\"]\nmcp_servers:\n  memd:\n")
            && hermes.contains("\nmodel: m"),
        "{hermes}"
    );
    assert!(dsh.starts_with("# Mine\n- insert:"), "{dsh}");
}

#[test]
fn a_moved_program_is_replaced_in_place_and_the_users_additions_stay() {
    let user = User::with_default_home();
    let group = |command: &str| json!({"hooks": [{"type": "command", "command": command}]});
    let hooks = json!({"hooks": {"Stop": [group("/old/memctl hook codex"), group("say done")]}});
    user.write("home/.codex/hooks.json", hooks.to_string());
    let server = "[mcp_servers.memd]\ncommand = \"/old/memctl\"\nenabled = false\n[mcp_servers.memd.env]\nMEMD_HOME = \"/old\"\n";
    user.write("home/.codex/config.toml", server);
    assert!(user.ok(&["setup", "codex"]).contains("not approved"));

    let hooks: Value = serde_json::from_str(&read(&user, ".codex/hooks.json")).unwrap();
    assert_eq!(hooks["hooks"]["Stop"][0]["hooks"][0]["command"], format!("{MEMCTL} hook codex"));
    assert_eq!(hooks["hooks"]["Stop"][1], group("say done"));
    let config = read(&user, ".codex/config.toml");
    assert!(config.contains("enabled = false") && !config.contains("/old"), "{config}");
}

#[test]
fn a_gemini_hook_whose_program_is_gone_still_exits_zero() {
    let user = User::new();
    user.ok(&["setup", "gemini"]);
    let settings: Value = serde_json::from_str(&read(&user, ".gemini/settings.json")).unwrap();
    let command = settings["hooks"]["BeforeAgent"][0]["hooks"][0]["command"].as_str().unwrap();
    let gone = command.replace(MEMCTL, "/gone/memctl");
    assert_eq!(succeeded(run(user.command("sh").args(["-c", &gone]), b"{}")), "");
}

#[test]
fn hosts_are_found_where_their_variables_point_and_not_by_a_neighbours_folder() {
    let user = User::new();
    user.write("home/.gemini/antigravity-cli/x", "");
    user.write("elsewhere/x", "");
    let mut setup = user.command(MEMCTL);
    let output =
        succeeded(run(setup.env("CLAUDE_CONFIG_DIR", user.path("elsewhere")).arg("setup"), b""));
    assert!(
        output.contains("elsewhere/.claude.json") && output.contains("mcp_config.json"),
        "{output}"
    );
    assert!(!user.home().join(".gemini/settings.json").exists());
}

#[test]
fn an_agent_without_hooks_is_given_the_server_and_instructions() {
    let user = User::new();
    let advice = user.json(&["setup", "mcp"]);
    assert_eq!(
        advice["mcpServers"]["memd"],
        json!({"command": MEMCTL, "args": ["mcp"], "env": {"MEMD_HOME": user.state()}})
    );
    assert!(user.ok(&["setup", "mcp"]).contains("call `search_memory`"));
    assert!(files_under(&user.home()).is_empty());
}

#[test]
fn yes_chooses_nothing_and_flags_choose_what_they_name() {
    let user = User::new();
    user.script("codex", "");
    user.write("home/.pi/agent/sessions/p/s.jsonl", include_str!("../fixtures/pi.jsonl"));
    user.ok(&["setup", "--yes"]);
    assert!(!user.state().join("config.toml").exists());
    assert!(user.ok(&["setup", "--import", "--dry-run"]).contains("Would import"));
    assert_eq!(user.count("turns"), 0);
    assert!(user.ok(&["setup", "--import"]).contains("Imported 4 turns"));

    user.ok(&["stop"]);
    user.write("home/clients/acme/x", "");
    for _ in 0..2 {
        user.ok(&["setup", "--llm", "codex", "--map", "acme=clients/acme"]);
    }
    let config = fs::read_to_string(user.state().join("config.toml")).unwrap();
    assert!(config.contains("cli = \"codex\""), "{config}");
    assert!(config.ends_with("\n[namespaces.acme]\nfolders = [\"~/clients/acme\"]\n"), "{config}");
}
