//! Any OpenAI-compatible chat endpoint.

use std::fs::File;
use std::io;
use std::time::Duration;

use jiff::Timestamp;
use reqwest::{Client, StatusCode, header, redirect};
use serde_json::{Value, json};

use super::{Failure, MAX_REPLY_BYTES, Question};
use crate::config::{Endpoint, decoded};

struct Response {
    status: StatusCode,
    retry_after: Option<Duration>,
    body: Vec<u8>,
}

pub async fn ask(
    endpoint: &Endpoint,
    model: Option<&str>,
    question: &Question,
) -> Result<String, Failure> {
    // No temperature or token limit: models disagree on which they accept, and under what name.
    let mut request = json!({
        "messages": [
            {"role": "system", "content": question.instructions},
            {"role": "user", "content": question.material},
        ],
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "memories", "strict": true, "schema": question.schema},
        },
    });
    if let Some(model) = model {
        request["model"] = model.into();
    }
    let mut response = post(endpoint, &request).await?;
    let complains_of = |word: &str| memchr::memmem::find(&response.body, word.as_bytes()).is_some();
    if matches!(response.status.as_u16(), 400 | 422)
        && (complains_of("response_format") || complains_of("schema"))
    {
        request.as_object_mut().map(|fields| fields.remove("response_format"));
        response = post(endpoint, &request).await?;
    }
    if !response.status.is_success() {
        let is_about_request = matches!(response.status.as_u16(), 400 | 413 | 422 | 500);
        let cause = format!("the LLM answered HTTP {}", response.status);
        return Err(Failure {
            cause,
            is_outage: !is_about_request,
            retry_after: response.retry_after,
        });
    }

    let reply: Value = serde_json::from_slice(&response.body)
        .map_err(|_| Failure::outage("the LLM's endpoint did not answer in JSON"))?;
    let choice = &reply["choices"][0];
    if choice["finish_reason"] == "length" {
        return Err(Failure::of_reply("the LLM's reply was cut off at its length limit"));
    }
    Ok(match &choice["message"]["content"] {
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        content => content.as_str().unwrap_or_default().into(),
    })
}

/// The client is not kept: calls are minutes apart, and its certificates would stay resident.
async fn post(endpoint: &Endpoint, body: &Value) -> Result<Response, Failure> {
    let unreachable = |error: reqwest::Error| {
        Failure::outage(format!(
            "can't reach the LLM: {:#}",
            anyhow::Error::new(error.without_url())
        ))
    };
    // A redirect would send the conversation somewhere that the user did not choose.
    let client =
        Client::builder().redirect(redirect::Policy::none()).build().map_err(unreachable)?;
    let mut request = client
        .post(format!("{}/chat/completions", endpoint.base_url.trim_end_matches('/')))
        .json(body);
    if let Some(key) = api_key(endpoint)? {
        request = request.bearer_auth(key.trim());
    }
    let mut response = request.send().await.map_err(unreachable)?;
    let retry_after = response
        .headers()
        .get(header::RETRY_AFTER)
        .and_then(|value| parse_retry_after(value.to_str().ok()?));
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
        body.extend(chunk);
        if body.len() > MAX_REPLY_BYTES {
            return Err(Failure::of_reply(format!(
                "the LLM's reply is over {} MiB",
                MAX_REPLY_BYTES >> 20
            )));
        }
    }
    Ok(Response { status: response.status(), retry_after, body })
}

fn api_key(endpoint: &Endpoint) -> Result<Option<String>, Failure> {
    let Some(file) = &endpoint.api_key_file else { return Ok(endpoint.api_key.clone()) };
    let key = File::open(file).and_then(|file| io::read_to_string(decoded(file)));
    key.map(Some)
        .map_err(|error| Failure::outage(format!("can't read {}: {error}", file.display())))
}

/// Seconds, or an HTTP date.
fn parse_retry_after(value: &str) -> Option<Duration> {
    value.trim().parse().ok().map(Duration::from_secs).or_else(|| {
        let time = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value).ok()?;
        Timestamp::now().duration_until(time).try_into().ok()
    })
}
