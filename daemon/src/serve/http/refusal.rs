//! An answer that is not a success.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

use crate::engine::Missing;

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Refusal {
    #[serde(skip)]
    pub status: StatusCode,
    /// The cause, in words.
    pub error: String,
}

pub type Answer<T> = Result<T, Refusal>;

impl Refusal {
    pub fn new(status: StatusCode, cause: impl Into<String>) -> Self {
        Self { status, error: cause.into() }
    }

    pub fn bad(cause: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, cause)
    }

    pub fn forbidden(cause: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, cause)
    }

    pub fn missing(cause: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, cause)
    }

    pub async fn no_route() -> Self {
        Self::missing("there is no such route; /api/openapi.json lists them")
    }

    pub async fn wrong_method() -> Self {
        Self::new(StatusCode::METHOD_NOT_ALLOWED, "the route does not take this method")
    }

    /// Rewords one of our refusals as OpenAI's clients expect, and leaves any other response alone.
    pub async fn as_openai(mut response: Response) -> Response {
        if let Some(Self { error, .. }) = response.extensions_mut().remove() {
            response.headers_mut().remove(header::CONTENT_LENGTH);
            *response.body_mut() =
                json!({"error": {"message": error, "type": "memd_error"}}).to_string().into();
        }
        response
    }
}

impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        let is_ours = error
            .chain()
            .any(|cause| cause.is::<crate::store::Failure>() || cause.is::<std::io::Error>());
        let status = match error.is::<Missing>() {
            true => StatusCode::NOT_FOUND,
            false if is_ours => StatusCode::INTERNAL_SERVER_ERROR,
            false => StatusCode::BAD_REQUEST,
        };
        Self::new(status, format!("{error:#}"))
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(&self)).into_response();
        if self.status == StatusCode::UNAUTHORIZED {
            response
                .headers_mut()
                .insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response.extensions_mut().insert(self);
        response
    }
}
