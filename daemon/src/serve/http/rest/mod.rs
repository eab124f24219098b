//! The REST API, in interest-memory's shapes. Its OpenAPI document is made from these same routes.

mod listing;
mod recalling;
mod shapes;
mod writing;

use axum::routing::get;
use axum::{Json, Router};
use serde::Serialize;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{self, ContentBuilder, Ref, ResponseBuilder};
use utoipa::{IntoParams, OpenApi, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::Shared;
use super::refusal::Refusal;

#[derive(OpenApi)]
#[openapi(
    info(title = "memd", description = "Long-term memory for AI agents. An optional parameter that can't be read is ignored."),
    paths(health),
    components(schemas(Refusal)),
    security(("token" = [])),
)]
struct Document;

#[derive(IntoParams)]
#[into_params(parameter_in = Path)]
#[expect(dead_code, reason = "`Client` reads it")]
struct Agent {
    /// The namespace.
    #[param(
        min_length = 1,
        max_length = 200,
        pattern = r"^[^\x00-\x1f\x7f-\x9f]*$",
        example = "default"
    )]
    agent: String,
}

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
#[expect(dead_code, reason = "`Client` reads it")]
struct InProject {
    /// A project's name or id. Without one, the request is made outside any project.
    #[param(max_length = 200, pattern = r"^[^\x00-\x1f\x7f-\x9f]*$")]
    project: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Health {
    status: &'static str,
}

/// Say that the daemon is up
#[utoipa::path(get, path = "/api/health", security(()), responses((status = 200, description = "It is", body = Health)))]
async fn health() -> Json<Health> {
    Json(Health { status: "ok" })
}

pub fn health_route() -> Router<Shared> {
    Router::new().route("/api/health", get(health))
}

pub fn routes() -> Router<Shared> {
    let (routes, mut document) = OpenApiRouter::with_openapi(Document::openapi())
        .routes(routes!(recalling::recall))
        .routes(routes!(recalling::search))
        .routes(routes!(listing::logs))
        .routes(routes!(listing::interest_points))
        .routes(routes!(listing::pages))
        .routes(routes!(listing::pending_links))
        .routes(routes!(listing::graph))
        .routes(routes!(listing::stats))
        .routes(routes!(listing::usage))
        .routes(routes!(writing::push))
        .routes(routes!(writing::job))
        .routes(routes!(writing::fork))
        .routes(routes!(writing::add))
        .routes(routes!(writing::forget))
        .routes(routes!(writing::optimize))
        .split_for_parts();
    add_what_all_share(&mut document);
    routes.route("/api/openapi.json", get(Json(document)))
}

fn add_what_all_share(document: &mut openapi::OpenApi) {
    let scheme = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", scheme);
    let items = document.paths.paths.values_mut();
    for operation in
        items.flat_map(|item| [&mut item.get, &mut item.post, &mut item.delete]).flatten()
    {
        for (status, meaning) in [
            ("400", "The request can't be used"),
            ("401", "There is no valid token"),
            ("403", "The Host or Origin is foreign, or the token does not reach so far"),
            ("404", "There is no such thing"),
            ("413", "The body is too large"),
        ] {
            let content =
                ContentBuilder::new().schema(Some(Ref::from_schema_name("Refusal"))).build();
            let response =
                ResponseBuilder::new().description(meaning).content("application/json", content);
            operation.responses.responses.insert(status.into(), response.into());
        }
    }
}
