//! One file of the team's notes, as a memory for each section.

use foldhash::HashMap;
use memd_proto::redact::Redacted;

use super::FOLDER;
use crate::config::Clock;
use crate::exchange::markdown::{Block, Document, blocks};
use crate::model::{Details, Memory, Moment, Origin, Uid};
use crate::text::{clipped, one_line};

const MAX_SECTIONS: usize = 5000;
const MAX_HEADING_BYTES: usize = 120;
/// A heading or a line that starts so is a field of its section. Each with the field that it fills.
const LABELS: [(&str, &str); 11] = [
    ("symptom", "text"),
    ("symptoms", "text"),
    ("decision", "text"),
    ("cause", "cause"),
    ("root cause", "cause"),
    ("resolution", "resolution"),
    ("fix", "resolution"),
    ("context", "context"),
    ("consequences", "consequences"),
    ("status", "rest"),
    ("agent", "rest"),
];

/// What its memories' names start with. A log keeps it when it is archived.
pub fn title(path: &str) -> String {
    let path = match path.rsplit_once('/') {
        Some((folders, file))
            if folders.split('/').any(|folder| folder == "archive") && day_in(file).is_some() =>
        {
            format!("daily/{file}")
        }
        _ => path.replace('#', "_"),
    };
    format!("{FOLDER}/{}", &path[..path.len() - ".md".len()])
}

pub fn read(
    namespace: &str,
    project: Uid,
    title: &str,
    text: &str,
    clock: &Clock,
    saved_ms: i64,
) -> Vec<Memory> {
    let text = Document::parse(text).map_or_else(|_| text.into(), |document| document.body);
    let (text, mut repeats) = (Redacted::new(&text), HashMap::<String, u32>::default());
    let folder = title.split('/').nth(1).unwrap_or_default().to_lowercase();
    let memory = |(heading, body): (String, &str)| {
        let heading = clipped(&heading, MAX_HEADING_BYTES).into_owned();
        let name =
            match *repeats.entry(heading.clone()).and_modify(|count| *count += 1).or_insert(1) {
                1 => format!("{title}#{heading}"),
                count => format!("{title}#{heading} ({count})"),
            };
        let date =
            day_in(title).or(day_in(&heading)).and_then(|day| Moment::parse(day, &clock.zone).ok());
        let (details, text) = statement(&folder, &heading, body);
        Memory {
            // Other words are another memory: checkouts may differ, and a pin or forgetting is of these words.
            uid: Uid::derived(&["team note", namespace, &project.to_string(), &name, body]),
            project: Some(project),
            name: Some(Redacted::new(&name)),
            confidence: 0.7,
            // A date in the future would lead every brief.
            ..Memory::new(
                namespace,
                details,
                Redacted::trusted(text),
                Origin::Repository,
                date.unwrap_or(clock.at(saved_ms)).min(clock.now()),
            )
        }
    };
    sections(&text)
        .into_iter()
        .filter(|(_, body)| !body.is_empty())
        .take(MAX_SECTIONS)
        .map(memory)
        .collect()
}

fn sections(text: &str) -> Vec<(String, &str)> {
    let (mut sections, mut heading, mut start) = (Vec::new(), String::new(), 0);
    for (block, range) in blocks(text) {
        if let Block::Heading { title, .. } = block
            && !matches!(labelled(&format!("# {title}")), Some((_, "")))
        {
            sections.push((
                std::mem::replace(&mut heading, one_line(&title)),
                text[start..range.start].trim(),
            ));
            start = range.end;
        }
    }
    sections.push((heading, text[start..].trim()));
    sections
}

fn statement(folder: &str, heading: &str, body: &str) -> (Details, String) {
    let headed = |text: &str| match heading
        .trim_end_matches('…')
        .trim_start_matches(|c: char| !c.is_alphabetic())
    {
        words if text.contains(words) => text.to_owned(),
        _ => format!("{heading}: {text}").trim_end_matches([':', ' ']).into(),
    };
    let own: &[&str] = match folder {
        "decisions" => &["context", "consequences"],
        "failures" => &["cause", "resolution"],
        _ => return (Details::Fact, headed(body)),
    };
    let (mut fields, mut open) = ([String::new(), String::new(), String::new(), String::new()], 0);
    for line in body.lines() {
        let mut kept = line;
        if let Some((field, rest)) = labelled(line) {
            open = ["text", own[0], own[1]].iter().position(|it| *it == field).unwrap_or(3);
            kept = if open == 3 { line.trim_start_matches(['#', ' ']) } else { rest };
        }
        fields[open].extend([kept, "\n"]);
    }
    let [text, first, second, rest] = fields.map(|text| text.trim().to_owned());
    // A failure's text is its symptom, which an error is compared with; the signature would be in the way.
    let signed = |text: String| match one_line(&rest.replace("**", "")) {
        rest if rest.is_empty() => text,
        rest => format!("{text} ({rest})").trim().into(),
    };
    match (folder, Redacted::trusted(first)) {
        ("decisions", context) => (
            Details::Decision { context, consequences: Redacted::trusted(second) },
            signed(headed(&text)),
        ),
        (_, cause) => (
            Details::Failure { cause, resolution: Redacted::trusted(signed(second)) },
            if text.is_empty() { heading.into() } else { text },
        ),
    }
}

/// The field that the line opens, as `### Cause`, `**Cause:** …` or `- Cause: …` do, and the rest of the line.
fn labelled(line: &str) -> Option<(&'static str, &str)> {
    let plain = line.trim_start_matches(['#', '*', '-', '_', ' ']);
    let (label, rest) = plain
        .split_once(':')
        .or((line.starts_with('#') || line.ends_with("**")).then_some((plain, "")))?;
    let (_, field) = LABELS
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(label.trim_end_matches(['*', '_', ' '])))?;
    Some((field, rest.trim_start_matches(['*', '_']).trim()))
}

/// The first date written as 2026-05-08.
pub fn day_in(text: &str) -> Option<&str> {
    text.match_indices(['1', '2'])
        .filter_map(|(at, _)| text.get(at..at + 10))
        .find(|day| day.as_bytes()[4] == b'-' && day.parse::<jiff::civil::Date>().is_ok())
}
