//! The sentence around some words, and the paths and web addresses in a text.

use std::ops::Range;

const CLOSERS: &[char] =
    &['.', ',', ';', ':', '!', '?', ')', ']', '}', '"', '\'', '`', '>', '”', '’', '*'];

/// Cut at line ends and full stops.
pub fn of(text: &str) -> impl Iterator<Item = &str> {
    text.lines().flat_map(|line| line.split_inclusive(". "))
}

/// The whole sentences that hold this part of the text, without their last full stop.
pub fn around(text: &str, part: Range<usize>) -> Range<usize> {
    let ends_at = |(at, letter): &(usize, char)| match letter {
        '\n' | '。' | '！' | '？' => true,
        '.' | '!' | '?' => text[at + 1..].chars().next().is_none_or(char::is_whitespace),
        _ => false,
    };
    let before = text[..part.start].char_indices().rev().find(ends_at);
    let start = before.map_or(0, |(at, letter)| at + letter.len_utf8());
    let last = text[..part.end].trim_end_matches(['.', '!', '?']).len().max(part.start);
    let after = text[last..].char_indices().map(|(at, letter)| (last + at, letter)).find(ends_at);
    part.start - text[start..part.start].trim_start().len()..after.map_or(text.len(), |(at, _)| at)
}

pub fn urls(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || "<>\"`".contains(c)).filter_map(|word| {
        let url = &word[word.rfind("](").map_or(0, |at| at + 2)..];
        let url = &url[url.find("https://").or(url.find("http://"))?..];
        let bare = url.trim_end_matches(CLOSERS);
        // As in an encyclopedia's "Mercury_(planet)".
        let closes = bare.matches('(').count() > bare.matches(')').count()
            && url[bare.len()..].starts_with(')');
        Some(&url[..bare.len() + usize::from(closes)])
    })
}

/// What may be a file of a repository. Only the repository can tell `config.rs` from `example.com`.
pub fn paths(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| c.is_whitespace() || "([{\"'`,*“‘".contains(c));
    let paths =
        words.filter(|word| !word.contains("://")).filter_map(|word| word.split([':', '#']).next());
    paths.map(|word| word.trim_end_matches(CLOSERS).trim_start_matches("./")).filter(|word| {
        let has_extension = word.rsplit_once('.').is_some_and(|(_, extension)| {
            extension.starts_with(|c: char| c.is_ascii_lowercase()) && extension.len() <= 10
        });
        (has_extension || word.contains('/'))
            && (4..200).contains(&word.len())
            && !word.starts_with(['/', '-'])
            && !word.contains("..")
            && word.chars().all(|c| c.is_alphanumeric() || "._-/@+".contains(c))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sentence_ends_at_a_full_stop_but_not_inside_a_name() {
        let text = "Hello. It is in src/a.rs, see? Yes.";
        for words in ["in src", "It is in src/a.rs, see?"] {
            let at = text.find(words).unwrap();
            assert_eq!(&text[around(text, at..at + words.len())], "It is in src/a.rs, see");
        }
    }

    #[test]
    fn addresses_and_paths_lose_the_punctuation_around_them() {
        let text = "See [it](https://a.example/b_(c)), `./src/old.rs:12` (or Cargo.toml), /etc/x.conf and v1.2.";
        assert_eq!(urls(text).collect::<Vec<_>>(), ["https://a.example/b_(c)"]);
        assert_eq!(paths(text).collect::<Vec<_>>(), ["src/old.rs", "Cargo.toml"]);
    }
}
