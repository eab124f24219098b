//! Every kind of record, newest first.

use std::collections::BTreeSet;

use maud::{Markup, html};
use memd_proto::command::List;

use super::frame::frame;
use super::parts::{PAGE_ITEMS, card, choice, empty, kind_choice, pager, project_choice};
use super::search::filters;
use crate::model::{Age, Kind, Standing, taxonomy};
use crate::serve::http::client::Client;
use crate::serve::http::refusal::Answer;

const FILTERS: [&str; 4] = ["kind", "status", "category", "project"];
pub const STATUSES: [&str; 6] =
    ["active", "cooling", "historic", "resolved", "superseded", "archived"];

pub async fn view(client: Client) -> Answer<Markup> {
    let (Client { engine, caller, .. }, status, offset) =
        (&client, client.given("status"), client.offset());
    let list = List {
        offset,
        limit: Some(PAGE_ITEMS + 1),
        pinned: status == "pinned",
        filters: filters(&client),
    };
    let mut found = match Standing::parse(status) {
        Some(standing) => engine.list_retired(caller, standing, &list).await?,
        None => engine.list_of_age(caller, &list, Age::parse(status)).await?,
    };
    let pager = pager(&client, "memories", &FILTERS, &mut found);
    let categories: BTreeSet<_> =
        Kind::MEMORIES.iter().flat_map(|&kind| taxonomy::categories(kind)).collect();
    let content = html! {
        form.filters data-live=(client.link("memories", &[])) {
            (kind_choice(&client, "All memories", Kind::ALL))
            (choice(&client, "status", "Current", ["pinned"].iter().chain(&STATUSES).map(|&it| (it, it))))
            (choice(&client, "category", "Any category", categories.iter().map(|&&it| (it, it))))
            (project_choice(&client)?)
        }
        div #results {
            @if !client.grant.read_only {
                form.add data-post=(client.action("add")) {
                    input type="hidden" name="project" value=(client.given("project"));
                    input name="text" aria-label="A new fact" autocomplete="off" required
                        placeholder=(caller.project.as_ref().map_or("Add a fact for everywhere".into(), |it| format!("Add a fact for {}", it.name)));
                    button.primary { "Add" }
                }
            }
            @for found in &found { (card(&client, found)) }
            @if found.is_empty() && FILTERS.iter().any(|name| client.text(name).is_some()) {
                (empty("None of these", html! { a href=(client.link("memories", &[])) { "Take the filters off" } }))
            } @else if found.is_empty() {
                (empty("No memories yet", html! {
                    "They are distilled once an LLM is chosen, or added by hand. What was said is kept in any case: see the "
                    a href=(client.link("memories", &[("kind", "turn")])) { "turns" } "."
                }))
            }
            (pager)
        }
    };
    frame(&client, "memories", "Memories", "", content)
}
