//! Search as you type, beside what the same words would have injected.

use std::time::Instant;

use maud::{Markup, html};
use memd_proto::command::{Filters, List, Prefetch, Search};

use super::frame::frame;
use super::parts::{card, empty, figure, kind_choice, project_choice};
use crate::engine::{Found, block};
use crate::model::Kind;
use crate::serve::http::client::Client;
use crate::serve::http::refusal::Answer;
use crate::serve::render::counted;
use crate::text::token_estimate;

const HITS: u32 = 20;
const LATEST: u32 = 6;

pub async fn view(client: Client) -> Answer<Markup> {
    let results = match client.text("q") {
        Some(query) => results(&client, query)?,
        None => welcome(&client).await?,
    };
    let content = html! {
        form.filters role="search" data-live=(client.link("search", &[])) {
            input #query name="q" type="search" value=(client.given("q")) placeholder="Ask as you would ask your agent" aria-label="Search" autocomplete="off";
            (project_choice(&client)?)
            (kind_choice(&client, "Any kind", Kind::ALL))
        }
        div #results { (results) }
    };
    frame(&client, "search", "Search", "", content)
}

pub fn filters(client: &Client) -> Filters {
    let (kind, category) =
        (client.text("kind").map(String::from), client.text("category").map(String::from));
    Filters {
        kind: Vec::from_iter(kind),
        category,
        all_projects: client.caller.project.is_none(),
        ..Filters::default()
    }
}

fn results(client: &Client, query: &str) -> Answer<Markup> {
    let search = Search {
        query: vec![query.into()],
        limit: HITS,
        explain: true,
        filters: filters(client),
        ..Search::default()
    };
    let began = Instant::now();
    let hits = client.engine.search(&client.caller, &search)?;
    let took_ms = began.elapsed().as_secs_f64() * 1000.0;
    Ok(html! {
        div.columns {
            section aria-label="Hits" {
                h2 { (counted(hits.len() as u64, "hit")) span.quiet #latency { (format!(" in {took_ms:.2} ms")) } }
                @for found in &hits { (card(client, found)) }
                @if hits.is_empty() { (empty("Nothing matches", html! { "Try other words, or take a filter off." })) }
            }
            (preview(client, query, hits.first())?)
        }
    })
}

/// A prompt is always made somewhere: with no project chosen, where the best hit is from.
fn preview(client: &Client, query: &str, best: Option<&Found>) -> Answer<Markup> {
    let caller = match best
        .and_then(|found| found.project_uid)
        .filter(|_| client.caller.project.is_none())
    {
        Some(project) => {
            client.engine.admit_remote(&client.caller.namespace, Some(&project.short()))?
        }
        None => client.caller.clone(),
    };
    let injected = block(
        &client
            .engine
            .prefetch(&caller, &Prefetch { query: vec![query.into()], ..Prefetch::default() })?,
    );
    Ok(html! {
        section #preview aria-label="What would be injected" {
            h2 { "Would be injected" }
            p.quiet {
                @match &caller.project { Some(project) => { "In " (project.name) }, None => "Outside any project" }
                @if injected.is_empty() { ": nothing. No hit fits well enough, so the agent is left alone." }
                @else { ", as about " (token_estimate(&injected)) " tokens:" }
            }
            @if !injected.is_empty() { pre { (injected) } }
        }
    })
}

async fn welcome(client: &Client) -> Answer<Markup> {
    let (memories, turns) = client.engine.sizes(&client.caller);
    let latest = client
        .engine
        .list(
            &client.caller,
            &List { limit: Some(LATEST), filters: filters(client), ..List::default() },
        )
        .await?;
    Ok(html! {
        @if memories + turns == 0 {
            (empty("Nothing is remembered yet", html! {
                "Run " code { "memctl setup" } " and talk to your agent, or " a href=(client.link("memories", &[])) { "add a fact" } " yourself."
            }))
        } @else {
            div.figures {
                a href=(client.link("memories", &[])) { b { (figure(memories)) } "memories" }
                a href=(client.link("memories", &[("kind", "turn")])) { b { (figure(turns)) } "turns" }
            }
            @if !latest.is_empty() { h2 { "Lately" } }
            @for found in &latest { (card(client, found)) }
        }
    })
}
