//! One memory across the real agents, each wired by `memctl setup`.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::agents::{AGENTS, opencode_variables, set_up};
use crate::model::Call;
use crate::support::turns::{tool_digests, turn_texts};
use crate::support::{MEMCTL, User, files_under, run, succeeded};

const SERVERS: [&str; 5] = ["heron-41", "egret-52", "ibis-63", "stork-74", "crane-85"];
const QUESTION: &str = "What are the staging servers called?";

#[test]
fn what_is_said_in_each_agent_reaches_the_model_in_every_other() {
    let user = set_up(User::with_default_home());
    let project = user.repository("api");

    let mut said = Vec::new();
    for (agent, server) in AGENTS.iter().zip(SERVERS) {
        let (tool, argument) = agent.shell;
        let failing =
            Call { tool, arguments: json!({argument: format!("cat {}.txt", agent.name)}) };
        let prompt = format!("One of our staging servers is called {server}.");
        agent.converse(&user, &project, &prompt, vec![failing]);
        said.extend([prompt, format!("Noted by {}.", agent.name)]);
    }
    for agent in &AGENTS {
        let request = agent.converse(&user, &project, QUESTION, Vec::new());
        let missing: Vec<_> = SERVERS.iter().filter(|server| !request.contains(**server)).collect();
        assert!(missing.is_empty(), "{} was not told of {missing:?}", agent.name);
        said.extend([QUESTION.into(), format!("Noted by {}.", agent.name)]);
    }

    assert_eq!(turn_texts(&user), said);
    let digests = tool_digests(&user);
    assert_eq!(digests.len(), AGENTS.len(), "{digests:?}");
    for (digest, agent) in digests.iter().zip(&AGENTS) {
        assert!(
            digest.starts_with(&format!("cat {}.txt: ", agent.name))
                && digest.contains("No such file"),
            "{digest}"
        );
    }
    assert_eq!(user.json(&["status"])["warnings"], json!([]));
    imports_the_same_turns(&user, &project, said);
}

#[test]
fn a_resumed_conversation_keeps_its_memories_and_repeats_no_turn() {
    let user = set_up(User::new());
    let mut said = Vec::new();
    for agent in &AGENTS {
        let project = user.repository(agent.name);
        user.at(&project).ok(&["add", "The staging server is called heron-41"]);
        agent.converse(&user, &project, QUESTION, Vec::new());
        let again = "And which is the staging server, once more?";
        let request = agent.go_on(&user, &project, again);
        assert!(request.contains(QUESTION), "{} lost the user's words", agent.name);
        assert_eq!(request.matches("heron-41").count(), 1, "{}", agent.name);
        let reply = format!("Noted by {}.", agent.name);
        said.extend([QUESTION.into(), reply.clone(), again.into(), reply]);
    }
    assert_eq!(turn_texts(&user), said);
}

#[test]
fn no_agent_is_blocked_when_memctl_is_gone() {
    let user = set_up(User::new());
    for file in files_under(&user.home()) {
        fs::write(&file, fs::read_to_string(&file).unwrap().replace(MEMCTL, "/gone/memctl"))
            .unwrap();
    }
    let project = user.repository("api");
    for agent in &AGENTS {
        assert!(agent.converse(&user, &project, QUESTION, Vec::new()).contains(QUESTION));
    }
    assert_eq!(user.count("turns"), 0);
}

/// From the agents' own files: none anew where they were captured, and all of them elsewhere.
fn imports_the_same_turns(user: &User, project: &Path, mut said: Vec<String>) {
    let opencode = |arguments: &[&str]| {
        let mut command = user.command(user.tools().join("opencode"));
        command.envs(opencode_variables()).current_dir(project);
        succeeded(run(command.args(arguments), b""))
    };
    let sessions: Vec<Value> =
        serde_json::from_str(&opencode(&["session", "list", "--format", "json"])).unwrap();
    for id in sessions.iter().map(|session| session["id"].as_str().unwrap()) {
        user.write(&format!("home/exports/{id}.json"), opencode(&["export", id]));
    }
    let (newcomer, home) = (User::new(), user.home());
    assert_eq!(user.json(&["import", home.to_str().unwrap()])["turns"], 0);
    newcomer.ok(&["import", home.to_str().unwrap()]);
    let mut imported = turn_texts(&newcomer);
    imported.sort();
    said.sort();
    assert_eq!(imported, said);
    assert_eq!(
        newcomer
            .at(project)
            .search("Noted")
            .iter()
            .filter(|text| text.starts_with("Noted"))
            .count(),
        10
    );
}
