//! Every parser of ours, through the real daemon. It may refuse anything, but must never panic or fall silent.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::sync::Mutex;

use fastrand::Rng;
use memd_proto::command::{Command, Filters, List, Prefetch, Search};
use memd_proto::frame::{self, HEADER_BYTES};
use memd_proto::message::{Action, Request};
use serde_json::{Value, json};

use crate::support::mock::{Answer, Mock};
use crate::support::{User, files_under, fixture, turn_lines, wire};
use crate::{mutate, random, scaled};

const SAYINGS: [&str; 5] = [
    "Yesterday, on 3 March 2026, we moved getUserById to 10.0.0.1:8080 (see src/a.rs).",
    "Die Hundeversicherung wurde vor zwei Wochen am 12.05.2025 in Zürich gekündigt.",
    "明天把redis缓存迁移到东京。What did Ada say last Friday about C++?",
    "He wrote: \"I moved to Oslo\"\n> quoted\n```\ncode\n```\nNo, that's wrong, password=hunter22",
    "Always answer in British English between May and June 2024",
];

fn fuzz(user: &User, rounds: u64, mut round: impl FnMut(&mut Rng)) {
    let (pid, mut random) = (user.count("pid"), random());
    (0..scaled(rounds)).for_each(|_| round(&mut random));
    // What got in must also be readable again, and come through upkeep.
    for command in
        [&["export"][..], &["log"], &["list", "--all-projects"], &["optimize", "--apply"]]
    {
        user.ok(command);
    }
    assert_eq!((user.count("pid"), &user.json(&["status"])["pid"]), (pid, &json!(pid)));
    let log = user.log();
    let bugs: Vec<_> =
        log.lines().filter(|it| it.contains("a bug") || it.contains("capture failed")).collect();
    assert_eq!(bugs, [""; 0]);
}

fn saying(random: &mut Rng) -> String {
    mutate::text(random.choice(SAYINGS).unwrap(), random)
}

fn search(query: String) -> Search {
    Search { query: vec![query], limit: 10, explain: true, ..Search::default() }
}

#[test]
fn frames() {
    let user = User::new();
    let seeds =
        [wire::command(Command::Search(search("kiln".into()))), wire::hook("pi", "{}".into())];
    let seeds = seeds.map(|action| user.frame(action));
    fuzz(&user, 1500, |random| {
        let seed = random.choice(&seeds).unwrap();
        let body = mutate::bytes(&seed[HEADER_BYTES..], random);
        // Chance must not spell a command that stops the daemon or touches other files.
        if let Ok(Request { action: Action::Command { command, .. }, .. }) = frame::decode(&body)
            && !matches!(*command, Command::Search(_))
        {
            return;
        }
        let mut header = frame::Header::parse(seed.first_chunk().unwrap()).unwrap();
        if random.bool() {
            header.body_bytes = body.len();
        }
        let mut stream = user.connect().unwrap();
        stream.write_all(&[&header.to_bytes()[..], &body].concat()).unwrap();
        let _ = stream.shutdown(Shutdown::Write).and_then(|()| stream.read_to_end(&mut Vec::new()));
    });
}

#[test]
fn queries_and_dates() {
    let user = User::new();
    user.ok(&[&["add", "--keep-secret"][..], &SAYINGS].concat());
    fuzz(&user, 600, |random| {
        let seed =
            random.choice(["2026-05-08", "2026-05-08T13:56:00+02:00", "8 May 2026"]).unwrap();
        let date = mutate::text(seed, random);
        let turn =
            turn_lines(&[("c", "user", if random.bool() { &date } else { seed }, &saying(random))]);
        let _ = user.ask(wire::import("-", turn.into()));

        let query = saying(random);
        let prefetch = Prefetch { query: vec![query.clone()], ..Prefetch::default() };
        user.ask(wire::command(Command::Prefetch(prefetch))).unwrap();
        user.ask(wire::command(Command::Search(search(query.clone())))).unwrap();
        let filters = Filters { after: Some(date.clone()), ..Filters::default() };
        let _ = user.ask(wire::command(Command::List(List { filters, ..List::default() })));
        let _ =
            user.ask(wire::command(Command::Search(Search { as_of: Some(date), ..search(query) })));
    });
}

#[test]
fn hook_payloads_and_their_transcripts() {
    let user = User::new();
    let hosts = [
        (
            "claude-code",
            "claude-code.jsonl",
            "UserPromptSubmit Stop SessionStart PostToolUseFailure",
        ),
        ("codex", "codex.jsonl", "UserPromptSubmit Stop SessionStart PostToolUse"),
        ("gemini", "gemini.jsonl", "BeforeAgent AfterAgent SessionStart AfterTool"),
        ("cursor", "claude-code.jsonl", "beforeSubmitPrompt afterAgentResponse sessionStart"),
        ("reasonix", "pi.jsonl", "UserPromptSubmit Stop SessionStart"),
        ("agy", "gemini.jsonl", "Stop"),
        ("pi", "pi.jsonl", "prompt stop start"),
        ("opencode", "opencode.json", "prompt stop start"),
    ];
    fuzz(&user, 800, |random| {
        let (host, seed, events) = random.choice(hosts).unwrap();
        let (event, id) = (random.choice(events.split(' ').collect::<Vec<_>>()), random.u8(..40));
        let transcript =
            user.write(&format!("{id}.jsonl"), mutate::json_lines(&fixture(seed), random));
        // Each host picks out its own keys.
        let (mut payload, said) = (json!({"invocationNum": 0, "turn": 1}), saying(random));
        for (keys, value) in [
            ("hook_event_name event", json!(event)),
            (
                "session_id sessionId conversation conversation_id conversationId",
                json!(id.to_string()),
            ),
            ("cwd folder", json!(user.home())),
            ("workspacePaths workspace_roots", json!([user.home()])),
            ("transcript_path transcriptPath transcript", json!(transcript)),
            ("prompt text lastUserInput last_assistant_message error tool_name", json!(said)),
        ] {
            keys.split(' ').for_each(|key| payload[key] = value.clone());
        }
        let _ = user.ask(wire::hook(host, mutate::json(&payload, random)));
    });
}

#[test]
fn imported_files() {
    let (user, other) = (User::new(), User::new());
    other.shell().import(&[("c", "user", "2026-01-01", SAYINGS[0])]);
    other.ok(&["add", "--id", "a", "--fact", SAYINGS[1]]);
    other.ok(&["link", "--source", "a", "--target", "b", "--relation", "uses"]);
    let mut seeds =
        ["claude-code.jsonl", "codex.jsonl", "gemini.jsonl", "pi.jsonl", "opencode.json"]
            .map(fixture)
            .to_vec();
    let export = other.ok(&["export"]);
    seeds.push(json!({"nodes": [{"id": "n", "kind": "interest_point", "title": "Kilns", "summary": SAYINGS[0]}], "edges": [{"source": "n", "target": "m", "kind": "related", "weight": 1}]}).to_string().into());
    let notes = format!(
        "---\ntitle: Notes\n---\n# A\n## B\nNever use:\n- {}\n\n{}\n",
        SAYINGS[0], SAYINGS[3]
    );
    fuzz(&user, 500, |random| {
        // Under new uids, or it would be passed over as known.
        let [old, new] = [0; 2].map(|_| random.digit(16));
        let renamed = |part: &str| {
            if part.len() == 32 { part.replace(old, &new.to_string()) } else { part.into() }
        };
        let export = export.split('"').map(renamed).collect::<Vec<_>>().join("\"");
        let (name, bytes) = match random.u8(..4) {
            0 => ("notes.md", mutate::bytes(notes.as_bytes(), random)),
            1 => ("-", mutate::json_lines(export.as_bytes(), random)),
            _ => ("-", mutate::json_lines(random.choice(&seeds).unwrap(), random)),
        };
        let _ = user.ask(wire::import(name, bytes));
    });
}

#[test]
fn front_matter_and_team_notes() {
    let user = User::new();
    let project = user.repository("api");
    user.ok(&["add", "--id", "kiln", "--fact", SAYINGS[0], "--keywords", "a, b"]);
    user.ok(&[
        "add-episode",
        "--id",
        "trip",
        "--topic",
        "travel",
        "--title",
        "Oslo",
        "--narrative",
        SAYINGS[1],
    ]);
    user.ok(&["link", "--source", "kiln", "--target", "trip", "--relation", "uses"]);
    user.ok(&["mirror", "mirror", "--no-git"]);
    user.at(&project).ok(&[
        "note",
        "failure",
        "It hangs",
        "--cause",
        "A lock",
        "--resolution",
        "Delete it",
    ]);
    user.at(&project).ok(&["note", "decision", "Use pnpm", "--context", "Speed"]);
    let files = [files_under(&user.home().join("mirror")), files_under(&project.join("ai-memory"))];
    let seeds: Vec<_> =
        files.concat().into_iter().map(|file| (std::fs::read(&file).unwrap(), file)).collect();
    fuzz(&user, 60, |random| {
        for (seed, file) in &seeds {
            std::fs::write(file, mutate::bytes(seed, random)).unwrap();
        }
        user.shell().run(&["mirror"], b"");
        user.at(&project).run(&["note", "daily", "Went on"], b"");
    });
}

#[test]
fn llm_replies() {
    let batches: Vec<Value> = serde_json::from_slice(&fixture("batches.json")).unwrap();
    let reply = std::sync::Arc::new(Mutex::new(String::new()));
    let next = reply.clone();
    let llm = Mock::start(move |_| {
        Answer::saying(&std::mem::replace(&mut *next.lock().unwrap(), "{}".into()))
    });
    let user = User::new();
    user.configure(&format!("{}[distil]\ndaily_tokens = 4000000000", llm.llm_config()));
    fuzz(&user, 150, |random| {
        let (batch, name) = (random.choice(&batches).unwrap(), crate::word(random));
        let line = |turn: &Value| {
            let turn = json!({"conversation": name, "time": "2026-03-01", "role": turn["role"], "text": turn["text"]});
            format!("{turn}\n")
        };
        let lines: String = batch["turns"].as_array().unwrap().iter().map(line).collect();
        *reply.lock().unwrap() =
            String::from_utf8_lossy(&mutate::json(&batch["reply"], random)).into();
        crate::support::succeeded(user.shell().run(&["import", "--distil", "-"], lines.as_bytes()));
        let _ = user.ask(wire::command(Command::Flush));
    });
    assert!(user.count("memories") > 10);
}
