//! The reply of interest-memory's `graph` route.

use anyhow::{Context, Result, anyhow, ensure};
use foldhash::HashMap;
use memd_proto::redact::Redacted;
use serde_json::Value;

use super::field;
use super::foreign::Foreign;
use crate::config::Clock;
use crate::model::{Details, Edge, End, Link, Memory, Moment, Standing, page_name};

const PAGE_KINDS: [&str; 6] = ["wiki_page", "page", "entity", "concept", "synthesis", "source"];

pub(super) fn is_graph(json: &Value) -> bool {
    field(json, &["nodes"]).is_array()
}

pub(super) fn read(graph: &Value, namespace: &str, clock: &Clock) -> Result<Foreign> {
    let list = |name| field(graph, &[name]).as_array().into_iter().flatten().zip(1..);
    let (mut foreign, mut places) = (Foreign::default(), HashMap::default());
    for (node, number) in list("nodes") {
        let (id, memory) =
            memory_of(node, namespace, clock).with_context(|| format!("node {number}"))?;
        places.insert(id, foreign.memories.len());
        foreign.memories.push((None, memory));
    }
    for (edge, _) in list("edges") {
        let [Some(&from), Some(&to)] = ["source", "target"].map(|end| places.get(&text(edge, end)))
        else {
            continue;
        };
        let ([source, target], relation) =
            ([from, to].map(|at| foreign.memories[at].1.uid), text(edge, "kind"));
        let link = match Edge::parse(&relation) {
            // They are stored both ways there.
            Some(Edge::Contradicts) => Link::new(
                namespace,
                None,
                End::Memory(source.min(target)),
                Edge::Contradicts.name(),
                End::Memory(source.max(target)),
            ),
            Some(edge) => {
                Link::new(namespace, None, End::Memory(source), edge.name(), End::Memory(target))
            }
            None => Link::normalised(
                namespace,
                None,
                End::Memory(source),
                &relation,
                End::Memory(target),
            ),
        };
        let (until, old) = (foreign.memories[to].1.time, &mut foreign.memories[from].1);
        if link.edge() == Some(Edge::Sequel) && !old.is_current() {
            (old.standing, old.successor, old.until) =
                (Standing::Superseded, Some(target), Some(until));
        }
        foreign
            .links
            .push(Link { weight: field(edge, &["weight"]).as_f64().unwrap_or(1.0) as f32, ..link });
    }
    Ok(foreign)
}

fn memory_of(node: &Value, namespace: &str, clock: &Clock) -> Result<(String, Memory)> {
    let first =
        |keys: &[&str]| keys.iter().map(|key| text(node, key)).find(|text| !text.is_empty());
    let (id, title, body) = (
        text(node, "id"),
        first(&["title", "name"]).unwrap_or_default(),
        first(&["body_md", "summary"]).unwrap_or_default(),
    );
    ensure!(!id.is_empty() && title.len() + body.len() > 0, "it needs an `id` and a `title`");
    // Go writes the year 1 for no date.
    let dates =
        ["event_time", "updated_at", "last_seen_at", "created_at"].map(|key| text(node, key));
    let date = dates.iter().find(|date| !date.is_empty() && !date.starts_with("0001"));
    let time = date
        .map_or(Ok(clock.now()), |date| Moment::parse(date, &clock.zone))
        .map_err(|cause| anyhow!(cause))?;
    let is_page = PAGE_KINDS.contains(&&*text(node, "kind").to_lowercase());
    let details =
        if is_page { Details::Page { title: Redacted::new(&title) } } else { Details::Fact };
    let statement = match body.is_empty() {
        true => title.clone(),
        false if is_page || body.starts_with(title.trim_end_matches('…')) => body,
        false => format!("{title}: {body}"),
    };
    let is_retired = matches!(&*text(node, "status").to_lowercase(), "superseded" | "archived");
    let memory = Memory {
        name: is_page.then(|| Redacted::new(&page_name(&title))),
        standing: if is_retired { Standing::Archived } else { Standing::Current },
        is_opinion: *field(node, &["subjective"]) == true,
        ..Foreign::memory(namespace, &["interest-memory", &id], details, &statement, time)
    };
    Ok((id, memory))
}

fn text(object: &Value, name: &str) -> String {
    match field(object, &[name]) {
        Value::Number(number) => number.to_string(),
        value => value.as_str().unwrap_or_default().trim().into(),
    }
}
