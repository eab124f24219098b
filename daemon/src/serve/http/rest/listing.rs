//! The routes that list a namespace, across its projects.

use axum::Json;
use axum::response::{IntoResponse, Response};
use foldhash::HashSet;
use jiff::civil::Date;
use memd_proto::command::Log;
use serde::Serialize;
use utoipa::ToSchema;

use super::Agent;
use super::shapes::{Evidence, Freshness, Items, Reliability, kind_name, status_name, title};
use crate::engine::{Contents, Effect, Part, Step};
use crate::model::{End, Kind, Memory, day_number};
use crate::serve::http::client::Client;
use crate::serve::http::refusal::Answer;

#[derive(Serialize, ToSchema)]
pub struct LogEntry {
    id: String,
    agent_id: String,
    created_at: String,
    /// interest_point, wiki_page, turn, or edge; empty once it is erased
    entity_kind: &'static str,
    entity_id: String,
    title: String,
    /// create, update, archive, superseded, reliability_update or delete
    action: &'static str,
    reason: String,
}

#[derive(Serialize, ToSchema)]
pub struct InterestPoint {
    id: String,
    agent_id: String,
    name: String,
    summary: String,
    keywords: Vec<String>,
    /// 1 for a pin, else its confidence.
    importance: f32,
    status: &'static str,
    subjective: bool,
    turn_range: [u32; 2],
    event_time: String,
    reliability: Reliability,
    freshness: Freshness,
    first_seen_at: String,
    last_seen_at: String,
    seen_count: usize,
    source_session_ids: Vec<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Page {
    id: String,
    agent_id: String,
    /// `entity` for a subject's page, `source` for a conversation's summary.
    page_type: &'static str,
    title: String,
    body_md: String,
    status: &'static str,
    tags: Vec<String>,
    /// The memories that it was written from.
    sources: Vec<String>,
    event_time: String,
    /// Always empty: its claims are its sources.
    claims: Vec<String>,
    created_at: String,
    updated_at: String,
}

#[derive(Serialize, ToSchema)]
pub struct PendingLink {
    agent_id: String,
    source_id: String,
    target: String,
    created_at: String,
}

#[derive(Serialize, ToSchema)]
pub struct Graph {
    nodes: Vec<Node>,
    edges: Vec<GraphEdge>,
}

#[derive(Serialize, ToSchema)]
pub struct Node {
    id: String,
    kind: &'static str,
    title: String,
    status: &'static str,
    summary: String,
    event_time: String,
}

#[derive(Serialize, ToSchema)]
pub struct GraphEdge {
    source: String,
    target: String,
    kind: String,
    weight: f32,
}

#[derive(Serialize, ToSchema)]
pub struct Stats {
    interest_points: usize,
    wiki_pages: usize,
    contradictions: usize,
}

#[derive(Serialize, ToSchema)]
pub struct Usage {
    days: Vec<Day>,
}

#[derive(Serialize, ToSchema)]
pub struct Day {
    date: String,
    input_tokens: i64,
    output_tokens: i64,
    cache_hit_tokens: i64,
    /// The start of the day.
    updated_at: String,
}

/// List the changes, newest first
#[utoipa::path(get, path = "/api/v1/{agent}/logs", params(Agent,
    ("limit" = Option<String>, Query, description = "How many: 50 if not given, and 0 for all"),
    ("offset" = Option<String>, Query, description = "Pass over this many"),
), responses((status = 200, description = "One entry for each decision", body = Items<LogEntry>)))]
pub async fn logs(client: Client) -> Answer<Json<Items<LogEntry>>> {
    let limit =
        Some(client.value("limit").unwrap_or(50)).filter(|&limit| limit > 0).unwrap_or(u32::MAX);
    let log = Log { limit, offset: client.value("offset").unwrap_or(0), all_projects: true };
    let entry = |step: Step| {
        let Effect { action, id, kind, text, .. } = step.effects.into_iter().next()?;
        Some(LogEntry {
            id: step.id.to_string(),
            agent_id: client.caller.namespace.clone(),
            created_at: step.time.to_string(),
            entity_kind: kind
                .map_or(if action.ends_with("linked") { "edge" } else { "" }, kind_name),
            entity_id: id.to_string(),
            title: text.unwrap_or_default(),
            action: match action {
                "added" | "linked" => "create",
                "archived" | "called wrong" | "held" => "archive",
                "superseded" | "kept as history" => "superseded",
                "reinforced" => "reliability_update",
                "erased" | "evicted" | "unlinked" => "delete",
                _ => "update",
            },
            reason: step.reason,
        })
    };
    Ok(Json(Items {
        items: client
            .engine
            .log(&client.caller, &log)
            .await?
            .into_iter()
            .filter_map(entry)
            .collect(),
    }))
}

/// List the facts, episodes, learnings, decisions and failures
#[utoipa::path(get, path = "/api/v1/{agent}/interest-points", params(Agent),
    responses((status = 200, description = "Retired ones too", body = Items<InterestPoint>)))]
pub async fn interest_points(client: Client) -> Answer<Response> {
    let now = client.engine.clock.now();
    listed(
        &client,
        Part::Memories(Kind::STATEMENTS),
        move |Contents { memories, contradictions, .. }| {
            let contested: HashSet<_> = contradictions
                .iter()
                .flat_map(|link| [link.source.memory(), link.target.memory()])
                .collect();
            let point = |(it, source_session_ids): (Memory, _)| InterestPoint {
                id: it.uid.to_string(),
                name: it.name.as_deref().map_or_else(|| title(&it), String::from),
                summary: it.full_text(),
                keywords: keywords(&it),
                importance: if it.pinned { 1.0 } else { it.confidence },
                status: status_name(Some(it.standing)),
                subjective: it.is_opinion,
                turn_range: [0, 0],
                event_time: it.time.to_string(),
                reliability: Reliability::new(
                    it.confidence,
                    it.origin,
                    it.is_wrong || contested.contains(&Some(it.uid)),
                    Evidence::list(&it.evidence, it.time),
                ),
                freshness: Freshness::new(it.time, now),
                first_seen_at: it.first_said().to_string(),
                last_seen_at: it.time.to_string(),
                seen_count: it.evidence.len().max(1),
                source_session_ids,
                agent_id: it.namespace,
            };
            Items { items: memories.into_iter().map(point).collect() }
        },
    )
    .await
}

/// List the subjects' pages and the conversations' summaries
#[utoipa::path(get, path = "/api/v1/{agent}/wiki/pages", params(Agent,
    ("type" = Option<String>, Query, description = "Only those of this `page_type`"),
), responses((status = 200, description = "Retired ones too", body = Items<Page>)))]
pub async fn pages(client: Client) -> Answer<Response> {
    let wanted = ["entity", "concept", "synthesis", "source"]
        .into_iter()
        .find(|&it| client.text("type") == Some(it));
    let page = |it: Memory| Page {
        id: it.uid.to_string(),
        page_type: if it.kind() == Kind::Page { "entity" } else { "source" },
        title: title(&it),
        body_md: it.text.to_string(),
        status: status_name(Some(it.standing)),
        tags: keywords(&it),
        sources: it.sources.iter().map(ToString::to_string).collect(),
        event_time: it.time.to_string(),
        claims: Vec::new(),
        created_at: it.first_said().to_string(),
        updated_at: it.time.to_string(),
        agent_id: it.namespace,
    };
    listed(&client, Part::Memories(&[Kind::Page, Kind::Summary]), move |contents| {
        let pages = contents.memories.into_iter().map(|(it, _)| it).map(page);
        Items {
            items: pages.filter(|it| wanted.is_none_or(|wanted| it.page_type == wanted)).collect(),
        }
    })
    .await
}

/// List the links to names that no memory has yet
#[utoipa::path(get, path = "/api/v1/{agent}/pending-links", params(Agent),
    responses((status = 200, description = "Oldest first", body = Items<PendingLink>)))]
pub async fn pending_links(client: Client) -> Answer<Response> {
    let clock = client.engine.clock.clone();
    listed(&client, Part::LinksToBareNames, move |contents| {
        let pending = contents.links.into_iter().filter_map(|(link, made_ms)| {
            let (source_id, End::Name(target)) = (link.source.memory()?.to_string(), link.target)
            else {
                return None;
            };
            Some(PendingLink {
                agent_id: link.namespace,
                source_id,
                target: target.to_string(),
                created_at: clock.at(made_ms).to_string(),
            })
        });
        Items { items: pending.collect() }
    })
    .await
}

/// Get every memory, and the links between them
#[utoipa::path(get, path = "/api/v1/{agent}/graph", params(Agent),
    responses((status = 200, description = "The whole graph", body = Graph)))]
pub async fn graph(client: Client) -> Answer<Response> {
    listed(&client, Part::All, |Contents { memories, links, .. }| {
        let nodes = memories.into_iter().map(|(it, _)| Node {
            id: it.uid.to_string(),
            kind: kind_name(it.kind()),
            title: title(&it),
            status: status_name(Some(it.standing)),
            summary: it.full_text(),
            event_time: it.time.to_string(),
        });
        let edges = links.into_iter().filter_map(|(it, _)| {
            Some(GraphEdge {
                source: it.source.memory()?.into(),
                target: it.target.memory()?.into(),
                kind: it.relation,
                weight: it.weight,
            })
        });
        Graph { nodes: nodes.collect(), edges: edges.collect() }
    })
    .await
}

/// Count what is current
#[utoipa::path(get, path = "/api/v1/{agent}/stats", params(Agent),
    responses((status = 200, description = "The counts", body = Stats)))]
pub async fn stats(client: Client) -> Answer<Json<Stats>> {
    let [interest_points, wiki_pages, contradictions] =
        client.engine.counts(&client.caller).await?;
    Ok(Json(Stats { interest_points, wiki_pages, contradictions }))
}

/// List the tokens spent on the LLM, for all namespaces together
#[utoipa::path(get, path = "/api/v1/{agent}/usage", params(Agent,
    ("since" = Option<String>, Query, description = "From this date on"),
), responses((status = 200, description = "Oldest first", body = Usage)))]
pub async fn usage(client: Client) -> Answer<Json<Usage>> {
    client.require_whole_home()?;
    let since = client.value::<Date>("since").unwrap_or(jiff::civil::date(1970, 1, 1));
    let count = (client.engine.clock.now().day() - day_number(since) + 1).clamp(0, 36_500);
    let days = client.engine.days_of_usage(count as u32)?.into_iter().map(|it| Day {
        updated_at: format!("{}T00:00:00Z", it.date),
        date: it.date,
        input_tokens: it.usage.input_tokens,
        output_tokens: it.usage.output_tokens,
        cache_hit_tokens: it.usage.cached_tokens,
    });
    Ok(Json(Usage { days: days.collect() }))
}

/// A whole namespace is turned into JSON off the serving thread.
async fn listed<T: Serialize>(
    client: &Client,
    part: Part,
    shape: impl FnOnce(Contents) -> T + Send + 'static,
) -> Answer<Response> {
    Ok(client
        .engine
        .with_contents(&client.caller, part, |contents| Ok(Json(shape(contents)).into_response()))
        .await?)
}

fn keywords(memory: &Memory) -> Vec<String> {
    memory
        .keywords
        .split(',')
        .map(str::trim)
        .filter(|word| !word.is_empty())
        .map(String::from)
        .collect()
}
