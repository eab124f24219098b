//! The engine's results as text for a terminal.

mod files;
mod history;
mod tending;
mod web;

pub use files::{mirror, synced, what_travels, written};
pub use history::{forgotten, review, steps, why};
pub use tending::{report, restored, snapshots, usage};
pub use web::{grants, proxy, unused_flags, unused_store_flags};

use crate::distil::Outcome;
use crate::engine::{Added, Found, LinkView, Shown, Status, block};
use crate::exchange::Imported;
use crate::exchange::agy::Migrated;
use crate::model::{Age, Evidence, Freshness, Standing, taxonomy};
use crate::text::one_line;
use crate::write::Saved;

/// Stored text could hold escape sequences.
fn lines(lines: impl IntoIterator<Item = String>) -> String {
    lines
        .into_iter()
        .map(|line| line.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "") + "\n")
        .collect()
}

pub fn counted(count: impl Into<u64>, thing: &str) -> String {
    match count.into() {
        1 => format!("1 {thing}"),
        count => match thing.strip_suffix("ry") {
            Some(stem) => format!("{count} {stem}ries"),
            None => format!("{count} {thing}s"),
        },
    }
}

pub fn minute(time: crate::model::Moment) -> String {
    time.local().strftime("%Y-%m-%d %H:%M").to_string()
}

pub fn added(added: &[Added]) -> String {
    lines(added.iter().map(|added| {
        let verb = match added.outcome {
            Saved::Added => "Added",
            Saved::Updated => "Updated",
            Saved::Unchanged => "Already have",
            Saved::Held => "Held for review:",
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
        [one_line(&format!("{} [{labels}] {}", found.id.short(), found.signed_text()))]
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
        field("namespace", found.from.as_deref()),
        field("branch", found.branch.as_deref()),
        field("category", found.category.as_deref()),
        field("keywords", Some(&shown.keywords)),
        field("subject", shown.subject.as_deref()),
        field("state", found.standing.map(|standing| state(found, standing)).as_deref()),
        field("wrong", found.wrong.then_some("yes")),
        field("missing", Some(&found.missing_files.join(", "))),
        field(
            "in",
            found.conversation.map(|uid| format!("conversation {}", uid.short())).as_deref(),
        ),
        field("pinned", found.pinned.then_some("yes")),
        field("successor", shown.successor.map(|uid| uid.short()).as_deref()),
    ];
    let evidence = shown
        .evidence
        .iter()
        .map(|evidence| format!("quotes    {}: {}", evidence.turn.short(), quote(evidence)));
    let links = [("outlink ", &shown.outlinks), ("backlink", &shown.backlinks)]
        .into_iter()
        .flat_map(|(word, links)| {
            links.iter().map(move |link| {
                let text = link.text.as_deref().unwrap_or("(no memory yet)");
                format!("{word}  {} {}: {text}", link.relation, one_line(&link.name))
            })
        });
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
            .chain(
                shown.surroundings.iter().map(|turn| {
                    format!("around    {}", hits(std::slice::from_ref(turn)).trim_end())
                }),
            )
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

fn state(found: &Found, standing: Standing) -> String {
    let words = [
        Some(standing.name()),
        found.age.map(Age::name),
        found.freshness.map(Freshness::name),
        found.outdated.then_some("outdated"),
    ];
    let words: Vec<_> = words.into_iter().flatten().collect();
    format!("{}, confidence {:.2}", words.join(", "), found.confidence.unwrap_or_default())
}

fn quote(evidence: &Evidence) -> String {
    evidence
        .urls
        .iter()
        .fold(format!("“{}”", one_line(&evidence.quote)), |line, url| format!("{line} <{url}>"))
}

pub fn unlinked(links: &[LinkView]) -> String {
    if links.is_empty() {
        "There is no such link\n".into()
    } else {
        lines(links.iter().map(|link| format!("Unlinked: {link}")))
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

pub fn migrated(it: &Migrated, is_dry_run: bool) -> String {
    let brought = [
        (it.facts, "fact"),
        (it.episodes, "episode"),
        (it.learnings, "learning"),
        (it.links, "link"),
        (it.pending_turns, "pending turn"),
    ];
    format!(
        "{} {}.\nNormalised {} and {}; left out {} and {} that memd has, or has forgotten.\n",
        if is_dry_run { "Would bring in" } else { "Brought in" },
        brought.map(|(count, thing)| counted(count, thing)).join(", "),
        counted(it.facts_migrated + it.episodes_migrated + it.learnings_migrated, "memory"),
        counted(it.links_mapped, "link"),
        counted(it.orphan_links_pruned, "orphan link"),
        counted(it.skipped, "memory"),
    )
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
        Some(Outcome { turns, added, updated, links, held, dropped, pages }) => {
            let pages = if pages > 0 {
                format!("; wrote {}", counted(pages, "page"))
            } else {
                String::new()
            };
            let held =
                if held > 0 { format!("; {held} held for `memctl review`") } else { String::new() };
            let turns = counted(turns, "turn");
            format!(
                "Distilled {turns}: {added} added, {updated} updated, {links} linked, {dropped} dropped{held}{pages}\n"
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
            status.llm.as_deref().unwrap_or("none, so no turn is distilled")
        ),
        format!(
            "word vectors  {}",
            status.word_vectors.as_deref().unwrap_or("none; `memctl model install` adds them")
        ),
        format!("store         {}", status.store.display()),
        format!("config        {}", status.config.display()),
    ];
    let cause = status.llm_error.as_ref().map(|cause| format!("{cause}; ")).unwrap_or_default();
    let notes = [
        status
            .next_pass
            .map(|time| format!("waiting       {cause}the next pass is at {}", minute(time))),
        status.llm.as_ref().map(|_| format!("tokens        {} today", status.tokens_today)),
        status.mirror.as_ref().map(|folder| format!("mirror        {}", folder.display())),
        status.sync.as_ref().map(|remote| format!("sync          {remote}")),
        (status.in_review > 0)
            .then(|| format!("review        {} to decide: see `memctl review`", status.in_review)),
    ];
    lines(
        fields
            .into_iter()
            .chain(notes.into_iter().flatten())
            .chain(status.warnings.iter().map(|warning| format!("warning       {warning}"))),
    )
}
