//! Text to lower-case tokens.
//!
//! An identifier is kept whole and also split, so `SN-4471-A` is found exactly
//! and by `4471`. Scripts without spaces give overlapping character groups.

use std::ops::Range;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// Longer runs are encoded data, which nobody searches for.
pub const MAX_TOKEN_BYTES: usize = 200;
const PATH_MARKS: [char; 4] = ['/', '\\', ':', '@'];
const NAME_MARKS: [char; 3] = ['.', '-', '_'];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Stemmed, and matched loosely.
    Word,
    /// A number, address, version or path. Matched exactly.
    Identifier,
    /// A code name or hyphenated word without its joints. Its words follow it.
    Joined,
    /// A piece of an identifier. It never matches a piece of another.
    Piece,
    /// Characters of a script without spaces.
    Characters,
}

#[derive(Clone, Debug)]
pub struct Token {
    text: Range<u32>,
    /// Where its word starts in the original text.
    pub offset: u32,
    pub form: Form,
    pub starts_sentence: bool,
    /// It has a capital that no sentence's start explains.
    pub is_capital: bool,
}

#[derive(Default)]
pub struct Tokens {
    texts: String,
    items: Vec<Token>,
    offset: u32,
    starts_sentence: bool,
    is_capital: bool,
}

impl Tokens {
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Token)> + Clone {
        self.items
            .iter()
            .map(|token| (&self.texts[token.text.start as usize..token.text.end as usize], token))
    }

    fn push(&mut self, text: &str, form: Form) {
        let start = self.texts.len();
        if text.is_ascii() {
            self.texts.push_str(text);
            self.texts[start..].make_ascii_lowercase();
        } else {
            // Turkish İ lower-cases to i and a dot, which nobody types.
            self.texts
                .push_str(&text.nfkc().collect::<String>().to_lowercase().replace("i\u{307}", "i"));
        }
        if !(1..=MAX_TOKEN_BYTES).contains(&(self.texts.len() - start)) {
            return self.texts.truncate(start);
        }
        let starts_sentence = std::mem::take(&mut self.starts_sentence);
        self.items.push(Token {
            text: start as u32..self.texts.len() as u32,
            offset: self.offset,
            form,
            starts_sentence,
            is_capital: self.is_capital,
        });
    }

    /// A run of letters and digits, and the marks that join them.
    fn push_chunk(&mut self, chunk: &str, is_rooted: bool) {
        if !chunk.contains(PATH_MARKS) {
            return self.push_name(chunk, false);
        }
        let segments = || {
            chunk
                .split(PATH_MARKS)
                .map(|part| part.trim_matches(NAME_MARKS))
                .filter(|part| !part.is_empty())
        };
        let is_either_or = !is_rooted
            && !chunk.contains(['@', '.'])
            && !has_digit(chunk)
            && segments().count() == 2;
        let is_module_path = chunk.contains("::") && !has_digit(chunk);
        if !is_either_or {
            self.push(chunk, if is_module_path { Form::Joined } else { Form::Identifier });
        }
        for segment in segments() {
            self.push_name(segment, !is_either_or && !is_module_path);
        }
    }

    /// A word, or words joined by dots, dashes, underscores or capitals.
    fn push_name(&mut self, name: &str, is_in_path: bool) {
        let plain = if is_in_path { Form::Piece } else { Form::Word };
        if has_digit(name) {
            return self.push_numbered(name, is_in_path);
        }
        let mut words =
            name.split(NAME_MARKS).flat_map(humps).filter(|word| !word.is_empty()).peekable();
        let first = words.next().unwrap_or_default();
        if words.peek().is_none() {
            return self.push(first, plain);
        }
        self.push(&name.replace(NAME_MARKS, ""), Form::Joined);
        [first].into_iter().chain(words).for_each(|word| self.push(word, plain));
    }

    fn push_numbered(&mut self, name: &str, is_in_path: bool) {
        let is_dotted_number = |text: &str| {
            text.contains('.') && text.bytes().all(|b| b.is_ascii_digit() || b == b'.')
        };
        let unprefixed = name.strip_prefix(['v', 'V']).unwrap_or(name);
        if is_dotted_number(unprefixed) {
            return self.push(unprefixed, Form::Identifier);
        }
        let is_number = name.bytes().all(|b| b.is_ascii_digit());
        self.push(name, if is_in_path && is_number { Form::Piece } else { Form::Identifier });
        // `db-02` is also written `db02`, and a commit by its first seven digits.
        let has_letter = name.contains(char::is_alphabetic);
        if has_letter && name.contains(['-', '_']) && name.len() < 32 {
            self.push(&name.replace(['-', '_'], ""), Form::Joined);
        } else if has_letter && name.len() > 7 && is_hex(name) {
            self.push(&name[..7], Form::Joined);
        }
        for group in name.split(['-', '_']) {
            let number = group.strip_prefix(['v', 'V']).unwrap_or(group);
            if is_dotted_number(number) {
                self.push(number, Form::Piece);
                continue;
            }
            for piece in group.split('.') {
                if piece.len() < name.len() {
                    self.push(piece, Form::Piece);
                }
                // `16GB` and `postgres16`, but not the runs of a hash or of `fe80`.
                let runs: Vec<_> = runs(piece).take(6).collect();
                if runs.len() > 1
                    && !is_hex(piece)
                    && (runs.len() == 2 || runs.iter().any(|run| run.len() >= 4 && !is_hex(run)))
                {
                    runs.into_iter().for_each(|run| self.push(run, Form::Piece));
                }
            }
        }
    }

    fn push_characters(&mut self, run: &str, script: Unspaced) {
        let (start, bounds) =
            (self.offset, run.char_indices().map(|(at, _)| at).chain([run.len()]));
        let bounds: Vec<_> = bounds.collect();
        let count = bounds.len() - 1;
        let width = if script == Unspaced::Thai { 3 } else { 2 }.min(count);
        for at in 0..count {
            self.offset = start + bounds[at] as u32;
            let one = &run[bounds[at]..bounds[at + 1]];
            // A Han character means something alone, as does the start of a Korean word before its particles.
            if width > 1 && (one.chars().all(is_han) || script == Unspaced::Korean && at == 0) {
                self.push(one, Form::Characters);
            }
            if at + width <= count {
                self.push(&run[bounds[at]..bounds[at + width]], Form::Characters);
            }
        }
    }
}

pub fn split(text: &str) -> Tokens {
    let mut tokens = Tokens { starts_sentence: true, ..Tokens::default() };
    tokens.texts.reserve(text.len());
    tokens.items.reserve(text.len() / 5);
    let mut rest = text;
    while let Some(start) = rest.find(is_letter) {
        let (gap, from) = rest.split_at(start);
        tokens.starts_sentence |= gap.contains(['\n', '。', '！', '？', '।'])
            || gap.contains(['.', '!', '?'])
                && gap.trim_start().len() == gap.len()
                && gap.contains(' ');
        tokens.offset = (text.len() - from.len()) as u32;

        // The second letter tells "CI" and "IT" from a sentence's first word.
        tokens.is_capital =
            from.chars().nth(tokens.starts_sentence.into()).is_some_and(char::is_uppercase);
        let length = if let Some(script) = from.chars().next().and_then(unspaced) {
            let run = prefix_while(from, |c| unspaced(c) == Some(script));
            tokens.push_characters(run, script);
            run.len()
        } else {
            push_spaced(&mut tokens, from, gap.ends_with('/'))
        };
        rest = &from[length..];
    }
    tokens
}

/// Returns how much of `from` it took.
fn push_spaced(tokens: &mut Tokens, from: &str, is_rooted: bool) -> usize {
    let is_spaced_letter = |c: char| is_letter(c) && unspaced(c).is_none();
    // An ellipsis or a typed dash ends a word.
    let ends_chunk = |&(at, c): &(usize, char)| {
        let is_joint = PATH_MARKS.contains(&c)
            || NAME_MARKS.contains(&c)
                && !from[at..].starts_with("..")
                && !from[at..].starts_with("--");
        !is_spaced_letter(c) && !is_joint
    };
    let chunk = &from[..from.char_indices().find(ends_chunk).map_or(from.len(), |(at, _)| at)];
    let chunk = chunk.trim_end_matches(|c| !is_letter(c));
    let after = &from[chunk.len()..];
    let suffix = ["++", "#"].into_iter().find(|&suffix| {
        let is_language_name = chunk.len() == 1 || suffix == "++" && !has_digit(chunk);
        is_language_name && after.starts_with(suffix)
    });
    if let Some(suffix) = suffix {
        // `C/C++` is two names.
        let start = chunk.rfind('/').map_or(0, |slash| slash + 1);
        tokens.push_chunk(&chunk[..start.saturating_sub(1)], is_rooted);
        tokens.push(&from[start..chunk.len() + suffix.len()], Form::Identifier);
        return chunk.len() + suffix.len();
    }
    // The "won" of "won't" is no word.
    if !(chunk.ends_with('n') && (after.starts_with("'t") || after.starts_with("’t"))) {
        if chunk.bytes().skip(1).all(|b| b.is_ascii_lowercase()) && !has_digit(chunk) {
            tokens.push(chunk, Form::Word);
        } else {
            tokens.push_chunk(chunk, is_rooted);
        }
    }
    chunk.len()
}

/// `getHTTPResponse` is get, HTTP, Response; `URLs` stays whole.
fn humps(name: &str) -> impl Iterator<Item = &str> {
    let bytes = name.as_bytes();
    let is_hump = move |at: usize| {
        let opens_word = bytes[at - 1].is_ascii_uppercase()
            && bytes
                .get(at + 1..at + 3)
                .is_some_and(|next| next.iter().all(u8::is_ascii_lowercase));
        bytes[at].is_ascii_uppercase() && (bytes[at - 1].is_ascii_lowercase() || opens_word)
    };
    cut_where(name, is_hump)
}

/// Runs of digits, and the words between them.
fn runs(name: &str) -> impl Iterator<Item = &str> {
    let bytes = name.as_bytes();
    cut_where(name, move |at| bytes[at].is_ascii_digit() != bytes[at - 1].is_ascii_digit())
        .flat_map(humps)
}

fn cut_where(text: &str, is_cut: impl Fn(usize) -> bool) -> impl Iterator<Item = &str> {
    let mut start = 0;
    (1..=text.len())
        .filter(move |&at| at == text.len() || is_cut(at))
        .map(move |end| &text[std::mem::replace(&mut start, end)..end])
}

fn prefix_while(text: &str, keeps: impl Fn(char) -> bool) -> &str {
    &text[..text.find(|c| !keeps(c)).unwrap_or(text.len())]
}

fn is_letter(c: char) -> bool {
    c.is_alphanumeric() || !c.is_ascii() && is_combining_mark(c) && c != '\u{fe0f}'
}

fn has_digit(text: &str) -> bool {
    text.bytes().any(|b| b.is_ascii_digit())
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|b| b.is_ascii_hexdigit())
}

#[derive(Clone, Copy, PartialEq)]
enum Unspaced {
    ChineseOrJapanese,
    Korean,
    /// Also Lao, Burmese and Khmer.
    Thai,
}

fn unspaced(c: char) -> Option<Unspaced> {
    match c {
        ..'\u{e00}' => None,
        '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' => {
            Some(Unspaced::Thai)
        }
        '\u{ac00}'..='\u{d7af}' => Some(Unspaced::Korean),
        '々' | '\u{3041}'..='\u{30fa}' | 'ー' | '\u{ff66}'..='\u{ff9f}' => {
            Some(Unspaced::ChineseOrJapanese)
        }
        _ => is_han(c).then_some(Unspaced::ChineseOrJapanese),
    }
}

fn is_han(c: char) -> bool {
    matches!(c, '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3134f}')
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Identifiers are marked `=`, joined names `+`, and pieces `~`.
    fn check(text: &str, expected: &str) {
        let mark = |form| match form {
            Form::Identifier => "=",
            Form::Joined => "+",
            Form::Piece => "~",
            Form::Word | Form::Characters => "",
        };
        let tokens: Vec<_> =
            split(text).iter().map(|(word, token)| format!("{}{word}", mark(token.form))).collect();
        assert_eq!(tokens.join(" "), expected);
    }

    #[test]
    fn words_and_identifiers() {
        check("We won't use ZU\u{308}RICH... ok", "we t use zürich ok");
        check("192.168.1.10:8080, v1.2.3.", "=192.168.1.10:8080 =192.168.1.10 ~8080 =1.2.3");
        check(
            "SN-4471-A 16GB 9fceb02d0a",
            "=sn-4471-a +sn4471a ~sn ~4471 ~a =16gb ~16 ~gb =9fceb02d0a +9fceb02",
        );
        check(
            "getHTTPUserById user_id URLs",
            "+gethttpuserbyid get http user by id +userid user id urls",
        );
        check("/etc/nginx.conf and/or", "=etc/nginx.conf ~etc +nginxconf ~nginx ~conf and or");
        check("C/C++, C# \"foo\" -bar", "c =c++ =c# foo bar");
    }

    #[test]
    fn a_long_run_of_ellipses_is_not_scanned_again_for_each_word() {
        assert_eq!(split(&"a..".repeat(200_000)).iter().count(), 200_000);
    }

    #[test]
    fn unspaced_scripts() {
        check("把redis缓存", "把 redis 缓 缓存 存");
        check("서울에", "서 서울 울에");
        check("ภาษา", "ภาษ าษา");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn offsets_are_ordered_character_boundaries(text in "(\\PC|[a-cA-C0-2./:_+#' é存ก-]){0,60}") {
            let offsets: Vec<_> = split(&text).iter().map(|(_, token)| token.offset as usize).collect();
            prop_assert!(offsets.is_sorted());
            prop_assert!(offsets.iter().all(|&offset| text.is_char_boundary(offset)));
        }
    }
}
