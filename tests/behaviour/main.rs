//! memd as its users meet it: the real binaries, each test in a home of its own. Needs only git.

mod agent_cli;
mod agy;
mod capture;
mod commands;
mod daemon;
mod distil;
mod exchange;
mod forget;
mod hooks;
mod inject;
mod meaning;
mod off_record;
mod scope;
mod search;
mod setup;
#[path = "../support/mod.rs"]
mod support;
