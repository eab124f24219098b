//! A clock that jumps, and summer time.

use serde_json::json;

use crate::support::claude::Chat;
use crate::support::learner::Learner;
use crate::support::turns::turn_texts;
use crate::support::{User, wait_until};

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;

fn wait_for_upkeep(user: &User, time: &str) {
    wait_until("upkeep has run", || user.json(&["status"])["last_upkeep"] == time);
}

#[test]
fn a_jump_ahead_and_back_deletes_nothing_and_misdates_nothing_after_it() {
    let mut user = User::new();
    user.configure("[capture]\nkeep_days = 30");
    user.start_on_test_clock();
    user.shell().import(&[("c", "user", "2026-03-09", "The kiln is electric")]);
    user.advance(3653 * DAY);
    wait_for_upkeep(&user, "2036-03-10T12:00:00Z");
    user.ok(&["add", "--id", "port", "--fact", "The port is 1"]);

    user.advance(-3653 * DAY);
    user.ok(&["add", "--id", "port", "--fact", "The port is 2"]);
    assert_eq!(turn_texts(&user), ["The kiln is electric"]);
    assert_eq!(user.search("port"), ["The port is 2"]);
    assert_eq!(user.json(&["log"])[0]["time"], "2026-03-10T12:00:00Z");
    user.ok(&["undo"]);
    assert_eq!(user.search("port"), ["The port is 1"]);

    // After a real absence, retention takes up again on the second night.
    user.advance(40 * DAY);
    wait_for_upkeep(&user, "2026-04-19T12:00:00Z");
    user.advance(DAY);
    wait_until("the turn has expired", || user.count("turns") == 0);
}

#[test]
fn a_jump_back_neither_ends_a_pause_nor_holds_up_distilling() {
    let mut user = Learner::new();
    Chat::new(&user, "c", &user.home()).exchange("The kiln is electric", "Noted.");
    user.ok(&["pause"]);
    user.advance(-365 * DAY);
    wait_until("the turns are distilled", || user.count("pending_turns") == 0);

    let chat = Chat::new(&user, "d", &user.home());
    chat.exchange("A quokka came by", "Lovely, a quokka.");
    user.advance(60);
    user.ok(&["resume"]);
    user.advance(60);
    Chat::new(&user, "d", &user.home()).hook("SessionStart", json!({"source": "resume"}));
    assert_eq!(turn_texts(&user), ["The kiln is electric", "Noted."]);
}

#[test]
fn summer_time_moves_neither_upkeep_nor_a_turns_day() {
    let mut user = User::new();
    user.zone = "CET-1CEST,M3.5.0,M10.5.0/3";
    user.start_on_test_clock();
    // To half past eleven on the night before the clocks go forward.
    user.advance(18 * DAY + 10 * HOUR + 1800);
    wait_for_upkeep(&user, "2026-03-28T23:30:00+01:00");
    Chat::new(&user, "c", &user.home()).exchange("The kiln is electric", "Noted.");
    user.advance(4 * HOUR - 60);
    assert_eq!(user.json(&["status"])["last_upkeep"], "2026-03-28T23:30:00+01:00");
    user.advance(60);
    wait_for_upkeep(&user, "2026-03-29T04:30:00+02:00");
    assert_eq!(user.json(&["search", "kiln"])[0]["time"], "2026-03-28T23:30:00+01:00");

    // The hour that comes twice in October keeps its order.
    user.advance(210 * DAY - 2 * HOUR);
    Chat::new(&user, "d", &user.home()).exchange("The wheel is a kick wheel", "Noted.");
    user.advance(HOUR);
    Chat::new(&user, "e", &user.home()).exchange("The wheel is an electric wheel", "Noted.");
    let later = user.json(&["search", "--after", "2026-10-25T01:00:00Z", "wheel"]);
    assert_eq!(later[0]["time"], "2026-10-25T02:30:00+01:00");
    assert!(!later.to_string().contains("kick"));
}
