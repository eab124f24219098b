//! The proxy as it is by default.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};

use crate::support::chats::{CHAT, Proxied, messages};
use crate::support::http::Port;
use crate::support::mock::{Answer, Mock};
use crate::support::turns::turn_texts;
use crate::support::{MEMCTL, User, run, succeeded, wait_until};

const SAID: &str = "Our staging server is called heron-42.";
const ASKED: &str = "What is our staging server called?";

#[test]
fn what_is_said_in_one_chat_reaches_the_model_in_the_next_and_not_in_its_own() {
    let it = Proxied::new(&[]);
    it.say(&[SAID]);
    it.say(&[SAID, "Reply 1.", ASKED]);
    assert_eq!(it.last_request(), json!({"messages": messages(&[SAID, "Reply 1.", ASKED])}));

    let reply = it.send(json!({"messages": [{"role": "system", "content": "Be brief"}, {"role": "user", "content": ASKED}]}));
    let sent = it.last_request()["messages"].clone();
    let prompt = sent[1]["content"].as_str().unwrap();
    assert!(
        prompt.starts_with("<memd-context>")
            && prompt.contains(SAID)
            && prompt.ends_with(&format!("</memd-context>\n\n{ASKED}"))
    );
    assert_eq!(sent[0]["content"], "Be brief");
    assert_eq!(
        (&reply["memory_hits"][0]["role"], &reply["memory_hits"][0]["content"]),
        (&json!("user"), &json!(SAID))
    );
}

#[test]
fn history_is_stored_once_whether_it_is_sent_whole_again_or_cut() {
    let it = Proxied::new(&[]);
    let chat = ["One", "Reply 1.", "Two", "Reply 2.", "Two", "Reply 3.", "Four"];
    for window in [0..1, 0..3, 2..5, 4..7] {
        it.say(&chat[window]);
    }
    it.say(&chat);
    assert_eq!(turn_texts(&it.user), [&chat[..], &["Reply 4.", "Reply 5."]].concat());
}

#[test]
fn what_was_off_the_record_or_forgotten_does_not_come_back_with_the_history() {
    let it = Proxied::new(&[]);
    let chat = [
        "A mole",
        "Reply 1.",
        "A rash",
        "Reply 2.",
        "<private>A lump</private>",
        "Reply 3.",
        "Lunch",
    ];
    it.say(&chat[..1]);
    it.user.ok(&["forget", "--query", "mole", "--yes"]);
    it.user.ok(&["pause"]);
    it.say(&chat[..3]);
    it.user.ok(&["resume"]);
    it.say(&chat[..5]);
    it.say(&chat);
    assert_eq!(turn_texts(&it.user), ["Reply 1.", "Lunch", "Reply 4."]);
}

#[test]
fn all_else_passes_untouched_and_the_token_never_does() {
    let it = Proxied::new(&["--openai-api-key", "upstream-key"]);
    it.user.ok(&["add", SAID]);
    let token = &it.port.token;
    let untouched = [
        r#""seed":123456789012345678901234567890"#,
        r#""temperature":0.10"#,
        r#""tools":[{"type":"function", "function":{"name":"f","parameters":{"z":1,"a":2}}}]"#,
        r#""memory_other":{"b":1,"a":2}"#,
    ];
    let image = r#"{"type":"image_url","image_url":{"url":"data:image/png;base64,AAAA"}}"#;
    let call = r#"{"role":"assistant","content":null,"tool_calls":[{"id":"1"}]}"#;
    let body = format!(
        r#"{{{},"memory_id":"default","memory_top_k":3,"memory_recency_weight":0.5,"memory_score_threshold":0.3,"messages":[
        {{"role":"user","content":[{{"type":"text","text":"{ASKED}"}},{image}]}},{call},{{"role":"tool","content":"KEY={token} \ud83d"}}]}}"#,
        untouched.join(",")
    );
    let request = it
        .port
        .request(CHAT)
        .header("x-api-key", token)
        .header("OpenAI-Project", "p1")
        .header("Cookie", "a=b");
    assert_eq!(request.body(body).send().unwrap().status(), 200);

    let asked = it.model.asked().remove(0);
    for part in untouched.into_iter().chain([image, call, "heron-42", r"\ud83d"]) {
        assert!(asked.body.contains(part), "{part}: {}", asked.body);
    }
    assert_eq!(asked.body.matches("memory_").count(), 1);
    assert_eq!(asked.authorization.as_deref(), Some("Bearer upstream-key"));
    assert!(
        asked.headers.contains("p1")
            && !asked.headers.contains("a=b")
            && !format!("{asked:?}").contains(token)
    );
    assert_eq!(it.port.status(&format!("GET /v1/models?key={token}")), 400);
}

#[test]
fn errors_and_other_paths_are_relayed_and_store_nothing() {
    let headers = || vec![("Retry-After", "7"), ("Access-Control-Allow-Origin", "*")];
    let it = Proxied::with(
        Mock::start(move |asked| Answer {
            status: 429,
            headers: headers(),
            body: asked.path.clone() + &asked.body,
        }),
        &[],
    );
    let chat = json!({"messages": messages(&[SAID])}).to_string();
    for (route, body) in
        [(CHAT, &*chat), (CHAT, "not JSON"), ("POST /v1/embeddings?a=1", "{ }"), ("GET /props", "")]
    {
        let response = it.port.request(route).body(body.to_owned()).send().unwrap();
        assert_eq!(
            (response.status().as_u16(), &response.headers()["retry-after"]),
            (429, &7.into())
        );
        assert!(!response.headers().contains_key("access-control-allow-origin"));
        let text = response.text().unwrap();
        assert!(
            text.starts_with(route.split_once(' ').unwrap().1)
                && (text.ends_with(body) || text.contains(SAID)),
            "{text}"
        );
    }
    assert_eq!((it.user.count("turns"), it.model.asked()[0].authorization.clone()), (0, None));

    let closed =
        format!("http://{}", TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    let (status, refusal) =
        Port::proxy(&it.user, &closed, &[]).send(CHAT, json!({"messages": messages(&[SAID])}));
    assert!(
        status == 502 && refusal["error"]["message"].as_str().unwrap().contains("no answer"),
        "{refusal}"
    );
}

#[test]
fn memory_id_names_a_project_and_a_token_its_namespace() {
    let it = Proxied::new(&[]);
    let repository = it.user.repository("api");
    it.user.at(&repository).ok(&["add", "Our staging server is called egret"]);
    let ask = |port: &Port, mut keys: Value| {
        keys["messages"] = messages(&[ASKED]).into();
        port.send(CHAT, keys).1["memory_hits"].to_string()
    };
    it.send(json!({"memory_id": "ada", "messages": messages(&[SAID])}));
    assert!(ask(&it.port, json!({"memory_id": "ada"})).contains("heron"));
    assert!(ask(&it.port, json!({"memory_id": "api"})).contains("egret"));
    for keys in
        [json!({"memory_id": "bob"}), json!({}), json!({"memory_id": "ada", "memory_top_k": 0})]
    {
        assert_eq!(ask(&it.port, keys), "[]");
    }
    assert_eq!(
        ask(&it.port.with_token(&it.user, &["--namespace", "team"]), json!({"memory_id": "ada"})),
        "[]"
    );
    assert_eq!(it.port.send(CHAT, json!({"memory_id": ["ada"], "messages": []})).0, 400);

    let (reader, turns) = (it.port.with_token(&it.user, &["--read-only"]), it.user.count("turns"));
    assert!(ask(&reader, json!({"memory_id": "ada"})).contains("heron"));
    assert_eq!((it.user.count("turns"), reader.status("DELETE /v1/files/1")), (turns, 403));
}

/// Begins a streamed chat, and returns the client's end and the model's.
fn open_stream(user: &User) -> (BufReader<TcpStream>, TcpStream) {
    let model = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = Port::proxy(user, &format!("http://{}", model.local_addr().unwrap()), &[]);
    let (body, mut client) = (
        json!({"stream": true, "messages": messages(&[SAID])}).to_string(),
        TcpStream::connect(port.address()).unwrap(),
    );
    write!(client, "{CHAT} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {}\r\nContent-Length: {}\r\n\r\n{body}", port.token, body.len()).unwrap();
    let (mut model, _) = model.accept().unwrap();
    model.read_exact(&mut [0]).unwrap();
    [&client, &model]
        .iter()
        .for_each(|end| end.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap());
    (BufReader::new(client), model)
}

const STREAM_HEAD: &str = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n";

fn event(text: &str) -> String {
    format!("data: {}\r\n\r\n", json!({"choices": [{"index": 0, "delta": {"content": text}}]}))
}

fn read_until(client: &mut BufReader<TcpStream>, text: &str) {
    assert!(client.lines().any(|line| line.unwrap().contains(text)));
}

#[test]
fn a_stream_is_relayed_as_it_comes_and_stored_at_its_end() {
    let user = User::new();
    let (mut client, mut model) = open_stream(&user);
    let second = event("ßen.");
    let (start, end) = second.as_bytes().split_at(second.find('ß').unwrap() + 1);
    write!(model, "{STREAM_HEAD}{}", event("Grü")).unwrap();
    read_until(&mut client, "Grü");
    model.write_all(start).unwrap();
    assert_eq!(user.count("turns"), 0);
    model.write_all(&[end, b"data: [DONE]\n\n"].concat()).unwrap();
    assert!(client.split(b'\n').any(|line| line.unwrap().ends_with(b"[DONE]")));
    assert_eq!(turn_texts(&user), [SAID, "Grüßen."]);
}

#[test]
fn a_client_that_hangs_up_ends_the_models_request() {
    for has_begun in [false, true] {
        let user = User::new();
        let (mut client, mut model) = open_stream(&user);
        if has_begun {
            write!(model, "{STREAM_HEAD}{}", event("Half a")).unwrap();
            read_until(&mut client, "Half a");
        }
        drop(client);
        model.read_to_end(&mut Vec::new()).expect("the proxy hangs up too");
        wait_until("only the prompt of a begun reply is kept", || {
            turn_texts(&user) == [SAID][..has_begun.into()]
        });
    }
}

#[test]
fn it_takes_agent_clis_flags_and_file_and_prints_what_is_in_force() {
    let (user, model) = (User::new(), Mock::scripted(vec![]));
    assert!(user.fails(&["proxy"]).contains("--openai-base-url"));
    assert!(
        user.fails(&["proxy", "--openai-base-url", &model.url, "--mmr-lambda", "7"])
            .contains("mmr_lambda")
    );
    let file = format!(
        "\u{feff}[defaults]\r\nopenai-base-url = {:?}\nllm-provider = \"x\"\n[memory.proxy]\ndefault-top-k = 9\nmax_entries = 4",
        model.url
    );
    user.write("home/agent-cli.toml", file);
    let flags = "proxy --config agent-cli.toml --port 0 --max-entries 500 --memory-path db --no-git-versioning --no-summarization --log-level info --print-args";
    let start = |key: &str| {
        run(user.command(MEMCTL).env("OPENAI_API_KEY", key).args(flags.split(' ')), b"")
    };
    let output = start("upstream-key");
    assert!(String::from_utf8_lossy(&output.stderr).contains("--memory-path has no effect"));
    let printed = succeeded(output);
    for line in [
        "host = \"127.0.0.1\"",
        "default_top_k = 9",
        "max_entries = 500",
        "summarization = false",
        "openai_api_key = \"(set)\"",
    ] {
        assert!(printed.lines().any(|printed| printed == line), "{line}: {printed}");
    }
    assert!(!printed.contains("upstream-key") && user.files_holding("upstream-key").is_empty());
    assert!(!succeeded(start(user.ok(&["token"]).trim())).contains("openai_api_key"));
}

#[test]
fn what_was_off_the_record_stays_out_in_another_window_or_project_but_bars_no_later_chat() {
    let mut it = Proxied::new(&[]);
    let chat = [
        "Summarise my day, please",
        "Reply 1.",
        "My boss at Initech is Lumbergh",
        "Reply 2.",
        "Lunch",
    ];
    it.user.ok(&["pause"]);
    it.say(&chat[..1]);
    it.say(&chat[..3]);
    it.user.ok(&["resume"]);
    it.say(&chat[2..3]);
    it.send(json!({"memory_id": "work", "messages": messages(&chat)}));
    it.user.advance(86_400);
    it.say(&chat[..1]);
    assert_eq!(turn_texts(&it.user), ["Lunch", "Reply 4.", chat[0], "Reply 5."]);
}

#[test]
fn the_same_last_exchange_in_two_chats_is_kept_twice_and_tidied_history_once() {
    let it = Proxied::with(Mock::start(|_| Answer::saying("<think>Hm.</think>\nDone.")), &[]);
    it.say(&["Context: none. Question: Delete the bucket"]);
    it.say(&["Delete the bucket", "Done.", "Sure"]);
    for chat in [["Rotate it", "Rotate?", "yes"], ["Drop it", "Drop?", "yes"]] {
        it.say(&chat);
    }
    assert_eq!(
        turn_texts(&it.user)[1..],
        [
            "Done.",
            "Sure",
            "Done.",
            "Rotate it",
            "Rotate?",
            "yes",
            "Done.",
            "Drop it",
            "Drop?",
            "yes",
            "Done."
        ]
    );
}

#[test]
fn a_prompt_that_is_sent_again_is_not_given_its_discarded_reply() {
    let it = Proxied::with(
        Mock::start(|_| {
            Answer::saying("For your bakery in Porto I suggest the name Crumb Harbour.")
        }),
        &[],
    );
    for _ in 0..2 {
        it.say(&["Suggest a name for my bakery in Porto"]);
    }
    assert!(!it.last_request().to_string().contains("Crumb"));
}

#[test]
fn going_on_keeps_what_the_last_prompt_was_given() {
    let proxied = Proxied::new(&[]);
    proxied.user.ok(&["add", "--category", "preferences", "Answer in British English"]);
    proxied.say(&["Write a story about a harbour", "Once upon a time", "continue"]);
    assert!(proxied.last_request().to_string().contains("British English"));
}
