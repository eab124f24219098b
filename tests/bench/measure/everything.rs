//! Every command, hook event, MCP tool and route, with every feature on, on long turns that no speed was tuned to.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::corpus;
use crate::daemon::Daemon;
use crate::sets::Set;
use crate::speed::Times;
use crate::web::{Connection, link_facts};

const SIZES: [usize; 2] = [1000, 100_000];
const ROUNDS: usize = 7;

/// A line each: the door, then its arguments, split at `|`. `QUERY` is a question, `WORDS` the same for an
/// address, `#` the round, and `#9` a fact that the round may use up.
const INTERACTIVE: &str = r#"cli|add|The probe reads #
cli|add-episode|--id|e#|--topic|work|--title|T|--narrative|Round #
cli|add-learning|--id|l#|--insight|Count to #
cli|link|--source|e#|--target|l#|--relation|uses
cli|unlink|--source|e#|--target|l#
cli|search|QUERY
cli|search|--as-of|2030-01-01|QUERY
cli|search|--all-projects|--days|3000|--explain|QUERY
cli|prefetch|QUERY
cli|prefetch|--level|16k|QUERY
cli|brief|QUERY
cli|list|--limit|50
cli|show|9
cli|why|9
cli|pin|e#
cli|unpin|e#
cli|wrong|l#
cli|undo|l#
cli|log
cli|review
cli|forget|#9
cli|usage
cli|snapshots
cli|pause
cli|resume
cli|flush
cli|sync-turn|--user|QUERY|--assistant|Answer #
cli|note|daily|Round #
cli|token
cli|ui|--port|0
cli|status
cli|reload
hook|SessionStart
hook|UserPromptSubmit
hook|PostToolUseFailure
hook|Stop
hook|SessionEnd
mcp|search_memory|{"query":"QUERY"}
mcp|list_memories|{}
mcp|open_memory|{"id":"9"}
mcp|memory_log|{}
mcp|store_memory|{"id":"m#","fact":"The gauge reads #"}
mcp|record_episode|{"id":"me#","topic":"work","title":"T","narrative":"Gauge #"}
mcp|record_learning|{"id":"ml#","category":"workflow","insight":"Read gauge #"}
mcp|link_entities_mcp|{"source_id":"m#","target_id":"ml#","relation":"uses"}
mcp|forget_memory|{"id":"m#"}
GET|/api/health
GET|/api/openapi.json
GET|API/recall?project=project&query=WORDS
GET|API/search?project=project&query=WORDS
GET|API/search?project=project&id=9
GET|API/logs
GET|API/wiki/pages
GET|API/pending-links
GET|API/stats
GET|API/usage
POST|API/sessions|{"session_id":"s#","raw_turns":"[{\"role\":\"user\",\"content\":\"Push #\"}]"}
POST|API/memories|{"id":"r#","text":"The dial reads #"}
DELETE|API/memories/r#
GET|/ui/default/search?q=WORDS
GET|/ui/default/memories
GET|/ui/default/record/9
GET|/ui/default/graph
GET|/ui/default/injections
GET|/ui/default/review
GET|/ui/default/history
GET|/ui/default/queue
GET|/ui/default/upkeep"#;

/// These read or write the whole store, or run git.
const WHOLE_STORE: &str = r#"cli|mirror
cli|sync
cli|list
cli|forget|--query|zebra crossing|--dry-run
cli|doctor
cli|export
cli|age-episodes
cli|consolidate
cli|optimize
GET|API/interest-points
GET|API/graph
cli|snapshots|--create
cli|optimize|--apply"#;

pub fn report(sets: &[Set], table: Option<&Path>) -> Result<()> {
    let chats = &sets[1].corpora;
    let questions: Vec<_> = chats[0].questions.iter().map(|it| it.question.as_str()).collect();
    let lines = INTERACTIVE.lines().map(|line| (line, ROUNDS));
    let lines: Vec<_> = lines.chain(WHOLE_STORE.lines().map(|line| (line, 1))).collect();
    let mut rows: Vec<_> = lines.iter().map(|(line, _)| format!("| `{}` |", title(line))).collect();
    for size in SIZES {
        let (turns, facts) = corpus::scaled(chats, size)?;
        let daemon = Daemon::new(table)?;
        daemon.fill(&turns, &facts)?;
        link_facts(&daemon, &facts)?;
        let remote = daemon.path("remote.git");
        ensure!(
            Command::new("git").args(["init", "-q", "--bare"]).arg(&remote).status()?.success()
        );
        daemon.memctl(&["mirror", &daemon.path("vault").to_string_lossy()])?;
        daemon.memctl(&["sync", &remote.to_string_lossy()])?;
        daemon.memctl(&["optimize", "--apply"])?;
        daemon.idle_rss()?;

        let mut asked = questions.iter().cycle();
        for ((line, rounds), row) in lines.iter().zip(&mut rows) {
            let time = |(round, question): (usize, &&str)| {
                let words = question.replace(|c: char| !c.is_ascii_alphanumeric(), "+");
                let line = line.replace('#', &round.to_string()).replace("API", "/api/v1/default");
                let line = line.replace("WORDS", &words).replace("QUERY", &words.replace('+', " "));
                time(&daemon, &line.split('|').collect::<Vec<_>>(), question, round)
            };
            let times = Times((1..=*rounds).zip(&mut asked).map(time).collect::<Result<_>>()?);
            *row += &format!(" {:.1} |", times.median_ms());
        }
    }
    println!(
        "| | {} records, ms | {} records, ms |\n|---|---|---|\n{}\n",
        SIZES[0],
        SIZES[1],
        rows.join("\n")
    );
    Ok(())
}

fn title(line: &str) -> String {
    line.split('|').filter(|part| !part.starts_with('{')).take(4).collect::<Vec<_>>().join(" ")
}

fn time(daemon: &Daemon, parts: &[&str], question: &str, round: usize) -> Result<Duration> {
    let memctl = daemon.path("memctl");
    match parts {
        ["cli", arguments @ ..] => daemon.time_process(&memctl, arguments, b""),
        ["hook", event] => {
            let payload = json!({"hook_event_name": event, "session_id": round.to_string(), "cwd": daemon.project,
                "source": "startup", "prompt": question, "last_assistant_message": "Done", "tool_name": "Bash", "error": question});
            daemon.time_process(&memctl, &["hook", "claude-code"], payload.to_string().as_bytes())
        }
        ["mcp", tool, arguments] => {
            // The first call also sets the connection up.
            let calls =
                [("open_memory", json!({"id": "9"})), (*tool, serde_json::from_str(arguments)?)];
            Ok(daemon.time_tools(calls)?[1])
        }
        [method, path, body @ ..] => {
            Connection::to_web(daemon)?.time(method, path, body.first().unwrap_or(&""))
        }
        _ => unreachable!("each line has a door and an argument"),
    }
}
