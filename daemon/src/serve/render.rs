//! The engine's results as text for a terminal.

use crate::distil::Outcome;
use crate::engine::{Added, Found, LinkView, Shown, Status, block};
use crate::exchange::Imported;
use crate::model::taxonomy;
use crate::text::one_line;
use crate::write::Saved;

/// Stored text could hold escape sequences.
fn lines(lines: impl IntoIterator<Item = String>) -> String {
    lines
        .into_iter()
        .map(|line| line.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "") + "\n")
        .collect()
}

fn counted(count: impl Into<u64>, thing: &str) -> String {
    match count.into() {
        1 => format!("1 {thing}"),
        count => format!("{count} {thing}s"),
    }
}

pub fn added(added: &[Added]) -> String {
    lines(added.iter().map(|added| {
        let verb = match added.outcome {
            Saved::Added => "Added",
            Saved::Updated => "Updated",
            Saved::Unchanged => "Already have",
        };
        let label = added.name.clone().unwrap_or_else(|| added.id.short());
        let place = added
            .project
            .as_ref()
            .map(|project| format!(" in project {project} (--global is for everywhere)"));
        format!(
            "{verb} {} {label}{}{}",
            added.kind.name(),
            if added.pinned { ", pinned" } else { "" },
            place.unwrap_or_default()
        )
    }))
}

pub fn unknown_categories(added: &[Added]) -> String {
    let unknown =
        added.iter().find_map(|added| Some((added.unknown_category.as_ref()?, added.kind)));
    unknown.map_or_else(String::new, |(word, kind)| {
        format!(
            "{word:?} was filed under general. The choices are {}.",
            taxonomy::categories(kind).join(", ")
        )
    })
}

pub fn hits(found: &[Found]) -> String {
    lines(found.iter().flat_map(|found| {
        let labels =
            found.labels().into_iter().chain(found.name.clone()).collect::<Vec<_>>().join(", ");
        [one_line(&format!("{} [{labels}] {}", found.id.short(), found.text))]
            .into_iter()
            .chain(explanation(found))
    }))
}

pub fn injection(found: &[Found]) -> String {
    let explained = found
        .iter()
        .filter_map(|found| Some(format!("{}{}", found.id.short(), explanation(found)?)));
    if found.is_empty() { String::new() } else { block(found) + "\n" + &lines(explained) }
}

fn explanation(found: &Found) -> Option<String> {
    let mut parts: Vec<_> = found.explain.as_ref()?.iter().collect();
    parts.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
    let parts: Vec<_> =
        parts.iter().map(|(signal, part)| format!("{} {part:+.2}", signal.name())).collect();
    Some(format!("    score {:.2}: {}", found.score, parts.join(", ")))
}

pub fn shown(shown: &Shown) -> String {
    let found = &shown.found;
    let field = |name: &str, value: Option<&str>| {
        value.filter(|value| !value.is_empty()).map(|value| format!("{name:9} {value}"))
    };
    let fields = [
        field(found.kind.name(), Some(&found.id.to_string())),
        field("name", found.name.as_deref()),
        field("ref", found.reference.as_deref()),
        field("time", Some(&found.time.to_string())),
        field("from", Some(found.speaker.as_deref().unwrap_or(found.origin.name()))),
        field("project", Some(found.project.as_deref().unwrap_or("none"))),
        field("branch", found.branch.as_deref()),
        field("category", found.category.as_deref()),
        field("keywords", Some(&shown.keywords)),
        field(
            "state",
            shown
                .standing
                .zip(found.age)
                .map(|(standing, age)| format!("{}, {}", standing.name(), age.name()))
                .as_deref(),
        ),
        field("pinned", found.pinned.then_some("yes")),
        field("successor", shown.successor.map(|uid| uid.short()).as_deref()),
    ];
    let evidence = shown.evidence.iter().map(|evidence| {
        format!("quotes    {}: {}", evidence.turn.short(), one_line(&evidence.quote))
    });
    let links = shown.links.iter().map(|found| format!("link      {}", link(found)));
    let tools = shown.tools.iter().map(|call| {
        let failure = call.error.as_ref().map(|error| format!(" (failed: {error})"));
        format!("tool      {} {}{}", call.tool, call.target, failure.unwrap_or_default())
    });
    lines(
        fields
            .into_iter()
            .flatten()
            .chain(evidence)
            .chain(links)
            .chain(tools)
            .chain([format!("\n{}", found.text)]),
    )
}

pub fn pinned(found: &Found) -> String {
    lines([format!(
        "{} {}",
        if found.pinned { "Pinned" } else { "Unpinned" },
        found.name.clone().unwrap_or_else(|| found.id.short())
    )])
}

pub fn link(link: &LinkView) -> String {
    one_line(&format!("{} --[{}]--> {}", link.source, link.relation, link.target))
}

pub fn unlinked(links: &[LinkView]) -> String {
    if links.is_empty() {
        "There is no such link\n".into()
    } else {
        lines(links.iter().map(|found| format!("Unlinked: {}", link(found))))
    }
}

pub fn imported(imported: &Imported) -> String {
    let others = [
        (imported.changes, "memory or link change", ""),
        (imported.skipped, "line", "skipped "),
        (imported.erased, "forgotten record", "erased "),
    ];
    let others = others
        .into_iter()
        .filter(|&(count, ..)| count > 0)
        .map(|(count, thing, verb)| format!(", {verb}{}", counted(count, thing)));
    format!("Imported {}{}\n", counted(imported.turns, "turn"), others.collect::<String>())
}

pub fn dangling_links(imported: &Imported) -> String {
    lines(
        imported
            .dangling_links
            .iter()
            .map(|link| format!("Skipped a dangling link, whose memory is missing: {link}")),
    )
    .trim_end()
    .into()
}

pub fn flushed(outcome: Option<Outcome>) -> String {
    match outcome {
        None => {
            "No LLM is set, so nothing was distilled. Every turn is searchable as it is.\n".into()
        }
        Some(Outcome { turns, added, updated, links, dropped }) => {
            format!(
                "Distilled {}: {added} added, {updated} updated, {links} linked, {dropped} dropped\n",
                counted(turns, "turn")
            )
        }
    }
}

pub fn status(status: &Status) -> String {
    let fields = [
        format!("memd          {}, pid {}", status.version, status.pid),
        format!("memories      {}", status.memories),
        format!("turns         {} ({} not distilled yet)", status.turns, status.pending_turns),
        format!(
            "LLM           {}",
            status.llm.as_deref().unwrap_or("none, so nothing leaves this machine")
        ),
        format!(
            "word vectors  {}",
            status.word_vectors.as_deref().unwrap_or("none; `memctl model install` adds them")
        ),
        format!("store         {}", status.store.display()),
        format!("config        {}", status.config.display()),
    ];
    let error =
        status.llm_error.iter().map(|cause| format!("waiting       {cause}; it will be retried"));
    lines(
        fields
            .into_iter()
            .chain(error)
            .chain(status.warnings.iter().map(|warning| format!("warning       {warning}"))),
    )
}
