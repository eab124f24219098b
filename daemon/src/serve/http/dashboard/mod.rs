//! The dashboard. Views are rendered here, where every stored text is escaped; the page's script only fetches them.

mod actions;
mod browse;
mod frame;
mod graph;
mod history;
mod injections;
mod layout;
mod parts;
mod queue;
mod record;
mod search;
mod sign_in;
mod upkeep;

use axum::Router;
use axum::routing::{get, post};

pub use sign_in::routes as sign_in_routes;

use super::Shared;

pub fn routes() -> Router<Shared> {
    Router::new()
        .route("/ui", get(search::view))
        .route("/ui/{agent}/search", get(search::view))
        .route("/ui/{agent}/memories", get(browse::view))
        .route("/ui/{agent}/record/{id}", get(record::view))
        .route("/ui/{agent}/graph", get(graph::view))
        .route("/ui/{agent}/injections", get(injections::view))
        .route("/ui/{agent}/review", get(history::review))
        .route("/ui/{agent}/history", get(history::view))
        .route("/ui/{agent}/queue", get(queue::view))
        .route("/ui/{agent}/upkeep", get(upkeep::view))
        .route("/ui/{agent}/do/{action}", post(actions::perform))
}
