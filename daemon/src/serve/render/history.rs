//! The log, the review list, and what was erased.

use super::{counted, hits, lines, minute, quote};
use crate::engine::{Forgotten, Question, Step, Why};
use crate::text::{clipped, one_line};

pub fn steps(steps: &[Step]) -> String {
    lines(steps.iter().flat_map(|step| {
        let Step { id, batch, actor, reason, .. } = step;
        let heading = format!(
            "{} {} {}: {reason} (batch {})",
            id.short(),
            minute(step.time),
            actor.name(),
            batch.short()
        );
        let effects = step.effects.iter().map(|effect| {
            let record = effect.kind.map(|kind| {
                format!(
                    " {} {}",
                    kind.name(),
                    effect.name.clone().unwrap_or_else(|| effect.id.short())
                )
            });
            let rationale = effect
                .rationale
                .as_ref()
                .map(|rationale| format!(" ({rationale})"))
                .unwrap_or_default();
            let text = effect.text.as_deref().unwrap_or("(its text is erased)");
            format!(
                "    {}",
                one_line(&format!(
                    "{}{}: {text}{rationale}",
                    effect.action,
                    record.unwrap_or_default()
                ))
            )
        });
        let more = (step.more_effects > 0).then(|| format!("    and {} more", step.more_effects));
        [heading].into_iter().chain(effects).chain(more)
    }))
}

pub fn why(why: &Why) -> String {
    let quotes = why.quotes.iter().map(|source| {
        let said = source
            .role
            .zip(source.time)
            .map(|(role, time)| format!(", {}, {}", role.name(), minute(time)));
        format!(
            "    turn {}{}: {}",
            source.evidence.turn.short(),
            said.unwrap_or_default(),
            quote(&source.evidence)
        )
    });
    hits(std::slice::from_ref(&why.found)) + &lines(quotes) + "\n" + &steps(&why.changes)
}

pub fn review(questions: &[Question]) -> String {
    if questions.is_empty() {
        return "Nothing waits for a decision.\n".into();
    }
    let describe = |question: &Question| {
        let quotes =
            question.evidence.iter().map(|evidence| format!("    quotes {}", quote(evidence)));
        let against = question
            .against
            .iter()
            .map(|old| format!("    against {}", hits(std::slice::from_ref(old)).trim_end()));
        let rationale = question
            .rationale
            .iter()
            .map(|rationale| format!("    because {}", one_line(rationale)));
        format!("{}: {}", question.matter.name(), hits(std::slice::from_ref(&question.memory)))
            + &lines(quotes.chain(rationale).chain(against))
    };
    questions.iter().map(describe).collect::<String>()
        + "\nDecide with `memctl review accept ID` or `memctl review reject ID`.\n"
}

pub fn forgotten(report: &Forgotten) -> String {
    let (memories, turns) =
        (counted(report.memories as u64, "memory"), counted(report.turns as u64, "turn"));
    let cut = if report.cut_turns > 0 {
        format!(", and sentences of {}", counted(report.cut_turns as u64, "other turn"))
    } else {
        String::new()
    };
    let listed = report
        .would_forget
        .iter()
        .map(|found| clipped(hits(std::slice::from_ref(found)).trim_end(), 160).into_owned());
    match &report.forgotten[..] {
        [] if report.would_forget.is_empty() => "Nothing matches.\n".into(),
        [] => lines(listed.chain([format!("That would erase {memories} and {turns}{cut}.")])),
        [id] => format!("Forgot {}{cut}\n{}", id.short(), super::files::remains(&report.remains)),
        _ => format!(
            "Forgot {memories} and {turns}{cut}\n{}",
            super::files::remains(&report.remains)
        ),
    }
}
