//! `memctl`: arguments in, text out. Everything else is the daemon's work.

mod cli;
mod connection;
mod forward;
mod hook;
mod model;
mod setup;
mod start;
mod terminal;

use std::env;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use memd_proto::home::Home;

use cli::{Cli, Task};

pub fn main() -> ExitCode {
    let arguments: Vec<_> = env::args_os().collect();
    // Hooks bypass clap, whose exit code for wrong usage would block the user's prompt.
    if let Some(hook_arguments) = hook::arguments(&arguments) {
        hook::run(hook_arguments);
        return ExitCode::SUCCESS;
    }
    match run(Cli::parse_from(cli::with_dashed_text_shielded(arguments))) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.is::<terminal::OutputClosed>() => ExitCode::SUCCESS,
        Err(error) => {
            terminal::notice(&format!("memctl: {error:#}"));
            ExitCode::FAILURE
        }
    }
}

fn run(Cli { task, json }: Cli) -> Result<()> {
    let home = Home::from_environment()?;
    match task {
        Task::Daemon(command) => forward::run(&home, command, json),
        Task::Setup(options) => setup::run(&home, &options, json),
        Task::Model(task) => model::run(&home, task, json),
        Task::Hook { host, event } => {
            hook::run(&[host].into_iter().chain(event).collect::<Vec<_>>());
            Ok(())
        }
    }
}
