//! Checking that a claim rests on something that was said.

use super::reply::Claim;
use crate::model::{Role, Turn, taxonomy};
use crate::store::StoredTurn;
use crate::text::{Gist, closest_sentence};

/// Shorter quotes are found anywhere, and prove nothing.
const SHORTEST_QUOTE: usize = 4;
const LEAST_OWN_SHARE: f32 = 0.2;

/// The turn that the claim quotes, and its very words. The user's word goes before the assistant's.
pub fn ground<'a>(claim: &Claim, turns: &'a [StoredTurn]) -> Option<(&'a Turn, &'a str)> {
    let by_role =
        |role| turns.iter().rev().map(|stored| &stored.turn).filter(move |turn| turn.role == role);
    // A weak model leaves the quote out.
    let find = |turn: &'a Turn| {
        if claim.quote.is_empty() {
            closest_sentence(&turn.text, &claim.text)
        } else {
            locate(&turn.text, &claim.quote)
        }
    };
    let (turn, quote) = by_role(Role::User)
        .chain(by_role(Role::Assistant))
        .find_map(|turn| Some((turn, find(turn)?)))?;
    // A few of the user's words must not lend their voice to what only the assistant said, or read somewhere.
    if turn.role == Role::User
        && Gist::of(&claim.text).share_in(&Gist::of(&turn.text)) < LEAST_OWN_SHARE
    {
        let relayed = by_role(Role::Assistant)
            .find_map(|turn| Some((turn, closest_sentence(&turn.text, &claim.text)?)));
        return relayed.or(Some((turn, quote)).filter(|_| claim.category != taxonomy::PREFERENCES));
    }
    Some((turn, quote))
}

/// Models change letter case, spacing and punctuation when they copy, so only letters and digits are compared.
fn locate<'a>(text: &'a str, quote: &str) -> Option<&'a str> {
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
        (!cuts_number).then(|| &text[start..end])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quote_may_differ_in_form_but_not_in_words() {
        let text = "Well, it’s on\nport 8080 in Zürich.";
        assert_eq!(
            locate(text, "\"It's on port 8080 in ZÜRICH.\""),
            Some("it’s on\nport 8080 in Zürich")
        );
        assert_eq!(locate(text, "on port 80"), None);
        assert_eq!(locate(text, "on port 9090"), None);
    }
}
