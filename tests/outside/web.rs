//! The HTTP doors, through the clients that people use: a browser, OpenAI's and MCP's libraries, and an API fuzzer.

use serde_json::json;

use crate::model::{Call, model};
use crate::support::claude::Chat;
use crate::support::http::Port;
use crate::support::learner::{Learner, entry};
use crate::support::mock::{Answer, Mock};
use crate::support::turns::turn_texts;
use crate::support::{User, on_path, run, succeeded};
use crate::{python, tool};

pub fn talk_through_proxy(user: &User, upstream: &str) {
    user.ok(&["add", "The kiln is fired at cone 6"]);
    let port = Port::proxy(user, upstream, &[]);
    let said = succeeded(run(python(user, "openai_chat.py").args([&port.url, &port.token]), b""));
    assert_eq!(turn_texts(user), serde_json::from_str::<Vec<String>>(&said).unwrap());
}

#[test]
fn the_official_openai_client_streams_and_calls_tools_through_the_proxy() {
    let streaming =
        model(vec![Call { tool: "weather", arguments: json!({"city": "Oslo"}) }], |_| {
            "It rains.".into()
        });
    let upstream = Mock::start(move |asked| match asked.body.contains("\"stream\":true") {
        true => {
            let request = reqwest::blocking::Client::builder()
                .no_proxy()
                .build()
                .unwrap()
                .post(&streaming.url);
            let body = request.body(asked.body.clone()).send().unwrap().text().unwrap()
                + "data: [DONE]\n\n";
            Answer { status: 200, headers: vec![("Content-Type", "text/event-stream")], body }
        }
        false => Answer {
            headers: vec![("Content-Type", "application/json")],
            ..Answer::saying("Quite hot.")
        },
    });
    talk_through_proxy(&User::new(), &upstream.url);
    assert!(upstream.asked()[0].body.contains("cone 6"));
}

#[test]
fn the_official_mcp_client_calls_the_tools_over_http() {
    let user = User::new();
    let port = Port::web(&user);
    succeeded(run(
        python(&user, "mcp_tools.py").args([&format!("{}/mcp", port.url), &port.token]),
        b"",
    ));
    assert!(user.ok(&["review"]).contains("cone 6"));
}

#[test]
fn schemathesis_finds_the_api_as_its_document_says() {
    let user = Learner::new();
    for (id, fact) in [
        ("a", "Heron is written in Rust"),
        ("b", "Zelda owns Heron"),
        ("c", "Heron needs Postgres"),
    ] {
        user.is_told("2026-01-01", id, fact, json!({"subject": "Heron"}));
    }
    let port = Port::web(&user);
    let mut schemathesis = user.command(tool("python").join("bin/schemathesis"));
    schemathesis.args([
        "--config-file",
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/outside/clients/schemathesis.toml"),
    ]);
    schemathesis.args([
        "run",
        &format!("{}/api/openapi.json", port.url),
        "--header",
        &format!("Authorization: Bearer {}", port.token),
    ]);
    let output = run(&mut schemathesis, b"");
    assert!(
        output.status.success(),
        "{}{}",
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr)
    );
}

const HOSTILE: &str = r#"<img src=x onerror="window.hacked=1"></textarea></title></svg><script>window.hacked=1</script>"#;

#[test]
fn a_user_does_a_round_of_the_dashboard_with_hostile_text_in_the_store() {
    let user = Learner::new();
    let project = user.repository("<b onclick=x>api");
    let add = |id: &str, fact: &str, subject: &str| {
        user.ok(&["add", "--id", id, "--fact", fact, "--subject", subject])
    };
    add(&format!("port{HOSTILE}"), &format!("Heron listens on port 8080 {HOSTILE}"), "Heron");
    for (subject, other) in [("Heron", "Egret"), ("Egret", "Heron")] {
        for number in 1..=3 {
            add(
                &format!("{subject}{number}"),
                &format!("{subject} has trait {number} [[{other}]]"),
                subject,
            );
        }
    }
    user.ok(&["link", "--source", "Heron1", "--target", HOSTILE, "--relation", "uses"]);
    user.ok(&["link", "--source", "Heron1", "--target", "Egret1", "--relation", "depends_on"]);
    user.ok(&["flush"]);
    let said = format!("Which port does Heron listen on? Backups run nightly. {HOSTILE}");
    Chat::new(&user, "<i>c", &project).exchange(&said, &format!("It is 8080. {HOSTILE}"));
    user.will_reply(json!({"facts": [entry("backups", "Backups run nightly", "Backups run nightly", json!({}))]}));

    let (chromium, link) =
        (on_path("chromium").expect("chromium is installed"), user.ok(&["ui", "--port", "0"]));
    let mut browser = python(&user, "dashboard.py");
    let output = run(browser.env("PATH", "/usr/bin:/bin").arg(chromium).arg(link.trim()), b"");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert!(user.search("Heron port")[0].contains("8080"));
    assert!(user.files_holding("Backups run").is_empty());
}
