//! Each thing said becomes one turn, and nothing else does.

use std::fs;

use serde_json::json;

use crate::support::claude::Chat;
use crate::support::turns::{exported_turns, turn_texts};
use crate::support::{MEMCTL, User, made_up_token, run, wait_until};

#[test]
fn a_real_transcript_gives_what_was_said_and_a_digest_of_the_tools() {
    let user = User::new();
    let chat = Chat::new(&user, "c", &user.repository("api"));
    chat.append(include_str!("../fixtures/claude-code.jsonl"));
    chat.stop(Some("The subagent has finished."));
    assert_eq!(
        turn_texts(&user).join("|"),
        "Which database does this project use? Read notes.txt.|Let me check.|The project uses PostgreSQL 16.|\
         Remember that we deploy on Tuesdays.|Noted: deploys are on Tuesdays.|Search memory for deploys.|Let me check.|\
         Memory says Tuesdays.|Delegate a look at the notes.|Let me check.|The subagent has finished."
    );
    let second = &exported_turns(&user)[1];
    assert_eq!(
        second["tools"],
        json!([{"id": "toolu_001", "tool": "Bash", "target": "cat notes.txt", "succeeded": true, "error": null}])
    );
    assert_eq!(second["branch"], "master");
}

#[test]
fn repeats_resumes_forks_and_rewrites_store_each_turn_once() {
    let user = User::new();
    let chat = Chat::new(&user, "c", &user.home());
    chat.exchange("We deploy on Tuesdays", "Noted.");
    chat.stop(Some("Noted."));
    chat.start("resume");
    chat.exchange("We deploy on Tuesdays", "Noted.");
    assert_eq!(user.count("turns"), 4);

    let whole = fs::read_to_string(&chat.transcript).unwrap();
    fs::write(&chat.transcript, format!("{{\"type\": \"summary\"}}\n{whole}")).unwrap();
    chat.start("compact");
    let fork = Chat::new(&user, "fork", &user.home());
    fork.append(&whole);
    fork.start("fork");
    assert_eq!(user.count("turns"), 4);
    assert_eq!(fork.exchange("When do we deploy?", "On Tuesdays."), "");
    assert_eq!(user.count("turns"), 6);
}

#[test]
fn any_order_of_payloads_and_transcript_lines_gives_the_same_turns() {
    let user = User::new();
    let mut random = fastrand::Rng::with_seed(1);
    let mut expected = 0;
    for number in 0..12 {
        let chat = Chat::new(&user, &format!("c{number}"), &user.home());
        let mut unwritten = String::new();
        for exchange in 0..4 {
            let (prompt, reply) =
                (["yes", "why"][random.usize(..2)], ["Done.", "Because."][random.usize(..2)]);
            for (role, event, key, text) in [
                ("user", "UserPromptSubmit", "prompt", prompt),
                ("assistant", "Stop", "last_assistant_message", reply),
            ] {
                unwritten += &chat.line(role, json!(text));
                if random.bool() {
                    chat.append(&std::mem::take(&mut unwritten));
                }
                for _ in 0..random.usize(..3) {
                    chat.hook(event, json!({key: text, "prompt_id": exchange.to_string()}));
                }
                if random.bool() {
                    user.count("turns");
                }
                expected += 1;
            }
        }
        chat.append(&unwritten);
        chat.hook("SessionEnd", json!({}));
        assert_eq!(user.count("turns"), expected);
    }
}

#[test]
fn a_late_or_half_written_reply_is_captured_whole_without_another_hook() {
    let user = User::new();
    let chat = Chat::new(&user, "c", &user.home());
    chat.prompt("Which port does it use?");
    let reply = chat.line("assistant", json!([{"type": "text", "text": "It listens on 5433."}]));
    chat.append(&reply[..40]);
    chat.stop(None);
    assert_eq!(user.count("turns"), 1);
    chat.append(&reply[40..]);
    wait_until("the reply is searchable", || user.search("5433") == ["It listens on 5433."]);
}

#[test]
fn a_reply_of_several_blocks_is_not_stored_twice() {
    for is_transcript_late in [false, true] {
        let user = User::new();
        let chat = Chat::new(&user, "c", &user.home());
        if is_transcript_late {
            chat.stop(Some("First part.\nSecond part."));
            user.count("turns");
        }
        chat.append(
            &["First part.", "Second part."]
                .map(|text| chat.line("assistant", json!(text)))
                .concat(),
        );
        chat.stop(Some("First part.\nSecond part."));
        assert_eq!(turn_texts(&user).join("\n"), "First part.\nSecond part.");
    }
}

#[test]
fn our_own_output_and_runs_are_not_captured() {
    let user = User::new();
    user.ok(&["add", "The wiki runs on the attic server"]);
    let chat = Chat::new(&user, "c", &user.home());
    let injected = chat.prompt("Where does the wiki run?");
    chat.append(&chat.line(
        "user",
        json!(format!("{injected}\n<system-reminder>Be brief</system-reminder>And the blog?")),
    ));
    chat.append(
        &chat.line(
            "user",
            json!([{"type": "tool_result", "tool_use_id": "t", "content": injected}]),
        ),
    );
    chat.hook("UserPromptSubmit", json!({"prompt": "/clear"}));
    chat.append(&chat.line(
        "user",
        json!("<command-name>/note</command-name><command-args>tea is at five</command-args>"),
    ));
    chat.hook("UserPromptSubmit", json!({"prompt": "A subagent's task", "agent_id": "a"}));

    let ours = Chat::new(&user, "ours", &user.home());
    assert_eq!(
        ours.exchange("[memd internal run]\nWhere does the wiki run?", "{\"facts\": []}"),
        ""
    );
    let guarded = Chat::new(&user, "guarded", &user.home())
        .payload("UserPromptSubmit", json!({"prompt": "Where does the wiki run?"}));
    let answer = run(
        user.command(MEMCTL).env("AGY_INTERNAL_INVOCATION", "1").args(["hook", "claude-code"]),
        &guarded,
    );
    assert_eq!(answer.stdout, b"{}\n");
    assert_eq!(turn_texts(&user), ["Where does the wiki run?", "And the blog?", "tea is at five"]);
}

#[test]
fn secrets_reach_no_file_and_no_export() {
    let user = User::new();
    let (token, hash) = (made_up_token(), "9fceb02d0ae598e95dc970b74767f19372d61af8");
    let key =
        format!("-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----", "Zm9vYmFy".repeat(8));
    let chat = Chat::new(&user, "c", &user.home());
    chat.prompt(&format!("Use postgres://app:s3cr3tpw@db/app at {hash} with\n{key}"));
    let padded = format!("{} {token}", "x".repeat(180));
    chat.append(&chat.line(
        "assistant",
        json!([{"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": padded}}]),
    ));
    chat.append(&chat.line(
        "user",
        json!([{"type": "tool_result", "tool_use_id": "t", "is_error": true, "content": padded}]),
    ));
    chat.reply(&format!("I used {token}."));
    user.shell().import(&[("i", "user", "2026-01-01", &format!("Imported {token}"))]);

    let export = user.ok(&["export"]);
    assert!(
        export.contains(hash) && export.contains("postgres://app:[redacted:url-password]@db/app")
    );
    for is_stopped in [false, true] {
        if is_stopped {
            user.ok(&["stop"]);
        }
        for secret in [&token[..12], "s3cr3tpw", "Zm9vYmFy", "zm9vymfy"] {
            assert!(!export.contains(secret) && user.files_holding(secret).is_empty(), "{secret}");
        }
    }
    assert!(!fs::read_to_string(user.state().join("memd.log")).unwrap().contains("postgres"));
}

#[test]
fn a_secret_that_the_reply_repeats_bare_is_redacted_too() {
    let user = User::new();
    let chat = Chat::new(&user, "c", &user.home());
    chat.exchange("my db password is Tr0ub4dor&3x", "Done: `Tr0ub4dor&3x` is in .env");
    assert_eq!((user.count("turns"), user.files_holding("Tr0ub4dor").len()), (2, 0));
}
