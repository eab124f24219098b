//! Many clients at once. The benchmark has their latency.

use std::io::Write;
use std::{fs, thread};

use memd_proto::command::{Command, Prefetch};

use crate::support::{User, wait_until, wire};

#[test]
fn stalled_clients_hold_up_nobody_and_leave_nothing_open() {
    let user = User::new();
    user.ok(&["add", "We deploy on Tuesdays"]);
    let pid = user.count("pid");
    let sockets = || {
        let files = fs::read_dir(format!("/proc/{pid}/fd")).unwrap().flatten();
        let targets = files.filter_map(|file| fs::read_link(file.path()).ok());
        targets.filter(|target| target.to_string_lossy().starts_with("socket:")).count()
    };
    let prefetch = || {
        let query = vec!["When do we deploy?".into()];
        wire::command(Command::Prefetch(Prefetch { query, ..Prefetch::default() }))
    };
    let (before, frame) = (sockets(), user.frame(prefetch()));
    let stall = |at: usize| {
        let mut stream = user.connect().unwrap();
        stream.write_all(&frame[..at % frame.len()]).map(|()| stream).unwrap()
    };
    let stalled: Vec<_> = (0..50).map(stall).collect();

    let texts: Vec<_> = (0..3000).map(|number| format!("Turn number {number}")).collect();
    let turns: Vec<_> = texts.iter().map(|text| ("c", "user", "2026-01-01", &**text)).collect();
    thread::scope(|scope| {
        scope.spawn(|| user.shell().import(&turns));
        scope.spawn(|| user.ok(&["optimize", "--apply"]));
        for _ in 0..150 {
            scope.spawn(|| {
                (0..5).for_each(|_| assert!(user.ask(prefetch()).unwrap().contains("Tuesdays")))
            });
        }
    });
    drop(stalled);
    assert_eq!(user.count("turns"), 3000);
    wait_until("every connection is closed", || sockets() <= before);
}
