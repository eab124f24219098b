//! What the mirror and sync cost in a store of many memories, beside the same store without them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant, SystemTime};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use crate::corpus;
use crate::daemon::Daemon;
use crate::sets::Set;
use crate::speed::{Times, questions};

const MEMORIES: usize = 20_000;
const ROUNDS: usize = 9;

pub fn report(sets: &[Set]) -> Result<()> {
    let (_, facts) = corpus::scaled(&sets[0].corpora, MEMORIES * 10)?;
    let [plain, mirrored, other] = [Daemon::new(None)?, Daemon::new(None)?, Daemon::new(None)?];
    for daemon in [&plain, &mirrored] {
        daemon.fill("", &facts)?;
        daemon.memctl(&["add", "--global", "--id", "probe", "--fact", "The probe reads 0"])?;
    }
    let (folder, remote) = (mirrored.path("vault"), mirrored.path("remote.git"));
    let made = Command::new("git").args(["init", "-q", "--bare"]).arg(&remote).status()?;
    ensure!(made.success(), "git init failed");
    let ms = |daemon: &Daemon, arguments: &[&str]| {
        let took = daemon.time_process(&daemon.path("memctl"), arguments, b"")?;
        anyhow::Ok(took.as_secs_f64() * 1000.0)
    };
    let change = |round: usize| {
        let fact = format!("The probe reads {round}");
        mirrored.memctl(&["add", "--global", "--id", "probe", "--fact", &fact])
    };

    println!("| At {} memories | |\n|---|---|", mirrored.memctl(&["status"])?["memories"]);
    println!(
        "| first mirror, ms | {:.0} |",
        ms(&mirrored, &["mirror", &folder.to_string_lossy()])?
    );
    let before = stamps(&folder)?;
    change(1)?;
    mirrored.memctl(&["mirror"])?;
    let written = stamps(&folder)?.difference(&before).count();
    println!("| files written for one change, the daily log included | {written} |");
    println!("| from saving an edit to finding it, ms | {:.0} |", time_edits(&mirrored, &folder)?);

    let mut prefetches = <[Times; 2]>::default();
    for question in questions(sets).iter().take(600) {
        for (daemon, times) in [&plain, &mirrored].into_iter().zip(&mut prefetches) {
            times.0.push(daemon.time_process(
                &daemon.path("memctl"),
                &["prefetch", question],
                b"",
            )?);
        }
    }
    let ratio = prefetches[1].median_ms() / prefetches[0].median_ms();
    println!("| `prefetch` with the mirror, over without | {ratio:.2} × |");

    let join = ["sync", "--yes", "--every", "0", &remote.to_string_lossy()];
    println!("| first sync, ms | {:.0} |", ms(&mirrored, &join)?);
    println!("| another machine joins, ms | {:.0} |", ms(&other, &join)?);
    let mut syncs = <[Times; 3]>::default();
    for round in 0..ROUNDS {
        change(round + 2)?;
        for (daemon, times) in [&mirrored, &other, &other].into_iter().zip(&mut syncs) {
            times.0.push(daemon.time_process(&daemon.path("memctl"), &["sync"], b"")?);
        }
    }
    for (what, times) in ["sends one change", "receives one", "has nothing new"].iter().zip(syncs) {
        println!("| a sync that {what}, ms | {:.0} |", times.median_ms());
    }
    println!();
    Ok(())
}

fn stamps(folder: &Path) -> Result<BTreeSet<(PathBuf, SystemTime)>> {
    let entries = WalkDir::new(folder).into_iter().filter_entry(|it| it.file_name() != ".git");
    let files = entries.flatten().filter(|it| it.file_type().is_file());
    files.map(|file| Ok((file.path().into(), file.metadata()?.modified()?))).collect()
}

fn time_edits(daemon: &Daemon, folder: &Path) -> Result<f64> {
    let (file, mut times) = (folder.join("facts/probe.md"), Times::default());
    for round in 0..ROUNDS {
        let (text, word) = (fs::read_to_string(&file)?, format!("edit{round}"));
        fs::write(&file, format!("{} {word}\n", text.trim_end()))?;
        let began = Instant::now();
        while !daemon.memctl(&["show", "probe"])?.to_string().contains(&word) {
            (began.elapsed().as_secs() < 30).then_some(()).context("an edit was never read")?;
            thread::sleep(Duration::from_millis(10));
        }
        times.0.push(began.elapsed());
        thread::sleep(Duration::from_secs(1));
    }
    Ok(times.median_ms())
}
