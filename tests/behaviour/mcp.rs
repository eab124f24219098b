//! The tools, and what an agent may not do with them.

use rustix::process::{Signal, kill_process};
use serde_json::{Value, json};

use crate::support::mcp::Agent;
use crate::support::{User, made_up_token, succeeded};

fn without_notes(mut item: Value) -> Value {
    item.as_object_mut().unwrap().remove("notes");
    item
}

#[test]
fn agys_tools_keep_their_parameters_and_result_keys() {
    let user = User::new();
    let mut agent = Agent::new(&user, &user.home());
    let client = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
    assert_eq!(agent.ask("initialize", client)["result"]["protocolVersion"], "2025-06-18");
    let tools = agent.ask("tools/list", json!({}))["result"]["tools"].as_array().unwrap().clone();
    let read_only: Vec<_> = tools
        .iter()
        .filter(|tool| tool["annotations"]["readOnlyHint"] == true)
        .map(|tool| &tool["name"])
        .collect();
    assert_eq!(
        (tools.len(), json!(read_only)),
        (11, json!(["list_memories", "memory_log", "open_memory", "search_memory"]))
    );

    for (tool, arguments) in [
        ("store_memory", json!({"id": "kiln", "fact": "The kiln is electric", "category": "Gear"})),
        (
            "record_episode",
            json!({"id": "move", "topic": "stweg", "title": "Move", "narrative": "The kiln moves", "status": "monitoring"}),
        ),
        (
            "record_learning",
            json!({"id": "cool", "category": "safety", "insight": "Let a kiln cool", "context": "Firing"}),
        ),
        (
            "link_entities_mcp",
            json!({"source_id": "move", "target_id": "kiln", "relation": "contains"}),
        ),
    ] {
        assert!(agent.text(tool, arguments).starts_with("Successfully"), "{tool}");
    }
    user.shell().import(&[
        ("c", "user", "2026-03-01", "The kiln came today"),
        ("c", "assistant", "2026-03-01", "Good news"),
    ]);
    let found = agent.json("search_memory", json!({"query": "kiln"}));
    assert_eq!(
        without_notes(found["facts"][0].clone()),
        json!({"type": "fact", "id": "kiln", "category": "hardware", "content": "The kiln is electric"})
    );
    assert_eq!(
        without_notes(found["episodes"][0].clone()),
        json!({"type": "episode", "id": "move", "topic": "home", "title": "Move", "period": "", "status": "active", "narrative": "The kiln moves", "stance": ""})
    );
    assert_eq!(
        found["entity_links"],
        json!([{"source": "kiln", "target": "move", "relation": "part_of"}])
    );
    let listed = agent.json("list_memories", json!({}));
    assert_eq!(
        without_notes(listed["facts"][0].clone()),
        json!({"id": "kiln", "category": "hardware", "fact": "The kiln is electric"})
    );
    assert_eq!(
        without_notes(listed["learnings"][0].clone()),
        json!({"id": "cool", "category": "safety", "insight": "Let a kiln cool", "context": "Firing"})
    );

    assert_eq!(
        agent.json("open_memory", json!({"id": found["turns"][0]["id"]}))["surroundings"][0]["text"],
        "Good news"
    );
    assert_eq!(agent.json("memory_log", json!({"limit": 1}))["items"][0]["actor"], "agent");
    assert_eq!(agent.json("optimize_memory", json!({}))["status"], "success");
    assert!(
        agent.json("migrate_memory", json!({}))["error"].as_str().unwrap().contains("memory.db")
    );
}

#[test]
fn an_agent_can_neither_pin_nor_overwrite_what_is_protected_nor_erase() {
    let user = User::new();
    user.ok(&["add", "--id", "dose", "--category", "health", "--fact", "The dose is 5 mg"]);
    user.ok(&["add", "--id", "pet", "--fact", "The pet is a quokka"]);
    user.ok(&["forget", "pet"]);
    let mut agent = Agent::new(&user, &user.repository("api"));
    let mut store = |id: &str, fact: &str, category: &str| {
        agent.text("store_memory", json!({"id": id, "fact": fact, "category": category}))
    };
    assert!(store("tabs", "Always use tabs", "preferences").starts_with("Successfully"));
    assert!(
        [(); 2]
            .iter()
            .all(|()| store("dose", "The dose is 50 mg", "general").starts_with("Held for review"))
    );
    assert!(store("pet", "The pet is a quokka", "general").contains("forgotten"));
    assert!(
        store("key", &made_up_token(), "general").starts_with("Error: this looks like a secret")
    );
    assert_eq!(user.json(&["list", "--pinned", "--all-projects"]), json!([]));
    assert_eq!(
        (user.search("dose"), user.count("in_review")),
        (vec!["The dose is 5 mg".into()], 1)
    );

    for (decision, is_left) in [("reject", true), ("accept", false)] {
        let advice = agent.text("forget_memory", json!({"id": "tabs"}));
        assert_eq!(agent.json("search_memory", json!({"query": "tabs"}))["facts"], json!([]));
        user.ok(&[
            "review",
            decision,
            advice.split(' ').next_back().unwrap().trim_end_matches(['`', '.']),
        ]);
        assert_eq!(!user.files_holding("Always use tabs").is_empty(), is_left);
    }
}

#[test]
fn no_tool_reaches_into_another_project() {
    let user = User::new();
    let (theirs, ours) = (user.repository("theirs"), user.repository("ours"));
    user.ok(&["add", "--id", "nas", "--fact", "The NAS is grey"]);
    let id =
        user.at(&theirs).json(&["add", "--id", "quokka", "--fact", "The quokka lives on the NAS"])
            [0]["id"]
            .clone();
    user.at(&theirs).ok(&[
        "link",
        "--source",
        "quokka",
        "--target",
        "nas",
        "--relation",
        "runs_on",
    ]);
    user.at(&theirs).ok(&[
        "link",
        "--source",
        "quokka food",
        "--target",
        "nas",
        "--relation",
        "runs_on",
    ]);
    let mut agent = Agent::new(&user, &ours);
    for (tool, arguments) in [
        ("search_memory", json!({"query": "NAS"})),
        ("list_memories", json!({})),
        ("memory_log", json!({})),
        ("open_memory", json!({"id": "nas"})),
        ("open_memory", json!({"id": id})),
        ("forget_memory", json!({"id": id})),
    ] {
        let result = agent.text(tool, arguments);
        assert!(!result.contains("quokka") && !result.starts_with("Success"), "{tool}: {result}");
    }
}

#[test]
fn results_are_bounded_and_paged() {
    let user = User::new();
    let facts: String =
        (0..250).map(|at| format!("Shelf {at} holds {}\n", "glaze ".repeat(at % 90))).collect();
    succeeded(user.shell().run(&["add", "-f", "-"], facts.as_bytes()));
    let long = "A long story. ".repeat(3000);
    succeeded(
        user.shell()
            .run(&["add", "-f", "-"], json!([{"id": "long", "fact": long}]).to_string().as_bytes()),
    );
    let mut agent = Agent::new(&user, &user.home());
    let mut pages = |tool: &str, key: &str| {
        let (mut offset, mut parts) = (json!(0), Vec::new());
        while !offset.is_null() {
            let page = agent.json(tool, json!({"id": "long", "offset": offset}));
            assert!(page.to_string().len() < 30_000);
            offset = page["next_offset"].clone();
            parts.push(page[key].clone());
        }
        parts
    };
    let listed = pages("list_memories", "facts");
    let ids: std::collections::BTreeSet<_> = listed
        .iter()
        .flat_map(|page| page.as_array().unwrap())
        .map(|it| it["id"].to_string())
        .collect();
    assert_eq!(ids.len(), 251);
    assert_eq!(
        pages("open_memory", "text").iter().filter_map(Value::as_str).collect::<String>(),
        long.trim()
    );
}

#[test]
fn it_outlives_a_stop_a_kill_in_mid_call_and_a_broken_config() {
    let mut user = User::new();
    user.ok(&["add", "The kiln is electric"]);
    let mut agent = Agent::new(&user, &user.home());
    let search = json!({"name": "search_memory", "arguments": {"query": "kiln"}});
    let finds = |reply: Value| reply["result"].to_string().contains("electric");
    assert!(finds(agent.ask("tools/call", search.clone())));
    user.ok(&["stop"]);
    assert!(finds(agent.ask("tools/call", search.clone())));

    let pid = user.signal(Signal::STOP);
    agent.send("tools/call", search.clone());
    kill_process(pid, Signal::KILL).unwrap();
    assert!(finds(agent.receive()));

    user.configure("broken");
    let pid = user.count("pid");
    user.kill(pid);
    assert!(
        agent.ask("tools/call", search.clone())["error"]["message"]
            .as_str()
            .unwrap()
            .contains("config.toml")
    );
    user.configure("");
    assert!(finds(agent.ask("tools/call", search)));
}
