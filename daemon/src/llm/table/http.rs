//! The HTTP client and the retry rules that downloads and embedding requests share.

use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::StatusCode;
use reqwest::blocking::{Client, RequestBuilder, Response};

use crate::llm::http::retry_after;

/// An install is thousands of requests, so it has to outlast a rate limit's one-minute window.
const BUSY_RETRIES: u32 = 7;
/// A server that cannot be reached is more often a mistake than a hiccup.
const UNREACHABLE_RETRIES: u32 = 2;
const FIRST_PAUSE: Duration = Duration::from_millis(if cfg!(test) { 1 } else { 1000 });
const LONGEST_PAUSE: Duration = Duration::from_secs(120);

/// `patience` limits each wait for the server, not a whole transfer.
pub fn client(patience: Duration) -> Result<Client> {
    Client::builder()
        .user_agent(concat!("memd/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(15))
        .timeout(patience)
        .build()
        .context("cannot set up an HTTP client")
}

/// Sends a request until it gets an answer that waiting would not change, or runs out of tries.
pub fn send(request: impl Fn() -> RequestBuilder) -> Result<Response> {
    let mut retries = 0;
    loop {
        let asked_pause = match request().send() {
            Ok(response) if is_busy(response.status()) && retries < BUSY_RETRIES => {
                retry_after(response.headers())
            }
            Ok(response) => return Ok(response),
            Err(error) if !error.is_builder() && retries < UNREACHABLE_RETRIES => None,
            Err(error) => return Err(error.without_url().into()),
        };
        let pause = asked_pause.unwrap_or(FIRST_PAUSE * (1 << retries));
        std::thread::sleep(pause.min(LONGEST_PAUSE));
        retries += 1;
    }
}

fn is_busy(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 429 | 500 | 502..=504)
}
