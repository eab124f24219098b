//! Any OpenAI-compatible chat endpoint, and Anthropic's Messages API.

use serde_json::{Value, json};

use super::http::{self, Response};
use super::{ANTHROPIC_COUNTS, Call, Failure, Question, Trouble, usage_in};
use crate::config::{Api, Endpoint};

/// Anthropic requires a limit, and all its current models allow this one.
const ANTHROPIC_MAX_TOKENS: u32 = 8192;

pub async fn ask(
    endpoint: &Endpoint,
    model: Option<&str>,
    question: &Question,
) -> Result<Call, Failure> {
    let (mut request, format_key) = request(endpoint.api, question);
    if let Some(model) = model {
        request["model"] = model.into();
    }
    let mut response = post(endpoint, &request).await?;
    let complains_of = |word: &str| memchr::memmem::find(&response.body, word.as_bytes()).is_some();
    if matches!(response.status.as_u16(), 400 | 422)
        && [format_key, "schema", "output format", "grammar"].into_iter().any(complains_of)
    {
        request.as_object_mut().map(|fields| fields.remove(format_key));
        response = post(endpoint, &request).await?;
    }
    if !response.status.is_success() {
        let is_about_request = matches!(response.status.as_u16(), 400 | 413 | 422 | 500);
        let trouble = if is_about_request { Trouble::Reply } else { Trouble::Outage };
        let cause = format!("the LLM answered HTTP {}", response.status);
        return Err(Failure { cause, trouble, retry_after: response.retry_after });
    }
    let reply: Value = serde_json::from_slice(&response.body)
        .map_err(|_| Failure::new(Trouble::Outage, "the LLM's endpoint did not answer in JSON"))?;
    Ok(read(endpoint.api, &reply))
}

/// With the key that asks for structured output. No temperature: models disagree on whether they take one.
fn request(
    api: Api,
    Question { instructions, material, schema }: &Question,
) -> (Value, &'static str) {
    let user = json!({"role": "user", "content": material});
    match api {
        Api::OpenAi => {
            let format = json!({"type": "json_schema", "json_schema": {"name": "memories", "strict": true, "schema": schema}});
            let messages = [json!({"role": "system", "content": instructions}), user];
            (json!({"messages": messages, "response_format": format}), "response_format")
        }
        Api::Anthropic => {
            let format = json!({"format": {"type": "json_schema", "schema": schema}});
            let request = json!({"system": instructions, "messages": [user], "max_tokens": ANTHROPIC_MAX_TOKENS, "output_config": format});
            (request, "output_config")
        }
    }
}

async fn post(endpoint: &Endpoint, body: &Value) -> Result<Response, Failure> {
    let key = endpoint.key.as_ref().map(|key| key.read()).transpose();
    let key = key.map_err(|error| Failure::new(Trouble::Unreachable, format!("{error:#}")))?;
    let (url, headers): (_, Vec<_>) = match endpoint.api {
        Api::OpenAi => (
            format!("{}/chat/completions", endpoint.base_url),
            key.map(|key| ("authorization", format!("Bearer {key}"))).into_iter().collect(),
        ),
        Api::Anthropic => (
            format!("{}/v1/messages", endpoint.base_url.trim_end_matches("/v1")),
            key.map(|key| ("x-api-key", key))
                .into_iter()
                .chain([("anthropic-version", "2023-06-01".into())])
                .collect(),
        ),
    };
    http::post("the LLM", &url, &headers, body).await
}

fn read(api: Api, reply: &Value) -> Call {
    let (content, ending, counts): (_, _, [&[&str]; 3]) = match api {
        Api::OpenAi => (
            &reply["choices"][0]["message"]["content"],
            &reply["choices"][0]["finish_reason"],
            [
                &["/prompt_tokens"],
                &["/completion_tokens"],
                &["/prompt_tokens_details/cached_tokens"],
            ],
        ),
        Api::Anthropic => (&reply["content"], &reply["stop_reason"], ANTHROPIC_COUNTS),
    };
    let text = match (ending.as_str(), content) {
        (Some("length" | "max_tokens" | "model_context_window_exceeded"), _) => {
            Err(Failure::of_reply("the LLM's reply was cut off at its length limit"))
        }
        (Some("refusal" | "content_filter"), _) => {
            Err(Failure::of_reply("the LLM refused to answer"))
        }
        (_, Value::Array(parts)) => {
            Ok(parts.iter().filter_map(|part| part["text"].as_str()).collect())
        }
        (_, content) => Ok(content.as_str().unwrap_or_default().into()),
    };
    Call { text, usage: usage_in(&reply["usage"], counts) }
}
