//! Tests against real outside programs, which `.ci/run` installs. A missing program fails its test.
//!
//!     MEMD_TEST_TOOLS=DIR cargo test --test outside

mod agents;
mod claude_code;
mod disk;
mod handoff;
mod llama;
mod model;
mod other_user;
mod providers;
#[path = "../support/mod.rs"]
mod support;
mod systemd;
mod tools;
mod web;

use std::path::PathBuf;

fn tool(relative: &str) -> PathBuf {
    let folder = std::env::var_os("MEMD_TEST_TOOLS")
        .expect("MEMD_TEST_TOOLS names the folder that `.ci/install-tools` fills");
    PathBuf::from(folder)
        .join(relative)
        .canonicalize()
        .unwrap_or_else(|_| panic!("{relative} is not installed"))
}

/// Runs one of `clients/`, which fails by raising.
fn python(user: &support::User, script: &str) -> std::process::Command {
    let tools = tool("python");
    // Not through `tool`: a virtual environment is known by the link that it is called by.
    let mut python = user.command(tools.join("bin/python"));
    python.arg("-B").arg(format!("{}/tests/outside/clients/{script}", env!("CARGO_MANIFEST_DIR")));
    python
}

/// Ends a process that a test started, however the test ends.
struct Running(std::process::Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
