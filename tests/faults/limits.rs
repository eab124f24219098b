//! The limits in `docs/limits.md`, with the daemon's memory and processor time capped.

use std::io::{Read, Write};
use std::process::Stdio;

use memd_proto::frame::{Header, MAX_BODY_BYTES, Version};
use rustix::process::{Pid, Resource, Rlimit, prlimit};
use serde_json::json;

use crate::support::claude::Chat;
use crate::support::learner::{Learner, entry};
use crate::support::{MEMCTL, User, succeeded, turn_lines, wire};

const MIB: usize = 1 << 20;

/// The kernel ends a daemon that goes past either.
fn capped(user: &User, work: impl FnOnce()) {
    let pid = user.count("pid");
    for (resource, most) in [(Resource::Data, 512 << 20), (Resource::Cpu, 120)] {
        let limit = Rlimit { current: Some(most), maximum: Some(most) };
        prlimit(Pid::from_raw(pid as i32), resource, limit).unwrap();
    }
    work();
    assert_eq!(user.count("pid"), pid);
}

#[test]
fn input_past_a_limit_is_refused_with_its_cause() {
    let user = User::new();
    // Sparse, and far more than the daemon may hold.
    let huge = |name: &str, start: &str| {
        let path = user.write(name, start);
        std::fs::File::options().write(true).open(&path).unwrap().set_len(4 << 30).unwrap();
        path.display().to_string()
    };
    let turn = |text: &str| turn_lines(&[("c", "user", "2026-01-01", text)]);
    capped(&user, || {
        for (arguments, cause) in [
            (["import", &huge("a.jsonl", &turn("Fine")), "--json"], "32 MiB"),
            (["import", &huge("a.md", "# Notes\n- one\n"), "--json"], "64 MiB"),
            (["add", "-f", &huge("a.txt", "One\n")], "64 MiB"),
        ] {
            let message = user.fails(&arguments);
            assert!(message.contains(cause), "{message}");
        }
        let refusal = |action| user.ask(action).unwrap_err();
        assert!(refusal(wire::import("-", turn(&"a ".repeat(3 * MIB)).into())).contains("4 MiB"));
        let nested = format!("{{\"a\":{}", "[".repeat(MIB));
        assert!(refusal(wire::hook("pi", nested.clone().into())).contains("recursion limit"));
        assert!(refusal(wire::import("-", (turn("Fine") + &nested).into())).contains("line 2"));

        let mut stream = user.connect().unwrap();
        let header = Header { version: Version::OURS, body_bytes: MAX_BODY_BYTES + 1 };
        stream.write_all(&header.to_bytes()).unwrap();
        assert_eq!(stream.read(&mut [0]).unwrap(), 0);
    });
    assert_eq!((user.count("turns"), user.count("memories")), (0, 0));
}

/// Each would take hours, or gigabytes, if its cost grew with the square of its size.
#[test]
fn large_and_repetitive_input_costs_no_more_than_its_size() {
    let user = Learner::new();
    capped(&user, || {
        for (number, piece) in [
            "-----BEGIN PRIVATE KEY-----\nAAAAAAAAAAAAAAAA\n",
            "curl x sshpass -p abcd ",
            "`<private>a ",
            "<memd-context>",
            "a",
            "a.",
            "缓存",
            "yesterday ",
            "why? ",
        ]
        .into_iter()
        .enumerate()
        {
            let chat = Chat::new(&user, &number.to_string(), &user.home());
            let prompt = json!({"prompt": piece.repeat(MIB / piece.len())});
            user.ask(wire::hook("claude-code", chat.payload("UserPromptSubmit", prompt))).unwrap();
            user.count("turns");
        }
        let notes = format!("# A\n## {}\n{}", "long ".repeat(MIB / 5), "- a\n".repeat(2000));
        user.ask(wire::import("notes.md", notes.into())).unwrap();

        user.ok(&["flush"]);
        let fact = "The kiln is called Heron";
        let said = format!("Note{}{fact}.", "\n".repeat(MIB));
        let reply: String = (0..10_000).map(|at| format!("Kiln Heron, point {at}. ")).collect();
        let facts = json!({"facts": [entry("kiln", fact, fact, json!({}))]});
        user.hears("2026-03-01", &[("user", &said), ("assistant", &reply)], facts);
        user.ok(&["forget", "kiln"]);
        assert_eq!(user.search("Heron"), [""; 0]);
    });
}

#[test]
fn extreme_settings_and_numbers_are_no_crash() {
    let user = User::new();
    user.configure("[recall]\ntop_k = 4000000000");
    user.ok(&["add", "The kiln is electric"]);
    assert!(user.ok(&["prefetch", "--level", "4k", "Is the kiln electric?"]).contains("electric"));
    let export = user.ok(&["export"]);
    let clock = export.split("\"clock\":").nth(1).unwrap().split(',').next().unwrap();
    let export = export.replace(&format!("\"clock\":{clock}"), &format!("\"clock\":{}", i64::MAX));
    let refused = User::new().shell().run(&["import", "-"], export.as_bytes());
    assert!(String::from_utf8_lossy(&refused.stderr).contains("out of range"));
}

#[test]
fn a_hook_whose_payload_never_comes_still_answers() {
    let user = User::new();
    let mut hook = user.command(MEMCTL);
    hook.args(["hook", "claude-code"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut hook = hook.stderr(Stdio::piped()).spawn().unwrap();
    let _open = hook.stdin.take();
    assert_eq!(succeeded(hook.wait_with_output().unwrap()), "{}\n");
}
