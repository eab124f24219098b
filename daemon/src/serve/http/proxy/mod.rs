//! The OpenAI-compatible proxy: it adds memory to a chat request, keeps what is said, and passes all else on as it is.

mod cache;
mod fit;
mod reply;
mod request;
mod upstream;

use std::sync::Arc;

use anyhow::Result;
use axum::body::Bytes;
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method};
use axum::middleware::map_response;
use axum::response::Response;
use axum::routing::get;
use axum::{Extension, Json, Router};
use memd_proto::message::DEFAULT_NAMESPACE;
use serde_json::{Value, json};

use super::client::{digest, read_body};
use super::refusal::{Answer, Refusal};
use super::{Grant, Shared, guard};
use crate::config;
use crate::engine::{Chat, block};
use cache::Cache;
use reply::Exchange;
use request::ChatRequest;
use upstream::Upstream;

const MAX_BODY_MIB: usize = 64;

struct Proxy {
    shared: Shared,
    settings: Arc<config::Proxy>,
    /// For tokens that are not limited to one.
    namespace: String,
    upstream: Upstream,
    cache: Cache,
}

pub fn routes(
    shared: Shared,
    settings: Arc<config::Proxy>,
    namespace: Option<&str>,
) -> Result<Router> {
    let routes = guard::protect(
        &shared,
        Router::new().fallback(relay),
        Router::new().route("/health", get(health)),
    );
    let (upstream, namespace) =
        (Upstream::new(settings.clone())?, namespace.unwrap_or(DEFAULT_NAMESPACE).into());
    let proxy = Proxy { shared, settings, namespace, upstream, cache: Cache::default() };
    Ok(routes.layer(map_response(Refusal::as_openai)).with_state(Arc::new(proxy)))
}

/// Where things are is told only to a token's holder.
async fn health(State(proxy): State<Arc<Proxy>>, headers: HeaderMap) -> Json<Value> {
    let (settings, is_known) = (&proxy.settings, guard::grant_in(&proxy.shared, &headers).is_ok());
    let base_url = is_known.then(|| memd_proto::redact::redact(&settings.base_url));
    Json(
        json!({"status": "ok", "memory_store": "memd", "openai_base_url": base_url, "default_top_k": settings.top_k}),
    )
}

async fn relay(
    State(proxy): State<Arc<Proxy>>,
    Extension(grant): Extension<Grant>,
    request: Request,
) -> Answer<Response> {
    let (head, body) = request.into_parts();
    let path = head.uri.path().trim_end_matches('/');
    let is_chat =
        head.method == Method::POST && matches!(path, "/v1/chat/completions" | "/chat/completions");
    if !is_chat {
        grant.allow(&head.method)?;
    }
    let body = upstream::without_tokens(read_body(body, MAX_BODY_MIB).await?);
    let chat = if is_chat { digest(body.clone(), ChatRequest::parse).await? } else { None };
    match chat {
        Some(request) => converse(proxy, &grant, &head, request?, body).await,
        None => Ok(upstream::relayed(proxy.upstream.send(&head, body, false).await?)),
    }
}

async fn converse(
    proxy: Arc<Proxy>,
    grant: &Grant,
    head: &Parts,
    request: ChatRequest,
    body: Bytes,
) -> Answer<Response> {
    let (engine, settings, asked) = (&proxy.shared.engine, &proxy.settings, &request.memory);
    let caller =
        engine.admit_remote(grant.namespace_for(None, &proxy.namespace)?, asked.project())?;
    let recall =
        settings.recall(engine.config().recall, asked.top_k, asked.recency_weight, asked.threshold);
    let fits = settings.fits_context;
    let (request, mut chat, cut) = digest(body, move |_| {
        let chat = Chat::new(caller, &request.messages);
        let cut = chat
            .prompt()
            .filter(|_| fits)
            .map(|prompt| fit::cut(&request, prompt, recall.budget_tokens as usize));
        (request, chat, cut.unwrap_or_default())
    })
    .await?;
    engine.recall_for(&mut chat, recall, |place| !cut.drops(place))?;

    let question = (settings.cache_ms > 0)
        .then(|| cache::Question::new(&request, &chat, engine.erasures()))
        .flatten();
    let body = request.rewritten(chat.prompt().map(|(place, _)| place), &block(&chat.given), &cut);
    let kept = question.as_ref().and_then(|question| proxy.cache.find(question, &chat, engine));
    let exchange =
        Exchange::new(proxy.clone(), chat, question.filter(|_| kept.is_none()), !grant.read_only);
    match kept {
        Some(reply) => Ok(exchange.answer_with(reply)),
        None => exchange.relay(proxy.upstream.send(head, body.into(), true).await?).await,
    }
}
