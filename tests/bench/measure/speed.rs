//! Latency and memory at each size. Commands are interleaved with `/bin/true`, so that both meet the same machine.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use memd_proto::command::{Command, Search};
use serde_json::json;

use crate::corpus;
use crate::daemon::Daemon;
use crate::fts5::Fts5;
use crate::sets::Set;

const ROUNDS: usize = 600;
/// FTS5 takes seconds for each of these on a large store.
const BASELINE_TIME: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Times(pub Vec<Duration>);

impl Times {
    pub fn quantile_ms(&self, quantile: f64) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort();
        sorted[((sorted.len() - 1) as f64 * quantile) as usize].as_secs_f64() * 1000.0
    }

    pub fn median_ms(&self) -> f64 {
        self.quantile_ms(0.5)
    }
}

pub fn report(sets: &[Set], tables: &[Option<&Path>], sizes: &[usize]) -> Result<()> {
    let (chats, questions) = (&sets[0].corpora, questions(sets));
    let long_prompts = long_prompts(&sets[1].corpora[0].turns)?;

    let (mut processes, mut queries, mut resources) = (Vec::new(), Vec::new(), Vec::new());
    for &size in sizes {
        let (turns, facts) = corpus::scaled(chats, size)?;
        let fts5 = Fts5::new(&turns, &facts)?;
        let [fts5_short, fts5_long] =
            [&questions, &long_prompts.iter().map(String::as_str).collect()]
                .map(|texts| time_fts5(&fts5, texts));
        let (fts5_short, fts5_long) = (fts5_short?.median_ms(), fts5_long?.median_ms());
        drop(fts5);
        for &table in tables {
            let label = format!("| {size} | {}", if table.is_some() { "yes" } else { "no" });
            let daemon = Daemon::new(table)?;
            let import_rate =
                turns.lines().count() as f64 / daemon.fill(&turns, &facts)?.as_secs_f64();
            let filled_rss = daemon.idle_rss()?;
            let start = time_starts(&daemon, questions[0])?.median_ms();
            let started_rss = daemon.idle_rss()?;

            let short = time_searches(&daemon, questions.iter().copied())?;
            let long = time_searches(&daemon, long_prompts.iter().map(String::as_str))?.median_ms();
            let (median, p99) = (short.median_ms(), short.quantile_ms(0.99));
            let calls = questions.iter().map(|query| ("search_memory", json!({"query": query})));
            let mcp = Times(daemon.time_tools(calls)?).median_ms();
            queries.push(format!("{label} | {median:.3} | {p99:.3} | {fts5_short:.2} | {:.0} × | {long:.2} | {fts5_long:.1} | {mcp:.3} |", fts5_short / median));

            let [floor, rest @ ..] =
                time_processes(&daemon, &questions)?.map(|times| times.median_ms());
            processes.push(format!(
                "{label} | {floor:.2} | {} |",
                rest.map(|ms| format!("{:.2} ×", ms / floor)).join(" | ")
            ));
            resources.push(format!("{label} | {import_rate:.0} | {start:.0} | {started_rss:.1} | {filled_rss:.1} | {:.1} |", daemon.idle_rss()?));
        }
    }
    for (heading, rows) in [
        (
            "`/bin/true`, ms | `prefetch` | `search` | prompt hook | stop hook | start hook",
            processes,
        ),
        (
            "Question, ms | p99 | FTS5, ms | Faster by | 200 words, ms | FTS5, ms | MCP search, ms",
            queries,
        ),
        (
            "Import, turns/s | Start, ms | RSS after start, MB | after import | after all queries",
            resources,
        ),
    ] {
        println!(
            "| Records | Word vectors | {heading} |\n{}|\n{}\n",
            "|---".repeat(heading.matches('|').count() + 3),
            rows.join("\n")
        );
    }
    Ok(())
}

/// Those of the chats that the stores are made from, shuffled.
pub fn questions(sets: &[Set]) -> Vec<&str> {
    let mut questions: Vec<_> = sets[0]
        .corpora
        .iter()
        .flat_map(|chat| &chat.questions)
        .map(|it| it.question.as_str())
        .collect();
    fastrand::Rng::with_seed(1).shuffle(&mut questions);
    questions
}

fn long_prompts(turns: &str) -> Result<Vec<String>> {
    let mut prompts = Vec::new();
    for line in turns.lines() {
        let turn: serde_json::Value = serde_json::from_str(line)?;
        let words: Vec<_> =
            turn["text"].as_str().unwrap_or_default().split(' ').take(200).collect();
        prompts.extend((words.len() == 200).then(|| words.join(" ")));
    }
    Ok(prompts.into_iter().step_by(5).take(200).collect())
}

fn time_fts5(fts5: &Fts5, texts: &[&str]) -> Result<Times> {
    let (mut times, began) = (Times::default(), Instant::now());
    for text in texts.iter().take_while(|_| began.elapsed() < BASELINE_TIME) {
        let start = Instant::now();
        fts5.search(text, 10)?;
        times.0.push(start.elapsed());
    }
    Ok(times)
}

fn time_searches<'a>(daemon: &Daemon, texts: impl Iterator<Item = &'a str>) -> Result<Times> {
    let search = |text: &str| {
        Command::Search(Search { query: vec![text.into()], limit: 10, ..Search::default() })
    };
    texts.map(|text| daemon.time_request(search(text))).collect::<Result<_>>().map(Times)
}

fn time_starts(daemon: &Daemon, question: &str) -> Result<Times> {
    let start = |_| {
        daemon
            .memctl(&["stop"])
            .and_then(|_| daemon.time_process(&daemon.path("memctl"), &["prefetch", question], b""))
    };
    (0..5).map(start).collect::<Result<_>>().map(Times)
}

/// `/bin/true`, prefetch, search, and the three hooks of conversations whose transcripts grow as Claude Code's do.
fn time_processes(daemon: &Daemon, questions: &[&str]) -> Result<[Times; 6]> {
    let (memctl, mut times) = (daemon.path("memctl"), <[Times; 6]>::default());
    let mut time = |slot: usize, arguments: &[&str], stdin: &[u8]| {
        times[0].0.push(daemon.time_process(Path::new("/bin/true"), arguments, stdin)?);
        times[slot].0.push(daemon.time_process(&memctl, arguments, stdin)?);
        anyhow::Ok(())
    };
    for question in questions.iter().take(ROUNDS) {
        time(1, &["prefetch", question], b"")?;
        time(2, &["search", question], b"")?;
    }
    for (round, question) in questions.iter().rev().take(ROUNDS).enumerate() {
        let (session, reply) =
            (format!("chat-{}", round / 5), format!("Here is answer {round}, as asked."));
        let transcript = daemon.path(&format!("{session}.jsonl"));
        let payload = |event: &str, key: &str, text: &str| {
            json!({"session_id": session, "transcript_path": transcript, "cwd": daemon.project, "prompt_id": round.to_string(), "hook_event_name": event, key: text})
                .to_string()
        };
        if round % 5 == 0 {
            time(
                5,
                &["hook", "claude-code"],
                payload("SessionStart", "source", "startup").as_bytes(),
            )?;
        }
        time(
            3,
            &["hook", "claude-code"],
            payload("UserPromptSubmit", "prompt", question).as_bytes(),
        )?;
        let line = |role: &str, text: &str| json!({"type": role, "uuid": format!("{role}-{round}"), "message": {"role": role, "content": text}});
        let lines = format!("{}\n{}\n", line("user", question), line("assistant", &reply));
        File::options().create(true).append(true).open(&transcript)?.write_all(lines.as_bytes())?;
        time(
            4,
            &["hook", "claude-code"],
            payload("Stop", "last_assistant_message", &reply).as_bytes(),
        )?;
    }
    Ok(times)
}
