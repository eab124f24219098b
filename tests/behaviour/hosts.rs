//! Each host's payloads, as the real ones send them.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::claude::Chat;
use crate::support::turns::{tool_digests, turn_texts};
use crate::support::{MEMCTL, User, run, succeeded};

const FACT: &str = "The staging server is called heron-42";
const QUESTION: &str = "What is the staging server called?";
const PLUGIN_HOSTS: [&str; 5] = ["opencode", "pi", "hermes", "openclaw", "dsh"];

fn hook_with(user: &User, variables: &[(&str, &str)], host: &str, payload: Value) -> Value {
    let mut command = user.command(MEMCTL);
    command.envs(variables.iter().copied()).args(["hook", host]);
    serde_json::from_str(&succeeded(run(&mut command, payload.to_string().as_bytes()))).unwrap()
}

fn hook(user: &User, host: &str, payload: Value) -> Value {
    hook_with(user, &[], host, payload)
}

fn prompt(host: &str, conversation: &str, folder: &Path, text: &str) -> Value {
    let command = |event| json!({"hook_event_name": event, "session_id": conversation, "cwd": folder, "prompt": text});
    match host {
        "claude-code" | "codex" => command("UserPromptSubmit"),
        "gemini" => command("BeforeAgent"),
        "agy" => {
            json!({"invocationNum": 0, "conversationId": conversation, "workspacePaths": [folder], "lastUserInput": text})
        }
        "cursor" => {
            json!({"hook_event_name": "beforeSubmitPrompt", "conversation_id": conversation, "workspace_roots": [folder], "prompt": text})
        }
        "reasonix" => {
            json!({"event": "UserPromptSubmit", "sessionId": conversation, "cwd": folder, "prompt": text, "turn": 1})
        }
        _ => {
            json!({"event": "prompt", "conversation": conversation, "folder": folder, "text": text})
        }
    }
}

#[test]
fn every_template_has_its_adapter() {
    let user = User::new();
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/hooks")).unwrap().flatten();
    let names: Vec<_> = files
        .filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".json")?.to_owned()))
        .collect();
    for host in &names {
        hook(&user, host, prompt(host, "c", &user.home(), FACT));
    }
    assert_eq!(user.count("turns"), names.len() as u64);
}

#[test]
fn each_host_gets_its_own_projects_memories_in_its_own_shape() {
    let user = User::new();
    let (project, other) = (user.repository("api"), user.repository("other"));
    user.at(&project).ok(&["add", FACT]);
    let shapes = [
        ("codex", "/hookSpecificOutput/additionalContext"),
        ("gemini", "/hookSpecificOutput/additionalContext"),
        ("cursor", "/additional_context"),
    ];
    for (host, place) in shapes.into_iter().chain(PLUGIN_HOSTS.map(|host| (host, "/context"))) {
        let answer = hook(&user, host, prompt(host, "one", &project, QUESTION));
        assert!(
            answer.pointer(place).unwrap().as_str().unwrap().contains(FACT),
            "{host}: {answer}"
        );
        let elsewhere = hook(&user, host, prompt(host, "two", &other, QUESTION));
        assert!(!elsewhere.to_string().contains("heron"), "{host}: {elsewhere}");
    }
    assert_eq!(user.count("turns"), 16);
}

#[test]
fn a_live_transcript_adds_the_replies_and_tools_and_nothing_of_ours() {
    let first = "Which database does this project use? Read notes.txt.";
    for (host, transcript, target) in [
        ("codex", include_str!("../fixtures/codex.jsonl"), "cat notes.txt: ok"),
        ("gemini", include_str!("../fixtures/gemini.jsonl"), "notes.txt: ok"),
        ("pi", include_str!("../fixtures/pi.jsonl"), "cat notes.txt: ok"),
    ] {
        let user = User::new();
        hook(&user, host, prompt(host, "c", &user.home(), first));
        assert_eq!(user.count("turns"), 1);
        let file = user.write("transcript.jsonl", transcript);
        let stop = match host {
            "pi" => json!({"event": "reply", "conversation": "c", "transcript": file}),
            "codex" => {
                json!({"hook_event_name": "Stop", "session_id": "c", "transcript_path": file, "last_assistant_message": "Noted: deploys are on Tuesdays."})
            }
            _ => {
                json!({"hook_event_name": "AfterAgent", "session_id": "c", "transcript_path": file})
            }
        };
        assert_eq!(hook(&user, host, stop), json!({}));
        assert_eq!(
            turn_texts(&user),
            [
                first,
                "The project uses PostgreSQL 16.",
                "Remember that we deploy on Tuesdays.",
                "Noted: deploys are on Tuesdays."
            ],
            "{host}"
        );
        assert_eq!(tool_digests(&user), [target], "{host}");
    }
}

#[test]
fn a_host_without_a_transcript_has_its_replies_and_tools_taken_from_payloads() {
    let input = json!({"command": "make"});
    let cursor = [
        json!({"hook_event_name": "postToolUseFailure", "conversation_id": "c", "tool_name": "Shell", "tool_use_id": "t", "tool_input": input, "error_message": "No rule"}),
        json!({"hook_event_name": "afterAgentResponse", "conversation_id": "c", "text": "It fails."}),
    ];
    let reasonix = [
        json!({"event": "PostToolUse", "sessionId": "c", "toolName": "bash", "toolArgs": input, "toolResult": "No rule\n", "error": "exit status 2"}),
        json!({"event": "Stop", "sessionId": "c", "lastAssistantText": "It fails.", "turn": 1}),
    ];
    let plugin = [
        json!({"event": "tool", "conversation": "c", "id": "t", "tool": "bash", "input": input, "error": [{"type": "text", "text": "No rule"}]}),
        json!({"event": "reply", "conversation": "c", "text": [{"type": "reasoning", "text": "Hm"}, {"type": "text", "text": "It fails."}]}),
    ];
    for (host, payloads) in [("cursor", cursor), ("reasonix", reasonix), ("dsh", plugin)] {
        let user = User::new();
        hook(&user, host, prompt(host, "c", &user.home(), "Build it"));
        payloads.into_iter().for_each(|payload| drop(hook(&user, host, payload)));
        assert_eq!(turn_texts(&user), ["Build it", "It fails."], "{host}");
        assert_eq!(tool_digests(&user), ["make: No rule"], "{host}");
    }
}

#[test]
fn what_the_user_did_not_say_is_no_turn() {
    let user = User::new();
    let with = |host, key: &str, value: Value| {
        let mut payload = prompt(host, "c", &user.home(), "Summarise the notes");
        payload[key] = value;
        (host, payload)
    };
    let failure = json!({"hook_event_name": "PostToolUseFailure", "session_id": "c", "tool_name": "Bash", "error": "No rule"});
    let injected = "<hook-context event=\"SessionStart\">\nOurs\n</hook-context>\n<active-goal>Ship</active-goal>\nOnly this";
    for (host, payload) in [
        with("codex", "agent_id", json!("a")),
        with("claude-code", "cursor_version", json!("3.2")),
        with("opencode", "background", json!(true)),
        with("gemini", "prompt", json!("<hook_context>&lt;memd-context&gt;Ours</hook_context>")),
        with("reasonix", "prompt", json!(injected)),
        ("claude-code", failure),
    ] {
        hook(&user, host, payload);
    }
    assert_eq!(turn_texts(&user), ["Only this"]);
}

#[test]
fn gemini_is_warned_at_its_start_without_any_context() {
    let user = User::new();
    user.ok(&["setup", "pi"]);
    fs::remove_file(user.home().join(".pi/agent/extensions/memd.ts")).unwrap();
    let answer =
        hook(&user, "gemini", json!({"hook_event_name": "SessionStart", "session_id": "c"}));
    assert_eq!(answer.as_object().unwrap().keys().collect::<Vec<_>>(), ["systemMessage"]);
    assert!(answer["systemMessage"].as_str().unwrap().contains("memctl setup pi"));
}

#[test]
fn recall_can_be_off_while_capture_goes_on() {
    let user = User::new();
    user.ok(&["add", FACT]);
    let asked = prompt("pi", "c", &user.home(), QUESTION);
    assert_eq!(hook_with(&user, &[("MEMD_RECALL", "off")], "pi", asked), json!({}));
    assert_eq!(turn_texts(&user), [QUESTION]);
}

#[test]
fn with_capture_off_no_host_puts_a_word_on_disk_then_or_later() {
    for is_daemon_down in [false, true] {
        let user = User::new();
        user.configure(if is_daemon_down { "broken" } else { "" });
        let hosts = ["claude-code", "agy", "codex", "gemini", "cursor", "reasonix", "hermes"];
        for host in hosts {
            let said = prompt(host, "c", &user.home(), "The kiln is electric");
            hook_with(&user, &[("MEMD_CAPTURE", "off")], host, said);
            assert!(user.files_holding("kiln").is_empty(), "{host}");
        }
        user.configure("");
        for host in hosts {
            hook(&user, host, prompt(host, "c", &user.home(), "Resumed without the variable"));
        }
        assert_eq!(user.count("turns"), 0);
    }
}

#[test]
fn a_conversation_whose_capture_was_off_is_recalled_to_but_neither_imported_nor_forked() {
    let user = User::new();
    user.ok(&["add", FACT]);
    let (chat, off) = (Chat::new(&user, "c", &user.home()), [("MEMD_CAPTURE", "off")]);
    let payload = |event, fields| serde_json::from_slice(&chat.payload(event, fields)).unwrap();
    let answer = hook_with(
        &user,
        &off,
        "claude-code",
        payload("UserPromptSubmit", json!({"prompt": QUESTION})),
    );
    assert!(answer.to_string().contains(FACT));
    chat.append(&chat.line("user", json!(QUESTION)));
    hook_with(&user, &off, "claude-code", payload("Stop", json!({})));

    let fork = Chat::new(&user, "fork", &user.home());
    fork.append(&fs::read_to_string(&chat.transcript).unwrap());
    fork.start("fork");
    chat.append(&chat.line("user", json!("Said with no hook running")));
    user.ok(&["import", ".claude"]);
    assert_eq!(user.count("turns"), 0);
}

#[test]
fn an_excluded_board_is_kept_out_whichever_host_works_for_it() {
    let user = User::new();
    user.configure("[capture]\nexcluded_boards = [\"Chores\"]");
    for (host, board) in [("hermes", " chores "), ("codex", "CHORES"), ("hermes", "garden")] {
        let said = prompt(host, board, &user.home(), &format!("Work on {board}"));
        hook_with(&user, &[("HERMES_KANBAN_BOARD", board)], host, said);
    }
    assert_eq!(turn_texts(&user), ["Work on garden"]);
}

#[test]
fn the_tools_of_a_private_exchange_are_not_noted_on_the_turn_before_it() {
    let user = User::new();
    for text in ["Good morning to you", "<private>Read my diary</private>"] {
        hook(&user, "hermes", prompt("hermes", "c", &user.home(), text));
    }
    let call = json!({"event": "tool", "conversation": "c", "id": "t", "tool": "read", "input": {"path": "diary.md"}});
    hook(&user, "hermes", call);
    assert_eq!(turn_texts(&user), ["Good morning to you"]);
    assert!(tool_digests(&user).is_empty());
}
