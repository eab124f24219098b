//! A real llama.cpp server. Its tiny model proves the plumbing, not the quality.

use std::net::TcpListener;
use std::process::Stdio;

use reqwest::blocking::Client;
use serde_json::{Value, json};

use crate::support::claude::Chat;
use crate::support::mock::{Answer, Mock};
use crate::support::{User, wait_until};
use crate::{Running, tool};

fn start_server(user: &User) -> (Running, String) {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut server = user.command(tool("llama/bin/llama-server"));
    server.arg("--model").arg(tool("model.gguf")).args([
        "--host",
        "127.0.0.1",
        "--port",
        &address.port().to_string(),
    ]);
    server.args("--ctx-size 4096 --n-predict 300 --temp 0".split(' '));
    server.args([
        "--chat-template-file",
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/outside/clients/tools.jinja"),
    ]);
    let server = Running(server.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    let url = format!("http://{address}");
    wait_until("the model is loaded", || {
        client().get(format!("{url}/health")).send().is_ok_and(|it| it.status() == 200)
    });
    (server, url)
}

fn client() -> Client {
    Client::builder().no_proxy().timeout(None).build().unwrap()
}

#[test]
fn a_batch_is_distilled_through_a_real_server() {
    let user = User::new();
    let (_server, url) = start_server(&user);
    // So small a model never comes to an end unless it is leant on, which only a request can do.
    let relay = Mock::start(move |asked| {
        let mut request: Value = serde_json::from_str(&asked.body).unwrap();
        request["logit_bias"] = json!([[" [],", 50], ["\"}", 100]]);
        let reply = client().post(format!("{url}{}", asked.path)).json(&request).send().unwrap();
        Answer::error(reply.status().as_u16(), &reply.text().unwrap())
    });
    user.configure(&format!("{}timeout_seconds = 600", relay.llm_config()));
    Chat::new(&user, "c", &user.home())
        .exchange("Our staging server is called heron-42.", "Noted.");
    assert_eq!(user.json(&["flush"])["turns"], 2);
    assert_eq!((user.count("pending_turns"), relay.asked().len()), (0, 1));
    let spent = user.json(&["usage"]);
    assert!((20..300).contains(&spent["days"][0]["output_tokens"].as_u64().unwrap()), "{spent}");
}

#[test]
fn the_official_openai_client_reaches_a_real_server_through_the_proxy() {
    let user = User::new();
    let (_server, url) = start_server(&user);
    crate::web::talk_through_proxy(&user, &url);
}
