//! Who gets through the TCP ports, and when they are open.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::json;

use crate::support::claude::Chat;
use crate::support::http::{Port, status_of};
use crate::support::mock::{Answer, Mock};
use crate::support::{User, wait_until};

const ROUTES: [&str; 9] = [
    "GET /",
    "GET /login?code=0",
    "GET /api/v1/default/recall?query=x",
    "POST /api/v1/default/sessions",
    "POST /api/optimize",
    "GET /api/openapi.json",
    "POST /mcp",
    "GET /ui/default/memories",
    "GET /no/such/route",
];

/// The addresses on which the daemon listens, as the kernel writes them.
fn listening(user: &User) -> Vec<String> {
    let files = std::fs::read_dir(format!("/proc/{}/fd", user.count("pid"))).unwrap().flatten();
    let own: Vec<_> = files.filter_map(|file| std::fs::read_link(file.path()).ok()).collect();
    let tables = ["tcp", "tcp6"]
        .map(|it| std::fs::read_to_string(format!("/proc/net/{it}")).unwrap_or_default())
        .concat();
    let sockets = tables.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    let is_own =
        |it: &Vec<&str>| it[3] == "0A" && own.contains(&format!("socket:[{}]", it[9]).into());
    sockets.filter(is_own).map(|it| it[1].split(':').next().unwrap().to_owned()).collect()
}

#[test]
fn no_port_is_open_until_it_is_asked_for_and_then_on_loopback_alone() {
    let user = User::new();
    user.ok(&["token"]);
    assert_eq!(listening(&user), [""; 0]);
    let port = Port::web(&user);
    Port::proxy(&user, &Mock::scripted(vec![]).url, &[]);
    user.ok(&["reload"]);
    assert_eq!(listening(&user), ["0100007F"; 2]);
    assert!(user.ok(&["ui"]).starts_with(&port.url));
    user.ok(&["ui", "--stop"]);
    user.ok(&["proxy", "--stop"]);
    wait_until("both are closed", || listening(&user).is_empty());
}

#[test]
fn every_route_but_health_needs_the_token_and_none_takes_a_foreign_host_or_origin() {
    let (user, model) = (User::new(), Mock::start(|_| Answer::saying("Hello")));
    let (web, proxy) = (Port::web(&user), Port::proxy(&user, &model.url, &[]));
    let proxied = ["POST /v1/chat/completions", "GET /v1/models"];
    for (port, routes, health) in
        [(&web, &ROUTES[..], "GET /api/health"), (&proxy, &proxied, "GET /health")]
    {
        assert_eq!(status_of(port.anonymous(health)), 200);
        for route in routes {
            assert_eq!(status_of(port.anonymous(route)), 401, "{route}");
            assert_eq!(
                status_of(port.anonymous(route).bearer_auth(&port.token[..20])),
                401,
                "{route}"
            );
        }
        for route in routes.iter().chain(&[health, "OPTIONS /mcp"]) {
            for (name, value) in [
                ("Host", "evil.example"),
                ("Host", "localhost.evil.example"),
                ("Host", "203.0.113.9"),
                ("Origin", "https://evil.example"),
                ("Origin", "http://127.0.0.1:1"),
                ("Origin", "null"),
            ] {
                let response = port.request(route).header(name, value).send().unwrap();
                assert_eq!(response.status(), 403, "{route} {value}");
                assert!(!response.headers().contains_key("access-control-allow-origin"));
            }
        }
    }
    assert!(model.asked().is_empty());
    assert_eq!(status_of(web.request("GET /ui").header("Origin", &web.url)), 200);
}

#[test]
fn the_config_opens_the_port_and_names_other_hosts() {
    let user = User::new();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    user.configure(&format!("[http]\nport = {}\nhosts = [\"memd.example\"]", address.port()));
    assert!(user.json(&["status"])["warnings"][0].as_str().unwrap().contains("can't listen on"));
    assert!(user.fails(&["ui"]).contains("in use"));

    drop(taken);
    wait_until("the port is free", || TcpListener::bind(address).is_ok());
    user.ok(&["reload"]);
    assert_eq!(user.json(&["status"])["warnings"], json!([]));
    let port = Port::at(&user, &format!("http://{address}"));
    assert_eq!(
        status_of(
            port.request("GET /ui")
                .header("Host", "memd.example")
                .header("Origin", "https://memd.example")
        ),
        200
    );
}

#[test]
fn a_link_signs_in_once() {
    let user = User::new();
    let link = user.ok(&["ui", "--port", "0"]);
    let port = Port::at(&user, &link);
    let route = format!("GET {}", link.trim().trim_start_matches(&port.url));
    let page = port.anonymous(&route).send().unwrap().text().unwrap();
    assert!(page.contains(user.ok(&["token", "--name", "dashboard"]).trim()));
    let again = port.anonymous(&route).send().unwrap();
    assert!(again.status() == 401 && !again.text().unwrap().contains("data-token"));
}

#[test]
fn a_token_can_be_limited_to_a_namespace_and_to_reading_and_can_be_revoked() {
    let user = User::new();
    user.ok(&["add", "The safe's code is in the blue drawer"]);
    let owner = Port::web(&user);
    let (team, reader) = (
        owner.with_token(&user, &["--namespace", "team"]),
        owner.with_token(&user, &["--read-only"]),
    );
    let fact = json!({"text": "Standup is at nine"});
    assert_eq!(team.send("POST /api/v1/team/memories", fact.clone()).0, 201);
    for route in [
        "GET /api/v1/default/graph",
        "GET /ui/default/memories",
        "POST /mcp?agent=default",
        "POST /api/v1/default/mcp",
        "POST /api/optimize",
        "GET /api/v1/team/usage",
        "GET /ui/team/upkeep",
        "POST /ui/team/do/snapshot",
    ] {
        assert_eq!(team.status(route), 403, "{route}");
    }
    let id = user.json(&["list"])[0]["id"].as_str().unwrap().to_owned();
    assert_eq!(team.get(&format!("/api/v1/team/search?id={id}"))["items"], json!([]));
    for view in [
        format!("record/{id}"),
        format!("graph?focus={id}"),
        "search?q=drawer".into(),
        "history".into(),
    ] {
        assert!(
            !team
                .request(&format!("GET /ui/team/{view}"))
                .send()
                .unwrap()
                .text()
                .unwrap()
                .contains("blue")
        );
    }

    assert_eq!(reader.get("/api/v1/team/stats")["interest_points"], 1);
    assert_eq!(reader.send("POST /api/v1/team/memories", fact).0, 403);
    for route in [
        &*format!("DELETE /api/v1/default/memories/{id}"),
        "POST /ui/default/do/undo",
        "POST /api/optimize",
    ] {
        assert_eq!(reader.status(route), 403, "{route}");
    }
    let tools = |port: &Port| {
        let request =
            port.request("POST /mcp").header("Accept", "application/json, text/event-stream");
        request
            .json(&json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}))
            .send()
            .unwrap()
            .text()
            .unwrap()
    };
    assert!(tools(&reader).contains("search_memory") && !tools(&reader).contains("store_memory"));
    assert!(tools(&team).contains("store_memory") && !tools(&team).contains("optimize_memory"));

    assert_eq!(
        user.ok(&["token", "--list"]).lines().nth(1),
        Some("in-team: reads and writes team")
    );
    user.ok(&["token", "--revoke", "in-team"]);
    assert_eq!(team.status("GET /api/v1/team/stats"), 401);
    user.ok(&["stop"]);
    assert_eq!(Port::web(&user).token, owner.token);
}

#[test]
fn a_token_that_is_said_in_a_conversation_is_not_stored() {
    let user = User::new();
    let token = user.ok(&["token"]);
    Chat::new(&user, "c", &user.home()).exchange(&format!("Try it with {token}"), "It works.");
    assert_eq!(user.files_holding(token.trim()), [user.state().join("tokens.json")]);
}

#[test]
fn a_body_past_the_limit_is_refused_before_it_is_sent() {
    let user = User::new();
    let port = Port::web(&user);
    let mut stream = TcpStream::connect(port.address()).unwrap();
    let head = format!(
        "Host: localhost\r\nAuthorization: Bearer {}\r\nContent-Length: 99999999999",
        port.token
    );
    write!(stream, "POST /api/v1/default/sessions HTTP/1.1\r\n{head}\r\n\r\n").unwrap();
    let mut answer = [0; 12];
    stream.read_exact(&mut answer).unwrap();
    assert_eq!(&answer, b"HTTP/1.1 413");
}
