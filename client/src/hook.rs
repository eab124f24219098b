//! `memctl hook`: whatever goes wrong, the host gets a valid answer in time.

use std::ffi::OsString;
use std::time::{Duration, Instant, SystemTime};
use std::{io, panic};

use anyhow::{Context, Result, anyhow, ensure};
use memd_proto::frame::MAX_BODY_BYTES;
use memd_proto::home::{Home, unix_ms};
use memd_proto::host::{EMPTY_ANSWER, Switches};
use memd_proto::message::{Action, Hook, Reply, Request};
use memd_proto::spool::{self, HookCall};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::connection::{Connection, caller};
use crate::setup::Template;
use crate::terminal;

/// Leaves time to spool within the 500 ms that a hook may take.
const PATIENCE: Duration = Duration::from_millis(450);
const STALE_SPOOL: Duration = Duration::from_secs(600);

/// What follows `hook`, unless a person is asking for help.
pub fn arguments(all: &[OsString]) -> Option<&[OsString]> {
    let position =
        all.iter().skip(1).position(|word| !word.as_encoded_bytes().starts_with(b"-"))? + 1;
    let rest = &all[position + 1..];
    let wants_help = matches!(rest, [flag] if flag == "--help" || flag == "-h");
    (all[position] == "hook" && !wants_help).then_some(rest)
}

pub fn run(arguments: &[OsString]) {
    let answer = match panic::catch_unwind(|| answer(arguments)) {
        Ok(Ok(answer)) => answer,
        Ok(Err(error)) => {
            terminal::notice(&format!("memctl: {error:#}"));
            EMPTY_ANSWER.into()
        }
        Err(_) => EMPTY_ANSWER.into(),
    };
    let _ = terminal::print(&(answer + "\n"));
}

fn answer(arguments: &[OsString]) -> Result<String> {
    let mut words =
        arguments.iter().filter_map(|word| word.to_str()).filter(|word| !word.starts_with('-'));
    let host = words.next().context("name the host, as in `memctl hook claude-code`")?;
    // Read first: a host may fail when its write meets a closed pipe.
    let payload = read_payload()?;
    let (event, switches) = (words.next().map(String::from), Switches::from_environment());
    let hook = Hook { host: host.into(), event, switches, payload };
    let request = Request { caller: caller(), action: Action::Hook(hook) };
    if request.caller.internal {
        return Ok(EMPTY_ANSWER.into());
    }

    let home = Home::from_environment()?;
    let cause = match Connection::send(&home, &request, Some(Instant::now() + PATIENCE)) {
        Ok((Reply::Done { output, .. }, _)) => return Ok(output),
        Ok((Reply::Failed(cause), _)) => anyhow!(cause),
        Ok(_) => anyhow!("memd gave an answer that is not a hook's"),
        Err(cause) => cause,
    };

    let Action::Hook(hook) = &request.action else { unreachable!("the request was built above") };
    let template = Template::named(host).with_context(|| format!("unknown host {host:?}"))?;
    let mut call = HookCall::new(hook, request.caller, unix_ms(SystemTime::now()))?;
    if call.switches.is_capture_off {
        call.drop_words();
    }
    let warning = match call.spool(&home) {
        Err(error) => format!("memd is not capturing this conversation: {cause:#}; {error:#}."),
        Ok(()) if is_spool_stale(&home) => {
            format!(
                "memd has been unreachable for a while ({cause:#}). Conversations are kept until it is back."
            )
        }
        Ok(()) => return Ok(EMPTY_ANSWER.into()),
    };
    Ok(template.outage_answer(&call.payload, &warning).unwrap_or_else(|| EMPTY_ANSWER.into()))
}

/// Reads to the end, or to a pause after what looks whole: a host may leave the pipe open.
fn read_payload() -> Result<Vec<u8>> {
    const PAUSE: Timespec = Timespec { tv_sec: 0, tv_nsec: 30_000_000 };
    const SILENCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 900_000_000 };
    let (stdin, mut payload) = (io::stdin(), Vec::with_capacity(4096));
    let comes_within =
        |wait| poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(wait)).map(|ready| ready > 0);
    loop {
        ensure!(comes_within(&SILENCE)?, "no whole payload came on stdin");
        if rustix::io::read(&stdin, rustix::buffer::spare_capacity(&mut payload))? == 0 {
            break;
        }
        if payload.trim_ascii_end().ends_with(b"}")
            && !comes_within(&PAUSE)?
            && spool::parse_host_json(&payload).is_ok()
        {
            break;
        }
        ensure!(
            payload.len() < MAX_BODY_BYTES,
            "the payload is over the limit of {} MiB",
            MAX_BODY_BYTES >> 20
        );
        payload.reserve(2048);
    }
    Ok(payload)
}

fn is_spool_stale(home: &Home) -> bool {
    let age = |file: &std::path::PathBuf| file.metadata().ok()?.modified().ok()?.elapsed().ok();
    spool::waiting_files(home).iter().filter_map(age).any(|age| age > STALE_SPOOL)
}
