//! Spellings that should count as one.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

/// The lower-case word without accents. The vowel signs of Indic scripts are letters, and stay.
pub fn fold(word: &str) -> Cow<'_, str> {
    if word.is_ascii() {
        return word.into();
    }
    let mut folded = String::with_capacity(word.len());
    for letter in word.nfd() {
        match letter {
            '\u{300}'..='\u{36f}'
            | '\u{591}'..='\u{5c7}'
            | '\u{640}'
            | '\u{64b}'..='\u{65f}'
            | '\u{93c}' => {}
            'ß' => folded.push_str("ss"),
            'æ' => folded.push_str("ae"),
            'œ' => folded.push_str("oe"),
            'ø' => folded.push('o'),
            'đ' | 'ð' => folded.push('d'),
            'ł' => folded.push('l'),
            'ı' => folded.push('i'),
            'ς' => folded.push('σ'),
            'ى' => folded.push('ي'),
            'ة' => folded.push('ه'),
            _ => folded.push(letter),
        }
    }
    folded.into()
}

/// Folded, and with umlauts as people type them without the keys: `Zuerich` is `zurich`.
pub fn skeleton(word: &str) -> Cow<'_, str> {
    let folded = fold(word);
    // British "colour" and "favourite", but not "hour" or "source".
    let folded = match folded.get(3..).and_then(|rest| rest.find("our")) {
        Some(at) => format!("{}{}", &folded[..at + 4], &folded[at + 5..]).into(),
        None => folded,
    };
    let bytes = folded.as_bytes();
    // Not in "queue", "Bauer", "blue" or "shoes".
    let is_umlaut_e = |at: usize| {
        at >= 1
            && bytes[at] == b'e'
            && b"aou".contains(&bytes[at - 1])
            && !(at >= 2 && b"qae".contains(&bytes[at - 2]))
            && !matches!(&bytes[at + 1..], [] | b"s" | b"d")
    };
    if bytes.len() < 5 || !(0..bytes.len()).any(is_umlaut_e) {
        return folded;
    }
    folded.char_indices().filter(|&(at, _)| !is_umlaut_e(at)).map(|(_, letter)| letter).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_meet() {
        for (word, expected) in [
            ("zürich", "zurich"),
            ("zuerich", "zurich"),
            ("straße", "strasse"),
            ("shoes", "shoes"),
            ("favourite", "favorite"),
            ("source", "source"),
            ("ёлка", "елка"),
        ] {
            assert_eq!(skeleton(word), expected);
        }
    }
}
