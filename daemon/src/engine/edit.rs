//! Operations on one record: show, pin, link and forget.

use anyhow::{Result, bail, ensure};
use memd_proto::command::{Ends, Forget};
use memd_proto::message::Caller;
use memd_proto::redact::{Redacted, broken_rule};
use serde::Serialize;

use super::lookup::{Lookup, Record};
use super::search::projects_at;
use super::{Engine, Found};
use crate::model::{Actor, End, Evidence, Link, Memory, Standing, ToolCall, Uid};
use crate::recall::Projects;
use crate::store::Store;
use crate::write::Batch;

#[derive(Debug, Serialize)]
pub struct Shown {
    #[serde(flatten)]
    pub found: Found,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub standing: Option<Standing>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub successor: Option<Uid>,
    pub keywords: String,
    pub evidence: Vec<Evidence>,
    pub links: Vec<LinkView>,
    pub tools: Vec<ToolCall>,
}

#[derive(Debug, Serialize)]
pub struct LinkView {
    pub source: String,
    pub relation: String,
    pub target: String,
}

impl LinkView {
    fn of(store: &Store, link: &Link) -> Result<Self> {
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
        let store = self.reader.lock();
        let lookup = Lookup {
            store: &store,
            namespace: &caller.namespace,
            here: projects_at(&store, &self.place(&caller.folder))?,
        };
        let plain = |found| Shown {
            found,
            standing: None,
            successor: None,
            keywords: String::new(),
            evidence: Vec::new(),
            links: Vec::new(),
            tools: Vec::new(),
        };
        let mut shown = match lookup.record(id)? {
            Record::Turn(stored) => {
                Shown { tools: stored.turn.tools.clone(), ..plain(Found::of_turn(&stored.turn)) }
            }
            Record::Memory(memory) => {
                let links = store.links_at(&memory.namespace, &End::Memory(memory.uid))?;
                Shown {
                    standing: Some(memory.standing),
                    successor: memory.successor,
                    keywords: memory.keywords.to_string(),
                    evidence: memory.evidence.clone(),
                    links: links
                        .iter()
                        .map(|link| LinkView::of(&store, link))
                        .collect::<Result<_>>()?,
                    ..plain(Found::of_memory(&memory))
                }
            }
        };
        shown.found.project = shown
            .found
            .project_uid
            .map(|project| store.project_name(project))
            .transpose()?
            .flatten();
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

    pub async fn link(&self, caller: &Caller, ends: Ends, relation: String) -> Result<LinkView> {
        self.edit(caller, "linked by hand", move |batch, lookup| {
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
        })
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

    pub async fn forget(&self, caller: &Caller, forget: Forget) -> Result<Vec<Uid>> {
        ensure!(
            forget.yes || forget.ids.len() == 1,
            "erasing {} records needs --yes",
            forget.ids.len()
        );
        self.settle().await;
        self.edit(caller, "forgotten by hand", move |batch, lookup| {
            let records =
                forget.ids.iter().map(|id| lookup.record(id)).collect::<Result<Vec<_>>>()?;
            let erase = |record| match record {
                Record::Memory(memory) => batch.forget_memory(&memory).map(|()| memory.uid),
                Record::Turn(stored) => batch.forget_turn(&stored).map(|()| stored.turn.uid),
            };
            records.into_iter().map(erase).collect()
        })
        .await
    }

    async fn edit<T: Send + 'static>(
        &self,
        caller: &Caller,
        reason: &'static str,
        work: impl FnOnce(&Batch, &Lookup) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (place, namespace) = (self.place(&caller.folder), caller.namespace.clone());
        let edit = move |desk: &mut crate::write::Desk| {
            let here = projects_at(&desk.store, &place)?;
            desk.batch(Actor::User, reason, |batch| {
                work(batch, &Lookup { store: batch.store, namespace: &namespace, here })
            })
        };
        self.writer.run(edit).await
    }
}

fn end(lookup: &Lookup, id: &str) -> Result<End> {
    let name = id.trim();
    ensure!(!name.is_empty(), "a link's end needs a name");
    match (lookup.find(name)?, broken_rule(name)) {
        (Some(Record::Memory(memory)), _) => Ok(End::Memory(memory.uid)),
        (Some(Record::Turn(_)), _) => bail!("{id:?} is a turn; only memories can be linked"),
        (None, Some(rule)) => bail!("a link's end looks like a secret (rule: {rule})"),
        (None, None) => Ok(End::Name(Redacted::new(name))),
    }
}
