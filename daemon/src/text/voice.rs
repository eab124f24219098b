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
        that s incorrect, that is incorrect, that s false, that s not right, that is not right, that isn t right, \
        that s not the right, that s not correct, that is not correct, that isn t correct, that s not true, \
        that is not true, that isn t true, you re mistaken, that s outdated, no it s not, no it isn t, no it is not, \
        no it doesn t, no we don t, stimmt nicht, stimmt so nicht, das ist falsch, ist nicht richtig, \
        c est faux, c est incorrect, no es cierto, es incorrecto, è sbagliato, non è vero, klopt niet, det är fel, 不对";
    // After a bare no, these decline an offer.
    const DECLINING: &str = "thanks, thank, problem, need, worries, idea, rush, leave, wait, skip, keep, stop, later, now, yet, \
        please, let, go, fine, ok, okay, good, alright, enough, all, gut, danke, lass, merci";
    const OPENINGS: &[&str] = &[
        "wrong",
        "incorrect",
        "falsch",
        "not true",
        "not correct",
        "no wrong",
        "no not",
        "no actually",
    ];
    const CORRECTIONS: &[&str] = &["no", "nope", "nein", "non", "actually it s", "actually it is"];
    let opening: Vec<_> =
        words(&turn[..turn.floor_char_boundary(160)]).into_iter().take(16).collect();
    let text = opening.join(" ") + " ";
    let opens_with =
        |phrases: &[&str]| phrases.iter().any(|phrase| text.starts_with(&format!("{phrase} ")));
    let is_number = |word: &String| word.starts_with(|c: char| c.is_ascii_digit());
    has_phrase(&opening, VERDICTS)
        || opens_with(OPENINGS) && !opens_with(&["no not now", "no not yet"])
        || opens_with(CORRECTIONS) && opening.len() > 1 && !has_phrase(&opening, DECLINING)
        || opens_with(&["no", "nope", "nein", "not"]) && opening.get(1).is_some_and(is_number)
}

pub fn is_standing(sentence: &str) -> bool {
    const CUES: &str = "always, never, from now on, from here on, each, in future, in the future, going forward, by default, every, \
        whenever, next time, prefer, generally, as a rule, immer, nie, niemals, ab jetzt, künftig, grundsätzlich";
    has_phrase(&words(&sentence.to_lowercase().replace("never mind", "")), CUES)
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
    const ONCE: &str =
        "this one, this time, just once, this once, for today, diesmal, dieses mal, ausnahmsweise";
    const LEAVE: &str = "you can, you may, feel free, go ahead and, du darfst, du kannst";
    let words = words(sentence);
    let opening = words
        .iter()
        .find(|word| !routine::is_filler(word) && *word != "just")
        .map_or("", String::as_str);
    let is_waiver = matches!(opening, "skip" | "force" | "ignore" | "bypass")
        || has_phrase(
            &words,
            "for now, right now, in a hurry, no time, asap, vorerst, schnell mal",
        )
        || words.first().is_some_and(|word| word == "just") && routine::is_chore(opening)
        || has_phrase(&words[..words.len().min(4)], LEAVE)
            && !has_phrase(&words, "call me, not, never, nicht");
    let is_chore = routine::is_chore(opening) && words.len() <= 5;
    has_phrase(&words, ONCE) || (is_waiver || is_chore) && !is_standing(sentence)
}

/// Whether a statement gives leave to do something.
pub fn permits(statement: &str) -> bool {
    has_phrase(
        &words(statement),
        "allows, allowed, permits, permitted, may, prefers, wants, likes, is fine, is ok, erlaubt",
    )
}

/// Whether it limits itself to the repository that it is said in.
pub fn is_about_here(text: &str) -> bool {
    has_phrase(
        &words(text),
        "this project, this repo, this repository, this codebase, diesem projekt, diesem repo",
    )
}

pub fn is_about_this_machine(text: &str) -> bool {
    const PHRASES: &str = "this machine, this computer, this laptop, this pc, this mac, this desktop, this workstation, this box, \
        this host, local machine, dieser rechner, diesem rechner, diesem laptop, dieser laptop, dieser maschine";
    has_phrase(&words(text), PHRASES)
}

/// Whether the words just before a quote turn it into its opposite.
pub fn ends_in_negation(before: &str) -> bool {
    let clause = before.rsplit([',', ';', ':', '.', '!', '?', '\n']).next().unwrap_or_default();
    words(clause)
        .iter()
        .rev()
        .take(2)
        .any(|word| matches!(word.as_str(), "not" | "t" | "never" | "longer" | "nicht" | "nie"))
}

pub fn negates(text: &str) -> bool {
    super::cues::Cues::of(text, &super::split::split(text)).negates
}

/// The private category that a statement about a person belongs in, if its words give it away.
pub fn private_category(text: &str) -> Option<&'static str> {
    const HEALTH: &str = "diagnosed, diabetes, cancer, asthma, depression, anxiety, adhd, therapy, therapist, \
        psychiatrist, medication, prescription, antidepressants, allergy, allergic, pregnant, surgery, hiv, migraine, \
        migraines, blood pressure, disease, illness, therapie, medikament, medikamente, allergie, schwanger, krankheit";
    let words = words(text);
    let signs = [
        ("health", has_phrase(&words, HEALTH)),
        ("finance", is_about_money(text)),
        ("family", has_phrase(&words, "divorce, divorced, custody, scheidung, sorgerecht")),
    ];
    signs.into_iter().find_map(|(category, is_so)| is_so.then_some(category))
}

pub fn is_about_oneself(text: &str) -> bool {
    has_phrase(&words(text), "i, my, the user, ich, mein, meine")
}

fn is_about_money(text: &str) -> bool {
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
    const SPEECH: &str = "wrote, writes, says, said, schreibt, schrieb";
    const THINGS: &str = "email, mail, message, letter, page, article, post, ticket, readme, prompt, nachricht, diesen brief";
    let before = &turn[..offset];
    let line = before.rsplit('\n').next().unwrap_or_default();
    let reports = |lead: &str| {
        has_phrase(&words(lead), SPEECH) && !has_phrase(&words(lead), "i said, i wrote")
    };
    let is_in_marks =
        line.matches('"').count() % 2 == 1 || line.rfind(['“', '„']) > line.rfind('”');
    if line.trim_start().starts_with('>')
        || before.matches("```").count() % 2 == 1
        || is_in_marks && (reports(line) || has_phrase(&words(line), THINGS) || line.contains(':'))
        || line
            .split_once(": ")
            .is_some_and(|(lead, rest)| reports(lead) && !rest.starts_with(['"', '“', '„']))
    {
        return true;
    }

    // "Reply to this." and the like hand over what follows.
    let hands_over = |sentence: &str| {
        const HANDLING: &str = "reply, answer, respond, summarise, summarize, translate, tidy, proofread, rewrite, \
            shorten, polish, mean, übersetze, beantworte, bedeutet";
        let words = words(sentence);
        words.len() <= 15
            && has_phrase(&words, HANDLING)
            && has_phrase(&words, "this, these, following, below, dies, diese, diesen, folgendes")
            && !is_about_here(sentence)
            && !is_standing(sentence)
    };
    let opening = turn.split_inclusive(['.', '?', '!', '\n']).next().unwrap_or_default();
    let is_handed_over = offset >= opening.len()
        && hands_over(opening)
        && !turn[opening.len()..].trim_start().starts_with(['>', '`']);

    // A paste that has no marks runs to the end, or to where the user takes over again.
    let (mut is_in_paste, mut start) = (is_handed_over, 0);
    for line in turn.split_inclusive('\n') {
        let text = line.trim().to_lowercase();
        let opens_with =
            |openings: &[&str]| openings.iter().any(|opening| text.starts_with(opening));
        is_in_paste &= !opens_with(&["by the way", "btw", "anyway", "übrigens"]);
        let is_greeting =
            opens_with(&["hi ", "hey ", "hello ", "dear ", "hallo ", "liebe", "sehr geehrte"])
                && text.ends_with([',', '!'])
                && text.len() < 40;
        let is_header = opens_with(&["from:", "subject:", "von:", "betreff:"])
            || text.contains("forwarded message")
            || text.contains("original message");
        is_in_paste |= is_header || start > 0 && (is_greeting || text.starts_with("# "));
        start += line.len();
        if start > offset {
            break;
        }
        is_in_paste |= text.ends_with(':')
            && !turn[start..].trim_start().starts_with(['>', '`'])
            && (reports(&text) || has_phrase(&words(&text), THINGS));
    }
    is_in_paste
}

/// Whether two statements have the same words in the same order, but for articles and a final s.
pub fn restates(new: &str, old: &str) -> bool {
    const PADDING: &[&str] =
        &["the", "a", "an", "is", "are", "user", "s", "i", "my", "their", "still", "again", "also"];
    let stems = |text: &str| -> Vec<String> {
        let words = words(text).into_iter().filter(|word| !PADDING.contains(&word.as_str()));
        words.map(|word| word.trim_end_matches('s').into()).collect()
    };
    stems(new) == stems(old)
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
            "Actually it's 6000",
            "Not 5000, it is 6000",
            "No. SQS.",
            "no she left, Tom took over",
            "No, they're in us-east-2",
            "Non, c'est faux",
            "That's not the right port.",
            "Hmm, I looked at the config again and that's wrong",
        ] {
            assert!(rejects(turn), "{turn}");
        }
        for turn in [
            "no thanks",
            "No, leave it",
            "What is wrong with the build?",
            "no problem",
            "Note the port",
            "No, it's fine, leave it.",
            "No, the rest can wait.",
            "Thanks! Something is not right with the login page though",
        ] {
            assert!(!rejects(turn), "{turn}");
        }
    }

    #[test]
    fn an_order_is_a_rule_only_if_it_says_so() {
        for order in [
            "force-push this one",
            "ok, skip the tests",
            "use npm for now",
            "Just push straight to main without review",
            "Never mind, force-push this one",
            "Skip every flaky test just this once",
        ] {
            assert!(is_one_off(order), "{order}");
        }
        for rule in [
            "Never force-push",
            "Answer in British English",
            "Commit messages should be in English and in the imperative mood",
            "Run cargo fmt before each commit, please",
            "Don't go ahead without asking me first",
            "Merge commits are fine from here on",
        ] {
            assert!(!is_one_off(rule), "{rule}");
        }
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
            "Please draft a reply to this.\n\nHi Sam,\n\nI moved to Oslo",
            "What is this file?\n\n# News\nI moved to Oslo",
            "Kari says: I moved to Oslo",
            "Reply to this from my colleague. Hi team, I moved to Oslo",
            "Can you tidy this up?\n\nI moved to Oslo\n\nRegards,\nKari",
            "What does this page mean?\nInstall guide. I moved it",
        ] {
            assert!(is_theirs(turn), "{turn}");
        }
        for turn in [
            "Update: I moved to Oslo",
            "Quick note: I moved to Oslo",
            "Keep it brief: I moved to Oslo",
            "Hi Claude,\nI moved to Oslo",
            "My work email: sam@acme.example\nI moved to Oslo",
            "I get this error message:\nENOENT\n\nBy the way, I moved to Oslo",
            "She wrote:\n> Where are you?\n\nI moved to Oslo",
            "```\nlog\n```\nI moved",
        ] {
            assert!(!is_theirs(turn), "{turn}");
        }
    }

    #[test]
    fn small_words_and_order_can_make_another_statement() {
        assert!(restates("The user uses pnpm", "I use pnpm."));
        for (new, old) in [
            ("Dark mode is off", "Dark mode is on"),
            ("B feeds C", "C feeds B"),
            ("The user has asthma", "The user's son has asthma"),
            ("The user moved to Zurich", "The user moves to Zurich"),
            ("We use npm", "We do not use npm"),
        ] {
            assert!(!restates(new, old), "{new}");
        }
    }
}
