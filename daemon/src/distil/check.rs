//! From a claim to a memory, if what was said bears it out. The LLM is not trusted with any of this.

use anyhow::Result;
use memd_proto::redact::Redacted;

use super::quote::Quote;
use super::reply::Claim;
use crate::model::{Kind, Memory, Origin, page_name, taxonomy};
use crate::store::{Store, StoredTurn};
use crate::text::{Gist, sentences, voice};

/// How much of a statement, and of a rule, must be in the user's own turns for it to be their word.
const OWN_SHARE: f32 = 0.2;
const OWN_SHARE_OF_RULE: f32 = 0.6;

/// `material` is all that the LLM was shown.
pub fn memory_of(
    store: &Store,
    claim: &Claim,
    turns: &[StoredTurn],
    material: &str,
) -> Result<Option<Memory>> {
    let mut quotes = Vec::new();
    for quote in quotes_for(claim, turns) {
        let is_rejected = quote.origin == Origin::Assistant
            && store.reaction_to(quote.turn.uid)?.is_some_and(|it| voice::rejects(&it));
        quotes.extend((!is_rejected).then_some(quote));
    }
    let memory = grounded(claim, &quotes, turns.first().map_or("", |first| &first.namespace));
    Ok(memory.filter(|memory| has_only_numbers_of(&memory.full_text(), material)))
}

/// Small numbers and years may have been worked out, from "three" or "yesterday".
pub fn has_only_numbers_of(text: &str, source: &str) -> bool {
    let digits: String = source.chars().filter(|c| !",.' ’\u{a0}".contains(*c)).collect();
    let is_year = |number: &str| number.len() == 4 && ("1900".."2100").contains(&number);
    voice::numbers(text)
        .all(|number| number.len() < 3 || is_year(number) || digits.contains(number))
}

/// The most believable first.
fn quotes_for<'a>(claim: &Claim, turns: &'a [StoredTurn]) -> Vec<Quote<'a>> {
    let mut quotes: Vec<_> =
        claim.quotes.iter().flat_map(|quote| Quote::find(quote, turns)).collect();
    if claim.quotes.is_empty() {
        quotes = Quote::resembling(&claim.text, turns);
    }
    // A few of the user's words must not lend their voice to what only the assistant said, or read somewhere.
    if own_share(claim, &quotes) < OWN_SHARE {
        let others = quotes.iter().any(|quote| quote.origin != Origin::User);
        let relayed = if others { Vec::new() } else { Quote::resembling(&claim.text, turns) };
        if others || !relayed.is_empty() {
            quotes.retain(|quote| quote.origin != Origin::User);
            quotes.extend(relayed);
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

fn grounded(claim: &Claim, quotes: &[Quote], namespace: &str) -> Option<Memory> {
    let origin = quotes.first()?.origin;
    let deciding: Vec<_> = quotes.iter().filter(|quote| quote.origin == origin).collect();
    let latest = deciding.iter().max_by_key(|quote| quote.turn.time)?;
    let (is_users, kind) = (origin == Origin::User, claim.details.kind());
    let is_preference = claim.category == taxonomy::PREFERENCES && !claim.is_opinion;
    let is_one_off = deciding.iter().all(|quote| voice::is_one_off(quote.sentence()));

    let mut text = claim.text.clone();
    if is_preference || kind != Kind::Failure && voice::is_rule(&text) {
        if !is_users || is_one_off {
            return None;
        }
        // Wording that strays from the user's may have come from anywhere, so their own sentence stands in.
        if own_share(claim, quotes) < OWN_SHARE_OF_RULE {
            let own =
                deciding.iter().map(|quote| quote.sentence()).find(|it| voice::is_standing(it))?;
            text = Redacted::trusted(own.into());
        }
    }
    // The "I" of a pasted text is somebody else.
    let is_mistaken_for_user = origin == Origin::Pasted
        && voice::is_personal(latest.sentence())
        && (claim.is_about_user
            || voice::is_personal(&text.split(' ').take(3).collect::<Vec<_>>().join(" ")));
    let makes_a_habit = is_users
        && is_one_off
        && (kind == Kind::Learning || claim.is_about_user || voice::is_standing(&text));
    if is_mistaken_for_user || makes_a_habit {
        return None;
    }

    let project = latest.turn.project.filter(|_| !(is_users && claim.is_about_user));
    let category = match claim.category {
        _ if is_preference || taxonomy::is_private(claim.category) => claim.category,
        _ if project.is_none() && voice::is_about_money(&text) => "finance",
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
    Some(memory)
}
