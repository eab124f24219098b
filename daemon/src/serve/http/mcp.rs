//! The MCP tools over streamable HTTP. No session is kept, so a restart goes unnoticed.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use axum::routing::any;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};

use super::Shared;
use super::client::{Client, Unchecked, read_body};
use super::refusal::Answer;
use crate::serve::mcp::{MAX_MESSAGE_BYTES, Tools};

pub fn routes() -> Router<Shared> {
    Router::new().route("/mcp", any(serve)).route("/api/v1/{agent}/mcp", any(serve))
}

async fn serve(
    Unchecked(Client { engine, grant, caller, .. }): Unchecked,
    request: Request,
) -> Answer<Response> {
    let tools = move || {
        Ok(Tools::new(engine.clone(), caller.clone())
            .for_network(grant.read_only, grant.namespace.is_some()))
    };
    // Host and Origin have been checked already.
    let settings = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(MAX_MESSAGE_BYTES);
    let (head, body) = request.into_parts();
    let request =
        Request::from_parts(head, Body::from(read_body(body, MAX_MESSAGE_BYTES >> 20).await?));
    let service =
        StreamableHttpService::new(tools, Arc::new(NeverSessionManager::default()), settings);
    Ok(service.handle(request).await.map(Body::new))
}
