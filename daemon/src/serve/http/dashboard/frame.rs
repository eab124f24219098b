//! What surrounds every view.

use maud::{Markup, html};

use super::parts::address;
use crate::serve::http::client::Client;
use crate::serve::http::refusal::Answer;

/// In the order of their number keys.
const VIEWS: [(&str, &str); 8] = [
    ("search", "Search"),
    ("memories", "Memories"),
    ("graph", "Graph"),
    ("injections", "Injected"),
    ("review", "Review"),
    ("history", "History"),
    ("queue", "Queue"),
    ("upkeep", "Upkeep"),
];

/// `open` names the view that is marked in the menu.
pub fn frame(
    client: &Client,
    open: &str,
    title: &str,
    lead: &str,
    content: Markup,
) -> Answer<Markup> {
    let Client { engine, caller, grant, .. } = client;
    let (in_review, warnings) = (
        engine.review_count(caller)?,
        if grant.namespace.is_none() { engine.all_warnings(caller)? } else { Vec::new() },
    );
    let mut namespaces =
        grant.namespace.clone().map_or_else(|| engine.namespaces(), |own| [own].into());
    namespaces.insert(caller.namespace.clone());
    let views = VIEWS.iter().filter(|(view, _)| *view != "upkeep" || grant.namespace.is_none());
    Ok(html! {
        aside {
            a.brand href=(client.link("search", &[])) { "memd" }
            @if namespaces.len() > 1 {
                select #namespace aria-label="Namespace" {
                    @for name in &namespaces {
                        option value=(address(name, "search", &[])) selected[*name == caller.namespace] { (name) }
                    }
                }
            }
            nav aria-label="Views" {
                @for (key, (view, name)) in (1..).zip(views) {
                    a href=(client.link(view, &[])) data-key=(key) aria-current=[(*view == open).then_some("page")] {
                        (name)
                        @if *view == "review" && in_review > 0 { span.count { (in_review) } }
                        kbd aria-hidden="true" { (key) }
                    }
                }
            }
            footer {
                p { kbd { "/" } " search " kbd { "j" } kbd { "k" } " move" }
                button #theme type="button" { "Light / dark" }
                button #sign-out type="button" { "Sign out" }
            }
        }
        main tabindex="-1" data-title=(title) {
            @for warning in &warnings { p.warning role="alert" { (warning) } }
            header { h1 { (title) } @if !lead.is_empty() { p { (lead) } } }
            (content)
        }
    })
}
