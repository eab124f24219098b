//! The units and the daemon's part in them, with systemd's own tools.

use std::fs;
use std::os::unix::net::UnixDatagram;
use std::process::Stdio;
use std::time::Duration;

use serde_json::Value;

use crate::Running;
use crate::support::{MEMCTL, MEMD, User, on_path, run, succeeded, wait_until};

#[test]
fn the_installed_units_pass_systemd_analyze() {
    let user = User::with_default_home();
    user.ok(&["setup", "systemd"]);
    let units = user.home().join(".config/systemd/user");
    let verify = || {
        let mut analyze = user.command(on_path("systemd-analyze").unwrap());
        analyze.env("XDG_RUNTIME_DIR", user.path("memd")).args([
            "--user",
            "verify",
            "--recursive-errors=no",
        ]);
        run(analyze.arg(units.join("memd.socket")).arg(units.join("memd.service")), b"")
    };
    assert_eq!(succeeded(verify()), "");
    let service = fs::read_to_string(units.join("memd.service")).unwrap();
    assert!(service.contains(MEMD));
    fs::write(units.join("memd.service"), service.replace("WatchdogSec", "WatchdogSecs")).unwrap();
    assert!(!verify().status.success());
}

#[test]
fn activation_readiness_watchdog_and_stopping() {
    let user = User::with_default_home();
    fs::create_dir_all(user.state()).unwrap();
    let (socket, manager) =
        (user.state().join("memd.sock"), UnixDatagram::bind(user.path("notify")).unwrap());
    manager.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let mut activate = user.command(on_path("systemd-socket-activate").unwrap());
    activate.arg("-l").arg(&socket).args([
        "-E",
        "HOME",
        "-E",
        &format!("NOTIFY_SOCKET={}", user.path("notify").display()),
    ]);
    let mut daemon = Running(
        activate
            .args(["-E", "WATCHDOG_USEC=200000", "sh", "-c", r#"WATCHDOG_PID=$$ exec "$0""#, MEMD])
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
    );
    wait_until("systemd listens", || socket.exists());

    assert_eq!(user.count("pid"), u64::from(daemon.0.id()));
    let next_message = || {
        let mut message = [0; 64];
        let length = manager.recv(&mut message).unwrap();
        String::from_utf8_lossy(&message[..length]).trim().to_owned()
    };
    assert_eq!(
        [next_message(), next_message(), next_message()],
        ["READY=1", "WATCHDOG=1", "WATCHDOG=1"]
    );
    user.ok(&["stop"]);
    assert_eq!(
        std::iter::repeat_with(next_message).find(|message| message != "WATCHDOG=1").unwrap(),
        "STOPPING=1"
    );
    assert!(daemon.0.wait().unwrap().success() && socket.exists());
}

/// A journald of the test's own, in namespaces that end with it.
const WITH_PRIVATE_JOURNAL: &str = r#"
set -e
mount -t tmpfs tmpfs /run; mount -t tmpfs tmpfs /var/log; mount -t tmpfs tmpfs /etc/systemd
printf '[Journal]\nStorage=volatile\nReadKMsg=no\nAudit=no\n' > /etc/systemd/journald.conf
echo 0123456789abcdef0123456789abcdef > /run/machine-id; mount --bind /run/machine-id /etc/machine-id
/lib/systemd/systemd-journald &
until [ -S /run/systemd/journal/socket ]; do sleep 0.05; done
JOURNAL_STREAM=1:1 "$MEMD" &
until [ -S "$MEMD_HOME/memd.sock" ]; do sleep 0.05; done
"$MEMCTL" add "The kiln is electric" >&2; "$MEMCTL" search kiln >&2; "$MEMCTL" stop >&2
until journalctl -t memd 2>/dev/null | grep -q stopped; do sleep 0.05; done
journalctl -t memd -o json
"#;

#[test]
fn the_journal_gets_structured_fields_and_no_user_text() {
    let user = User::new();
    let mut unshare = user.command(on_path("timeout").unwrap());
    unshare.env("PATH", "/usr/bin:/bin").env("MEMD", MEMD).env("MEMCTL", MEMCTL);
    unshare.args([
        "--signal=KILL",
        "60",
        "unshare",
        "-Urmnp",
        "--kill-child",
        "--mount-proc",
        "sh",
        "-c",
        WITH_PRIVATE_JOURNAL,
    ]);
    let journal = succeeded(run(&mut unshare, b""));
    let ready: Value = serde_json::from_str(journal.lines().next().unwrap()).unwrap();
    assert_eq!(
        [&ready["MESSAGE"], &ready["MEMD_VERSION"], &ready["MEMD_PASSAGES"]],
        ["memd is ready", env!("CARGO_PKG_VERSION"), "0"]
    );
    assert!(!journal.contains("kiln"));
}
