//! One POST to a service that the user chose.

use std::time::Duration;

use jiff::Timestamp;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue, RETRY_AFTER};
use reqwest::{Client, StatusCode, redirect};
use serde_json::Value;

use super::{Failure, MAX_REPLY_BYTES, Trouble};

pub struct Response {
    pub status: StatusCode,
    pub retry_after: Option<Duration>,
    pub body: Vec<u8>,
}

/// No failure names the address, which may hold a token. `service` is what it calls the other side.
pub async fn post(
    service: &str,
    url: &str,
    headers: &[(&'static str, String)],
    body: &Value,
) -> Result<Response, Failure> {
    let failure = |error: reqwest::Error| {
        let trouble = if error.is_connect() || error.is_builder() {
            Trouble::Unreachable
        } else {
            Trouble::Outage
        };
        Failure::new(
            trouble,
            format!("can't reach {service}: {:#}", anyhow::Error::new(error.without_url())),
        )
    };
    let header = |(name, value): &(&'static str, String)| {
        Some((HeaderName::from_static(name), HeaderValue::from_str(value).ok()?))
    };
    let headers: Option<HeaderMap> = headers.iter().map(header).collect();
    let headers = headers.ok_or_else(|| {
        Failure::new(
            Trouble::Unreachable,
            format!("the key for {service} is not one line of ASCII"),
        )
    })?;
    // The client is not kept: calls are minutes apart, and its certificates would stay resident.
    // A redirect would send the text somewhere that the user did not choose.
    let client = Client::builder().redirect(redirect::Policy::none()).build().map_err(failure)?;
    let mut response =
        client.post(url).headers(headers).json(body).send().await.map_err(failure)?;
    let retry_after = retry_after(response.headers());
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(failure)? {
        body.extend(chunk);
        if body.len() > MAX_REPLY_BYTES {
            return Err(Failure::of_reply(format!(
                "{service}'s reply is over {} MiB",
                MAX_REPLY_BYTES >> 20
            )));
        }
    }
    Ok(Response { status: response.status(), retry_after, body })
}

/// Seconds, or an HTTP date.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    value.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).or_else(|| {
        let time = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value).ok()?;
        Timestamp::now().duration_until(time).try_into().ok()
    })
}
