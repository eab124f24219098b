//! What other tools have remembered. All of it is read and checked, and then stored in one transaction.

use std::collections::hash_map::Entry;

use anyhow::Result;
use foldhash::HashMap;
use memd_proto::redact::Redacted;

use super::import::{Imported, Importer};
use super::markdown::{self, Document};
use crate::model::{Actor, Conversation, Details, End, Link, Memory, Moment, Origin, Turn, Uid};
use crate::project::Place;
use crate::recall::named;
use crate::write::{Batch, Desk};

/// Each record comes with the name of its project, if it has one.
#[derive(Default)]
pub(super) struct Foreign {
    pub memories: Vec<(Option<String>, Memory)>,
    pub turns: Vec<(Option<String>, Conversation, Turn)>,
    pub links: Vec<Link>,
    /// It names no projects, and goes where `add` would put it.
    pub belongs_here: bool,
}

impl Foreign {
    /// A memory with the same `key` is the same memory, whenever it is imported.
    pub fn memory(
        namespace: &str,
        key: &[&str],
        details: Details,
        text: &str,
        time: Moment,
    ) -> Memory {
        Memory {
            uid: Uid::derived(&[&["imported memory", namespace], key].concat()),
            confidence: 0.9,
            ..Memory::new(namespace, details, Redacted::new(text.trim()), Origin::Import, time)
        }
    }

    /// Notes such as a `MEMORY.md`: a fact for each item or paragraph.
    pub fn add_notes(&mut self, importer: &Importer, document: &Document, time: Moment) {
        let (namespace, folder) = (&importer.admitted.namespace, &importer.admitted.folder);
        let place = importer.locator.locate(folder.as_ref());
        let top = place.top().map(|top| top.to_string_lossy()).unwrap_or_default();
        let fact = |text: String| {
            (
                None,
                Self::memory(
                    namespace,
                    &["notes", &top, &Redacted::new(&text)],
                    Details::Fact,
                    &text,
                    time,
                ),
            )
        };
        self.memories.extend(markdown::statements(&document.body).into_iter().map(fact));
        self.belongs_here = true;
    }

    pub fn store(self, importer: &Importer, imported: &mut Imported) -> Result<()> {
        let (caller, is_to_distil, mut counts) =
            (importer.admitted.clone(), importer.is_to_distil, std::mem::take(imported));
        let here = Some(importer.locator.locate(caller.folder.as_ref()))
            .filter(|place| self.belongs_here && place.owns_additions());
        let store = move |desk: &mut Desk| {
            let mut places = HashMap::from_iter([(None, here.unwrap_or_default())]);
            for name in self
                .memories
                .iter()
                .map(|it| &it.0)
                .chain(self.turns.iter().map(|it| &it.0))
                .flatten()
            {
                if let Entry::Vacant(place) = places.entry(Some(name.clone())) {
                    let project = named::project(
                        &desk.store,
                        &desk.index.read(),
                        std::slice::from_ref(&caller.namespace),
                        name,
                    )?;
                    place.insert(Place::named(&project));
                }
            }
            desk.batch(Actor::Import, "imported", |batch| {
                self.store_in(batch, &places, is_to_distil, &mut counts)
            })
            .map(|()| counts)
        };
        importer.writer.run_blocking(store).map(|counts| *imported = counts)
    }

    fn store_in(
        self,
        batch: &Batch,
        places: &HashMap<Option<String>, Place>,
        is_to_distil: bool,
        imported: &mut Imported,
    ) -> Result<()> {
        let store = batch.store;
        for (name, conversation, turn) in self.turns {
            let turn = Turn {
                project: batch.project(&places[&name])?,
                machine: batch.machine.into(),
                ..turn
            };
            imported.count_turn(
                batch,
                store.ensure_conversation(&conversation)?,
                &turn,
                is_to_distil,
            )?;
        }
        let mut twins = HashMap::default();
        for (name, memory) in self.memories {
            let memory = Memory {
                project: batch.project(&places[&name])?,
                machine: batch.machine.into(),
                ..memory
            };
            let twin = store
                .memories_saying(memory.fingerprint())?
                .into_iter()
                .find(|it| it.project == memory.project && it.kind() == memory.kind());
            twins.extend(twin.as_ref().map(|twin| (memory.uid, twin.uid)));
            if twin.is_some()
                || store.memory_row(memory.uid)?.is_some()
                || store.is_forgotten(memory.uid, Some(memory.fingerprint()))?
            {
                imported.skipped += 1;
                continue;
            }
            let is_taken = |it: &Memory| it.project == memory.project && it.kind() == memory.kind();
            let has_name = !store
                .current_memories_named(&memory.namespace, &memory.label())?
                .iter()
                .any(is_taken);
            batch.save_memory(&Memory {
                name: memory.name.clone().filter(|_| has_name),
                ..memory
            })?;
            imported.changes += 1;
        }
        for link in self.links {
            let stored = |end: &End| {
                end.memory()
                    .and_then(|uid| twins.get(&uid))
                    .map_or(end.clone(), |&twin| End::Memory(twin))
            };
            let link = Link {
                weight: link.weight,
                ..Link::new(
                    &link.namespace,
                    None,
                    stored(&link.source),
                    &link.relation,
                    stored(&link.target),
                )
            };
            imported.changes += u64::from(link.source != link.target && batch.add_link(&link)?);
        }
        Ok(())
    }
}
