//! Where the log goes. No entry may hold what users said.

use std::sync::Mutex;
use std::{env, io, panic};

use file_rotate::compression::Compression;
use file_rotate::suffix::AppendCount;
use file_rotate::{ContentLimit, FileRotate};
use memd_proto::home::Home;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt;
use tracing_subscriber::prelude::*;

const MAX_LOG_BYTES: usize = 512 << 10;

pub fn start(home: &Home, is_detached: bool) {
    // systemd sets this when it has connected our stderr to the journal.
    let journal = env::var_os("JOURNAL_STREAM").and_then(|_| tracing_journald::layer().ok());
    let layer = match journal {
        Some(journal) => journal.with_field_prefix(Some("MEMD".into())).boxed(),
        None if is_detached => {
            let file = FileRotate::new(
                home.log(),
                AppendCount::new(1),
                ContentLimit::BytesSurpassed(MAX_LOG_BYTES),
                Compression::None,
                None,
            );
            fmt::layer().with_target(false).with_writer(Mutex::new(file)).boxed()
        }
        None => fmt::layer().with_target(false).with_writer(io::stderr).boxed(),
    };
    // Libraries log addresses and bodies.
    tracing_subscriber::registry()
        .with(layer)
        .with(Targets::new().with_target("memd_daemon", Level::INFO))
        .init();
    // A panic's message can quote the text that caused it.
    panic::set_hook(Box::new(|panic| {
        tracing::error!(
            at = panic.location().map(ToString::to_string),
            "a bug in memd cost one request"
        )
    }));
}
