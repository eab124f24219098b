//! Installs from a mock embeddings endpoint.

use serde_json::{Value, json};

use super::super::DEFAULT_MODEL;
use super::server::Request;
use super::*;

const KEY: &str = "not-a-real-key";

fn teacher(answer: impl FnMut(Request) -> Vec<u8> + Send + 'static) -> Teacher {
    Teacher::Endpoint {
        base_url: format!("{}/v1/", serve(answer)),
        model: "tiny".into(),
        api_key: Some(KEY.into()),
    }
}

fn vocabulary_hub() -> String {
    hub([(DEFAULT_MODEL, only_tokenizer(&models::WORDS))])
}

/// The right answers, in order.
fn items(request: &Request) -> Vec<Value> {
    let body: Value = serde_json::from_slice(&request.body).unwrap();
    assert_eq!((&*request.path, &body["model"]), ("/v1/embeddings", &json!("tiny")));
    assert_eq!(request.header("authorization"), Some(&*format!("Bearer {KEY}")));
    let words = body["input"].as_array().unwrap().iter();
    let vectors = words.map(|word| models::meaning(word.as_str().unwrap(), 32));
    let item = |(index, vector)| json!({ "index": index, "embedding": vector });
    vectors.enumerate().map(item).collect()
}

fn reply(items: Vec<Value>) -> Vec<u8> {
    response(200, json!({ "data": items }).to_string())
}

#[test]
fn rate_limits_batch_limits_and_shuffled_answers_are_handled() {
    let mut requests = 0;
    let teacher = teacher(move |request| {
        requests += 1;
        match items(&request) {
            _ if requests % 3 == 1 => response(429, ""),
            items if items.len() > 4 => response(413, ""),
            items => reply(items.into_iter().rev().collect()),
        }
    });
    let table = Home::new().install(&vocabulary_hub(), &teacher).unwrap();
    assert_eq!(table.name(), "tiny");
    assert_knows_the_pairs(&table);
}

#[test]
fn a_bad_answer_is_reported_without_the_key() {
    type Answer = fn(Vec<Value>) -> Vec<u8>;
    let cases: [(Answer, &str); 6] = [
        (
            |_| response(401, json!({ "error": { "message": format!("bad {KEY}") } }).to_string()),
            "401 Unauthorized: bad [key]",
        ),
        (|_| response(400, r#"{"error":"no model"}"#), ": no model"),
        (|_| response(429, "out of credit"), "out of credit"),
        (|_| response(200, "<html>"), "not a list of embeddings"),
        (|items| reply(items[..1].to_vec()), "each of 6 inputs"),
        (
            |mut items| {
                items[0]["embedding"] = json!([1.0]);
                reply(items)
            },
            "differ in length",
        ),
    ];
    for (answer, reason) in cases {
        let home = Home::new();
        let teacher = teacher(move |request| answer(items(&request)));
        let message = home.failure(&vocabulary_hub(), &teacher);
        assert!(message.contains(reason) && !message.contains(KEY), "{message}");
        assert_eq!(home.file_count(), 0);
    }
}
