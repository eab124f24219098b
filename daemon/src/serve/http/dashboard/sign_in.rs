//! The one page, which holds no data, and the link that gives it a token.
//!
//! The token is kept by the page and not in a cookie, which every other server on this host would be sent too.

use std::collections::HashMap;

use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Router};
use maud::{DOCTYPE, PreEscaped, html};
use memd_proto::command::Token;

use super::parts::address;
use crate::model::Uid;
use crate::platform;
use crate::serve::http::listener::Ends;
use crate::serve::http::refusal::Answer;
use crate::serve::http::{Shared, guard};

const ICON: &str = "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'%3E%3Ccircle cx='8' cy='8' r='7' fill='%230f766e'/%3E%3Ccircle cx='8' cy='8' r='3' fill='white'/%3E%3C/svg%3E";

pub fn routes() -> Router<Shared> {
    Router::new().route("/", get(start)).route("/login", get(login))
}

async fn start(State(shared): State<Shared>, headers: HeaderMap) -> Response {
    page(guard::grant_in(&shared, &headers).is_ok(), None)
}

async fn login(
    State(shared): State<Shared>,
    Extension(ends): Extension<Ends>,
    Query(query): Query<HashMap<String, String>>,
) -> Answer<Response> {
    // Other users of this machine can read the link from the browser's command line. A server in front hides who asks.
    let is_direct = shared.engine.config().http.as_ref().is_none_or(|http| http.hosts.is_empty());
    let is_stranger = |uid| uid != 0 && uid != rustix::process::geteuid().as_raw();
    let is_refused =
        is_direct && platform::tcp_owner(ends.peer, ends.local.port()).is_some_and(is_stranger);
    let Some(namespace) =
        query.get("code").filter(|_| !is_refused).and_then(|code| shared.tokens.redeem(code))
    else {
        return Ok(page(false, None));
    };
    let token =
        shared.tokens.issue(Token { name: Some("dashboard".into()), ..Token::default() })?;
    Ok(page(true, Some((&token, &address(&namespace, "search", &[])))))
}

/// Without a token it is a 401, which a browser shows all the same.
fn page(is_signed_in: bool, token_and_start: Option<(&str, &str)>) -> Response {
    let (nonce, (token, start)) = (Uid::random(), token_and_start.unzip());
    let policy = format!(
        "default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; connect-src 'self'; img-src data:; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    );
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "memd" }
                link rel="icon" href=(ICON);
                style nonce=(nonce) { (PreEscaped(include_str!("assets/style.css"))) }
            }
            body data-token=[token] data-start=[start] {
                div #app {}
                form #sign-in hidden {
                    h1 { "memd" }
                    p { "Run " code { "memctl ui" } " for a link that signs this browser in, or paste a token." }
                    input name="token" type="password" aria-label="Token" placeholder="memd_tok_…" autocomplete="off" required;
                    button.primary { "Sign in" }
                }
                div #toast role="status" {}
                script type="module" nonce=(nonce) { (PreEscaped(include_str!("assets/app.js"))) }
                script type="module" nonce=(nonce) { (PreEscaped(include_str!("assets/graph.js"))) }
            }
        }
    };
    let status = if is_signed_in { StatusCode::OK } else { StatusCode::UNAUTHORIZED };
    let headers = [
        (header::CONTENT_SECURITY_POLICY, &*policy),
        (header::REFERRER_POLICY, "same-origin"),
        (header::WWW_AUTHENTICATE, "Bearer"),
    ];
    (status, headers, page).into_response()
}
