//! Telling what people said from what hosts, and we, put into their messages.

use crate::llm::PROMPT_MARKER;

/// Wraps everything that memd injects.
pub const CONTEXT_TAG: &str = "memd-context";

/// AGY's prompts open with this, and it may run beside memd while its user moves over.
const AGY_MARKER: &str = "Multi-Layer Cognitive Memory Engine";

pub fn is_internal_prompt(prompt: &str) -> bool {
    let opening = &prompt[..prompt.floor_char_boundary(120)];
    // Somebody may just be asking about it.
    opening.starts_with(PROMPT_MARKER) || opening.contains(AGY_MARKER) && !prompt.ends_with('?')
}

/// The text without our own blocks and those of these tags. A tag that is never closed is just text.
pub fn without_blocks(text: &str, tags: &[&str]) -> String {
    let mut text = text.to_owned();
    if text.contains('<') {
        for tag in tags.iter().chain([&CONTEXT_TAG]) {
            let (open, close) = (format!("<{tag}"), format!("</{tag}>"));
            let (mut kept, mut rest) = (String::new(), text.as_str());
            while let Some((start, _)) = rest
                .match_indices(&open)
                .find(|(start, _)| rest[start + open.len()..].starts_with(['>', ' ']))
                && let Some((_, after)) = rest[start..].split_once(&close)
            {
                kept.push_str(&rest[..start]);
                rest = after;
            }
            text = kept + rest;
        }
    }
    text.trim().into()
}
