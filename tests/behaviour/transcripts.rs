//! Importing the transcripts that agents have left.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::claude::Chat;
use crate::support::turns::{exported_turns, tool_digests, turn_texts};
use crate::support::{User, succeeded};

const CODEX: &str = include_str!("../fixtures/codex.jsonl");
const GEMINI: &str = include_str!("../fixtures/gemini.jsonl");
const OPENCODE: &str = include_str!("../fixtures/opencode.json");
const PI: &str = include_str!("../fixtures/pi.jsonl");
const SAID: [&str; 4] = [
    "Which database does this project use? Read notes.txt.",
    "The project uses PostgreSQL 16.",
    "Remember that we deploy on Tuesdays.",
    "Noted: deploys are on Tuesdays.",
];

fn moved(transcript: &str, folder: &Path) -> String {
    transcript.replace("/home/user/proj", folder.to_str().unwrap())
}

#[test]
fn each_format_is_known_by_its_content_and_lands_once_in_its_own_project() {
    // Earlier releases wrote one object, with the same messages in a list at its end.
    let lines = GEMINI.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let messages: Value = lines.filter(|line| line["id"].is_string()).collect();
    let head = GEMINI.lines().next().unwrap().trim_end_matches('}');
    let earlier_gemini = format!("{head},\n\"messages\": {messages:#}}}");

    for transcript in [CODEX, GEMINI, &earlier_gemini, OPENCODE, PI] {
        let user = User::new();
        let (project, other) = (user.repository("api"), user.repository("other"));
        user.write("old/.project_root", project.to_str().unwrap());
        // Half a surrogate pair, as JavaScript writes when it cuts a tool's output.
        let transcript = &transcript.replace("Database:", "\\ud83d");
        let file = user.write("old/chats/unnamed", moved(transcript, &project));
        let import = ["import", file.to_str().unwrap()];
        assert_eq!(user.at(&other).ok(&import), "Imported 4 turns\n");
        assert_eq!(turn_texts(&user), SAID);
        assert!(tool_digests(&user)[0].ends_with("notes.txt: ok"));
        assert!(exported_turns(&user)[0]["time"].to_string().contains("2027-01-02"));
        assert_eq!(user.at(&project).search("PostgreSQL")[0], SAID[1]);
        assert!(user.at(&other).search("PostgreSQL").is_empty());

        user.write("old/chats/unnamed", moved(transcript, &project) + "\n");
        assert_eq!(user.json(&import)["turns"], 0);
        assert_eq!(user.count("pending_turns"), 0);
    }
}

#[test]
fn a_folder_is_searched_whole_and_subagents_and_other_files_are_passed_over() {
    let user = User::new();
    user.write("home/past/a/claude.jsonl", include_str!("../fixtures/claude-code.jsonl"));
    user.write(
        "home/past/b/c/joined.jsonl",
        [CODEX, include_str!("../fixtures/codex-subagent.jsonl"), PI].concat(),
    );
    user.write("home/past/settings.json", "{\n\"messages\": 3}");
    user.write("home/past/a/cut.json", &OPENCODE[..OPENCODE.len() / 2]);
    user.write("home/past/image.png", b"\x89PNG\xff");
    user.write(
        "home/past/ours.jsonl",
        r#"{"conversation":"c","role":"user","time":"2026-05-08T13:56:00Z","text":"Hello there"}"#,
    );
    assert_eq!(user.json(&["import", "past", "--distil"])["turns"], 11 + 4 + 4 + 1);
    assert_eq!(user.count("pending_turns"), 20);
    assert_eq!(user.json(&["import", "past"])["turns"], 0);
}

#[test]
fn antigravity_is_placed_by_its_history_and_never_where_the_import_runs() {
    let user = User::new();
    let project = user.repository("api");
    for (name, text) in [("known", "The kiln is electric"), ("unknown", "The kiln is blue")] {
        let step = json!({"step_index": 0, "type": "USER_INPUT", "content": format!("<USER_REQUEST>{text}</USER_REQUEST>")});
        for file in ["transcript", "transcript_full"] {
            user.write(
                &format!("agy/brain/{name}/.system_generated/logs/{file}.jsonl"),
                step.to_string(),
            );
        }
    }
    user.write(
        "agy/history.jsonl",
        json!({"conversationId": "known", "workspace": project}).to_string(),
    );
    assert_eq!(user.at(&project).json(&["import", "../agy"])["turns"], 2);
    assert_eq!(user.at(&project).search("kiln"), ["The kiln is electric"]);
}

#[test]
fn what_was_captured_live_is_not_imported_again_nor_the_reverse() {
    let user = User::new();
    let chat = Chat::new(&user, "c", &user.home());
    chat.exchange("We deploy on Tuesdays", "Noted.");
    let export: Value = serde_json::from_str(OPENCODE).unwrap();
    let idle = json!({"event": "reply", "conversation": export["info"]["id"], "lines": export["messages"]});
    succeeded(user.shell().run(&["hook", "opencode"], idle.to_string().as_bytes()));
    assert_eq!(user.count("turns"), 6);
    assert!(
        succeeded(user.shell().run(&["import", "-"], OPENCODE.as_bytes()))
            .starts_with("Imported 0 turns")
    );

    let past = Chat::new(&user, "past", &user.home());
    past.append(&past.line("user", json!("The kiln is electric")));
    assert_eq!(user.json(&["import", ".claude"])["turns"], 1);
    past.exchange("And the wheel is not", "Noted.");
    assert_eq!(user.count("turns"), 9);
}

#[test]
fn what_is_off_the_record_stays_out_across_a_long_exchange() {
    let user = User::new();
    let secret = user.repository("secret");
    user.configure(&format!("[capture]\nexcluded_folders = [{secret:?}]"));
    user.write("home/past/pi.jsonl", moved(PI, &secret));
    let chat = Chat::new(&user, "c", &user.home());
    let mut lines = chat.line("user", json!("<private>About my diary</private>"));
    lines.extend((0..30).map(|_| chat.line("assistant", json!("diary ".repeat(10_000)))));
    user.write("home/past/claude.jsonl", lines + &chat.line("user", json!("Back to work")));
    user.ok(&["import", "past"]);
    assert_eq!(turn_texts(&user), ["Back to work"]);
}

#[test]
fn an_import_that_broke_off_keeps_what_it_had_and_goes_on_from_there() {
    let user = User::new();
    let message = |number| {
        let text = format!("Note {number} {}", "x".repeat(20_000));
        json!({"info": {"role": "user", "id": format!("m{number}")}, "parts": [{"type": "text", "text": text}]})
    };
    let messages: Value = (0..100).map(message).collect();
    let whole = json!({"info": {"id": "s", "directory": "/"}, "messages": messages}).to_string();
    user.write("home/export.json", &whole[..whole.len() - 50]);
    for _ in 0..2 {
        assert!(user.fails(&["import", "export.json"]).contains("export.json"));
    }
    let kept = user.count("turns");
    assert!((1..100).contains(&kept), "{kept}");
    user.write("home/export.json", whole);
    assert_eq!(user.json(&["import", "export.json"])["turns"], 100 - kept);
}
