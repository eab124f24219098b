//! From a claim to a memory, if what was said bears it out. The LLM is not trusted with any of this.

use anyhow::Result;
use memd_proto::redact::Redacted;

use super::quote::Quote;
use super::reply::Claim;
use crate::model::{Kind, Memory, Origin, Role, named_enum, page_name, taxonomy};
use crate::store::{Store, StoredTurn};
use crate::text::{Gist, is_one_language, sentences, voice};

/// How much of a statement, and of a rule, must be in the user's own turns for it to be their word.
const OWN_SHARE: f32 = 0.2;
const OWN_SHARE_OF_RULE: f32 = 0.6;
/// A price does not make these a money matter.
const TECHNICAL: &[&str] = &["infra", "hardware", "software", "dev", "cloud", "security"];

named_enum!(
    /// Why a claim is dropped.
    Flaw {
        NoQuote = "no_true_quote",
        MadeUpNumber = "made_up_number",
        NoRule = "rule_not_the_users",
        Pasted = "pasted_text_taken_for_the_users",
        Forgotten = "forgotten",
        Overruled = "against_the_users_word_or_an_echo",
    }
);

/// `material` is all that the LLM was shown.
pub fn memory_of(
    store: &Store,
    claim: &Claim,
    turns: &[StoredTurn],
    material: &str,
) -> Result<Result<Memory, Flaw>> {
    let (mut quotes, mut is_overruled) = (Vec::new(), false);
    for quote in quotes_for(claim, turns) {
        let is_rejected = quote.turn.role == Role::Assistant
            && store.reaction_to(quote.turn.uid)?.is_some_and(|it| voice::rejects(&it));
        is_overruled |= is_rejected;
        quotes.extend((!is_rejected).then_some(quote));
    }
    Ok(match grounded(claim, &quotes, turns.first().map_or("", |first| &first.namespace)) {
        Err(Flaw::NoQuote) if is_overruled => Err(Flaw::Overruled),
        Ok(memory) if !has_only_numbers_of(&memory.full_text(), material) => {
            Err(Flaw::MadeUpNumber)
        }
        Ok(memory) if store.is_forgotten(memory.uid, Some(memory.fingerprint()))? => {
            Err(Flaw::Forgotten)
        }
        outcome => outcome,
    })
}

/// Small numbers, round ones and years may have been worked out, from "three", "85k" or "yesterday".
pub fn has_only_numbers_of(text: &str, source: &str) -> bool {
    let digits: String = source.chars().filter(|c| !",.' ’\u{a0}".contains(*c)).collect();
    let is_year = |number: &str| number.len() == 4 && ("1900".."2100").contains(&number);
    let is_given = |number: &str| {
        digits.contains(number)
            || number
                .strip_suffix("000")
                .is_some_and(|start| digits.to_lowercase().contains(&format!("{start}k")))
    };
    voice::numbers(text)
        .all(|number| number.len() < 3 || number == "000" || is_year(number) || is_given(number))
}

/// The most believable first.
fn quotes_for<'a>(claim: &Claim, turns: &'a [StoredTurn]) -> Vec<Quote<'a>> {
    let mut quotes: Vec<_> =
        claim.quotes.iter().flat_map(|quote| Quote::find(quote, turns)).collect();
    if claim.quotes.is_empty() {
        quotes = Quote::resembling(&claim.text, turns);
    }
    quotes.retain(|quote| !quote.is_cut_from_negation() || voice::negates(&claim.text));
    // A few of the user's words must not lend their voice to what only the assistant said, or the LLM thought.
    let share = own_share(claim, &quotes);
    if share < OWN_SHARE && !quotes.is_empty() {
        let others = quotes.iter().any(|quote| quote.origin != Origin::User);
        let relayed = if others { Vec::new() } else { Quote::resembling(&claim.text, turns) };
        if others || !relayed.is_empty() {
            quotes.retain(|quote| quote.origin != Origin::User);
            quotes.extend(relayed);
        } else if share == 0.0
            && quotes.iter().all(|quote| is_one_language(&claim.text, &quote.turn.text))
        {
            quotes.iter_mut().for_each(|quote| quote.origin = Origin::Assistant);
        }
    }
    quotes.sort_by_key(Quote::rank);
    quotes
}

/// The share of the claim's words in the user's turns that it quotes. An address that is not there makes it none.
fn own_share(claim: &Claim, quotes: &[Quote]) -> f32 {
    let own = quotes.iter().filter(|quote| quote.origin == Origin::User);
    let said = own.map(|quote| &*quote.turn.text).collect::<Vec<_>>().join("\n");
    let gist = Gist::of(&claim.text).without_framing();
    let has_own_urls = sentences::urls(&claim.text).all(|url| said.contains(url));
    if gist.is_empty() { 1.0 } else { gist.share_in(&Gist::of(&said)) * f32::from(has_own_urls) }
}

fn grounded(claim: &Claim, quotes: &[Quote], namespace: &str) -> Result<Memory, Flaw> {
    let origin = quotes.first().ok_or(Flaw::NoQuote)?.origin;
    let deciding: Vec<_> = quotes.iter().filter(|quote| quote.origin == origin).collect();
    let latest = deciding.iter().max_by_key(|quote| quote.turn.time).ok_or(Flaw::NoQuote)?;
    let (is_users, kind) = (origin == Origin::User, claim.details.kind());
    let is_preference = claim.category == taxonomy::PREFERENCES && !claim.is_opinion;
    let is_one_off = deciding.iter().all(|quote| voice::is_one_off(quote.sentence()));

    let mut text = claim.text.clone();
    if is_preference || kind != Kind::Failure && voice::is_rule(&text) {
        if !is_users || is_one_off {
            return Err(Flaw::NoRule);
        }
        // Wording that strays from the user's may have come from anywhere, so their own sentence stands in.
        if own_share(claim, quotes) < OWN_SHARE_OF_RULE {
            let own = deciding
                .iter()
                .map(|quote| quote.sentence())
                .find(|it| voice::is_standing(it) || voice::is_personal(it));
            text = Redacted::trusted(own.ok_or(Flaw::NoRule)?.into());
        }
    }
    if is_users
        && is_one_off
        && (kind == Kind::Learning || voice::is_standing(&text) || voice::permits(&text))
    {
        return Err(Flaw::NoRule);
    }
    // The "I" of a pasted text is somebody else.
    let is_about_user = claim.is_about_user
        || voice::is_personal(&text.split(' ').take(3).collect::<Vec<_>>().join(" "));
    if origin == Origin::Pasted && voice::is_personal(latest.sentence()) && is_about_user {
        return Err(Flaw::Pasted);
    }

    let is_global = is_users
        && claim.is_about_user
        && !voice::is_about_here(&text)
        && !voice::is_about_here(latest.sentence());
    let project = latest.turn.project.filter(|_| !is_global);
    let category = match claim.category {
        category
            if is_preference || taxonomy::is_private(category) || TECHNICAL.contains(&category) =>
        {
            category
        }
        _ if let Some(private) = voice::private_category(&text).filter(|_| project.is_none()) => {
            taxonomy::category(kind, private).unwrap_or(private)
        }
        taxonomy::PREFERENCES => taxonomy::GENERAL,
        category => category,
    };
    let is_subject = |subject: &Redacted| {
        !matches!(
            &*page_name(subject),
            "wiki/" | "wiki/user" | "wiki/project" | "wiki/this-project"
        )
    };
    let mut memory = Memory {
        project,
        name: Some(claim.name.clone()).filter(|name| !name.is_empty()),
        subject: Some(claim.subject.clone())
            .filter(|subject| subject.len() <= 60 && is_subject(subject)),
        category: category.into(),
        keywords: claim.keywords.clone(),
        pinned: is_preference,
        is_opinion: claim.is_opinion && is_users,
        confidence: if is_users { 0.9 } else { 0.6 },
        age: claim.age,
        machine: latest.turn.machine.clone(),
        branch: latest.turn.branch.clone().filter(|_| project.is_some()),
        ..Memory::new(namespace, claim.details.clone(), text, origin, latest.turn.time)
    };
    for quote in quotes {
        let time = if quote.origin == origin { quote.turn.time } else { memory.time };
        memory.absorb(&Memory {
            evidence: vec![quote.evidence()],
            time,
            since: None,
            ..memory.clone()
        });
    }
    Ok(memory)
}
