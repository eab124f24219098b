//! Upkeep, snapshots and spending.

use super::{counted, lines};
use crate::engine::Spending;
use crate::store::snapshots::Snapshot;
use crate::text::one_line;
use crate::upkeep::Report;
use crate::upkeep::restore::Restored;

pub fn report(report: &Report) -> String {
    let (aged, consolidated) = (&report.aged, &report.consolidated);
    let counts = [
        (aged.cooling.into(), "episode", "now cooling"),
        (aged.historic.into(), "episode", "now historic"),
        (aged.archived_summaries.into(), "old summary", "archived"),
        (consolidated.similar_groups.into(), "group", "of similar memories put to the LLM"),
        (consolidated.merged.into(), "memory", "merged into another"),
        (consolidated.held.into(), "merge", "held for `memctl review`"),
        (consolidated.contradictions.into(), "contradiction", "found"),
        (report.pruned_links as u64, "orphan link", "pruned"),
        (report.expired_turns as u64, "turn", "deleted, past capture.keep_days"),
        (report.pages.into(), "page", "written"),
    ];
    let counts = counts
        .into_iter()
        .filter(|&(count, ..)| count > 0)
        .map(|(count, thing, rest)| format!("{} {rest}", counted(count, thing)));
    let mut told: Vec<_> = report
        .snapshot
        .iter()
        .map(|name| format!("Took the snapshot {name}"))
        .chain(counts)
        .collect();
    told.extend(
        report
            .llm_error
            .iter()
            .map(|cause| format!("Merges and pages wait for the next pass: {cause}")),
    );
    told.push(match (report.applied, told.is_empty()) {
        (true, _) => "Done.".into(),
        (false, true) => "No memory would change.".into(),
        (false, false) => "Nothing was changed: --apply does that.".into(),
    });
    lines(told)
}

pub fn snapshots(snapshots: &[Snapshot]) -> String {
    if snapshots.is_empty() {
        return "There is no snapshot yet; --create takes one.\n".into();
    }
    lines(
        snapshots
            .iter()
            .map(|snapshot| format!("{}  {:.1} MB", snapshot.name, snapshot.bytes as f64 / 1e6)),
    )
}

pub fn restored(restored: &Restored) -> String {
    format!(
        "Set {} back, archived {} added since, and brought back {}.\nThe state before is the snapshot {}.\n",
        counted(restored.reverted, "memory"),
        restored.archived,
        counted(restored.turns, "turn"),
        restored.snapshot
    )
}

pub fn usage(spending: &Spending) -> String {
    let heading = format!(
        "{:10}  {:>5}  {:>9}  {:>9}  {:>9}  {:>9}",
        "day", "calls", "input", "cached", "output", "injected"
    );
    let days = spending.days.iter().map(|day| {
        let it = day.usage;
        format!(
            "{}  {:5}  {:9}  {:9}  {:9}  {:9}",
            day.date,
            it.calls,
            it.input_tokens,
            it.cached_tokens,
            it.output_tokens,
            it.injected_tokens
        )
    });
    let today = format!("Spent today: {} of {} tokens", spending.spent_today, spending.daily_cap);
    let tools = spending.tools.iter().map(|it| {
        format!("{:24}  {:6} succeeded  {:6} failed", one_line(&it.tool), it.successes, it.failures)
    });
    lines([heading].into_iter().chain(days).chain([today]).chain(tools))
}
