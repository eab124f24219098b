//! A year of daily use, on an injected clock, with an LLM that knows only what it is shown.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::claude::Chat;
use crate::support::learner::lines_under;
use crate::support::mock::{Answer, Asked, Mock};
use crate::support::{User, wait_until};

const THINGS: [&str; 12] = [
    "kiln", "router", "printer", "boiler", "camera", "scanner", "freezer", "piano", "mower",
    "boat", "drill", "lathe",
];
const TRAITS: [&str; 5] = ["serial", "shelf", "voucher", "locker", "ticket"];

/// Turns each "The TRAIT of the THING is N" into a fact. A fact that it is not shown gets a fresh id.
fn reply(asked: &Asked) -> Answer {
    let pages = lines_under(asked, "Subjects").into_iter().map(|subject| {
        let texts: Vec<_> = subject["memories"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["text"].as_str().unwrap())
            .collect();
        json!({"subject": subject["subject"], "text": texts.join(". ")})
    });
    let (known, turns) = (lines_under(asked, "Known memories"), lines_under(asked, "Conversation"));
    let said =
        turns.iter().filter(|turn| turn["role"] == "user").filter_map(|turn| turn["text"].as_str());
    let said: Vec<_> = said.filter(|text| text.starts_with("The ")).collect();
    let facts = said.iter().map(|text| {
        let (about, value) = text.rsplit_once(' ').unwrap();
        let old = known.iter().find(|old| old["text"].as_str().unwrap().starts_with(about));
        let action = old.map_or("add", |old| if old["text"] == *text { "reinforce" } else { "supersede" });
        let (id, subject) = (old.map_or(json!(format!("f{value}")), |old| old["id"].clone()), text.split(' ').nth(4));
        json!({"id": id, "action": action, "known": [id], "subject": subject, "fact": text, "quotes": [text]})
    });
    let reply = json!({"facts": facts.collect::<Vec<_>>(), "summary": said.join(". "), "pages": pages.collect::<Vec<_>>(), "findings": []});
    Answer::saying(&reply.to_string())
}

#[test]
fn memories_track_the_distinct_facts_nothing_replaced_is_injected_and_cost_stays_flat() {
    let (mut user, llm, mut random) =
        (User::new(), Mock::start(reply), fastrand::Rng::with_seed(7));
    user.configure(&llm.llm_config());
    user.start_on_test_clock();
    let (mut truth, mut replaced, mut answered) = (BTreeMap::new(), Vec::new(), 0);
    for day in 0..365 {
        let chat = Chat::new(&user, &format!("day-{day}"), &user.home());
        let about =
            format!("{} of the {}", random.choice(TRAITS).unwrap(), random.choice(THINGS).unwrap());
        if let Some(value) = truth.get(&about) {
            let injected = chat.prompt(&format!("What is the {about} again?"));
            assert!(
                replaced.iter().all(|old: &String| !injected.contains(&format!("is {old}"))),
                "day {day}: {injected}"
            );
            answered += usize::from(injected.contains(&format!("is {value}")));
        }
        if !truth.contains_key(&about) || random.u8(..3) == 0 {
            replaced.extend(truth.insert(about.clone(), (70_000 + day).to_string()));
        }
        let fact = format!("The {about} is {}", truth[&about]);
        chat.exchange(&fact, &format!("Noted. {fact}."));
        chat.prompt("thanks");

        let last_upkeep = user.json(&["status"])["last_upkeep"].clone();
        user.advance(300);
        wait_until("the day is distilled", || user.count("pending_turns") == 0);
        user.advance(86_400 - 300);
        wait_until("upkeep has run", || user.json(&["status"])["last_upkeep"] != last_upkeep);
    }

    let listed = |kind: &str| user.shell().texts(&["list", "--kind", kind]);
    let mut facts = listed("fact");
    facts.sort();
    assert_eq!(
        facts,
        truth.iter().map(|(about, value)| format!("The {about} is {value}")).collect::<Vec<_>>()
    );
    assert_eq!((listed("page").len(), answered), (THINGS.len(), 365 - truth.len()));
    assert!(listed("summary").len() <= 90 && user.count("turns") > 1300 && replaced.len() > 80);
    assert_eq!(user.json(&["snapshots"]).as_array().unwrap().len(), 7);

    let is_batch = |asked: &&Asked| !lines_under(asked, "Conversation").is_empty();
    let sizes: Vec<_> =
        llm.asked().iter().filter(is_batch).map(|asked| asked.body.len() / 4).collect();
    let mean =
        |days: std::ops::Range<usize>| sizes[days.clone()].iter().sum::<usize>() / days.len();
    let usage: Value = user.json(&["usage", "--days", "400"]);
    println!(
        "{} facts, {} replaced; tokens a batch: {} in month 2, {} in month 12; {}",
        facts.len(),
        replaced.len(),
        mean(30..60),
        mean(335..365),
        usage["days"][300]
    );
    assert!(sizes.len() == 365 && mean(335..365) * 100 <= mean(30..60) * 105);
}
