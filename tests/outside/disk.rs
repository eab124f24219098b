//! A disk that is really full, and a home that is really read-only. Each test mounts its own, in a namespace of its own.

use std::process::Command;
use std::{env, fs};

use crate::support::claude::Chat;
use crate::support::turns::turn_texts;
use crate::support::{User, run, succeeded, turn_lines, wait_until};

const INSIDE: &str = "MEMD_TEST_MAY_MOUNT";

/// Runs the calling test again where it may mount, and gives `test` a user whose memd lives on 8 MB.
fn on_a_small_disk(test: impl FnOnce(&User)) {
    if env::var_os(INSIDE).is_none() {
        let mut again = Command::new("unshare");
        again.args(["--map-root-user", "--mount"]).arg(env::current_exe().unwrap());
        again.args(["--exact", std::thread::current().name().unwrap()]).env(INSIDE, "1");
        return assert!(succeeded(run(&mut again, b"")).contains("1 passed"));
    }
    let user = User::new();
    mount(&user, &["-t", "tmpfs", "-o", "size=8m,mode=700", "tmpfs"]);
    test(&user);
    user.ok(&["stop"]);
    succeeded(run(Command::new("umount").arg(user.state()), b""));
}

fn mount(user: &User, arguments: &[&str]) {
    succeeded(run(Command::new("mount").args(arguments).arg(user.state()), b""));
}

#[test]
fn a_full_disk_is_named_and_loses_nothing() {
    on_a_small_disk(|user| {
        user.ok(&["add", "--id", "kiln", "--fact", "The kiln is electric"]);
        user.ok(&["stop"]);
        let (ballast, pid) = (user.state().join("ballast"), user.count("pid"));
        fs::write(&ballast, vec![1; 8 << 20]).unwrap_err();

        let turn = turn_lines(&[("c", "user", "2026-01-01", "The shed is new")]);
        let import = user.write("turns.jsonl", turn).display().to_string();
        for command in [
            &["add", "No room"][..],
            &["import", &import],
            &["snapshots", "--create"],
            &["forget", "kiln"],
        ] {
            let message = user.fails(command);
            assert!(message.contains("disk is full"), "{message}");
        }
        let chat = Chat::new(user, "c", &user.home());
        assert!(chat.start("startup").contains("No space left"));
        assert!(chat.prompt("Is the kiln electric, or is it gas?").contains("kiln is electric"));
        chat.reply("It needs a socket");
        assert!(user.problems().concat().contains("MB are free"));
        assert_eq!((user.search("kiln").len(), user.count("pid")), (1, pid));

        fs::remove_file(ballast).unwrap();
        chat.exchange("And the wheel?", "A kick wheel");
        wait_until("all is captured", || turn_texts(user).len() == 4);
        user.ok(&["add", "Room again"]);
        assert_eq!(user.count("memories"), 2);
        assert_eq!(user.json(&["status"])["warnings"], serde_json::json!([]));
    });
}

#[test]
fn a_daemon_that_cannot_start_for_its_disk_says_so_and_loses_nothing() {
    on_a_small_disk(|user| {
        user.ok(&["add", "The kiln is electric"]);
        let ballast = user.state().join("ballast");
        let ways: [(&dyn Fn(), &str, &dyn Fn()); 2] = [
            (&|| mount(user, &["-o", "remount,ro"]), "Read-only file system", &|| {
                mount(user, &["-o", "remount,rw"])
            }),
            (&|| drop(fs::write(&ballast, vec![1; 8 << 20])), "disk is full", &|| {
                fs::remove_file(&ballast).unwrap()
            }),
        ];
        for (number, (spoil, cause, mend)) in (1..).zip(ways) {
            user.ok(&["stop"]);
            spoil();
            let message = user.fails(&["add", "No room"]);
            assert!(
                message.contains(cause) && message.contains(&*user.state().to_string_lossy()),
                "{message}"
            );
            let chat = Chat::new(user, cause, &user.home());
            assert!(chat.start("startup").contains(&*user.state().to_string_lossy()));
            chat.prompt("The wheel is a kick wheel");
            chat.reply("Noted");

            mend();
            chat.exchange("And the roof?", "It leaks");
            assert_eq!((user.count("turns"), user.count("memories")), (4 * number, 1));
            assert!(!user.state().join("damaged").exists());
        }
    });
}
