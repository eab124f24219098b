//! Who is asking, in which namespace, and what they have sent.

use std::collections::HashMap;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody, to_bytes};
use axum::extract::{FromRequestParts, Path, Query};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use memd_proto::message::{Caller, DEFAULT_NAMESPACE};
use tokio::time::timeout;

use super::refusal::{Answer, Refusal};
use super::{Grant, Shared};
use crate::engine::Engine;

const BODY_TIMEOUT: Duration = Duration::from_secs(120);
/// More than this is parsed off the serving thread.
const QUICK_BYTES: usize = 256 << 10;

pub struct Client {
    pub engine: Arc<Engine>,
    pub grant: Grant,
    /// In the path's namespace and the query's `project`.
    pub caller: Caller,
    /// Of the query and the path.
    parameters: HashMap<String, String>,
}

/// A client that may not change anything, whatever its method, until it has been checked.
pub struct Unchecked(pub Client);

impl FromRequestParts<Shared> for Unchecked {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, shared: &Shared) -> Answer<Self> {
        let grant: Grant =
            parts.extensions.remove().ok_or_else(|| Refusal::forbidden("no token was checked"))?;
        let Query::<HashMap<String, String>>(mut parameters) =
            Query::try_from_uri(&parts.uri).map_err(|it| Refusal::bad(it.body_text()))?;
        let path = Path::<HashMap<String, String>>::from_request_parts(parts, shared).await;
        parameters.extend(path.map_err(|it| Refusal::bad(it.body_text()))?.0);
        let namespace =
            grant.namespace_for(parameters.get("agent").map(String::as_str), DEFAULT_NAMESPACE)?;
        let caller =
            shared.engine.admit_remote(namespace, parameters.get("project").map(String::as_str))?;
        Ok(Self(Client { engine: shared.engine.clone(), grant, caller, parameters }))
    }
}

impl FromRequestParts<Shared> for Client {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, shared: &Shared) -> Answer<Self> {
        let Unchecked(client) = Unchecked::from_request_parts(parts, shared).await?;
        client.grant.allow(&parts.method).map(|()| client)
    }
}

impl Client {
    /// A blank one counts as absent.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.parameters.get(name).map(|text| text.trim()).filter(|text| !text.is_empty())
    }

    /// So does one that can't be read, as in interest-memory.
    pub fn value<T: FromStr>(&self, name: &str) -> Option<T> {
        self.text(name)?.parse().ok()
    }

    /// For what concerns every namespace.
    pub fn require_whole_home(&self) -> Answer<()> {
        match self.grant.namespace {
            None => Ok(()),
            Some(_) => Err(Refusal::forbidden(
                "this concerns every namespace, and the token is limited to one",
            )),
        }
    }
}

impl Grant {
    pub fn namespace_for<'a>(&'a self, asked: Option<&'a str>, usual: &'a str) -> Answer<&'a str> {
        match (self.namespace.as_deref(), asked) {
            (Some(own), Some(asked)) if own != asked => {
                Err(Refusal::forbidden(format!("the token is limited to the namespace {own:?}")))
            }
            (own, asked) => Ok(own.or(asked).unwrap_or(usual)),
        }
    }

    pub fn allow(&self, method: &Method) -> Answer<()> {
        match self.read_only && !method.is_safe() {
            true => Err(Refusal::forbidden("the token is limited to reading")),
            false => Ok(()),
        }
    }
}

pub async fn read_body(body: Body, max_mib: usize) -> Answer<Bytes> {
    let too_large = || {
        Refusal::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("the body was broken off, or is over the limit of {max_mib} MiB"),
        )
    };
    if body.size_hint().lower() > (max_mib as u64) << 20 {
        return Err(too_large());
    }
    let read = timeout(BODY_TIMEOUT, to_bytes(body, max_mib << 20)).await;
    read.map_err(|_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body took too long to arrive"))?
        .map_err(|_| too_large())
}

/// Does work that grows with a body, without holding up hooks if the body is large.
pub async fn digest<T: Send + 'static>(
    bytes: Bytes,
    work: impl FnOnce(Bytes) -> T + Send + 'static,
) -> Answer<T> {
    if bytes.len() <= QUICK_BYTES {
        return Ok(work(bytes));
    }
    let failure =
        |_| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "reading the body failed inside memd");
    tokio::task::spawn_blocking(move || work(bytes)).await.map_err(failure)
}
