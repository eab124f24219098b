//! A crowd of clients during bulk work, a million requests in a row, and input of ten times the usual size.

use std::io::Write;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::Result;
use memd_proto::command::{Add, Command, Id, List, Prefetch, Search};
use memd_proto::message::{Action, Hook};
use serde_json::json;

use crate::corpus;
use crate::daemon::Daemon;
use crate::sets::Set;
use crate::speed::{Times, questions};
use crate::web::Connection;

const ASKING: u64 = 160;
const STALLED: usize = 40;
/// Each client asks again after a random pause of up to this.
const LONGEST_PAUSE_MS: u64 = 500;

pub fn report(sets: &[Set], table: Option<&Path>) -> Result<()> {
    crowd(sets, table)?;
    growth(sets, table)?;
    million(sets, table)
}

fn prefetch(question: &str) -> Command {
    Command::Prefetch(Prefetch { query: vec![question.into()], ..Prefetch::default() })
}

fn crowd(sets: &[Set], table: Option<&Path>) -> Result<()> {
    let (questions, (turns, facts)) = (questions(sets), corpus::scaled(&sets[0].corpora, 100_000)?);
    let daemon = Daemon::new(table)?;
    daemon.fill(&turns, &facts)?;
    let more = daemon.path("more.jsonl");
    fs::write(&more, turns.replace("\"conversation\":\"", "\"conversation\":\"more "))?;
    let stall = |_| {
        let mut stream = UnixStream::connect(daemon.socket())?;
        stream.write_all(b"MEMD").map(|()| stream)
    };
    println!(
        "| {ASKING} clients asking and {STALLED} stalled, during | Prefetches | Median, ms | p99 | Slowest |\n|---|---|---|---|---|"
    );
    for work in [&["import", &more.to_string_lossy()][..], &["optimize", "--apply"]] {
        let (_stalled, is_done) =
            ((0..STALLED).map(stall).collect::<Result<Vec<_>, _>>()?, AtomicBool::new(false));
        let ask = |seed| {
            let (mut random, mut times) = (fastrand::Rng::with_seed(seed), Vec::new());
            loop {
                thread::sleep(Duration::from_millis(random.u64(..LONGEST_PAUSE_MS)));
                if is_done.load(Ordering::Relaxed) {
                    return anyhow::Ok(times);
                }
                times.push(
                    daemon.time_request(prefetch(questions[random.usize(..questions.len())]))?,
                );
            }
        };
        let times = thread::scope(|scope| {
            let clients: Vec<_> = (0..ASKING).map(|seed| scope.spawn(move || ask(seed))).collect();
            let worked = daemon.memctl(work);
            is_done.store(true, Ordering::Relaxed);
            let times = clients.into_iter().map(|it| it.join().expect("a client does not panic"));
            worked.and(times.collect::<Result<Vec<_>>>()).map(|times| Times(times.concat()))
        })?;
        let [median, p99, slowest] = [0.5, 0.99, 1.0].map(|quantile| times.quantile_ms(quantile));
        println!("| `{}` | {} | {median:.2} | {p99:.2} | {slowest:.1} |", work[0], times.0.len());
    }
    println!();
    Ok(())
}

fn million(sets: &[Set], table: Option<&Path>) -> Result<()> {
    let (questions, (turns, facts)) = (questions(sets), corpus::scaled(&sets[0].corpora, 10_000)?);
    let daemon = Daemon::new(table)?;
    daemon.fill(&turns, &facts)?;
    let (pid, mut random) =
        (daemon.memctl(&["status"])?["pid"].clone(), fastrand::Rng::with_seed(1));
    println!("| Mixed requests | RSS, MB | Open files |\n|---|---|---|");
    for tenth in 1..=10 {
        let mut web = Connection::to_web(&daemon)?;
        for _ in 0..100_000 {
            let at = random.usize(..questions.len());
            let question = questions[at];
            // Writes come round again, so that the store itself stops growing.
            match random.u32(..1000) {
                0..350 => daemon.time_request(prefetch(question)),
                350..600 => daemon.time_request(Command::Search(Search {
                    query: vec![question.into()],
                    limit: 10,
                    ..Search::default()
                })),
                600..750 => {
                    let payload = json!({"hook_event_name": "UserPromptSubmit", "session_id": (at / 5).to_string(),
                        "prompt_id": at.to_string(), "cwd": daemon.project, "prompt": question});
                    let (host, payload) = ("claude-code".into(), payload.to_string().into());
                    daemon.time_action(Action::Hook(Hook {
                        host,
                        event: None,
                        switches: Default::default(),
                        payload,
                    }))
                }
                750..900 => {
                    let words = question.replace(|c: char| !c.is_ascii_alphanumeric(), "+");
                    web.time(
                        "GET",
                        &format!("/api/v1/default/recall?project=project&query={words}"),
                        "",
                    )
                }
                900..994 => daemon.time_request(Command::Show(Id {
                    id: format!("{at}9").trim_start_matches('0').into(),
                })),
                994..998 => daemon.time_request(Command::Add(Add {
                    id: Some("probe".into()),
                    fact: Some(question.into()),
                    ..Add::default()
                })),
                998 => {
                    daemon.time_request(Command::List(List { limit: Some(20), ..List::default() }))
                }
                _ => daemon.time_request(Command::Status),
            }?;
        }
        if [1, 5, 10].contains(&tenth) {
            let rss = daemon.idle_rss()?;
            println!(
                "| {} | {rss:.1} | {} |",
                tenth * 100_000,
                fs::read_dir(format!("/proc/{pid}/fd"))?.count()
            );
        }
    }
    println!();
    Ok(())
}

fn growth(sets: &[Set], table: Option<&Path>) -> Result<()> {
    let mut rows = [
        "a prompt of 100 KB, until it is stored",
        "`import` of 10,000 turns",
        "`import` of 1,000 notes",
        "`add -f` of 1,000 facts",
        "`export` of all that",
        "`forget --project` of all that",
    ]
    .map(|name| (name, Vec::new()));
    for times in [1, 10] {
        let ((turns, facts), daemon) =
            (corpus::scaled(&sets[0].corpora, times * 10_000)?, Daemon::new(table)?);
        let prose = facts.replace(['{', '}', '"'], "");
        let payload = json!({"hook_event_name": "UserPromptSubmit", "session_id": "c", "cwd": daemon.project,
            "prompt": prose[..prose.floor_char_boundary(times * 100_000)]});
        let notes: String = prose.lines().map(|line| format!("- {line}\n")).collect();
        for (name, text) in [("turns.jsonl", &turns), ("notes.md", &notes), ("facts.jsonl", &facts)]
        {
            fs::write(daemon.project.join(name), text)?;
        }
        daemon.memctl(&["status"])?;
        let hook = Hook {
            host: "claude-code".into(),
            event: None,
            switches: Default::default(),
            payload: payload.to_string().into(),
        };
        rows[0]
            .1
            .push(daemon.time_action(Action::Hook(hook))? + daemon.time_request(Command::Status)?);
        for (line, row) in [
            "import turns.jsonl",
            "import notes.md",
            "add --keep-secret -f facts.jsonl",
            "export",
            "forget --yes --project project",
        ]
        .into_iter()
        .zip(&mut rows[1..])
        {
            let began = Instant::now();
            daemon.time_process(
                &daemon.path("memctl"),
                &line.split(' ').collect::<Vec<_>>(),
                b"",
            )?;
            row.1.push(began.elapsed());
        }
    }
    println!("| Input | ms | Ten times as much takes |\n|---|---|---|");
    for (name, times) in rows {
        println!(
            "| {name} | {:.0} | {:.1} × |",
            times[0].as_secs_f64() * 1000.0,
            times[1].div_duration_f64(times[0])
        );
    }
    println!();
    Ok(())
}
