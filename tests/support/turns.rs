//! What has been captured, as the export shows it.

use serde_json::Value;

use super::User;

pub fn exported_turns(user: &User) -> Vec<Value> {
    user.ok(&["export"])
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .filter(|line| line["type"] == "turn")
        .collect()
}

pub fn turn_texts(user: &User) -> Vec<String> {
    exported_turns(user).iter().map(|turn| turn["text"].as_str().unwrap().to_owned()).collect()
}

/// Each tool call as `TARGET: OUTCOME`, where the outcome is `ok`, `open` or the error.
pub fn tool_digests(user: &User) -> Vec<String> {
    let turns = exported_turns(user);
    let digest = |call: &Value| {
        let plain = if call["succeeded"] == true { "ok" } else { "open" };
        format!("{}: {}", call["target"].as_str().unwrap(), call["error"].as_str().unwrap_or(plain))
    };
    turns.iter().filter_map(|turn| turn["tools"].as_array()).flatten().map(digest).collect()
}
