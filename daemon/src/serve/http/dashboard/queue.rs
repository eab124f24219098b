//! What waits for the LLM, and what it has cost.

use maud::{Markup, html};

use super::frame::frame;
use super::parts::{button, empty, figure};
use crate::config::Llm;
use crate::engine::{Day, Queued};
use crate::serve::http::client::Client;
use crate::serve::http::refusal::Answer;
use crate::text::clipped;

const SHOWN: usize = 20;
const DAYS: u32 = 30;

pub async fn view(client: Client) -> Answer<Markup> {
    let (Client { engine, caller, grant, .. }, config) = (&client, client.engine.config());
    let (llm, is_owner) =
        (config.llm(&caller.namespace).map(Llm::destination), grant.namespace.is_none());
    let (count, queue) = engine.queue(caller, SHOWN).await?;
    let content = html! {
        div #results data-refresh {
            @if llm.is_none() {
                p.note { "No LLM is chosen, so turns are kept and recalled but not distilled. " code { "memctl setup --llm claude" } " chooses one." }
            }
            @if queue.is_empty() { (empty("Nothing is waiting", html! { "A conversation comes here with its first turn, and is distilled once it has gone quiet." })) }
            @else {
                table.card.rows {
                    tr { th { "Conversation" } th.number { "Turns" } th { "Next pass" } }
                    @for Queued { conversation, turns, due_ms, is_at_work, failure } in &queue {
                        tr {
                            td { span.badge { (conversation.host) } " " (clipped(&conversation.name, 40)) @if let Some(cause) = failure { p.warning { (cause) } } }
                            td.number { (figure(turns)) }
                            td {
                                @if llm.is_none() { span.quiet { "needs an LLM" } } @else if *is_at_work { "now" }
                                @else { time data-in-ms=((due_ms - engine.clock.now_ms()).max(0)) {} }
                            }
                        }
                    }
                }
                div.controls {
                    @if llm.is_some() && is_owner { (button(&client, "flush", "", "Distil now")) }
                    @if count > SHOWN { span.quiet { "and " (figure(count - SHOWN)) " more" } }
                }
            }
            @if is_owner { (spending(&engine.days_of_usage(DAYS)?, config.distil.daily_tokens)) }
        }
    };
    let lead =
        llm.filter(|_| is_owner).map(|llm| format!("Quiet conversations are distilled by {llm}."));
    frame(&client, "queue", "Queue", &lead.unwrap_or_default(), content)
}

fn spending(days: &[Day], daily_cap: u32) -> Markup {
    html! {
        h2 { "Spending " span.quiet { "in tokens, of " (figure(daily_cap)) " a day" } }
        @if days.is_empty() { p.quiet { "Nothing has been spent or injected in the last " (DAYS) " days." } }
        @else {
            table.card.rows {
                tr { th { "Day" } th.wide { "Of the cap" } th.number { "Spent" } th.number { "Calls" } th.number { "Injected" } }
                @for Day { date, usage } in days.iter().rev() {
                    tr {
                        td { time { (date) } }
                        td.wide { progress value=(usage.spent()) max=(daily_cap.max(1)) {} }
                        @for number in [usage.spent(), usage.calls, usage.injected_tokens] { td.number { (figure(number)) } }
                    }
                }
            }
        }
    }
}
