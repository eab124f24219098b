//! What kind of utterance a text is, told by small words in English and German.

use super::split::Tokens;
use super::{irregular, routine};

#[derive(Clone, Copy, Debug, Default)]
pub struct Cues {
    pub is_question: bool,
    /// It opens with a verb such as "fix" or "add".
    pub is_order: bool,
    pub is_first_person: bool,
    /// It says "my" or "our".
    pub is_about_ours: bool,
    /// It points at something in view: "this", "here".
    pub points_here: bool,
    /// It points at something earlier: "did", "again", "remind".
    pub points_back: bool,
    /// It asks for general knowledge: "explain", "how do I".
    pub asks_in_general: bool,
    pub asks_when: bool,
    /// It tells what the speaker did: "I bought", "we've just moved".
    pub reports: bool,
    pub negates: bool,
}

impl Cues {
    pub fn of(text: &str, tokens: &Tokens) -> Self {
        let mut cues =
            Self { is_question: text.trim_end().ends_with(['?', '？', '؟']), ..Self::default() };
        let mut opening = true;
        let mut before = ["", ""];
        for (word, token) in tokens.iter() {
            if opening
                && !matches!(
                    word,
                    "please"
                        | "ok"
                        | "okay"
                        | "now"
                        | "can"
                        | "could"
                        | "you"
                        | "bitte"
                        | "and"
                        | "then"
                )
            {
                opening = false;
                cues.is_order = routine::is_order(word);
                cues.is_question |= is_question_word(word) && !text.contains(['.', '!', '\n']);
            }
            match word {
                "i" | "we" | "me" | "ich" | "wir" | "mir" => cues.is_first_person = true,
                "my" | "our" | "mine" | "mein" | "meine" | "meinem" | "meinen" | "meiner"
                | "unser" | "unsere" | "unserem" | "unseren" => {
                    (cues.is_first_person, cues.is_about_ours) = (true, true)
                }
                "this" | "these" | "here" | "below" | "above" | "diese" | "dieser" | "diesen"
                | "dieses" | "hier" => {
                    cues.points_here = true;
                }
                "did" | "was" | "were" | "had" | "again" | "remind" | "remember" | "earlier"
                | "ago" | "decided" | "said" | "told" | "mentioned" | "war" | "hatte"
                | "hatten" | "damals" | "nochmal" => cues.points_back = true,
                "explain" | "difference" | "example" | "erkläre" | "unterschied" => {
                    cues.asks_in_general = true
                }
                "not" | "no" | "t" | "never" | "nicht" | "kein" | "keine" | "nie" | "pas"
                | "non" | "niet" | "inte" | "ikke" => cues.negates = true,
                "when" | "wann" => cues.asks_when |= token.starts_sentence,
                _ => {}
            }
            cues.asks_when |= before[1] == "how" && word == "long"
                || is_question_word(before[1]) && matches!(word, "date" | "day" | "month" | "year");
            cues.asks_in_general |= before[0] == "how"
                && matches!(before[1], "do" | "can")
                && matches!(word, "i" | "you");
            let is_past = word.len() > 3 && word.ends_with("ed") && !word.ends_with("eed")
                || irregular::base_form(word) != word
                || matches!(word, "had" | "did" | "been" | "habe" | "haben");
            cues.reports |=
                is_past && before.iter().any(|word| matches!(*word, "i" | "we" | "ich" | "wir"));

            before = [before[1], word];
        }
        cues
    }
}

fn is_question_word(word: &str) -> bool {
    matches!(
        word,
        "what"
            | "which"
            | "who"
            | "whose"
            | "where"
            | "when"
            | "why"
            | "how"
            | "did"
            | "does"
            | "wer"
            | "wo"
            | "wann"
            | "warum"
            | "wie"
            | "welche"
            | "welcher"
            | "welches"
            | "welchen"
    )
}

/// An acknowledgement, a slash command, or a short routine order: nothing that memory could help with.
pub fn is_trivial(prompt: &str) -> bool {
    const MAX_WORDS: usize = 6;
    let prompt = prompt.trim();
    // "/data is full, which mount holds the photos?" is no command.
    if opens_with_command(prompt) && prompt.split_whitespace().nth(MAX_WORDS + 1).is_none() {
        return true;
    }
    let words = prompt.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let words: Vec<_> = words.take(MAX_WORDS + 1).map(str::to_lowercase).collect();
    let is_choice = |word: &str| {
        words.len() == 1 && word.len() == 1 && word.bytes().all(|b| b.is_ascii_digit())
    };
    let telling: Vec<_> =
        words.iter().filter(|word| !routine::is_filler(word) && !is_choice(word)).collect();
    let is_chore = telling.first().is_some_and(|first| routine::is_order(first) && words.len() > 1)
        && telling.iter().all(|word| routine::is_chore(word))
        && !prompt.ends_with('?');
    words.len() <= MAX_WORDS && (telling.is_empty() || is_chore)
}

/// `/clear`, but not a prompt that opens with a path.
pub fn opens_with_command(prompt: &str) -> bool {
    let name =
        prompt.strip_prefix('/').map(|rest| rest.split(char::is_whitespace).next().unwrap_or(""));
    name.is_some_and(|name| !name.contains(['/', '.']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn trivial_prompts() {
        for prompt in [
            "",
            " ok! ",
            "Thank you.",
            "3",
            "go ahead",
            "/clear",
            "run the tests",
            "yes, do it",
            "👍",
            "commit and push",
        ] {
            assert!(is_trivial(prompt), "{prompt}");
        }
        for prompt in [
            "/etc/hosts is wrong",
            "tests",
            "how do we run the tests?",
            "run the payroll export",
            "缓存",
            "8080",
        ] {
            assert!(!is_trivial(prompt), "{prompt}");
        }
    }
}
