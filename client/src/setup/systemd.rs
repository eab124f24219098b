//! The systemd user units.

use std::fs;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use memd_proto::home::{Home, create_private_folder, path_variable, user_home, write_atomically};
use wait_timeout::ChildExt;

use super::edit::Plan;
use crate::{forward, start};

const SOCKET: &str = "memd.socket";
const SERVICE: &str = "memd.service";

pub fn is_reachable() -> bool {
    succeeds(&["show-environment"], Duration::from_secs(5))
}

/// A hook may be waiting on this.
pub fn start_socket() -> bool {
    succeeds(&["start", SOCKET], Duration::from_millis(300))
}

pub(super) fn place(plan: &mut Plan, is_removal: bool) -> Result<()> {
    let folder = path_variable("XDG_CONFIG_HOME")
        .unwrap_or(user_home()?.join(".config"))
        .join("systemd/user");
    let daemon = start::daemon_path()?;
    let daemon = daemon.to_str().context("a path that is not UTF-8 can't go into a unit")?;
    let quoted = format!("\"{}\"", daemon.replace('%', "%%"));
    let units = [
        (SOCKET, include_str!("../../../systemd/memd.socket").to_owned()),
        (SERVICE, include_str!("../../../systemd/memd.service").replace("/usr/bin/memd", &quoted)),
    ];
    for (name, text) in units {
        plan.open(folder.join(name))?.after = (!is_removal).then_some(text);
    }
    Ok(())
}

/// Returns what is left for the user to do.
pub(super) fn enable(home: &Home) -> Result<Option<String>> {
    if !is_reachable() {
        return Ok(Some(
            "systemd does not answer here. Where it does, run `memctl setup systemd` again.".into(),
        ));
    }
    let limit = Duration::from_secs(60);
    if !succeeds(&["is-active", SOCKET], limit) {
        // A daemon that started by itself holds the socket's path.
        forward::stop(home)?;
    }
    ensure!(
        succeeds(&["daemon-reload"], limit)
            && succeeds(&["enable", "--now", SOCKET, SERVICE], limit),
        "systemd refused the units: see `systemctl --user status {SERVICE}`"
    );
    create_private_folder(&home.state)?;
    write_atomically(&home.systemd_marker(), b"")?;
    Ok(None)
}

pub(super) fn disable(home: &Home) -> Result<()> {
    if home.systemd_marker().exists() {
        ensure!(
            succeeds(&["disable", "--now", SOCKET, SERVICE], Duration::from_secs(60)),
            "systemd did not disable the units: see `systemctl --user status {SERVICE}`"
        );
        fs::remove_file(home.systemd_marker())?;
    }
    Ok(())
}

fn succeeds(arguments: &[&str], limit: Duration) -> bool {
    let mut command = Command::new("systemctl");
    command
        .arg("--user")
        .args(arguments)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    command.spawn().is_ok_and(|mut child| match child.wait_timeout(limit) {
        Ok(Some(status)) => status.success(),
        _ => {
            let _ = child.kill().and_then(|()| child.wait());
            false
        }
    })
}
