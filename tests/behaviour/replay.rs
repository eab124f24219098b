//! Real replies to the real prompt, replayed. `tests/fixtures/README.md` says where they come from.

use std::{env, fs};

use serde_json::{Value, json};

use crate::support::learner::Learner;
use crate::support::succeeded;

fn batches() -> Vec<Value> {
    serde_json::from_str(include_str!("../fixtures/batches.json")).unwrap()
}

fn distil(batch: &Value) -> Learner {
    let mut user = Learner::new();
    user.advance(-30 * 86_400);
    let shell =
        user.at(&if batch["in_repository"] == true { user.repository("app") } else { user.home() });
    if batch["known"] != json!([]) {
        succeeded(shell.run(&["add", "-f", "-"], batch["known"].to_string().as_bytes()));
    }
    let line = |turn: &Value| {
        format!(
            "{}\n",
            json!({"conversation": "c", "role": turn["role"], "time": turn["time"], "text": turn["text"]})
        )
    };
    let lines: String = batch["turns"].as_array().unwrap().iter().map(line).collect();
    succeeded(shell.run(&["import", "--distil", "-"], lines.as_bytes()));
    user.will_reply(if batch["reply"].is_null() { json!({}) } else { batch["reply"].clone() });
    user.ok(&["flush"]);
    user
}

/// Each current statement, and each that waits for review, as its kind, origin, place, marks and name.
fn kept(user: &Learner) -> Vec<String> {
    let current =
        user.json(&["list", "--all-projects", "--kind", "fact,decision,failure,learning,episode"]);
    let held = user.json(&["review"]);
    let describe = |it: &Value| {
        let place = if it["project"].is_string() { "project" } else { "global" };
        let marks = ["pinned", "opinion"].into_iter().filter(|mark| it[mark] == true);
        let words =
            [&it["kind"], &it["origin"], &it["category"]].into_iter().filter_map(Value::as_str);
        let words: Vec<_> =
            words.chain([it["matter"].as_str().unwrap_or(place)]).chain(marks).collect();
        format!("{}: {}", words.join(" "), it["text"].as_str().unwrap())
    };
    let mut lines: Vec<_> =
        [current, held].iter().flat_map(|list| list.as_array().unwrap()).map(describe).collect();
    lines.sort();
    lines
}

#[test]
fn a_capable_models_replies_leave_what_was_judged_worth_keeping() {
    for batch in batches() {
        assert_eq!(json!(kept(&distil(&batch))), batch["kept"], "{}", batch["name"]);
    }
}

#[test]
#[ignore = "a tool: writes each batch's prompt, and what its reply leaves, into the folder in MEMD_PROMPTS"]
fn write_the_prompts() {
    let folder = std::path::PathBuf::from(env::var_os("MEMD_PROMPTS").unwrap());
    for (number, batch) in batches().iter().enumerate() {
        let user = distil(batch);
        let request: Value = serde_json::from_str(&user.llm.asked()[0].body).unwrap();
        let [system, material] =
            [0, 1].map(|at| request["messages"][at]["content"].as_str().unwrap());
        fs::write(folder.join("instructions.txt"), system).unwrap();
        fs::write(folder.join(format!("{number:02}.txt")), material).unwrap();
        fs::write(folder.join(format!("{number:02}.kept")), json!(kept(&user)).to_string())
            .unwrap();
    }
}
