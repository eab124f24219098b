//! Fitting a request into 2k, 4k, 8k or 16k tokens, by leaving out its oldest messages.

use std::ops::Range;

use serde_json::Value;

use super::request::{ChatRequest, is_tool_result};
use crate::capture::pushed::spoken;
use crate::engine::as_data;
use crate::text::{clipped, one_line, sentences, token_estimate};

const LEVELS: [usize; 4] = [2000, 4000, 8000, 16_000];
/// An image or a sound costs the model far less than its bytes.
const MEDIA_TOKENS: usize = 800;
const SUMMARY_HEADING: &str =
    "How the earlier messages of this conversation began. They were left out for room.";
const SUMMARY_LINE_BYTES: usize = 160;

#[derive(Default)]
pub struct Cut {
    /// By place.
    dropped: Vec<bool>,
    pub summary: String,
    /// The first user message that stays.
    pub summary_place: Option<usize>,
}

impl Cut {
    pub fn drops(&self, place: usize) -> bool {
        self.dropped.get(place) == Some(&true)
    }
}

/// The system prompt, the tools, the prompt and the last step after it always stay, even if they alone are too much.
pub fn cut(
    request: &ChatRequest,
    (prompt_place, prompt): (usize, &str),
    memory_tokens: usize,
) -> Cut {
    let messages = &request.messages;
    let costs: Vec<_> = messages
        .iter()
        .zip(&request.raw_messages)
        .map(|(message, raw)| tokens(message, raw.get()))
        .collect();
    let cost = |step: &Range<usize>| costs[step.clone()].iter().sum::<usize>();
    let stays = |step: &Range<usize>| {
        step.start == prompt_place
            || step.end == messages.len()
            || ["system", "developer"].iter().any(|role| messages[step.start]["role"] == *role)
    };
    let (fixed, optional): (Vec<_>, Vec<_>) = steps(messages).partition(stays);
    let mut used = memory_tokens
        + fixed.iter().map(cost).sum::<usize>()
        + request.fields.values().map(|raw| token_estimate(raw.get())).sum::<usize>();

    // A short prompt is usually about the exchange before it.
    let earlier_prompt =
        messages[..prompt_place].iter().rposition(|message| message["role"] == "user");
    let wanted =
        used + costs[earlier_prompt.unwrap_or(prompt_place)..prompt_place].iter().sum::<usize>();
    let levels = &LEVELS[complexity(prompt, request.uses_tools())..];
    let level = levels.iter().copied().find(|level| wanted <= level * 4 / 5).unwrap_or(LEVELS[3]);
    let kept = optional.iter().rev().take_while(|step| {
        used += cost(step);
        used <= level * 4 / 5
    });
    let mut dropped_steps = optional.len() - kept.count();
    if dropped_steps == 0 {
        return Cut::default();
    }
    // Many servers insist that a chat begins with the user.
    while optional
        .get(dropped_steps)
        .is_some_and(|step| step.start < prompt_place && messages[step.start]["role"] != "user")
    {
        dropped_steps += 1;
    }
    let mut dropped = vec![false; messages.len()];
    optional[..dropped_steps].iter().for_each(|step| dropped[step.clone()].fill(true));
    let left_out = messages
        .iter()
        .zip(&dropped)
        .filter(|(_, is_dropped)| **is_dropped)
        .map(|(message, _)| message);
    Cut {
        summary: summary(left_out, level / 5),
        summary_place: (0..=prompt_place)
            .find(|&place| !dropped[place] && messages[place]["role"] == "user"),
        dropped,
    }
}

/// Each message with the results of its tool calls, which are never parted.
fn steps(messages: &[Value]) -> impl Iterator<Item = Range<usize>> {
    messages
        .chunk_by(|_, next| is_tool_result(next))
        .scan(0, |end, step| Some(std::mem::replace(end, *end + step.len())..*end))
}

/// From 0 to 3: one for each sign of a task that needs more of what came before.
fn complexity(prompt: &str, uses_tools: bool) -> usize {
    let signs = [
        token_estimate(prompt) > 50,
        token_estimate(prompt) > 300,
        prompt.contains("```"),
        prompt.matches('?').count() > 1,
        uses_tools,
    ];
    signs.into_iter().filter(|&sign| sign).count().min(LEVELS.len() - 1)
}

fn tokens(message: &Value, raw: &str) -> usize {
    let part = |part: &Value| part["text"].as_str().map_or(MEDIA_TOKENS, token_estimate);
    match message["content"].as_array() {
        Some(parts) => {
            parts.iter().map(part).sum::<usize>()
                + token_estimate(&message["tool_calls"].to_string())
                + 8
        }
        None => token_estimate(raw),
    }
}

/// The first sentence of each message, as many of the latest as fit. No LLM is waited for.
fn summary<'a>(messages: impl DoubleEndedIterator<Item = &'a Value>, mut tokens: usize) -> String {
    tokens = tokens.saturating_sub(token_estimate(&as_data(SUMMARY_HEADING, &[String::new()])));
    let lines = messages.rev().filter_map(spoken).map(|(role, text)| {
        format!(
            "- {}: {}",
            role.name(),
            one_line(&clipped(sentences::of(&text).next().unwrap_or_default(), SUMMARY_LINE_BYTES))
        )
    });
    let mut lines: Vec<_> = lines
        .map_while(|line| {
            tokens = tokens.checked_sub(token_estimate(&line) + 1)?;
            Some(line)
        })
        .collect();
    lines.reverse();
    as_data(SUMMARY_HEADING, &lines)
}
