//! What went into each recent prompt, and why.

use maud::{Markup, html};

use super::frame::frame;
use super::parts::{card, empty};
use crate::engine::Injection;
use crate::serve::http::client::Client;
use crate::serve::http::refusal::Answer;
use crate::serve::render::minute;

pub async fn view(client: Client) -> Answer<Markup> {
    let injections = client.engine.recent_injections(&client.caller).await?;
    let content = html! {
        @for Injection { time, door, prompt, was_trivial, found } in &injections {
            section.question {
                span.meta { span.badge { (door) } span { (minute(*time)) } }
                @match prompt {
                    Some(prompt) => h2.prompt dir="auto" { (prompt) },
                    None => h2.prompt.quiet { "A start, a failed tool, or a prompt that is not kept" },
                }
                @for found in found { (card(&client, found)) }
                @if *was_trivial { p.quiet { "Nothing: the prompt needs no memory." } }
                @else if found.is_empty() { p.quiet { "Nothing: no memory fitted that the conversation did not have already." } }
            }
        }
        @if injections.is_empty() {
            (empty("No prompt since the daemon started", html! { "Talk to your agent and come back. If this stays empty, run " code { "memctl doctor" } "." }))
        }
    };
    frame(
        &client,
        "injections",
        "Injected",
        "What your latest prompts were given, and why.",
        content,
    )
}
