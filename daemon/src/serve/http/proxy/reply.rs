//! Relaying a model's reply, and keeping what it said.

use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, TryStreamExt};
use memd_proto::spool::parse_host_json;
use serde_json::{Value, json};

use super::cache::{Kept, MAX_KEPT_BYTES, Question};
use super::{MAX_BODY_MIB, Proxy, upstream};
use crate::engine::{Chat, Found};
use crate::model::{Kind, MAX_TEXT_BYTES};
use crate::serve::http::refusal::{Answer, Refusal};

const EVENT_STREAM: &str = "text/event-stream";

pub struct Exchange {
    proxy: Arc<Proxy>,
    /// `None` once it is captured.
    chat: Option<Chat>,
    /// Its reply is to be cached.
    question: Option<Question>,
    captures: bool,
}

/// A stream of events, read as it passes.
struct Listener {
    exchange: Exchange,
    /// All of it while it is small enough to cache, and then only what has not been read.
    bytes: Vec<u8>,
    read: usize,
    text: String,
    calls_tools: bool,
    has_finished: bool,
}

impl Exchange {
    pub fn new(proxy: Arc<Proxy>, chat: Chat, question: Option<Question>, captures: bool) -> Self {
        Self { proxy, chat: Some(chat), question, captures }
    }

    /// Nothing is kept of a request that fails: its client will send it again.
    pub async fn relay(mut self, mut reply: reqwest::Response) -> Answer<Response> {
        if reply.status() != StatusCode::OK {
            return Ok(upstream::relayed(reply));
        }
        let mut response = upstream::head_of(&reply);
        if reply
            .headers()
            .get(header::CONTENT_TYPE)
            .is_some_and(|it| it.as_bytes().starts_with(EVENT_STREAM.as_bytes()))
        {
            let mut listener = Listener {
                exchange: self,
                bytes: Vec::new(),
                read: 0,
                text: String::new(),
                calls_tools: false,
                has_finished: false,
            };
            *response.body_mut() = Body::from_stream(
                reply.bytes_stream().inspect_ok(move |chunk| listener.hear(chunk)).boxed(),
            );
            return Ok(response);
        }
        let mut body = Vec::new();
        while let Some(chunk) = reply.chunk().await.map_err(upstream::failure)? {
            body.extend(chunk);
            if body.len() > MAX_BODY_MIB << 20 {
                return Err(Refusal::new(
                    StatusCode::BAD_GATEWAY,
                    format!("the model's reply is over {MAX_BODY_MIB} MiB"),
                ));
            }
        }
        let message = parse_host_json(&body)
            .ok()
            .and_then(|mut whole| whole.pointer_mut("/choices/0/message").map(Value::take));
        let Some(message) = message else { return Ok(response.map(|_| body.into())) };
        *response.body_mut() = self.with_hits(&body).into();
        let calls_tools = message["tool_calls"][0].is_object();
        self.finish(Some(Kept { body: body.into(), is_stream: false, message, calls_tools }));
        Ok(response)
    }

    pub fn answer_with(mut self, kept: Kept) -> Response {
        let (content_type, body) = match kept.is_stream {
            true => (EVENT_STREAM, kept.body.clone()),
            false => ("application/json", self.with_hits(&kept.body).into()),
        };
        self.finish(Some(kept));
        ([("content-type", content_type), ("x-memd-cache", "hit")], body).into_response()
    }

    /// `object` is a JSON object that is not empty.
    fn with_hits(&self, object: &[u8]) -> Vec<u8> {
        let hit = |found: &Found| {
            let role = match found.kind {
                Kind::Turn => found.origin.name(),
                Kind::Summary => "summary",
                _ => "memory",
            };
            json!({"role": role, "content": found.text, "created_at": found.time, "score": found.score})
        };
        let hits: Value = self.chat.iter().flat_map(|chat| &chat.given).map(hit).collect();
        let open = object.trim_ascii_end().strip_suffix(b"}").unwrap_or(object);
        [open, format!(r#","memory_hits":{hits}}}"#).as_bytes()].concat()
    }

    fn finish(&mut self, reply: Option<Kept>) {
        let Some(mut chat) = self.chat.take() else { return };
        let Proxy { shared, settings, cache, .. } = &*self.proxy;
        if let Some(reply) = reply {
            chat.add_reply(&reply.message);
            if let Some(question) = self.question.take() {
                cache.keep(question, &chat, reply, shared.engine.clock.now_ms(), settings.cache_ms);
            }
        }
        if self.captures {
            shared.engine.capture_chat(chat, settings);
        }
    }
}

impl Listener {
    fn hear(&mut self, chunk: &Bytes) {
        let mut searched = self.bytes.len();
        self.bytes.extend(chunk);
        while let Some(end) =
            memchr::memchr(b'\n', &self.bytes[searched..]).map(|at| searched + at + 1)
        {
            let data = self.bytes[self.read..end]
                .strip_prefix(b"data:")
                .map(|data| data.trim_ascii().to_vec());
            (self.read, searched) = (end, end);
            match data.as_deref() {
                // Before the client has it, so that what it asks next finds this exchange.
                Some(b"[DONE]") => self.finish(),
                Some(event) => self.note(&parse_host_json(event).unwrap_or_default()),
                None => {}
            }
        }
        if self.bytes.len() > MAX_KEPT_BYTES {
            let endless = self.bytes.len() - self.read > MAX_BODY_MIB << 20;
            self.bytes.drain(..if endless { self.bytes.len() } else { self.read });
            (self.read, self.exchange.question) = (0, None);
        }
    }

    fn note(&mut self, event: &Value) {
        let mut choices = event["choices"].as_array().into_iter().flatten();
        let Some(first) = choices.find(|choice| choice["index"].as_u64().unwrap_or(0) == 0) else {
            return;
        };
        self.text.extend(
            first["delta"]["content"].as_str().filter(|_| self.text.len() < MAX_TEXT_BYTES),
        );
        self.calls_tools |= first["delta"]["tool_calls"][0].is_object();
        self.has_finished |= first["finish_reason"].is_string();
    }

    fn finish(&mut self) {
        let message = json!({"content": std::mem::take(&mut self.text)});
        // The blank line that ends the last event may still be on its way.
        let body = [self.bytes.trim_ascii_end(), b"\n\n"].concat().into();
        self.exchange.question.take_if(|_| !self.has_finished);
        self.exchange.finish(Some(Kept {
            body,
            is_stream: true,
            message,
            calls_tools: self.calls_tools,
        }));
    }
}

impl Drop for Listener {
    /// Of a reply that was broken off, only the prompt is kept.
    fn drop(&mut self) {
        self.exchange.question = None;
        if self.has_finished { self.finish() } else { self.exchange.finish(None) }
    }
}
