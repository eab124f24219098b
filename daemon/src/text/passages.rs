//! Cutting a long text into passages, which are what is ranked and shown.

use std::ops::Range;

use super::Analysis;
use super::split::Form;

/// Sizes are in tenths of a word: a script without spaces gives several tokens a word.
const WORD: usize = 10;
const CHARACTERS: usize = 4;
const ENOUGH: usize = 36 * WORD;
const TOO_MUCH: usize = 72 * WORD;
/// A shorter end stays with the passage before it.
const SHORTEST_END: usize = 16 * WORD;

/// Byte ranges that cover the text, cut between sentences where there are any.
pub fn passages(text: &str, analysis: &Analysis) -> Vec<Range<usize>> {
    let size_of = |form| match form {
        Form::Characters => CHARACTERS,
        Form::Joined | Form::Piece => 0,
        Form::Word | Form::Identifier => WORD,
    };
    let mut left: usize = analysis.tokens.iter().map(|(_, token)| size_of(token.form)).sum();
    let mut ranges = Vec::new();
    let (mut start, mut size, mut last_offset) = (0, 0, 0);
    for (_, token) in analysis.tokens.iter() {
        let offset = token.offset as usize;
        let is_full = size >= TOO_MUCH || size >= ENOUGH && token.starts_sentence;
        if is_full && left >= SHORTEST_END && offset > last_offset {
            // Keep an opening quote or bracket with its word.
            let cut = text[last_offset..offset]
                .rfind([' ', '\n'])
                .map_or(offset, |space| last_offset + space + 1);
            ranges.push(start..cut);
            (start, size) = (cut, 0);
        }
        size += size_of(token.form);
        left -= size_of(token.form);
        last_offset = offset;
    }
    ranges.push(start..text.len());
    ranges
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_text_is_cut_between_sentences_and_nothing_is_lost() {
        let text = "\"Seven words make up this one sentence.\" ".repeat(30);
        let parts: Vec<_> =
            passages(&text, &Analysis::of(&text)).into_iter().map(|range| &text[range]).collect();
        assert!(parts.len() > 2 && parts.iter().all(|part| part.starts_with("\"Seven")));
        assert_eq!(parts.concat(), text);
    }
}
