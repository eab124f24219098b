//! The pieces that several views are made of.

use maud::{Markup, html};

use crate::engine::{Effect, Found, Step};
use crate::model::{Kind, Uid};
use crate::serve::http::client::Client;
use crate::serve::http::refusal::Answer;
use crate::serve::render::minute;
use crate::text::clipped;

pub const PAGE_ITEMS: u32 = 40;
const CARD_BYTES: usize = 600;

/// Parameters that are empty are left out.
pub fn address(namespace: &str, view: &str, parameters: &[(&str, &str)]) -> String {
    let given: Vec<_> = parameters.iter().filter(|(_, value)| !value.is_empty()).collect();
    let query = serde_urlencoded::to_string(given).unwrap_or_default();
    let namespace =
        percent_encoding::utf8_percent_encode(namespace, percent_encoding::NON_ALPHANUMERIC);
    format!("#/{namespace}/{view}{}{query}", if query.is_empty() { "" } else { "?" })
}

impl Client {
    pub(super) fn link(&self, view: &str, parameters: &[(&str, &str)]) -> String {
        address(&self.caller.namespace, view, parameters)
    }

    pub(super) fn link_to(&self, record: Uid) -> String {
        self.link(&format!("record/{record}"), &[])
    }

    pub(super) fn action(&self, action: &str) -> String {
        self.link(&format!("do/{action}"), &[])
    }

    pub(super) fn given(&self, name: &str) -> &str {
        self.text(name).unwrap_or_default()
    }

    pub(super) fn offset(&self) -> u32 {
        self.value::<u32>("offset").unwrap_or(0).min(u32::MAX / 2)
    }
}

/// Nothing, for a token that only reads.
pub fn button(client: &Client, action: &str, id: &str, label: &str) -> Markup {
    guarded_button(client, action, id, label, None)
}

pub fn guarded_button(
    client: &Client,
    action: &str,
    id: &str,
    label: &str,
    question: Option<&str>,
) -> Markup {
    html! {
        @if !client.grant.read_only {
            form.action data-post=(client.action(action)) data-confirm=[question] {
                input type="hidden" name="id" value=(id);
                button.danger[question.is_some()] { (label) }
            }
        }
    }
}

pub fn badges(found: &Found) -> Markup {
    let shown_apart = [found.kind.name(), found.status(), "pinned", "wrong", "outdated"];
    let marks = [
        (found.pinned, "pinned"),
        (found.wrong, "wrong"),
        (found.outdated, "outdated"),
        (found.status() != "active", found.status()),
    ];
    html! {
        span.meta {
            span class={ "badge kind-" (found.kind.name()) } { (found.kind.name()) }
            @for (_, mark) in marks.iter().filter(|(is_set, _)| *is_set) { span class={ "badge mark-" (mark) } { (mark) } }
            @for label in found.labels().iter().filter(|label| !shown_apart.contains(&label.as_str())) { span { (label) } }
            @if let Some(category) = found.category.as_ref().filter(|it| *it != "general") { span { (category) } }
            @if let Some(namespace) = &found.from { span { "from " (namespace) } }
        }
    }
}

pub fn card(client: &Client, found: &Found) -> Markup {
    html! {
        article.card {
            a.open href=(client.link_to(found.id)) {
                (badges(found))
                @if let Some(name) = found.name.as_ref().filter(|_| found.kind != Kind::Summary) { span.name { (clipped(name, 100)) } }
                span.text dir="auto" { (clipped(&found.text, CARD_BYTES)) }
            }
            (explanation(found))
        }
    }
}

fn explanation(found: &Found) -> Markup {
    let mut parts: Vec<_> = found.explain.iter().flatten().collect();
    parts.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
    let name = |signal: &crate::recall::Signal| signal.name().replace('_', " ");
    html! {
        @if let Some((_, largest)) = parts.first() {
            details.why {
                summary { (format!("Score {:.1}: ", found.score)) (parts.iter().take(3).map(|(signal, _)| name(signal)).collect::<Vec<_>>().join(", ")) }
                table { @for (signal, share) in &parts {
                    tr { th { (name(signal)) } td { progress.against[**share < 0.0] value=(share.abs()) max=(largest.abs()) {} } td.number { (format!("{share:+.2}")) } }
                } }
            }
        }
    }
}

pub fn steps(client: &Client, steps: &[Step]) -> Markup {
    let can_undo = |step: &Step| step.effects.iter().any(|effect| effect.text.is_some());
    html! {
        ol.steps { @for step in steps {
            li.card {
                div {
                    span.meta { span { (minute(step.time)) } span { (step.actor.name()) } span { (step.reason) } }
                    @for Effect { action, id, kind, text, rationale, .. } in &step.effects {
                        p.effect {
                            span.badge { (action) } " "
                            @match (kind, text) {
                                (Some(_), Some(text)) => a.open dir="auto" href=(client.link_to(*id)) { (text) },
                                (None, Some(text)) => span dir="auto" { (text) },
                                _ => span.quiet { "Its text is gone." },
                            }
                        }
                        @if let Some(rationale) = rationale { blockquote dir="auto" { (rationale) } }
                    }
                    @if step.more_effects > 0 { p.quiet { "and " (step.more_effects) " more" } }
                }
                @if can_undo(step) { (button(client, "undo", &step.id.to_string(), "Undo")) }
            }
        } }
    }
}

pub fn empty(heading: &str, advice: Markup) -> Markup {
    html! { div.empty { h2 { (heading) } p { (advice) } } }
}

/// The first choice is no filter.
pub fn choice<'a>(
    client: &Client,
    name: &str,
    any: &str,
    choices: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Markup {
    html! {
        select name=(name) aria-label=(name) {
            option value="" { (any) }
            @for (value, label) in choices { option value=(value) selected[client.given(name) == value] { (label) } }
        }
    }
}

pub fn kind_choice(client: &Client, any: &str, kinds: &[Kind]) -> Markup {
    choice(client, "kind", any, kinds.iter().map(|kind| (kind.name(), kind.name())))
}

pub fn project_choice(client: &Client) -> Answer<Markup> {
    let projects: Vec<_> = client
        .engine
        .projects(&client.caller)?
        .into_iter()
        .map(|(name, uid)| (uid.short(), name))
        .collect();
    Ok(
        html! { @if !projects.is_empty() { (choice(client, "project", "All projects", projects.iter().map(|(id, name)| (&**id, &**name)))) } },
    )
}

/// `items` has one more than a page if there are more; this takes it off.
pub fn pager<T>(client: &Client, view: &str, filters: &[&str], items: &mut Vec<T>) -> Markup {
    let (offset, has_more) = (client.offset(), items.len() > PAGE_ITEMS as usize);
    items.truncate(PAGE_ITEMS as usize);
    let from = |offset: u32| {
        let offset = offset.to_string();
        client.link(
            view,
            &filters
                .iter()
                .map(|&name| (name, client.given(name)))
                .chain([("offset", &*offset)])
                .collect::<Vec<_>>(),
        )
    };
    html! {
        @if offset > 0 || has_more {
            nav.pager aria-label="Pages" {
                @if offset > 0 { a.button href=(from(offset.saturating_sub(PAGE_ITEMS))) { "Newer" } }
                span.quiet { (offset + 1) "–" (offset as usize + items.len()) }
                @if has_more { a.button href=(from(offset + PAGE_ITEMS)) { "Older" } }
            }
        }
    }
}

/// With its thousands set apart.
pub fn figure(number: impl ToString) -> String {
    let digits: Vec<_> = number.to_string().into_bytes();
    digits.rchunks(3).rev().map(String::from_utf8_lossy).collect::<Vec<_>>().join(",")
}
