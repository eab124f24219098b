//! A wiki page for each recurring subject, written from its memories.

use std::collections::BTreeSet;

use anyhow::Result;
use memd_proto::redact::Redacted;
use serde_json::{Value, json};

use super::check::has_only_numbers_of;
use super::json::{self, items, text};
use crate::llm::{Failure, Question};
use crate::model::{Details, Edge, End, Kind, Link, Memory, Origin, Uid, page_name, taxonomy};
use crate::store::Store;
use crate::write::Batch;

/// A subject gets its page with this many memories, and loses it with fewer than two.
const RECURRING: u32 = 3;
const MAX_MEMORIES: usize = 30;
const MAX_PAGES_A_CALL: usize = 10;
const MAX_CALL_BYTES: usize = 16_000;

/// A namespace, a project, and a page's name.
pub type Address = (String, Option<Uid>, String);

/// The outdated pages and, if `with_new`, those that are missing or lack a newer memory.
pub fn due(store: &Store, with_new: bool) -> Result<BTreeSet<Address>> {
    let address = |page: Memory| (page.namespace.clone(), page.project, page.label());
    let outdated = store.outdated_pages()?.into_iter().map(address);
    Ok(outdated
        .chain(if with_new { store.subjects_ahead_of_page(RECURRING)? } else { Vec::new() })
        .collect())
}

pub struct Draft {
    address: Address,
    memories: Vec<Memory>,
    line: Value,
}

/// Takes as many pages of one place off the list as fit one call. A page with too little left is archived.
pub fn gather(batch: &Batch, due: &mut BTreeSet<Address>) -> Result<Vec<Draft>> {
    let (mut drafts, mut bytes) = (Vec::<Draft>::new(), 0);
    let titles = batch.store.subjects(due.first().map_or("", |first| &first.0))?;
    while let Some(address) = due.first().cloned()
        && drafts
            .first()
            .is_none_or(|first| first.address.0 == address.0 && first.address.1 == address.1)
        && drafts.len() < MAX_PAGES_A_CALL
        && bytes < MAX_CALL_BYTES
    {
        due.pop_first();
        let mut memories = batch.store.memories_on(&address.0, address.1, &address.2)?;
        memories.retain(|memory| !memory.keeps_secret);
        memories.truncate(MAX_MEMORIES);
        memories.reverse();
        if memories.len() < 2 {
            batch.because("too little is left for a page");
            existing(batch.store, &address)?
                .map(|page| batch.save_memory(&page.archived()))
                .transpose()?;
            continue;
        }
        // Only names that its own memories hold, so that a page has nothing from any other.
        let words = format!(
            "{}-",
            page_name(&memories.iter().map(Memory::full_text).collect::<Vec<_>>().join(" "))
        )
        .replacen('/', "-", 1);
        let is_mentioned = |name: &&String| {
            **name != address.2 && words.contains(&format!("-{}-", &name["wiki/".len()..]))
        };
        let others: Vec<_> = titles
            .iter()
            .filter(is_mentioned)
            .map(|name| name["wiki/".len()..].replace('-', " "))
            .collect();
        let shown: Vec<_> =
            memories.iter().map(|memory| json::shown(memory, &memory.label())).collect();
        let line =
            json!({"subject": memories[0].subject, "other_pages": others, "memories": shown});
        bytes += line.to_string().len();
        drafts.push(Draft { address, memories, line });
    }
    Ok(drafts)
}

impl Draft {
    pub fn namespace(&self) -> &str {
        &self.address.0
    }
}

pub fn question(drafts: &[Draft]) -> Question {
    let page = json::object([("subject", json::string()), ("text", json::string())]);
    let sections = [("Subjects", drafts.iter().map(|draft| draft.line.clone()).collect())];
    Question::new(
        include_str!("prompts/pages.txt"),
        &sections,
        json::object([("pages", json::list_of(page))]),
    )
}

pub fn parse(reply: &str) -> Result<Value, Failure> {
    json::answer(reply, &["pages"])
}

/// Returns how many pages were written. One whose memories have changed meanwhile is not.
pub fn apply(batch: &Batch, drafts: &[Draft], answer: &Value) -> Result<u32> {
    let mut written = 0;
    for draft in drafts {
        let page = items(answer, "pages")
            .find(|page| page_name(&text(page, "subject")) == draft.address.2);
        let body = page.map(|page| text(page, "text")).unwrap_or_default();
        if !body.is_empty()
            && has_only_numbers_of(&body, &draft.line.to_string())
            && batch.store.still_holds(&draft.memories)?
        {
            save(batch, draft, body)?;
            written += 1;
        }
    }
    Ok(written)
}

fn existing(store: &Store, (namespace, project, name): &Address) -> Result<Option<Memory>> {
    let named = store.current_memories_named(namespace, name)?;
    Ok(named.into_iter().find(|page| page.kind() == Kind::Page && page.project == *project))
}

fn save(batch: &Batch, Draft { address, memories, .. }: &Draft, body: Redacted) -> Result<()> {
    let details = Details::Page { title: memories[0].subject.clone().unwrap_or_default() };
    let is_users = memories.iter().all(|memory| memory.origin.is_users_word());
    let time = memories.iter().map(|memory| memory.time).max().unwrap_or(batch.now);
    // A page is as private as its most private memory.
    let filed = memories
        .iter()
        .find(|memory| taxonomy::is_private(&memory.category))
        .unwrap_or(&memories[0]);
    let category =
        taxonomy::category(Kind::Page, &filed.category).filter(|&it| it != taxonomy::PREFERENCES);
    let mut page = Memory {
        project: address.1,
        name: Some(Redacted::trusted(address.2.clone())),
        category: category.unwrap_or(taxonomy::GENERAL).into(),
        confidence: memories.iter().map(|memory| memory.confidence).fold(0.9, f32::min),
        sources: memories.iter().map(|memory| memory.uid).collect(),
        machine: batch.machine.into(),
        ..Memory::new(
            &address.0,
            details,
            body,
            if is_users { Origin::User } else { Origin::Assistant },
            time,
        )
    };
    let old = existing(batch.store, address)?;
    if let Some(old) = &old {
        (page.uid, page.pinned) = (old.uid, old.pinned);
    }
    batch.because(if old.is_some() { "rewrote a page" } else { "wrote a page" });
    batch.save_memory(&page)?;

    let mut links: Vec<_> =
        memories.iter().map(|it| Link::between(it, Edge::HasPage, End::Memory(page.uid))).collect();
    for name in page
        .text
        .split("[[")
        .skip(1)
        .filter_map(|rest| rest.split_once("]]"))
        .map(|(name, _)| page_name(name))
    {
        let named = |project| existing(batch.store, &(address.0.clone(), project, name.clone()));
        let target = named(address.1)?
            .or(named(None)?)
            .map_or(End::Name(Redacted::trusted(name.clone())), |it| End::Memory(it.uid));
        links.extend((name != address.2).then(|| Link::between(&page, Edge::References, target)));
    }
    let own = End::Memory(page.uid);
    for link in batch.store.links_at(&address.0, &own)? {
        let is_ours = link.edge() == Some(Edge::HasPage)
            || link.edge() == Some(Edge::References) && link.source == own;
        if is_ours && !links.contains(&link) {
            batch.remove_link(&link)?;
        }
    }
    links.iter().try_for_each(|link| batch.add_link(link).map(drop))
}
