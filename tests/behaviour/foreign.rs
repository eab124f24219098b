//! Importing what other tools have remembered.

use serde_json::json;

use crate::support::{User, succeeded};

fn entry(id: &str, conversation: &str, role: &str, text: &str) -> String {
    format!(
        "---\nid: {id}\nconversation_id: {conversation}\nrole: {role}\ncreated_at: '2026-09-01T08:15:00.123456+00:00'\n---\n{text}\n"
    )
}

#[test]
fn an_agent_cli_store_comes_in_whole_or_not_at_all() {
    let user = User::new();
    for (path, text) in [
        ("default/facts/a.md", entry("a", "default", "memory", "The workshop opens at nine.")),
        (
            "my_shop/facts/b.md",
            format!(
                "\u{feff}{}",
                entry("b", "my shop", "Memory", "The lathe is new.").replace('\n', " \r\n")
            ),
        ),
        ("my_shop/turns/user/c.md", entry("c", "my shop", "user", "I bought a lathe")),
        ("my_shop/summaries/summary.md", entry("s", "my shop", "summary", "A lathe was bought.")),
        (
            "deleted/default/facts/d.md",
            entry("d", "default", "memory", "The workshop opens at ten."),
        ),
    ] {
        user.write(&format!("home/memory_db/entries/{path}"), text);
    }
    let broken =
        user.write("home/memory_db/entries/zoo/facts/z.md", entry("z", "zoo", "oracle", "Text"));
    assert!(user.fails(&["import", "memory_db"]).contains("z.md, line 4: `role` must be"));
    assert_eq!(user.count("memories"), 0);
    std::fs::remove_file(broken).unwrap();

    let counts = [(); 2]
        .map(|()| user.json(&["import", "memory_db"]))
        .map(|it| (it["turns"].as_u64(), it["changes"].as_u64()));
    assert_eq!(counts, [(Some(1), Some(3)), (Some(0), Some(0))]);
    assert_eq!(user.shell().texts(&["list"]), ["The workshop opens at nine."]);
    assert_eq!(user.shell().texts(&["search", "--project", "my shop", "lathe"]).len(), 3);
}

#[test]
fn an_interest_memory_graph_keeps_its_links_and_what_was_replaced() {
    let user = User::new();
    let graph = json!({
        "nodes": [
            {"id": "p1", "kind": "interest_point", "title": "Port", "summary": "It is 8080", "status": "archived"},
            {"id": "p2", "kind": "interest_point", "title": "The port is 9090", "status": "active", "event_time": "2026-02-01T10:00:00Z"},
            {"id": "w", "kind": "concept", "title": "Networking", "status": "active"},
        ],
        "edges": [
            {"source": "p1", "target": "p2", "kind": "sequel", "weight": 1},
            {"source": "p2", "target": "w", "kind": "has_page", "weight": 0.5},
            {"source": "p2", "target": "gone", "kind": "related"},
        ],
    });
    user.write("home/graph.json", format!("{graph:#}"));
    assert_eq!(
        [(); 2].map(|()| user.json(&["import", "graph.json"])["changes"].as_u64().unwrap()),
        [5, 0]
    );
    assert_eq!(user.search("port"), ["The port is 9090"]);
    let id = user.json(&["search", "port"])[0]["id"].as_str().unwrap().to_owned();
    assert!(
        user.links(&id)[0] == "has_page wiki/networking"
            && user.ok(&["why", &id]).contains("Port: It is 8080")
    );
}

#[test]
fn markdown_notes_become_a_fact_for_each_item_or_paragraph() {
    let notes = "# Memory\n\nWe deploy on Tuesdays,\nnever on Fridays.\n\n## Postgres\n- Port 5433\n  - since May\n* Run this:\n\n```sh\n# backup\npg_dump\n```\n<!-- private -->\n";
    let from_windows = format!("\u{feff}\r\n{}", notes.replace('\n', "  \r\n"));
    for text in [notes.to_owned(), from_windows, notes.replace(' ', "\u{a0}")] {
        let user = User::new();
        let api = user.at(&user.repository("api"));
        user.write("api/MEMORY.md", &text);
        api.ok(&["import", "MEMORY.md"]);
        succeeded(api.run(&["import", "-"], text.as_bytes()));
        let expected = [
            "Postgres: Run this:\n```sh\n# backup\npg_dump\n```",
            "Postgres: Port 5433\n  - since May",
            "We deploy on Tuesdays,\nnever on Fridays.",
        ];
        assert_eq!(api.texts(&["list"]), expected);
        assert!(user.search("deploy").is_empty());
    }
}

#[test]
fn add_takes_agent_clis_flags_and_each_items_conversation() {
    let user = User::new();
    let items = json!({"memories": ["The lathe is new", {"content": "The lathe is loud", "conversation_id": "home"}, {"content": "The lathe is mine", "conversation_id": "global"}]});
    let arguments =
        ["add", "-f", "-", "-c", "shop", "-q", "--memory-path", "db", "--no-git-versioning"];
    assert_eq!(succeeded(user.shell().run(&arguments, items.to_string().as_bytes())), "");
    assert_eq!(user.search("lathe"), ["The lathe is mine"]);
    assert_eq!(
        user.shell().texts(&["list", "--project", "shop"]),
        ["The lathe is mine", "The lathe is new"]
    );
}
