//! interest-memory's routes, and ours beside them.

use serde_json::{Value, json};

use crate::support::http::Port;
use crate::support::learner::{Learner, entry};
use crate::support::mock::{Answer, Mock};
use crate::support::turns::turn_texts;
use crate::support::{User, wait_until};

const SAID: &str = "Our staging server is called heron-42.";
const RECALL: &str = "recall?query=What+is+our+staging+server+called";

fn session(id: &str, turns: &[(&str, &str)]) -> Value {
    let turns: Value =
        turns.iter().map(|(role, content)| json!({"role": role, "content": content})).collect();
    json!({"session_id": id, "raw_turns": turns.to_string()})
}

/// Returns the job's path.
fn push(port: &Port, agent: &str, session: Value) -> String {
    let (status, accepted) = port.send(&format!("POST /api/v1/{agent}/sessions"), session);
    assert_eq!(status, 202, "{accepted}");
    format!("/api/v1/{agent}/jobs/{}", accepted["job_id"].as_str().unwrap())
}

fn keys(object: &Value) -> String {
    object.as_object().unwrap().keys().cloned().collect::<Vec<_>>().join(" ")
}

#[test]
fn a_push_is_recalled_at_once_in_its_namespace_alone_just_as_prefetch_would() {
    let user = User::new();
    let port = Port::web(&user);
    let job = push(
        &port,
        "default",
        session("s", &[("user", SAID), ("tool", "cat output"), ("assistant", "Noted.")]),
    );
    assert_eq!(port.get(&job)["status"], "done");
    assert_eq!(port.status(&format!("GET {}", job.replace("default", "other"))), 404);

    let context = port.get(&format!("/api/v1/default/{RECALL}"))["memory_context"]
        .as_str()
        .unwrap()
        .to_owned();
    assert!(context.contains(SAID));
    assert_eq!(context + "\n", user.ok(&["prefetch", "What is our staging server called"]));
    assert_eq!(port.get(&format!("/api/v1/other/{RECALL}")), json!({"memory_context": ""}));
    assert_eq!(
        port.get(&format!("/api/v1/default/{RECALL}&project=api")),
        json!({"memory_context": ""})
    );
}

#[test]
fn pushing_the_whole_transcript_again_stores_only_what_is_new() {
    let user = User::new();
    let port = Port::web(&user);
    let echo = format!("<memory_context>\n- old\n</memory_context>\n{SAID}");
    let turns = [
        ("user", &*echo),
        ("assistant", "Noted."),
        ("user", "And egret."),
        ("assistant", "Noted."),
    ];
    for count in [2, 2, 4] {
        push(&port, "default", session("s", &turns[..count]));
    }
    push(&port, "default", session("t", &turns[2..3]));
    assert_eq!(turn_texts(&user), [SAID, "Noted.", "And egret.", "Noted.", "And egret."]);
}

#[test]
fn what_is_off_the_record_stays_out_of_later_pushes() {
    let user = User::new();
    user.configure("[capture]\nexcluded_boards = [\"Chores\"]");
    let port = Port::web(&user);
    let mut on_board = session("b", &[("user", SAID)]);
    on_board["kanban_board_name"] = " chores ".into();
    assert_eq!(
        port.send("POST /api/v1/default/sessions", on_board),
        (202, json!({"job_id": "", "skipped": "kanban_board_excluded"}))
    );

    let turns = [
        ("user", "<private>mole</private> is it bad?"),
        ("assistant", "See a doctor."),
        ("user", "Paused words"),
        ("assistant", "Paused reply"),
        ("user", SAID),
    ];
    push(&port, "default", session("s", &turns[..2]));
    user.ok(&["pause"]);
    push(&port, "default", session("s", &turns[..3]));
    user.ok(&["resume"]);
    push(&port, "default", session("s", &turns));
    assert_eq!(turn_texts(&user), [SAID]);
}

#[test]
fn time_filters_go_by_the_sessions_date_and_unreadable_ones_are_ignored() {
    let mut user = User::new();
    user.start_on_test_clock();
    let (port, mut dated) = (Port::web(&user), session("s", &[("user", SAID)]));
    dated["session_date"] = "2026-01-05T10:00:00+01:00".into();
    push(&port, "default", dated);
    for (filter, is_found) in [
        ("after=2026-01-05T09:59:00+01:00", true),
        ("after=2026-01-05T10:01:00+01:00", false),
        ("before=2026-01-05", false),
        ("days=30", false),
        ("days=90", true),
        ("days=soon&after=yesterday", true),
    ] {
        assert_eq!(
            port.get(&format!("/api/v1/default/{RECALL}&{filter}"))["memory_context"] != "",
            is_found,
            "{filter}"
        );
    }
}

#[test]
fn a_job_survives_a_failure_and_a_restart() {
    let fact = json!([entry("staging", "The staging server is heron-42", SAID, json!({}))]);
    let (mut user, llm) =
        (User::new(), Mock::scripted(vec![Answer::error(500, ""), Answer::facts(fact)]));
    user.configure(&llm.llm_config());
    user.start_on_test_clock();
    let port = Port::web(&user);
    let job = push(&port, "pi", session("s", &[("user", SAID)]));
    wait_until("the job has failed", || port.get(&job)["status"] == "failed");
    assert!(port.get(&job)["error"].as_str().unwrap().contains("500"));
    user.kill(user.count("pid"));

    user.start_on_test_clock();
    let port = Port::web(&user);
    assert_eq!(port.send("POST /api/v1/pi/fork", Value::Null).1["session_id"], "s");
    wait_until("the job is done", || port.get(&job)["status"] == "done");
    assert_eq!(keys(&port.get(&job)), "agent_id created_at done_at id session_id status");
    assert_eq!(port.status("POST /api/v1/pi/fork"), 404);
    assert_eq!(
        port.get("/api/v1/pi/interest-points")["items"][0]["source_session_ids"],
        json!(["s"])
    );
    assert_eq!(
        keys(&port.get("/api/v1/pi/usage?since=2026-03-10")["days"][0]),
        "cache_hit_tokens date input_tokens output_tokens updated_at"
    );
    assert_eq!(port.get("/api/v1/pi/usage?since=2026-03-11")["days"], json!([]));
}

#[test]
fn the_graph_can_be_walked_from_a_replaced_memory_to_its_page() {
    let user = Learner::new();
    let about = json!({"subject": "Heron"});
    user.is_told("2026-01-01", "port", "Heron listens on port 8080", about.clone());
    let port = Port::web(&user);
    let open = |id: &Value| {
        port.get(&format!("/api/v1/default/search?query=unused&id={}", id.as_str().unwrap()))["items"][0].clone()
    };
    let old = open(&json!("port"))["id"].clone();
    for (date, number) in [("2026-01-02", 9090), ("2026-01-03", 7070)] {
        let change = json!({"subject": "Heron", "action": "supersede", "known": ["port"]});
        user.is_told(date, "port", &format!("Heron listens on port {number}"), change);
    }
    user.is_told("2026-01-04", "language", "Heron is written in Rust", about.clone());
    user.is_told("2026-01-05", "owner", "Zelda owns Heron", about);
    user.ok(&["link", "--source", "owner", "--target", "nobody", "--relation", "uses"]);

    let replaced = open(&old);
    assert_eq!(
        keys(&replaced),
        "backlinks body_md evidence freshness id kind outlinks reliability replacement status subjective title"
    );
    assert_eq!(
        (&replaced["status"], &replaced["outlinks"][0]["kind"]),
        (&json!("superseded"), &json!("sequel"))
    );
    let current = open(&replaced["replacement"]["id"]);
    assert_eq!(current["evidence"][0]["excerpt"], "Heron listens on port 7070");
    let to_page = current["outlinks"]
        .as_array()
        .unwrap()
        .iter()
        .find(|link| link["kind"] == "has_page")
        .unwrap();
    assert_eq!(open(&to_page["id"])["kind"], "wiki_page");

    let get = |route: &str| port.get(&format!("/api/v1/default/{route}"));
    let hits = get("search?query=Heron+port&top_k=2")["items"].clone();
    assert!(hits[2].is_null() && [&hits[0], &hits[1]].contains(&&current), "{hits}");
    assert_eq!(get("search?id=unknown"), json!({"items": []}));
    assert_eq!(get("stats"), json!({"interest_points": 3, "wiki_pages": 1, "contradictions": 0}));
    assert_eq!(get("wiki/pages?type=entity")["items"][0]["id"], to_page["id"]);
    assert_eq!(get("wiki/pages?type=concept")["items"], json!([]));
    assert_eq!(get("pending-links")["items"][0]["target"], "nobody");
    assert_eq!(get("graph")["nodes"].as_array().unwrap().len(), 6);
    let actions = |query: &str| {
        get(&format!("logs?{query}"))["items"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["action"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(actions("limit=3&offset=4"), ["superseded", "superseded", "create"]);
    assert_eq!(actions("limit=0").len(), 7);
}

#[test]
fn facts_are_written_and_forgotten_and_a_bad_request_names_its_cause() {
    let user = User::new();
    let port = Port::web(&user);
    let project = user.repository("api");
    user.at(&project).ok(&["add", "The tests need Docker"]);
    assert_eq!(
        port.send(
            "POST /api/v1/default/memories?project=api",
            json!({"id": "db", "text": "The database is Zebulon"})
        )
        .0,
        201
    );
    assert_eq!((user.search("Zebulon").len(), user.at(&project).search("Zebulon").len()), (0, 1));
    assert_eq!(port.status("DELETE /api/v1/default/memories/db"), 200);
    assert!(user.files_holding("Zebulon").is_empty());
    assert_eq!(port.send("POST /api/optimize", Value::Null).1["status"], "ok");

    for (route, body, status, cause) in [
        ("DELETE /api/v1/default/memories/db", Value::Null, 404, "there is no memory"),
        (
            "POST /api/v1/default/memories",
            json!({"text": crate::support::made_up_token()}),
            400,
            "github-token",
        ),
        ("POST /api/v1/default/memories", json!({"text": 7}), 400, "text: invalid type"),
        (
            "POST /api/v1/default/sessions",
            json!({"session_id": "", "raw_turns": "[]"}),
            400,
            "session_id",
        ),
        (
            "POST /api/v1/default/sessions",
            json!({"session_id": "s", "raw_turns": ""}),
            400,
            "raw_turns",
        ),
        ("GET /api/v1/default/recall", Value::Null, 400, "query"),
        ("GET /api/v1/default/search", Value::Null, 400, "`query` or `id`"),
        ("PUT /api/v1/default/search", Value::Null, 405, "method"),
    ] {
        let answer = port.send(route, body);
        assert!(
            answer.0 == status && answer.1["error"].as_str().unwrap().contains(cause),
            "{route}: {answer:?}"
        );
    }
}

#[test]
fn recalls_that_come_at_once_each_get_their_own_namespaces_answer() {
    let user = User::new();
    let port = Port::web(&user);
    push(&port, "default", session("s", &[("user", SAID)]));
    std::thread::scope(|scope| {
        for agent in ["default", "other"].repeat(4) {
            let port = &port;
            scope.spawn(move || {
                for _ in 0..25 {
                    let recalled = port.get(&format!("/api/v1/{agent}/{RECALL}"));
                    assert_eq!(recalled.to_string().contains("heron-42"), agent == "default");
                }
            });
        }
    });
}
