//! `memctl`: arguments in, text out. Everything else is the daemon's work.

mod agy;
mod cli;
mod connection;
mod doctor;
mod forward;
mod hook;
mod manual;
mod mcp;
mod model;
mod setup;
mod start;
mod terminal;
mod web;

use std::env;

use anyhow::Result;

use memd_proto::command::Command;
use memd_proto::home::Home;

use cli::{Cli, Task};

/// Returns the exit code.
pub fn main() -> i32 {
    #[expect(unsafe_code)]
    // SAFETY: nothing else is running yet. A closed pipe must be an error, not our death.
    unsafe {
        libc::signal(libc::SIGPIPE, libc::SIG_IGN)
    };
    let arguments: Vec<_> = env::args_os().collect();
    // Hooks bypass clap, whose exit code for wrong usage would block the user's prompt.
    if let Some(hook_arguments) = hook::arguments(&arguments) {
        hook::run(hook_arguments);
        return 0;
    }
    match run(Cli::read(arguments)) {
        Err(error) if !error.is::<terminal::OutputClosed>() => {
            terminal::notice(&format!("memctl: {error:#}"));
            1
        }
        _ => 0,
    }
}

fn run(Cli { task, json, .. }: Cli) -> Result<()> {
    let home = Home::from_environment()?;
    match task {
        Task::Daemon(Command::Ui(ui)) if !json && !ui.stop => web::open_dashboard(&home, ui),
        Task::Daemon(command) => forward::run(&home, command, json),
        Task::Setup(options) => setup::run(&home, &options, json),
        Task::Mcp => mcp::run(&home),
        Task::Completions { shell } => manual::print_completions(shell),
        Task::Man { folder } => manual::write_man_pages(&folder),
        Task::Model(task) => model::run(&home, task, json),
        Task::Hook { host, event } => {
            hook::run(&[host].into_iter().chain(event).collect::<Vec<_>>());
            Ok(())
        }
    }
}
