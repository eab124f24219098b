//! The HTTP doors: what the proxy adds, how many recalls REST serves, and how long each view of the dashboard takes.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use memd_proto::command::{Command, Ends, Link};
use serde_json::json;

use crate::corpus;
use crate::daemon::Daemon;
use crate::sets::Set;
use crate::speed::{Times, questions};

const RECORDS: usize = 100_000;
const PROJECT: &str = "project";
const CONNECTIONS: usize = 8;
const LOAD_TIME: Duration = Duration::from_secs(5);
/// Earlier exchanges that each chat request brings along.
const HISTORY: usize = 5;
const REPLY: &str = "data: {\"choices\":[{\"delta\":{\"content\":\"As you wish.\"},\"finish_reason\":\"stop\"}]}\n\ndata: [DONE]\n\n";

pub fn report(sets: &[Set], tables: &[Option<&std::path::Path>]) -> Result<()> {
    let (questions, (turns, facts)) = (questions(sets), corpus::scaled(&sets[0].corpora, RECORDS)?);
    let model = start_model()?;
    println!(
        "| Word vectors | Model alone, ms | Proxy adds, ms | p99 | `/api/health` a second | `/recall` a second | Slowest view, ms | Which |\n{}|",
        "|---".repeat(8)
    );
    for &table in tables {
        let daemon = Daemon::new(table)?;
        daemon.fill(&turns, &facts)?;
        let hub = link_facts(&daemon, &facts)?;
        let (token, web) = (token(&daemon)?, open_port(&daemon, &["ui"])?);
        let proxy =
            open_port(&daemon, &["proxy", "--openai-base-url", &format!("http://{model}/v1")])?;
        daemon.idle_rss()?;

        let words: Vec<_> = questions
            .iter()
            .map(|it| it.replace(|c: char| !c.is_ascii_alphanumeric(), "+"))
            .collect();
        let recalls: Vec<_> = words
            .iter()
            .map(|it| format!("/api/v1/default/recall?project={PROJECT}&query={it}"))
            .collect();
        let (health, recall) =
            (rate(&web, &token, &["/api/health".into()])?, rate(&web, &token, &recalls)?);
        let [alone, proxied] = time_chats([&model, &proxy], &token, &questions)?;
        let (slowest_ms, view) = slowest_view(&web, &token, &words, &hub)?;
        let [median, p99] =
            [0.5, 0.99].map(|quantile| proxied.quantile_ms(quantile) - alone.median_ms());
        let has_table = if table.is_some() { "yes" } else { "no" };
        println!(
            "| {has_table} | {:.2} | {median:.2} | {p99:.2} | {health:.0} | {recall:.0} | {slowest_ms:.1} | {view} |",
            alone.median_ms()
        );
    }
    Ok(())
}

fn token(daemon: &Daemon) -> Result<String> {
    Ok(daemon.memctl(&["token"])?["token"].as_str().context("no token")?.into())
}

/// Returns its address.
fn open_port(daemon: &Daemon, command: &[&str]) -> Result<String> {
    let opened = daemon.memctl(&[command, &["--port", "0"]].concat())?;
    Ok(opened["url"].as_str().and_then(|url| url.split('/').nth(2)).context("no address")?.into())
}

/// Each fact to an earlier one, the oldest gathering the most. Returns the oldest's name.
pub fn link_facts(daemon: &Daemon, facts: &str) -> Result<String> {
    let name = |line: &str| Ok(serde_json::from_str::<serde_json::Value>(line)?["id"].to_string());
    let (names, mut random) =
        (facts.lines().map(name).collect::<Result<Vec<_>>>()?, fastrand::Rng::with_seed(1));
    for (at, source) in names.iter().enumerate().skip(1) {
        let target = names[(random.f64().powi(3) * at as f64) as usize].clone();
        daemon.time_request(Command::Link(Link {
            ends: Ends { source: source.clone(), target },
            relation: "uses".into(),
        }))?;
    }
    Ok(names[0].clone())
}

fn rate(address: &str, token: &str, paths: &[String]) -> Result<f64> {
    let began = Instant::now();
    let load = |first: usize| {
        let mut connection = Connection::open(address, token)?;
        let mut paths =
            paths.iter().cycle().skip(first * 200).take_while(|_| began.elapsed() < LOAD_TIME);
        paths.try_fold(0.0, |count, path| connection.time("GET", path, "").map(|_| count + 1.0))
    };
    let total: Result<f64> = thread::scope(|scope| {
        let clients: Vec<_> =
            (0..CONNECTIONS).map(|first| scope.spawn(move || load(first))).collect();
        clients.into_iter().map(|client| client.join().expect("a client does not panic")).sum()
    });
    Ok(total? / began.elapsed().as_secs_f64())
}

/// The same streamed requests to each address in turn.
fn time_chats(addresses: [&str; 2], token: &str, questions: &[&str]) -> Result<[Times; 2]> {
    let mut ways = [Connection::open(addresses[0], token)?, Connection::open(addresses[1], token)?]
        .map(|it| (it, Times::default()));
    for chat in questions.windows(HISTORY + 1).take(600) {
        let exchange = |question: &&str| {
            [
                json!({"role": "user", "content": question}),
                json!({"role": "assistant", "content": "As you wish."}),
            ]
        };
        let messages: Vec<_> = chat.iter().flat_map(exchange).take(2 * HISTORY + 1).collect();
        let body =
            json!({"model": "m", "stream": true, "memory_id": PROJECT, "messages": messages})
                .to_string();
        for (connection, times) in &mut ways {
            // As between a person's prompts, the last exchange is stored by now.
            thread::sleep(Duration::from_millis(5));
            times.0.push(connection.time("POST", "/v1/chat/completions", &body)?);
        }
    }
    Ok(ways.map(|(_, times)| times))
}

/// By the median of each.
fn slowest_view(address: &str, token: &str, words: &[String], hub: &str) -> Result<(f64, String)> {
    let views = format!(
        "search search?q=WORDS memories memories?kind=turn&offset=80000 memories?status=archived record/{hub} graph graph?q=WORDS \
         injections review history history?show=merges queue upkeep"
    );
    let (mut connection, mut slowest) = (Connection::open(address, token)?, (0.0, String::new()));
    for view in views.split(' ') {
        let times = words.iter().take(15).map(|words| {
            connection.time("GET", &format!("/ui/default/{}", view.replace("WORDS", words)), "")
        });
        let median_ms = Times(times.collect::<Result<_>>()?).median_ms();
        if median_ms > slowest.0 {
            slowest = (median_ms, format!("`{view}`"));
        }
    }
    Ok(slowest)
}

/// A model that answers at once.
fn start_model() -> Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?.to_string();
    let reply = format!(
        "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nContent-Length: {}\r\n\r\n{REPLY}",
        REPLY.len()
    )
    .leak()
    .as_bytes();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten().map(BufReader::new) {
            thread::spawn(move || {
                while read_message(&mut stream).is_ok() && stream.get_mut().write_all(reply).is_ok()
                {
                }
            });
        }
    });
    Ok(address)
}

/// As little of a client as can be, since it shares the processors with the daemon.
pub struct Connection {
    stream: BufReader<TcpStream>,
    token: String,
}

impl Connection {
    fn open(address: &str, token: &str) -> Result<Self> {
        Ok(Self { stream: BufReader::new(TcpStream::connect(address)?), token: token.into() })
    }

    pub fn to_web(daemon: &Daemon) -> Result<Self> {
        Self::open(&open_port(daemon, &["ui"])?, &token(daemon)?)
    }

    /// Until the reply's first byte.
    pub fn time(&mut self, method: &str, path: &str, body: &str) -> Result<Duration> {
        let request = format!(
            "{method} {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {}\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
            self.token,
            body.len()
        );
        let began = Instant::now();
        self.stream.get_mut().write_all(request.as_bytes())?;
        self.stream.fill_buf()?;
        let (took, head) = (began.elapsed(), read_message(&mut self.stream)?);
        ensure!(head.starts_with("http/1.1 20"), "{path} answered {head}");
        Ok(took)
    }
}

/// Returns its head, in lower case.
fn read_message(stream: &mut BufReader<TcpStream>) -> Result<String> {
    let mut read_to = |end: &str| {
        let mut text = String::new();
        while !text.ends_with(end) {
            ensure!(stream.read_line(&mut text)? > 0, "the connection was closed");
        }
        Ok(text.to_lowercase())
    };
    let head = read_to("\r\n\r\n")?;
    match head.lines().find_map(|line| line.strip_prefix("content-length: ")) {
        Some(length) => stream.read_exact(&mut vec![0; length.parse()?])?,
        None => _ = read_to("\r\n0\r\n\r\n")?,
    }
    Ok(head)
}
