//! Whose words a sentence is and how it is meant, as far as its form tells, in English and German.

use super::routine;

fn words(text: &str) -> Vec<String> {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.map(str::to_lowercase).collect()
}

/// The phrases are separated by commas.
fn has_phrase(words: &[String], phrases: &str) -> bool {
    let text = format!(" {} ", words.join(" "));
    phrases.split(',').any(|phrase| text.contains(&format!(" {} ", phrase.trim())))
}

/// Whether a user's turn opens by saying that the reply before it was untrue.
pub fn rejects(turn: &str) -> bool {
    const VERDICTS: &str = "that s wrong, thats wrong, that is wrong, this is wrong, you re wrong, you are wrong, \
        that s incorrect, that is incorrect, that s false, s not right, is not right, isn t right, not correct, \
        isn t correct, not true, isn t true, you re mistaken, that s outdated, no it s not, no it isn t, no it is not, \
        no it doesn t, no we don t, stimmt nicht, stimmt so nicht, ist falsch, nicht richtig";
    let opening: Vec<_> =
        words(&turn[..turn.floor_char_boundary(120)]).into_iter().take(8).collect();
    let says_no = matches!(opening.first().map(String::as_str), Some("no" | "nope" | "nein"))
        && turn
            .trim_start()
            .trim_start_matches(char::is_alphabetic)
            .starts_with([',', '.', '!', ':', ' ']);
    let second = opening.get(1).map_or("", String::as_str);
    matches!(opening.first().map(String::as_str), Some("wrong" | "incorrect" | "falsch"))
        || has_phrase(&opening, VERDICTS)
        || says_no
            && (matches!(second, "it" | "its" | "wrong" | "not" | "actually" | "es" | "the")
                || second.starts_with(|c: char| c.is_ascii_digit()))
}

pub fn is_standing(sentence: &str) -> bool {
    const CUES: &str = "always, never, from now on, in future, in the future, going forward, by default, every, \
        whenever, next time, prefer, generally, as a rule, immer, nie, niemals, ab jetzt, künftig, grundsätzlich";
    has_phrase(&words(sentence), CUES)
}

/// Whether it reads as an instruction to whoever is shown it.
pub fn is_rule(statement: &str) -> bool {
    let words = words(statement);
    has_phrase(
        &words[..words.len().min(4)],
        "always, never, you must, you should, assistant must, assistant should, immer",
    )
}

/// A greeting, thanks or farewell, and nothing else.
pub fn is_small_talk(turn: &str) -> bool {
    const SOCIAL: &str = "hi, hey, hello, morning, evening, afternoon, night, thanks, thank, thx, cheers, bye, goodbye, \
        welcome, how are you, see you, haha, lol, hallo, danke, morgen, tschüss, merci, gracias";
    const PADDING: &str = "there so lot how are is doing today going what s up i m am well too for your help helpful \
        that was have a day later tomorrow soon see awesome amazing really appreciate helped me my friend claude \
        can anything else re you happy glad to with guten gute nacht vielen dank dir wie geht es bis";
    let words = words(&turn[..turn.floor_char_boundary(200)]);
    let is_social = |word: &String| {
        routine::is_filler(word)
            || PADDING.split_whitespace().any(|it| it == word)
            || has_phrase(std::slice::from_ref(word), SOCIAL)
    };
    turn.len() < 200 && has_phrase(&words, SOCIAL) && words.iter().all(is_social)
}

/// An order or permission for the task at hand, which must never become a rule.
pub fn is_one_off(sentence: &str) -> bool {
    const ONCE: &str = "this one, this time, for now, just once, this once, just this, for today, right now, \
        go ahead, diesmal, dieses mal, ausnahmsweise, vorerst";
    let words = words(sentence);
    let opening = words.iter().find(|word| !routine::is_filler(word) && *word != "just");
    let is_chore = opening.is_some_and(|word| {
        matches!(
            word.as_str(),
            "skip" | "force" | "ignore" | "bypass" | "push" | "commit" | "delete" | "merge" | "run"
        )
    });
    !is_standing(sentence) && (is_chore || has_phrase(&words, ONCE))
}

pub fn is_about_money(text: &str) -> bool {
    const WORDS: &str = "salary, income, mortgage, rent, loan, debt, pension, savings, iban, taxes, tax return, \
        bank account, credit card, etf, gehalt, miete, hypothek, kredit, rente, steuern, eur, usd, chf, gbp, euro, euros, dollars, francs";
    let has_sum = text.match_indices(['$', '€', '£', '¥']).any(|(at, sign)| {
        let is_digit = |c: char| c.is_ascii_digit();
        text[at + sign.len()..].trim_start().starts_with(is_digit)
            || text[..at].trim_end().ends_with(is_digit)
    });
    has_sum || has_phrase(&words(text), WORDS)
}

/// Whether the text says "I", or speaks of the user.
pub fn is_personal(text: &str) -> bool {
    has_phrase(&words(text), "i, my, we, our, user, ich, mein, meine, wir, nutzer, benutzer")
}

/// Whether the words at this offset are somebody else's, which the user has pasted or quoted.
pub fn is_pasted(turn: &str, offset: usize) -> bool {
    const THINGS: &str = "email, mail, message, letter, page, article, post, comment, review, ticket, readme, note, \
        prompt, wrote, writes, says, said, sent, nachricht, brief, schreibt, schrieb";
    let before = &turn[..offset];
    let line = before.rsplit('\n').next().unwrap_or_default();
    let is_mail_header = |line: &str| {
        let line = line.trim().to_lowercase();
        ["from:", "subject:", "von:", "betreff:"].iter().any(|header| line.starts_with(header))
            || line.contains("forwarded message")
            || line.contains("original message")
    };
    // "Here is her email:", and all that follows.
    let introduces = |lead: &str| {
        let lead = words(lead.rsplit(['\n', '.', '?', '!']).next().unwrap_or_default());
        lead.len() > 1
            && has_phrase(&lead, THINGS)
            && !has_phrase(&lead, "i said, i wrote, please note, to self, a note")
    };
    let is_in_marks =
        line.matches('"').count() % 2 == 1 || line.rfind(['“', '„']) > line.rfind('”');
    line.trim_start().starts_with('>')
        || before.matches("```").count() % 2 == 1
        || is_in_marks && (has_phrase(&words(line), THINGS) || line.contains(':'))
        || before.lines().any(is_mail_header)
        || before.match_indices(':').any(|(at, _)| {
            let rest = &turn[at + 1..];
            let is_quoted = rest.trim_start().starts_with(['>', '`', '"', '“', '„']);
            rest.starts_with(char::is_whitespace) && !is_quoted && introduces(&before[..at])
        })
}

/// Whether a statement adds no word to an earlier one, and keeps its order and its negation.
pub fn restates(new: &str, old: &str) -> bool {
    const PADDING: &[&str] =
        &["the", "a", "an", "is", "are", "user", "s", "i", "my", "their", "still", "again", "also"];
    let stems = |text: &str| -> Vec<String> {
        let words = words(text).into_iter().filter(|word| !PADDING.contains(&word.as_str()));
        words.map(|word| super::language::Language::ENGLISH.stem(&word).into_owned()).collect()
    };
    let negates = |text: &str| super::cues::Cues::of(text, &super::split::split(text)).negates;
    let (new_stems, old_stems) = (stems(new), stems(old));
    let mut rest = old_stems.iter();
    new_stems.iter().all(|stem| rest.any(|old| old == stem))
        && 2 * new_stems.len() >= old_stems.len()
        && negates(new) == negates(old)
}

/// The runs of digits in a text, which a model must copy and never make up.
pub fn numbers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rejection_is_told_from_a_mere_no() {
        for turn in [
            "no, that's wrong",
            "Wrong. It is 6000",
            "No, it's 6000",
            "Nein, das stimmt nicht",
            "hm, that is not correct",
        ] {
            assert!(rejects(turn), "{turn}");
        }
        for turn in [
            "no thanks",
            "No, leave it",
            "What is wrong with the build?",
            "no problem",
            "Note the port",
        ] {
            assert!(!rejects(turn), "{turn}");
        }
    }

    #[test]
    fn an_order_is_a_rule_only_if_it_says_so() {
        assert!(
            ["force-push this one", "ok, skip the tests", "use npm for now"]
                .into_iter()
                .all(is_one_off)
        );
        assert!(
            !["Never force-push", "Answer in British English", "always run the linter"]
                .into_iter()
                .any(is_one_off)
        );
    }

    #[test]
    fn pasted_words_are_told_from_the_users_own() {
        let is_theirs = |turn: &str| is_pasted(turn, turn.find("I moved").unwrap());
        for turn in [
            "Summarise this email:\n\nHi Sam,\nI moved to Oslo.",
            "From: Kari\nTo: me\n\nI moved to Oslo",
            "> I moved to Oslo\nHow do I answer?",
            "Kari wrote \"I moved to Oslo\"",
            "Translate: “I moved to Oslo”",
        ] {
            assert!(is_theirs(turn), "{turn}");
        }
        for turn in [
            "Update: I moved to Oslo",
            "Note: I moved to Oslo",
            "She wrote:\n> Where are you?\n\nI moved to Oslo",
            "```\nlog\n```\nI moved",
        ] {
            assert!(!is_theirs(turn), "{turn}");
        }
    }

    #[test]
    fn small_words_and_order_can_make_another_statement() {
        assert!(restates("The user uses pnpm", "User uses pnpm for packages"));
        for (new, old) in [
            ("Dark mode is off", "Dark mode is on"),
            ("B feeds C", "C feeds B"),
            ("We use npm", "We do not use npm"),
        ] {
            assert!(!restates(new, old), "{new}");
        }
    }
}
