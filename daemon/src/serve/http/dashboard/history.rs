//! The log, its merges, and what waits for a decision.

use maud::{Markup, html};
use memd_proto::command::Log;

use super::frame::frame;
use super::parts::{PAGE_ITEMS, button, card, choice, empty, guarded_button, pager, steps};
use crate::engine::{Matter, Question};
use crate::serve::http::client::Client;
use crate::serve::http::refusal::Answer;

pub async fn view(client: Client) -> Answer<Markup> {
    let (Client { engine, caller, .. }, is_of_merges) = (&client, client.given("show") == "merges");
    let log = Log { limit: PAGE_ITEMS + 1, offset: client.offset(), all_projects: true };
    let mut changes = if is_of_merges {
        engine.merges(caller, &log).await?
    } else {
        engine.log(caller, &log).await?
    };
    let pager = pager(&client, "history", &["show"], &mut changes);
    let content = html! {
        form.filters data-live=(client.link("history", &[])) { (choice(&client, "show", "All changes", [("merges", "Merges")])) }
        div #results {
            (steps(&client, &changes))
            @if changes.is_empty() && is_of_merges { (empty("Nothing has been merged", html! { "Upkeep merges memories that say the same, and gives its reasons here." })) }
            @else if changes.is_empty() { (empty("Nothing has changed yet", html! { "Whatever is added, replaced or merged will be listed here." })) }
            (pager)
        }
    };
    frame(
        &client,
        "history",
        "History",
        "Every change, with its reason. All but forgetting can be undone.",
        content,
    )
}

pub async fn review(client: Client) -> Answer<Markup> {
    let mut questions: Vec<_> =
        client.engine.review(&client.caller)?.into_iter().skip(client.offset() as usize).collect();
    let pager = pager(&client, "review", &[], &mut questions);
    let content = html! {
        @for question in &questions { (ask(&client, question)) }
        @if questions.is_empty() {
            (empty("Nothing waits for you", html! { "Contradictions come here, and changes to protected memories that you did not make yourself." }))
        }
        (pager)
    };
    frame(&client, "review", "Review", "What memd won't decide on its own.", content)
}

fn ask(client: &Client, question: &Question) -> Markup {
    let (heading, relation, accept, reject) = match question.matter {
        Matter::Change => {
            ("A change to a protected memory", "would replace", "Apply it", "Reject it")
        }
        Matter::Merge => ("A merge", "would replace", "Merge them", "Keep them apart"),
        Matter::Forget => ("An agent asks to forget this", "", "Erase it", "Keep it"),
        Matter::Contradiction => {
            ("A contradiction", "can't be true beside", "The first is right", "The first is wrong")
        }
    };
    let (id, warning) = (
        question.memory.id.to_string(),
        (question.matter == Matter::Forget).then_some("Erase it for good? This can't be undone."),
    );
    html! {
        section.question {
            h2 { (heading) }
            (card(client, &question.memory))
            @for evidence in question.evidence.iter().take(3) { blockquote dir="auto" { (evidence.quote) } }
            @if let Some(rationale) = &question.rationale { blockquote dir="auto" { (rationale) } }
            @if !question.against.is_empty() { p.quiet { (relation) } }
            @for other in &question.against { (card(client, other)) }
            div.controls { (guarded_button(client, "accept", &id, accept, warning)) (button(client, "reject", &id, reject)) }
        }
    }
}
