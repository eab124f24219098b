//! The model's server, and what may pass between it and the client.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use axum::body::{Body, Bytes};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, StatusCode, header};
use axum::response::Response;
use memchr::memmem;
use reqwest::redirect;

use crate::config::Proxy;
use crate::serve::http::refusal::{Answer, Refusal};
use crate::serve::http::tokens;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// A model may think for long before its first byte.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(1800);
/// These are about one connection, or about who may use our port.
const NOT_PASSED_ON: &[&str] = &[
    "connection",
    "keep-alive",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "expect",
    "host",
    "content-length",
    "authorization",
    "proxy-authorization",
    "cookie",
    "set-cookie",
    "origin",
    "referer",
];

pub struct Upstream {
    client: reqwest::Client,
    settings: Arc<Proxy>,
    key: Option<String>,
}

impl Upstream {
    pub fn new(settings: Arc<Proxy>) -> Result<Self> {
        let key = settings.key.as_ref().map(|key| key.read()).transpose()?;
        ensure!(
            !key.as_deref().is_some_and(tokens::is_one),
            "can't use memd's own token as the key of the model's server"
        );
        // A redirect would take the key and the memories somewhere that the user did not choose.
        let client = reqwest::Client::builder()
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(SILENCE_TIMEOUT);
        Ok(Self { client: client.build()?, settings, key })
    }

    /// Dropping the future or the response ends the request.
    pub async fn send(
        &self,
        head: &Parts,
        body: Bytes,
        is_chat: bool,
    ) -> Answer<reqwest::Response> {
        let (base, target) =
            (&self.settings.base_url, head.uri.path_and_query().map_or("/", |it| it.as_str()));
        if tokens::is_one(target) || !target.starts_with('/') {
            return Err(Refusal::bad("the address must be a path, and must not hold the token"));
        }
        let url = match target.strip_prefix("/v1/") {
            Some(rest) => format!("{base}/{rest}"),
            None if is_chat => format!("{base}{target}"),
            None => format!("{}{target}", base.trim_end_matches("/v1")),
        };
        let mut headers = passed_on(&head.headers);
        if is_chat {
            // The reply has to be read.
            headers.remove(header::ACCEPT_ENCODING);
        }
        let mut request = self.client.request(head.method.clone(), url).headers(headers).body(body);
        if let Some(key) = &self.key {
            request = request.bearer_auth(key);
        }
        request.send().await.map_err(failure)
    }
}

pub fn failure(error: reqwest::Error) -> Refusal {
    let status =
        if error.is_timeout() { StatusCode::GATEWAY_TIMEOUT } else { StatusCode::BAD_GATEWAY };
    Refusal::new(
        status,
        format!(
            "memd got no answer from the model's server: {:#}",
            anyhow::Error::new(error.without_url())
        ),
    )
}

/// An agent that prints its environment puts our token into its history.
pub fn without_tokens(body: Bytes) -> Bytes {
    let mut masked = None;
    for start in memmem::find_iter(&body, tokens::PREFIX).map(|at| at + tokens::PREFIX.len()) {
        let digits = body[start..].iter().take_while(|byte| byte.is_ascii_hexdigit()).count();
        masked.get_or_insert_with(|| body.to_vec())[start..start + digits].fill(b'x');
    }
    masked.map_or(body, Bytes::from)
}

pub fn relayed(reply: reqwest::Response) -> Response {
    let mut response = head_of(&reply);
    *response.body_mut() = Body::from_stream(reply.bytes_stream());
    response
}

/// With no body yet.
pub fn head_of(reply: &reqwest::Response) -> Response {
    let mut response = Response::default();
    (*response.status_mut(), *response.headers_mut()) =
        (reply.status(), passed_on(reply.headers()));
    response
}

fn passed_on(headers: &HeaderMap) -> HeaderMap {
    let is_ours = |name: &HeaderName| {
        NOT_PASSED_ON.contains(&name.as_str()) || name.as_str().starts_with("access-control-")
    };
    let kept = headers.iter().filter(|(name, value)| {
        !is_ours(name) && !tokens::is_one(&String::from_utf8_lossy(value.as_bytes()))
    });
    kept.map(|(name, value)| (name.clone(), value.clone())).collect()
}
