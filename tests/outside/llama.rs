//! A real llama.cpp server. Its tiny model proves the plumbing, not the quality.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Stdio;

use crate::support::claude::Chat;
use crate::support::{User, wait_until};
use crate::{Running, tool};

#[test]
fn a_batch_is_distilled_through_a_real_server() {
    let user = User::new();
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut server = user.command(tool("llama/bin/llama-server"));
    server.arg("--model").arg(tool("model.gguf")).args([
        "--host",
        "127.0.0.1",
        "--port",
        &address.port().to_string(),
    ]);
    server.args("--ctx-size 4096 --n-predict 1500 --temp 0 --repeat-penalty 1.2".split(' '));
    // So small a model never comes to an end unless it is leant on: these are its tokens for ` [],` and `"}`.
    server.args(["--logit-bias", "15261+50", "--logit-bias", "23597+100"]);
    let _server = Running(server.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    wait_until("the model is loaded", || {
        let mut reply = String::new();
        let asked = TcpStream::connect(address).and_then(|mut stream| {
            stream.write_all(b"GET /health HTTP/1.0\r\n\r\n")?;
            stream.read_to_string(&mut reply)
        });
        asked.is_ok() && reply.contains("200 OK")
    });

    user.configure(&format!(
        "[llm]\nbase_url = \"http://{address}/v1\"\nmodel = \"tiny\"\ntimeout_seconds = 600"
    ));
    Chat::new(&user, "c", &user.home())
        .exchange("Our staging server is called heron-42.", "Noted.");
    assert_eq!(user.json(&["flush"])["turns"], 2);
    assert_eq!(user.count("pending_turns"), 0);
    let spent = user.json(&["usage"]);
    assert!((20..1000).contains(&spent["days"][0]["output_tokens"].as_u64().unwrap()), "{spent}");
}
