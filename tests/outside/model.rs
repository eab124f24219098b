//! A model on loopback, which speaks each host's API.

use serde_json::{Value, json};

use crate::support::mock::{Answer, Asked, Mock};

const CALL_ID: &str = "call_of_the_test";

/// A tool call for the model to make.
#[derive(Clone)]
pub struct Call {
    pub tool: &'static str,
    pub arguments: Value,
}

enum Move<'a> {
    Say(String),
    Call(&'a Call, String),
}

/// Makes each call in turn, and then says what `reply` gives. It goes by content, since hosts add requests of their own.
pub fn model(calls: Vec<Call>, reply: impl Fn(&Asked) -> String + Send + Sync + 'static) -> Mock {
    Mock::start(move |asked| {
        let request: Value = serde_json::from_str(&asked.body).unwrap_or_default();
        let has_tools = request["tools"].as_array().is_some_and(|tools| !tools.is_empty());
        let numbered =
            calls.iter().zip(0..).map(|(call, number)| (call, format!("{CALL_ID}_{number}")));
        let next = match numbered.filter(|_| has_tools).find(|(_, id)| !asked.body.contains(id)) {
            Some((call, id)) => Move::Call(call, id),
            None => Move::Say(reply(asked)),
        };
        let events = match asked.path.as_str() {
            path if path.contains("/messages") => anthropic(&next),
            path if path.contains("/responses") => responses(&next),
            path if path.contains("GenerateContent") => gemini(&next),
            _ => chat_completion(&next),
        };
        let frame = |event: &Value| match event["type"].as_str() {
            Some(name) => format!("event: {name}\ndata: {event}\n\n"),
            None => format!("data: {event}\n\n"),
        };
        let body = events.iter().map(frame).collect();
        Answer { status: 200, headers: vec![("Content-Type", "text/event-stream")], body }
    })
}

fn anthropic(next: &Move) -> Vec<Value> {
    let (block, delta, reason) = match next {
        Move::Say(text) => (
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": text}),
            "end_turn",
        ),
        Move::Call(call, id) => (
            json!({"type": "tool_use", "id": id, "name": call.tool, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": call.arguments.to_string()}),
            "tool_use",
        ),
    };
    let usage = json!({"input_tokens": 1, "output_tokens": 1});
    let id = format!("m{}", fastrand::u32(..));
    let message = json!({"id": id, "type": "message", "role": "assistant", "model": "mock", "content": [], "usage": usage});
    vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}),
        json!({"type": "message_stop"}),
    ]
}

fn responses(next: &Move) -> Vec<Value> {
    let item = match next {
        Move::Say(text) => {
            json!({"type": "message", "id": "m", "role": "assistant", "content": [{"type": "output_text", "text": text}]})
        }
        Move::Call(call, id) => {
            let (namespace, name) = call
                .tool
                .split_once('.')
                .map_or((None, call.tool), |(space, name)| (Some(space), name));
            json!({"type": "function_call", "call_id": id, "namespace": namespace, "name": name, "arguments": call.arguments.to_string()})
        }
    };
    vec![
        json!({"type": "response.created", "response": {"id": "r"}}),
        json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
        json!({"type": "response.completed", "response": {"id": "r"}}),
    ]
}

fn gemini(next: &Move) -> Vec<Value> {
    let part = match next {
        Move::Say(text) => json!({"text": text}),
        Move::Call(call, id) => {
            json!({"functionCall": {"id": id, "name": call.tool, "args": call.arguments}})
        }
    };
    vec![
        json!({"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP", "index": 0}]}),
    ]
}

fn chat_completion(next: &Move) -> Vec<Value> {
    let (delta, reason) = match next {
        Move::Say(text) => (json!({"role": "assistant", "content": text}), "stop"),
        Move::Call(call, id) => {
            let function = json!({"name": call.tool, "arguments": call.arguments.to_string()});
            let call = json!({"index": 0, "id": id, "type": "function", "function": function});
            (json!({"role": "assistant", "tool_calls": [call]}), "tool_calls")
        }
    };
    let chunk = |choice| json!({"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [choice]});
    vec![
        chunk(json!({"index": 0, "delta": delta})),
        chunk(json!({"index": 0, "delta": {}, "finish_reason": reason})),
    ]
}
