//! What every request on either port must pass.

use std::net::IpAddr;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};

use super::listener::Ends;
use super::refusal::{Answer, Refusal};
use super::{Grant, Shared};

/// `open` needs no token.
pub fn protect<S: Clone + Send + Sync + 'static>(
    shared: &Shared,
    guarded: Router<S>,
    open: Router<S>,
) -> Router<S> {
    guarded
        .layer(from_fn_with_state(shared.clone(), require_token))
        .merge(open)
        .layer(from_fn_with_state(shared.clone(), require_own_site))
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token.trim())
}

pub fn grant_in(shared: &Shared, headers: &HeaderMap) -> Answer<Grant> {
    let grant = bearer(headers).map(|token| shared.tokens.grant_of(token)).transpose();
    // The cause names a path, which is not for strangers.
    let grant = grant.map_err(|_| {
        Refusal::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            "the tokens can't be read; `memctl token` says why",
        )
    })?;
    let cause = "this needs `Authorization: Bearer TOKEN`, with a token from `memctl token`";
    grant.flatten().ok_or_else(|| Refusal::new(StatusCode::UNAUTHORIZED, cause))
}

async fn require_token(
    State(shared): State<Shared>,
    mut request: Request,
    next: Next,
) -> Answer<Response> {
    let grant = grant_in(&shared, request.headers())?;
    request.extensions_mut().insert(grant);
    shared.engine.follow_config_file();
    Ok(next.run(request).await)
}

async fn require_own_site(State(shared): State<Shared>, request: Request, next: Next) -> Response {
    let mut response = match check_site(&shared, &request) {
        Ok(()) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    };
    let headers = response.headers_mut();
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}

/// A page elsewhere can point its own name at this machine, but can't change the name that the browser sends.
fn check_site(shared: &Shared, request: &Request) -> Answer<()> {
    let (config, headers) = (shared.engine.config(), request.headers());
    let is_listed = |site: &Authority| {
        let mut listed = config.http.iter().flat_map(|http| &http.hosts);
        listed
            .any(|name| [site.host(), site.as_str()].iter().any(|it| name.eq_ignore_ascii_case(it)))
    };
    let is_ours = |site: &Authority| match site.host().trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => {
            let local =
                request.extensions().get::<Ends>().map(|ends| ends.local.ip().to_canonical());
            address.is_loopback() || Some(address) == local
        }
        Err(_) => site.host().eq_ignore_ascii_case("localhost"),
    };
    let host = headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let Some(host) = host.filter(|host| is_ours(host) || is_listed(host)) else {
        return Err(Refusal::forbidden(
            "memd is not known by this Host; http.hosts lists its other names",
        ));
    };
    let is_same_site = |origin: &HeaderValue| {
        let site = origin
            .to_str()
            .ok()
            .and_then(|origin| origin.split_once("://")?.1.parse::<Authority>().ok());
        site.is_some_and(|site| site == host || is_listed(&site))
    };
    match headers.get(header::ORIGIN).is_none_or(is_same_site) {
        true => Ok(()),
        false => Err(Refusal::forbidden("pages from this Origin may not call memd")),
    }
}
