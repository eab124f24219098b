//! Finding a quote in the turns, and whose words it is.

use std::ops::Range;

use memd_proto::redact::Redacted;

use crate::model::{Evidence, Origin, Role, Turn};
use crate::store::StoredTurn;
use crate::text::{closest_sentence, sentences, voice};

/// Shorter quotes are found anywhere, and prove nothing.
const SHORTEST_QUOTE: usize = 4;
const MAX_URLS: usize = 5;

pub struct Quote<'a> {
    pub turn: &'a Turn,
    words: Range<usize>,
    pub origin: Origin,
}

impl<'a> Quote<'a> {
    /// Where the user says these words themselves, else where they are pasted, else where the assistant does.
    pub fn find(quote: &str, turns: &'a [StoredTurn]) -> Vec<Self> {
        Self::best(turns, |turn| locate(&turn.text, quote))
    }

    /// The sentences that come closest to a statement, for a model that has left the quote out.
    pub fn resembling(statement: &str, turns: &'a [StoredTurn]) -> Vec<Self> {
        Self::best(turns, |turn| locate(&turn.text, closest_sentence(&turn.text, statement)?))
    }

    fn best(turns: &'a [StoredTurn], find: impl Fn(&Turn) -> Option<Range<usize>>) -> Vec<Self> {
        let quote = |turn: &'a Turn| {
            let words = find(turn)?;
            let origin = match turn.role {
                Role::Assistant => Origin::Assistant,
                Role::User if voice::is_pasted(&turn.text, words.start) => Origin::Pasted,
                Role::User => Origin::User,
            };
            Some(Self { turn, words, origin })
        };
        let mut quotes: Vec<_> = turns.iter().filter_map(|stored| quote(&stored.turn)).collect();
        let best = quotes.iter().map(Self::rank).min();
        quotes.retain(|quote| Some(quote.rank()) == best);
        quotes
    }

    /// Lower is more to be believed.
    pub fn rank(&self) -> u8 {
        match self.origin {
            Origin::User => 0,
            Origin::Pasted => 1,
            _ => 2,
        }
    }

    pub fn is_cut_from_negation(&self) -> bool {
        voice::ends_in_negation(
            &self.turn.text[self.turn.text.floor_char_boundary(self.words.start.saturating_sub(60))
                ..self.words.start],
        )
    }

    pub fn sentence(&self) -> &'a str {
        &self.turn.text[sentences::around(&self.turn.text, self.words.clone())]
    }

    pub fn evidence(&self) -> Evidence {
        let text = &*self.turn.text;
        let start = text[..self.words.start].rfind("\n\n").unwrap_or(0);
        let end = text[self.words.end..].find("\n\n").map_or(text.len(), |at| self.words.end + at);
        let own = |text: &str| Redacted::trusted(text.into());
        Evidence {
            turn: self.turn.uid,
            quote: own(&text[self.words.clone()]),
            urls: sentences::urls(&text[start..end]).take(MAX_URLS).map(own).collect(),
        }
    }
}

/// Models change letter case, spacing and punctuation when they copy, so only letters and digits are compared.
fn locate(text: &str, quote: &str) -> Option<Range<usize>> {
    let letters = |text: &str| -> (String, Vec<usize>) {
        let (mut letters, mut offsets) = (String::new(), Vec::new());
        for (offset, letter) in text.char_indices().filter(|(_, letter)| letter.is_alphanumeric()) {
            letters.extend(letter.to_lowercase());
            offsets.resize(letters.len(), offset);
        }
        (letters, offsets)
    };
    let ((haystack, offsets), (needle, _)) = (letters(text), letters(quote));
    if needle.len() < SHORTEST_QUOTE {
        return None;
    }
    haystack.match_indices(&needle).find_map(|(at, _)| {
        let (start, end) =
            (offsets[at], text.ceil_char_boundary(offsets[at + needle.len() - 1] + 1));
        // "port 80" is not a quote from "port 8080".
        let is_digit = |letter: char| letter.is_ascii_digit();
        let cuts_number = text[..start].ends_with(is_digit) && text[start..].starts_with(is_digit)
            || text[..end].ends_with(is_digit) && text[end..].starts_with(is_digit);
        (!cuts_number).then_some(start..end)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quote_may_differ_in_form_but_not_in_words() {
        let text = "Well, it’s on\nport 8080 in Zürich.";
        assert_eq!(
            locate(text, "\"It's on port 8080 in ZÜRICH.\"").map(|words| &text[words]),
            Some("it’s on\nport 8080 in Zürich")
        );
        assert_eq!(locate(text, "on port 80"), None);
        assert_eq!(locate(text, "on port 9090"), None);
    }
}
