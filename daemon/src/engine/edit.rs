//! Operations on one record: show, pin and link.

use std::fmt;

use anyhow::{Result, bail, ensure};
use memd_proto::command::Ends;
use memd_proto::message::Caller;
use memd_proto::redact::{Redacted, broken_rule};
use serde::Serialize;

use super::lookup::{Lookup, Record};
use super::notes::Reader;
use super::{Engine, Found};
use crate::model::{Actor, End, Evidence, Kind, Link, Memory, Standing, ToolCall, Uid};
use crate::recall::Projects;
use crate::store::Store;
use crate::text::{clipped, one_line};
use crate::write::{Batch, Fields, Saved};

const SURROUNDING_TURNS: u32 = 2;
const OPENING_BYTES: usize = 600;

#[derive(Debug, Serialize)]
pub struct Shown {
    #[serde(flatten)]
    pub found: Found,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub successor: Option<Uid>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    pub keywords: String,
    pub evidence: Vec<Evidence>,
    pub outlinks: Vec<Neighbour>,
    pub backlinks: Vec<Neighbour>,
    pub tools: Vec<ToolCall>,
    /// The turns before and after a turn.
    pub surroundings: Vec<Found>,
    /// How many of those come before it.
    #[serde(skip)]
    pub turns_before: usize,
}

/// The other end of a link.
#[derive(Debug, Serialize)]
pub struct Neighbour {
    pub relation: String,
    /// A memory's name or short id, or a name that no memory has yet.
    pub name: String,
    pub id: Option<Uid>,
    pub kind: Option<Kind>,
    /// How it begins.
    pub text: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct LinkView {
    pub source: String,
    pub relation: String,
    pub target: String,
}

impl fmt::Display for LinkView {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&one_line(&format!("{} --[{}]--> {}", self.source, self.relation, self.target)))
    }
}

impl LinkView {
    pub(super) fn of(store: &Store, link: &Link) -> Result<Self> {
        let label = |end: &End| match end {
            End::Name(name) => anyhow::Ok(name.to_string()),
            End::Memory(uid) => {
                Ok(store.memory_by_uid(*uid)?.map_or_else(|| uid.short(), |memory| memory.label()))
            }
        };
        Ok(Self {
            source: label(&link.source)?,
            relation: link.relation.clone(),
            target: label(&link.target)?,
        })
    }
}

impl Engine {
    pub fn show(&self, caller: &Caller, id: &str) -> Result<Shown> {
        let (store, place) = (self.reader.lock(), self.place(caller));
        let lookup = Lookup::of(&store, caller, &place)?;
        let record = lookup.record_among(id, &self.shared_with(&caller.namespace))?;
        let mut shown = Shown {
            found: record.found(),
            successor: None,
            subject: None,
            keywords: String::new(),
            evidence: Vec::new(),
            outlinks: Vec::new(),
            backlinks: Vec::new(),
            tools: Vec::new(),
            surroundings: Vec::new(),
            turns_before: 0,
        };
        match record {
            Record::Turn(stored) => {
                let before = store.turns_preceding(&stored, SURROUNDING_TURNS)?.into_iter().rev();
                shown.turns_before = before.clone().filter(|it| lookup.sees_turn(it)).count();
                let around = before.chain(store.turns_following(&stored, SURROUNDING_TURNS)?);
                let opening = |mut found: Found| {
                    (found.excerpt, found.text) = (
                        found.text.len() > OPENING_BYTES,
                        clipped(&found.text, OPENING_BYTES).into_owned(),
                    );
                    found
                };
                shown.surroundings = around
                    .filter(|it| lookup.sees_turn(it))
                    .map(|it| opening(Found::of_turn(&it)))
                    .collect();
                shown.tools = stored.turn.tools;
            }
            Record::Memory(memory) => {
                let own = End::Memory(memory.uid);
                for link in store.links_at(&memory.namespace, &own)? {
                    let list =
                        if link.source == own { &mut shown.outlinks } else { &mut shown.backlinks };
                    let is_ours = !caller.is_agent || lookup.here.admit(link.project);
                    list.extend(
                        neighbour(&lookup, link.other_end(&own), &link.relation)?
                            .filter(|_| is_ours),
                    );
                }
                (shown.successor, shown.subject) =
                    (memory.successor, memory.subject.map(|it| it.to_string()));
                (shown.keywords, shown.evidence) = (memory.keywords.to_string(), memory.evidence);
            }
        }
        let reader = Reader {
            store: &store,
            namespace: &caller.namespace,
            place: &place,
            projects: Projects::All,
            now: self.clock.now(),
        };
        reader.annotate(std::slice::from_mut(&mut shown.found))?;
        Ok(shown)
    }

    pub async fn set_pinned(&self, caller: &Caller, id: String, pinned: bool) -> Result<Found> {
        self.edit(
            caller,
            if pinned { "pinned by hand" } else { "unpinned by hand" },
            move |batch, lookup| {
                let memory = Memory { pinned, ..lookup.memory(&id)? };
                ensure!(
                    memory.standing == Standing::Current,
                    "{id:?} is {}, so it is never injected",
                    memory.standing.name()
                );
                batch.save_memory(&memory)?;
                Ok(Found::of_memory(&memory))
            },
        )
        .await
    }

    pub async fn amend(&self, caller: &Caller, id: String, fields: Fields) -> Result<Saved> {
        self.edit(caller, "edited by hand", move |batch, lookup| {
            let old = lookup.memory(&id)?;
            ensure!(old.is_current(), "it is {}, so it can't be edited", old.standing.name());
            batch.amend(&old, &fields)
        })
        .await
    }

    pub async fn link(&self, caller: &Caller, ends: Ends, relation: String) -> Result<LinkView> {
        self.edit(
            caller,
            if caller.is_agent { "linked by a tool call" } else { "linked by hand" },
            move |batch, lookup| {
                let project =
                    if let Projects::One(project) = lookup.here { Some(project) } else { None };
                let link = Link::normalised(
                    lookup.namespace,
                    project,
                    end(lookup, &ends.source)?,
                    &relation,
                    end(lookup, &ends.target)?,
                );
                ensure!(link.source != link.target, "a link needs two different ends");
                batch.add_link(&link)?;
                LinkView::of(batch.store, &link)
            },
        )
        .await
    }

    pub async fn unlink(
        &self,
        caller: &Caller,
        ends: Ends,
        relation: Option<String>,
    ) -> Result<Vec<LinkView>> {
        self.edit(caller, "unlinked by hand", move |batch, lookup| {
            let (source, target) = (end(lookup, &ends.source)?, end(lookup, &ends.target)?);
            let mut links = batch.store.links_at(lookup.namespace, &source)?;
            links.retain(|link| *link.other_end(&source) == target);
            if let Some(wanted) = relation
                .map(|relation| Link::normalised(lookup.namespace, None, source, &relation, target))
            {
                links.retain(|link| {
                    link.relation == wanted.relation && link.source == wanted.source
                });
            }
            links
                .iter()
                .map(|link| batch.remove_link(link).and_then(|()| LinkView::of(batch.store, link)))
                .collect()
        })
        .await
    }

    pub(super) async fn edit<T: Send + 'static>(
        &self,
        caller: &Caller,
        reason: &'static str,
        work: impl FnOnce(&Batch, &Lookup) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (place, caller) = (self.place(caller), caller.clone());
        let edit = move |desk: &mut crate::write::Desk| {
            desk.batch(actor(&caller), reason, |batch| {
                work(batch, &Lookup::of(batch.store, &caller, &place)?)
            })
        };
        self.writer.run(edit).await
    }
}

pub(super) fn actor(caller: &Caller) -> Actor {
    if caller.is_agent { Actor::Agent } else { Actor::User }
}

fn neighbour(lookup: &Lookup, end: &End, relation: &str) -> Result<Option<Neighbour>> {
    let bare =
        |name| Neighbour { relation: relation.into(), name, id: None, kind: None, text: None };
    Ok(match end {
        End::Name(name) => Some(bare(name.to_string())),
        End::Memory(uid) => {
            lookup.store.memory_by_uid(*uid)?.filter(|it| lookup.sees(it)).map(|memory| Neighbour {
                id: Some(memory.uid),
                kind: Some(memory.kind()),
                text: Some(clipped(&one_line(&memory.text), 100).into_owned()),
                ..bare(memory.label())
            })
        }
    })
}

fn end(lookup: &Lookup, id: &str) -> Result<End> {
    let name = id.trim();
    ensure!(!name.is_empty(), "a link's end needs a name");
    match (lookup.find(name)?, broken_rule(name)) {
        (Some(Record::Memory(memory)), _) if memory.is_current() || memory.label() != name => {
            Ok(End::Memory(memory.uid))
        }
        (Some(Record::Turn(_)), _) => bail!("{id:?} is a turn; only memories can be linked"),
        (_, Some(rule)) => bail!("a link's end looks like a secret (rule: {rule})"),
        (_, None) => Ok(End::Name(Redacted::new(name))),
    }
}
