//! Optimizing, and the snapshots.

use maud::{Markup, html};

use super::frame::frame;
use super::parts::{button, empty, guarded_button};
use crate::serve::http::client::Client;
use crate::serve::http::refusal::Answer;

const RESTORE_QUESTION: &str = "Set the memories of every namespace back to this snapshot? The present state gets a snapshot first.";

pub async fn view(client: Client) -> Answer<Markup> {
    client.require_whole_home()?;
    let snapshots = client.engine.snapshots();
    let content = html! {
        div.card.whole {
            p { "Upkeep takes a snapshot, ages episodes, merges what says the same, and rebuilds the index. It runs each night at 04:30." }
            div.controls {
                (button(&client, "rehearse", "", "What would it do?"))
                (button(&client, "optimize", "", "Optimize now"))
                a.button href=(client.link("history", &[("show", "merges")])) { "Past merges" }
            }
        }
        h2 { "Snapshots" }
        @if snapshots.is_empty() { (empty("No snapshot yet", html! { "The first is taken tonight, or when you ask." })) }
        @else {
            table.card.rows { @for snapshot in snapshots.iter().rev() {
                tr {
                    td { (snapshot.name) }
                    td.number { (format!("{:.1} MB", snapshot.bytes as f64 / 1e6)) }
                    td.number { (guarded_button(&client, "restore", &snapshot.name, "Restore", Some(RESTORE_QUESTION))) }
                }
            } }
        }
        div.controls { (button(&client, "snapshot", "", "Take a snapshot")) }
    };
    frame(&client, "upkeep", "Upkeep", "For all namespaces together.", content)
}
