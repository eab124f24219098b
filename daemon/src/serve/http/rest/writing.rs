//! The routes that change something, and the jobs that follow a push.

use axum::Json;
use axum::body::Body;
use axum::http::StatusCode;
use memd_proto::command::{Add, Filing, Forget};
use memd_proto::spool::parse_host_json;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{Agent, InProject};
use crate::model::{Moment, Uid};
use crate::serve::http::client::{Client, digest, read_body};
use crate::serve::http::refusal::{Answer, Refusal};
use crate::serve::render;
use crate::upkeep::Plan;

const MAX_BODY_MIB: usize = 64;

#[derive(Deserialize, ToSchema)]
pub struct Session {
    #[schema(min_length = 1, max_length = 1000)]
    session_id: String,
    /// The whole transcript: a JSON list of `{role, content}`, as a string.
    #[schema(
        min_length = 1,
        examples(r#"[{"role": "user", "content": "We deploy on Tuesdays"}]"#)
    )]
    raw_turns: String,
    /// When it took place, if not now.
    session_date: Option<String>,
    kanban_board: Option<String>,
    kanban_board_name: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Accepted {
    /// Empty if it was skipped.
    job_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    session_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    skipped: Option<&'static str>,
}

#[derive(Serialize, ToSchema)]
pub struct Job {
    id: String,
    agent_id: String,
    session_id: String,
    /// queued, running, done, or failed, in which case it is tried again
    status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    created_at: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    done_at: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewFact {
    #[schema(min_length = 1)]
    text: String,
    /// A name; adding under it again updates the fact.
    id: Option<String>,
    /// Such as infra or health; `preferences` also pins.
    category: Option<String>,
    keywords: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Saved {
    id: String,
    category: String,
    /// added, updated or unchanged
    outcome: &'static str,
}

#[derive(Serialize, ToSchema)]
pub struct Erased {
    /// With what was made of it.
    forgotten: Vec<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Optimized {
    status: &'static str,
    message: String,
}

/// Store a session's new turns, and have them distilled
#[utoipa::path(post, path = "/api/v1/{agent}/sessions", params(Agent, InProject), request_body = Session,
    responses((status = 202, description = "The turns are on disk and searchable", body = Accepted)))]
pub async fn push(client: Client, body: Body) -> Answer<(StatusCode, Json<Accepted>)> {
    let session: Session = read_json(body).await?;
    if !(1..=1000).contains(&session.session_id.chars().count()) {
        return Err(Refusal::bad("`session_id` is empty, or over 1000 characters"));
    }
    let Ok(Value::Array(messages)) =
        digest(session.raw_turns.into(), |turns| parse_host_json(&turns)).await?
    else {
        return Err(Refusal::bad(
            "`raw_turns` must be a string that holds a JSON list of {role, content}",
        ));
    };
    // Go writes the year 1 for no date.
    let time = session
        .session_date
        .and_then(|date| Moment::parse(&date, &client.engine.clock.zone).ok())
        .filter(|it| it.ms > 0);
    let boards: Vec<_> =
        [session.kanban_board, session.kanban_board_name].into_iter().flatten().collect();
    let job =
        client.engine.push(&client.caller, &session.session_id, time, &boards, messages).await?;
    let skipped = job.is_none().then_some("kanban_board_excluded");
    Ok((
        StatusCode::ACCEPTED,
        Json(Accepted {
            job_id: job.map(String::from).unwrap_or_default(),
            session_id: None,
            skipped,
        }),
    ))
}

/// Follow a push, for 30 days
#[utoipa::path(get, path = "/api/v1/{agent}/jobs/{id}", params(Agent, ("id" = String, Path)),
    responses((status = 200, description = "Its state", body = Job)))]
pub async fn job(client: Client) -> Answer<Json<Job>> {
    let id = client.text("id").and_then(|id| Uid::try_from(id.to_owned()).ok());
    let job = id.map(|id| client.engine.job(&client.caller, id)).transpose()?.flatten();
    let job = job.ok_or_else(|| Refusal::missing("there is no such job"))?;
    Ok(Json(Job {
        id: job.id.into(),
        agent_id: client.caller.namespace,
        session_id: job.session,
        status: job.state.name(),
        error: job.error,
        created_at: job.created.into(),
        done_at: job.done.map(String::from),
    }))
}

/// Try the oldest push that is not distilled yet, without waiting out its back-off
#[utoipa::path(post, path = "/api/v1/{agent}/fork", params(Agent),
    responses((status = 202, description = "Its job", body = Accepted)))]
pub async fn fork(client: Client) -> Answer<(StatusCode, Json<Accepted>)> {
    let job = client
        .engine
        .retry_oldest_job(&client.caller)
        .await?
        .ok_or_else(|| Refusal::missing("no push is waiting"))?;
    Ok((
        StatusCode::ACCEPTED,
        Json(Accepted { job_id: job.id.into(), session_id: Some(job.session), skipped: None }),
    ))
}

/// Add or update a fact
#[utoipa::path(post, path = "/api/v1/{agent}/memories", params(Agent, InProject), request_body = NewFact,
    responses((status = 201, description = "It is on disk and searchable", body = Saved)))]
pub async fn add(client: Client, body: Body) -> Answer<(StatusCode, Json<Saved>)> {
    let NewFact { text, id, category, keywords } = read_json(body).await?;
    let filing = Filing { keywords: keywords.unwrap_or_default(), ..Filing::default() };
    let add = Add { fact: Some(text), id, category, filing, ..Add::default() };
    let added = client.engine.add(&client.caller, add).await?.remove(0);
    Ok((
        StatusCode::CREATED,
        Json(Saved {
            id: added.id.into(),
            category: added.category,
            outcome: added.outcome.name(),
        }),
    ))
}

/// Erase a memory or turn for good
#[utoipa::path(delete, path = "/api/v1/{agent}/memories/{id}", params(Agent, InProject, ("id" = String, Path, description = "An id or a name")),
    responses((status = 200, description = "It is gone", body = Erased)))]
pub async fn forget(client: Client) -> Answer<Json<Erased>> {
    let forget =
        Forget { ids: vec![client.text("id").unwrap_or_default().into()], ..Forget::default() };
    let erased = client.engine.forget(&client.caller, forget).await?.forgotten;
    Ok(Json(Erased { forgotten: erased.into_iter().map(String::from).collect() }))
}

/// Run the nightly upkeep now, for all namespaces
#[utoipa::path(post, path = "/api/optimize", responses((status = 200, description = "What it did", body = Optimized)))]
pub async fn optimize(client: Client) -> Answer<Json<Optimized>> {
    client.require_whole_home()?;
    let report = client.engine.optimize(Plan::whole(false)).await?;
    Ok(Json(Optimized { status: "ok", message: render::report(&report).trim().into() }))
}

async fn read_json<T: DeserializeOwned + Send + 'static>(body: Body) -> Answer<T> {
    let parse = |bytes: axum::body::Bytes| match parse_host_json(&bytes)
        .map_err(|error| error.to_string())?
    {
        object @ Value::Object(_) => {
            serde_path_to_error::deserialize(object).map_err(|error| error.to_string())
        }
        _ => Err("it is not a JSON object".into()),
    };
    let parsed = digest(read_body(body, MAX_BODY_MIB).await?, parse).await?;
    parsed.map_err(|cause| Refusal::bad(format!("the body can't be used: {cause}")))
}
