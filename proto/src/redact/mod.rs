//! Finding secrets in text, and text that is known to have none.

mod rules;
mod values;

use std::borrow::Cow;
use std::fmt;
use std::ops::{Deref, Range};
use std::sync::{LazyLock, OnceLock, RwLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use regex::bytes::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use rules::RULES;

const PLACEHOLDER_START: &str = "[redacted:";
const MAX_REMEMBERED: usize = 16;

/// Each with its rule, latest first.
static REMEMBERED: RwLock<Vec<(String, &str)>> = RwLock::new(Vec::new());

/// Text that may be stored. The store takes no other. Whoever deserialises one redacts the JSON
/// first, unless a store of ours wrote it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Redacted(String);

impl Redacted {
    pub fn new(text: &str) -> Self {
        Self(redact(text).into_owned())
    }

    /// For text read back from the store, and secrets that the user chose to keep.
    pub fn trusted(text: String) -> Self {
        Self(text)
    }

    /// Whether its writer had put a part of it in `<private>` tags.
    pub fn had_private_part(&self) -> bool {
        self.0.contains("[redacted:private]")
    }
}

impl Deref for Redacted {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Redacted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The name of the first rule that the text breaks.
pub fn broken_rule(text: &str) -> Option<&'static str> {
    secrets(text).first().map(|&(_, rule)| rule)
}

pub fn redact(text: &str) -> Cow<'_, str> {
    let found = secrets(text);
    if found.is_empty() {
        return text.into();
    }
    let mut clean = String::with_capacity(text.len());
    let mut copied = 0;
    for (range, rule) in found {
        if range.start >= copied {
            clean.extend([&text[copied..range.start], PLACEHOLDER_START, rule, "]"]);
        }
        copied = copied.max(range.end);
    }
    (clean + &text[copied..]).into()
}

/// Redacts each string as its reader will see it, with JSON's escapes undone.
pub fn redact_json(value: &mut Value) {
    match value {
        Value::String(text) => {
            if let Cow::Owned(clean) = redact(text) {
                *text = clean;
            }
        }
        Value::Array(items) => items.iter_mut().for_each(redact_json),
        Value::Object(fields) => fields.values_mut().for_each(redact_json),
        _ => {}
    }
}

/// A reply may repeat a secret without the word that gave it away. So from now on, and for as long
/// as this process lives, the latest secrets that were named are redacted wherever they stand.
pub fn remember_secrets(value: &Value) {
    match value {
        Value::String(text) => {
            for (range, rule) in named_secrets(text) {
                let (secret, mut known) =
                    (&text[range], REMEMBERED.write().expect("nothing panics"));
                if rule != "private"
                    && secret.len() <= 200
                    && values::is_distinctive(secret)
                    && known.iter().all(|(known, _)| known != secret)
                {
                    known.insert(0, (secret.into(), rule));
                    known.truncate(MAX_REMEMBERED);
                }
            }
        }
        Value::Object(fields) => fields.values().for_each(remember_secrets),
        _ => {}
    }
}

fn secrets(text: &str) -> Vec<(Range<usize>, &'static str)> {
    let mut found = named_secrets(text);
    for (secret, rule) in REMEMBERED.read().expect("nothing panics").iter() {
        found.extend(text.match_indices(secret).map(|(at, _)| (at..at + secret.len(), *rule)));
    }
    found.sort_by_key(|(range, _)| range.start);
    found
}

/// Most text holds no rule's cue. It costs one scan, and no pattern is ever compiled for it.
fn named_secrets(text: &str) -> Vec<(Range<usize>, &'static str)> {
    static CUES: LazyLock<(AhoCorasick, Vec<usize>)> = LazyLock::new(|| {
        let (cues, owners): (Vec<&str>, _) = RULES
            .iter()
            .enumerate()
            .flat_map(|(at, rule)| rule.cues.iter().map(move |&cue| (cue, at)))
            .unzip();
        let finder = AhoCorasick::builder()
            .ascii_case_insensitive(true)
            .kind(Some(AhoCorasickKind::ContiguousNFA))
            .build(cues);
        (finder.expect("the cues are few and short"), owners)
    });
    let (finder, owners) = &*CUES;
    let cued = finder
        .find_overlapping_iter(text)
        .fold(0u64, |rules, cue| rules | 1 << owners[cue.pattern()]);

    let mut found = Vec::new();
    for (at, rule) in RULES.iter().enumerate().filter(|(at, _)| cued >> at & 1 == 1) {
        for captures in pattern(at).captures_iter(text.as_bytes()) {
            let secret =
                captures.iter().skip(1).flatten().next().expect("each pattern captures its secret");
            let range =
                text.floor_char_boundary(secret.start())..text.ceil_char_boundary(secret.end());
            let value = &text[range.clone()];
            let is_redacted = value.starts_with(PLACEHOLDER_START)
                || text[..range.start].ends_with(PLACEHOLDER_START);
            if !is_redacted && (rule.confirms)(value) {
                found.push((range, rule.name));
            }
        }
    }
    found
}

fn pattern(rule: usize) -> &'static Regex {
    static PATTERNS: [OnceLock<Regex>; RULES.len()] = [const { OnceLock::new() }; RULES.len()];
    PATTERNS[rule].get_or_init(|| {
        RegexBuilder::new(RULES[rule].pattern).unicode(false).build().expect("each rule is tested")
    })
}

#[cfg(test)]
mod tests;
