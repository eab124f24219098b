//! What the buttons do. Each answers with a message, and a way back where there is one.

use std::collections::BTreeMap;

use axum::body::Body;
use maud::{Markup, html};
use memd_proto::command::{Add, Decision, Forget};

use super::parts::button;
use crate::engine::Step;
use crate::serve::http::client::{Client, read_body};
use crate::serve::http::refusal::{Answer, Refusal};
use crate::serve::render;
use crate::upkeep::Plan;
use crate::write::Saved;

/// A memory's 4 MiB, escaped.
const MAX_FORM_MIB: usize = 16;

pub async fn perform(client: Client, body: Body) -> Answer<Markup> {
    let form = serde_urlencoded::from_bytes(&read_body(body, MAX_FORM_MIB).await?);
    let mut form: BTreeMap<String, String> =
        form.map_err(|error| Refusal::bad(error.to_string()))?;
    // A browser sends every line break as CRLF.
    form.values_mut().for_each(|text| *text = text.replace("\r\n", "\n"));
    let (Client { engine, caller, .. }, id) = (&client, form.remove("id").unwrap_or_default());
    let undoable = |steps: Vec<Step>| {
        steps
            .first()
            .filter(|it| it.effects.iter().all(|it| it.text.is_some()))
            .map(|it| it.batch.to_string())
    };
    let (message, undo): (&str, _) = match client.given("action") {
        "add" => {
            let caller =
                engine.admit_remote(&caller.namespace, form.get("project").map(String::as_str))?;
            let added = engine
                .add(&caller, Add { fact: form.remove("text"), ..Add::default() })
                .await?
                .remove(0);
            if added.outcome == Saved::Added {
                ("Added", Some(added.id.into()))
            } else {
                ("That was known already", None)
            }
        }
        "edit" => match engine.amend(caller, id.clone(), form).await? {
            Saved::Unchanged => ("Nothing changed", None),
            _ => ("Saved", Some(id)),
        },
        "pin" => engine
            .set_pinned(caller, id, true)
            .await
            .map(|_| ("Pinned: it goes into every conversation that can see it", None))?,
        "unpin" => engine.set_pinned(caller, id, false).await.map(|_| ("Unpinned", None))?,
        "wrong" => ("It will not be injected again", undoable(engine.wrong(caller, id).await?)),
        "accept" => ("Accepted", undoable(engine.decide(caller, id, Decision::Accept).await?)),
        "reject" => ("Rejected", undoable(engine.decide(caller, id, Decision::Reject).await?)),
        "undo" => engine.undo(caller, Some(id)).await.map(|_| ("Undone", None))?,
        "forget" => {
            let forgotten =
                engine.forget(caller, Forget { ids: vec![id], ..Forget::default() }).await?;
            return Ok(
                html! { span data-then=(client.link("memories", &[])) { (render::forgotten(&forgotten).trim()) } },
            );
        }
        action => {
            return Ok(html! { span { (for_whole_home(&client, action, &id).await?.trim()) } });
        }
    };
    Ok(
        html! { span { (message) } @if let Some(id) = undo { (button(&client, "undo", &id, "Undo")) } },
    )
}

async fn for_whole_home(client: &Client, action: &str, id: &str) -> Answer<String> {
    client.require_whole_home()?;
    let engine = &client.engine;
    Ok(match action {
        "flush" => render::flushed(engine.flush().await?),
        "rehearse" | "optimize" => {
            render::report(&engine.optimize(Plan::whole(action == "rehearse")).await?)
                .replace("--apply", "“Optimize now”")
        }
        "snapshot" => format!("Took the snapshot {}", engine.take_snapshot().await?.name),
        "restore" => render::restored(&engine.restore(id).await?),
        _ => return Err(Refusal::no_route().await),
    })
}
