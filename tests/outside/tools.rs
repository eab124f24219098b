//! Each real agent calls memd's MCP tools, as `memctl setup` wired them.

use serde_json::json;

use crate::agents::{AGENTS, set_up};
use crate::model::Call;
use crate::python;
use crate::support::turns::{tool_digests, turn_texts};
use crate::support::{MEMCTL, User, run, succeeded};

#[test]
fn each_agent_searches_its_project_and_the_result_is_no_turn() {
    let user = set_up(User::new());
    let project = user.repository("api");
    user.at(&project).ok(&["add", "The kiln is fired at cone 6"]);
    user.at(&user.repository("other")).ok(&["add", "The kiln is fired at cone 9"]);
    for agent in &AGENTS {
        let search = Call { tool: agent.search, arguments: json!({"query": "kiln"}) };
        let request = agent.converse(&user, &project, "Look it up, please.", vec![search]);
        assert!(request.contains("cone 6") && !request.contains("cone 9"), "{}", agent.name);
    }
    assert_eq!(tool_digests(&user), ["kiln: ok"; AGENTS.len()]);
    assert!(turn_texts(&user).iter().all(|text| !text.contains("cone")));
}

#[test]
fn doctor_learns_from_codex_that_its_hooks_await_approval() {
    let user = set_up(User::new());
    let report = String::from_utf8(user.shell().run(&["doctor"], b"").stdout).unwrap();
    assert!(report.contains("not approved") && !report.contains("can't ask"), "{report}");
}

#[test]
fn the_official_sdk_calls_every_tool() {
    let user = User::new();
    user.write("home/.gemini/memory.db", include_bytes!("../fixtures/agy/memory-v2.1.db"));
    succeeded(run(python(&user, "mcp_tools.py").arg(MEMCTL), b""));
    assert!(user.ok(&["review"]).contains("cone 6"));
}
