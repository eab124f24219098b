//! memd as its users meet it: the real binaries, each test in a home of its own. Needs only git.

mod agent_cli;
mod agy;
mod brief;
mod capture;
mod commands;
mod daemon;
mod distil;
mod doctor;
mod exchange;
mod forget;
mod history;
mod hooks;
mod hosts;
mod inject;
mod learning;
mod mcp;
mod meaning;
mod moving_in;
mod namespaces;
mod off_record;
mod pages;
mod reconciling;
mod replay;
mod repository;
mod scope;
mod search;
mod setup;
mod spending;
#[path = "../support/mod.rs"]
mod support;
mod telegram;
mod transcripts;
mod upkeep;
mod year;
