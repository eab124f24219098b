//! One memory or turn: its text, what it rests on, its links and its history.

use maud::{Markup, html};

use super::frame::frame;
use super::parts::{badges, button, guarded_button, steps};
use crate::engine::{Found, Neighbour, Shown};
use crate::model::{Evidence, Kind, Memory, page_name, taxonomy};
use crate::serve::http::client::Client;
use crate::serve::http::refusal::Answer;
use crate::text::clipped;

const MAX_QUOTES: usize = 8;
const MAX_LINKS: usize = 100;
const MAX_STEPS: usize = 40;
/// Of a quoted turn, on each side of the quote.
const CONTEXT_BYTES: usize = 300;
const FORGET_QUESTION: &str = "Erase it for good, with the sentences that it quotes and all that was made of it? This can't be undone.";

pub async fn view(client: Client) -> Answer<Markup> {
    let Client { engine, caller, .. } = &client;
    let shown = engine.show(caller, client.given("id"))?;
    let (found, id) = (&shown.found, shown.found.id.to_string());
    let is_own = found.from.is_none();
    let memory =
        (is_own && found.kind != Kind::Turn).then(|| engine.memory(caller, &id)).transpose()?;
    let mut changes = engine.why(caller, &id)?.changes;
    changes.reverse();
    changes.truncate(MAX_STEPS);
    let content = html! {
        article.card.whole {
            (badges(found))
            @if let Some(successor) = shown.successor { p.warning { "This has been replaced. " a href=(client.link_to(successor)) { "See what holds now" } } }
            p.text #text dir="auto" { (with_page_links(&client, memory.as_ref().map_or(&found.text, |it| &it.text), &shown.outlinks)) }
            dl {
                @for (label, text) in memory.iter().flat_map(|it| it.details.fields()) { dt { (label) } dd.text dir="auto" { (text) } }
                @if !shown.keywords.is_empty() { dt { "keywords" } dd { (shown.keywords) } }
                @if let Some(confidence) = found.confidence { dt { "confidence" } dd { (format!("{confidence:.2}")) } }
                @for call in &shown.tools { dt { (call.tool) } dd { code { (call.target) } @if let Some(error) = &call.error { " failed: " (error) } } }
                dt { "id" } dd { code { (found.id.short()) } }
            }
            @if is_own { (controls(&client, found, memory.as_ref())) }
        }
        @if !shown.surroundings.is_empty() { h2 { "In its conversation" } (conversation(&client, &shown, "")) }
        @if !shown.evidence.is_empty() { h2 { "Evidence" } }
        @for evidence in shown.evidence.iter().rev().take(MAX_QUOTES) { (quote(&client, evidence)) }
        @if shown.outlinks.len() + shown.backlinks.len() > 0 {
            h2 { "Links " a.quiet href=(client.link("graph", &[("focus", &id)])) { "Show in the graph" } }
            ul.card.links {
                @for it in shown.outlinks.iter().take(MAX_LINKS) { li { "This " span.badge { (it.relation) } " " (neighbour(&client, it)) } }
                @for it in shown.backlinks.iter().take(MAX_LINKS) { li { (neighbour(&client, it)) " " span.badge { (it.relation) } " this" } }
            }
        }
        @if !changes.is_empty() { h2 { "History" } (steps(&client, &changes)) }
    };
    let name = found.name.as_deref().filter(|_| found.kind != Kind::Summary);
    frame(
        &client,
        "memories",
        &name.map_or_else(
            || format!("A {}", found.kind.name()).replace("A e", "An e"),
            |it| clipped(it, 100).into(),
        ),
        "",
        content,
    )
}

fn controls(client: &Client, found: &Found, memory: Option<&Memory>) -> Markup {
    let (id, current) =
        (found.id.to_string(), memory.filter(|it| it.is_current() && !client.grant.read_only));
    html! {
        div.controls {
            @if current.is_some() { (button(client, if found.pinned { "unpin" } else { "pin" }, &id, if found.pinned { "Unpin" } else { "Pin" })) }
            @if !found.wrong { (button(client, "wrong", &id, "It's wrong")) }
            (guarded_button(client, "forget", &id, "Forget", Some(FORGET_QUESTION)))
        }
        @if let Some(memory) = current {
            details.edit {
                summary { "Edit" }
                form data-post=(client.action("edit")) {
                    input type="hidden" name="id" value=(id);
                    label { "text" textarea name="text" rows="4" dir="auto" required { (memory.text) } }
                    @for (label, text) in memory.details.all_fields() { label { (label) textarea name=(label) rows="1" dir="auto" { (text) } } }
                    label { "category" select name="category" {
                        @for category in taxonomy::categories(memory.kind()) { option selected[*category == memory.category] { (category) } }
                    } }
                    button.primary { "Save" }
                }
            }
        }
    }
}

/// `[[Name]]` becomes a link if there is such a page. Nothing else in a text is ever markup.
fn with_page_links(client: &Client, text: &str, links: &[Neighbour]) -> Markup {
    let mut pieces = text.split("[[");
    let page = |name: &str| links.iter().find(|link| link.name == page_name(name))?.id;
    html! {
        (pieces.next().unwrap_or_default())
        @for piece in pieces {
            @match piece.split_once("]]").and_then(|(name, rest)| Some((page(name)?, name, rest))) {
                Some((page, name, rest)) => { a href=(client.link_to(page)) { (name) } (rest) },
                None => { "[[" (piece) },
            }
        }
    }
}

fn quote(client: &Client, evidence: &Evidence) -> Markup {
    match client.engine.show(&client.caller, &evidence.turn.to_string()) {
        Ok(turn) => conversation(client, &turn, &evidence.quote),
        Err(_) => {
            html! { div.card { blockquote dir="auto" { (evidence.quote) } p.quiet { "Its conversation is no longer kept." } } }
        }
    }
}

fn conversation(client: &Client, turn: &Shown, quote: &str) -> Markup {
    let (before, after) = turn.surroundings.split_at(turn.turns_before);
    let said = |found: &Found, text: Markup| {
        html! {
            a.open.said.{ "by-" (found.origin.name()) }.here[found.id == turn.found.id] href=(client.link_to(found.id)) {
                span.meta { span { (found.speaker.as_deref().unwrap_or(found.origin.name())) } span { (found.time.date()) } }
                span.text dir="auto" { (text) }
            }
        }
    };
    let own = match turn.found.text.split_once(quote).filter(|_| !quote.is_empty()) {
        Some((head, tail)) => {
            let start = head.ceil_char_boundary(head.len().saturating_sub(CONTEXT_BYTES));
            html! { @if start > 0 { "…" } (head[start..]) mark { (quote) } (clipped(tail, CONTEXT_BYTES)) }
        }
        None => html! { (clipped(&turn.found.text, 2 * CONTEXT_BYTES)) },
    };
    html! {
        div.card.conversation {
            @for found in before { (said(found, html! { (found.text) })) }
            (said(&turn.found, own))
            @for found in after { (said(found, html! { (found.text) })) }
        }
    }
}

fn neighbour(client: &Client, it: &Neighbour) -> Markup {
    match it.id {
        Some(id) => {
            html! { a.open dir="auto" href=(client.link_to(id)) { (it.text.as_deref().filter(|_| it.kind != Some(Kind::Page)).unwrap_or(&it.name)) } }
        }
        None => html! { span.quiet { (it.name) " (no memory yet)" } },
    }
}
