//! `recall` and `search`.

use axum::Json;
use memd_proto::command::{Filters, Prefetch, Search};
use serde::Serialize;
use utoipa::ToSchema;

use super::shapes::{
    Evidence, Freshness, Items, Reference, Reliability, kind_name, status_name, title_of,
};
use super::{Agent, InProject};
use crate::engine::{Missing, Shown, block};
use crate::model::Moment;
use crate::serve::http::client::Client;
use crate::serve::http::refusal::{Answer, Refusal};
use crate::text::clipped;

const MAX_BODY_BYTES: usize = 4000;
const MAX_HITS: u32 = 100;
const MAX_SUCCESSORS: usize = 100;

#[derive(Serialize, ToSchema)]
pub struct Recalled {
    /// What `memctl prefetch` prints; empty if nothing fits.
    memory_context: String,
}

#[derive(Serialize, ToSchema)]
pub struct Hit {
    /// interest_point, wiki_page or turn
    kind: &'static str,
    id: String,
    title: String,
    body_md: String,
    /// active, superseded or archived
    status: &'static str,
    subjective: bool,
    /// The namespace that shares it, if that is another.
    #[serde(skip_serializing_if = "Option::is_none")]
    agent: Option<String>,
    evidence: Vec<Evidence>,
    reliability: Reliability,
    freshness: Freshness,
    outlinks: Option<Vec<Reference>>,
    backlinks: Option<Vec<Reference>>,
    /// What holds now in its place.
    #[serde(skip_serializing_if = "Option::is_none")]
    replacement: Option<Replacement>,
}

#[derive(Serialize, ToSchema)]
pub struct Replacement {
    kind: &'static str,
    id: String,
    title: String,
    status: &'static str,
}

/// Get what would be injected for a prompt
#[utoipa::path(get, path = "/api/v1/{agent}/recall", params(Agent, InProject,
    ("query" = String, Query, description = "The prompt", min_length = 1),
    ("after" = Option<String>, Query, description = "From this date or time on"),
    ("before" = Option<String>, Query, description = "Earlier than this"),
    ("days" = Option<String>, Query, description = "From the last so many days"),
), responses((status = 200, description = "The block to inject", body = Recalled)))]
pub async fn recall(client: Client) -> Answer<Json<Recalled>> {
    let query = client.text("query").ok_or_else(|| Refusal::bad("`query` is missing"))?;
    let prefetch =
        Prefetch { query: vec![query.into()], filters: filters(&client), ..Prefetch::default() };
    Ok(Json(Recalled {
        memory_context: block(&client.engine.recall(&client.caller, prefetch).await?),
    }))
}

/// Find records by words, or open one by its id, with its links
#[utoipa::path(get, path = "/api/v1/{agent}/search", params(Agent, InProject,
    ("query" = Option<String>, Query, description = "Plain text; it or `id` is needed"),
    ("id" = Option<String>, Query, description = "An id or a name, which goes before `query`"),
    ("top_k" = Option<String>, Query, description = "How many: 3 if not given, 100 at most"),
    ("after" = Option<String>, Query, description = "From this date or time on"),
    ("before" = Option<String>, Query, description = "Earlier than this"),
    ("days" = Option<String>, Query, description = "From the last so many days"),
), responses((status = 200, description = "Best first", body = Items<Hit>)))]
pub async fn search(client: Client) -> Answer<Json<Items<Hit>>> {
    let Client { engine, caller, .. } = &client;
    let wanted = match (client.text("id"), client.text("query")) {
        (Some(id), _) => vec![(id.to_owned(), None)],
        (None, Some(query)) => {
            let limit = client.value("top_k").filter(|&count| count > 0).unwrap_or(3).min(MAX_HITS);
            let search = Search {
                query: vec![query.into()],
                limit,
                filters: filters(&client),
                ..Search::default()
            };
            engine
                .search(caller, &search)?
                .into_iter()
                .map(|found| (found.id.to_string(), Some(found.text)))
                .collect()
        }
        (None, None) => return Err(Refusal::bad("give `query` or `id`")),
    };
    let mut items = Vec::new();
    for (id, best_passage) in wanted {
        items.extend(
            open(&client, &id)?.map(|shown| hit(&client, shown, best_passage)).transpose()?,
        );
    }
    Ok(Json(Items { items }))
}

fn filters(client: &Client) -> Filters {
    // A `+` that was not escaped has become a space.
    let time = |name| {
        let spellings = client.text(name).map(|text| [text.into(), text.replace(' ', "+")]);
        spellings?
            .into_iter()
            .find(|text: &String| Moment::parse(text, &client.engine.clock.zone).is_ok())
    };
    Filters {
        after: time("after"),
        before: time("before"),
        days: client.value("days").filter(|&days| days > 0),
        ..Filters::default()
    }
}

fn open(client: &Client, id: &str) -> Answer<Option<Shown>> {
    match client.engine.show(&client.caller, id) {
        Err(error) if error.is::<Missing>() => Ok(None),
        shown => Ok(Some(shown?)),
    }
}

fn hit(client: &Client, shown: Shown, best_passage: Option<String>) -> Answer<Hit> {
    let (mut next, mut latest) = (shown.successor, None);
    for _ in 0..MAX_SUCCESSORS {
        let Some(successor) = next.map(|uid| open(client, &uid.to_string())).transpose()?.flatten()
        else {
            break;
        };
        (next, latest) = (successor.successor, Some(successor.found));
    }
    let (found, evidence) = (&shown.found, Evidence::list(&shown.evidence, shown.found.time));
    let is_contested = found.wrong || !found.contradicts.is_empty();
    let confidence =
        found.confidence.unwrap_or(if found.origin.is_users_word() { 0.9 } else { 0.6 });
    Ok(Hit {
        kind: kind_name(found.kind),
        id: found.id.to_string(),
        title: title_of(found),
        body_md: match best_passage.filter(|_| found.text.len() > MAX_BODY_BYTES) {
            Some(passage) => passage,
            None => clipped(&found.text, MAX_BODY_BYTES).into_owned(),
        },
        status: status_name(found.standing),
        subjective: found.opinion,
        agent: found.from.clone(),
        reliability: Reliability::new(confidence, found.origin, is_contested, evidence.clone()),
        evidence,
        freshness: Freshness::new(found.time, client.engine.clock.now()),
        outlinks: Reference::list(&shown.outlinks),
        backlinks: Reference::list(&shown.backlinks),
        replacement: latest.map(|it| Replacement {
            kind: kind_name(it.kind),
            id: it.id.to_string(),
            title: title_of(&it),
            status: status_name(it.standing),
        }),
    })
}
