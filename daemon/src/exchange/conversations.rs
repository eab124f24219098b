//! The conversation format: a turn a line.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use foldhash::{HashMap, HashSet};
use memd_proto::home::expand_home;
use memd_proto::message::Caller;
use memd_proto::redact::Redacted;
use serde_json::Value;

use super::import::Imported;
use super::line_file::Format;
use crate::config::Clock;
use crate::model::{Actor, Conversation, MAX_TEXT_BYTES, Moment, Role, Turn, Uid};
use crate::project::{Locator, Place};
use crate::store::RowId;
use crate::write::Desk;

pub struct Conversations {
    caller: Caller,
    locator: Arc<Locator>,
    is_to_distil: bool,
    /// By namespace and name.
    conversations: HashMap<(String, String), (RowId, Uid)>,
    /// By `cwd`, with the project once a turn has been stored there.
    places: HashMap<String, (Place, Option<Option<Uid>>)>,
    /// The conversations whose latest prompt was off the record.
    off_record: HashSet<String>,
}

pub struct Said {
    conversation: Redacted,
    id: Option<Redacted>,
    role: Role,
    speaker: Option<Redacted>,
    time: Moment,
    text: Redacted,
    folder: String,
}

impl Conversations {
    pub fn new(caller: &Caller, locator: Arc<Locator>, is_to_distil: bool) -> Self {
        Self {
            caller: caller.clone(),
            locator,
            is_to_distil,
            conversations: HashMap::default(),
            places: HashMap::default(),
            off_record: HashSet::default(),
        }
    }
}

impl Format for Conversations {
    type Item = Said;

    fn parse(line: Value, clock: &Clock) -> Result<Option<Said>> {
        let field = |name: &str| Some(super::field(&line, &[name])).filter(|it| !it.is_null());
        let optional = |name: &str| match field(name) {
            None => Ok(None),
            Some(Value::String(text)) => {
                Ok(Some(text.trim()).filter(|text| !text.is_empty()).map(Redacted::new))
            }
            Some(Value::Number(number)) => Ok(Some(Redacted::new(&number.to_string()))),
            Some(_) => Err(anyhow!("`{name}` must be text")),
        };
        let required = |name: &str| {
            optional(name)?.with_context(|| {
                format!("`{name}` is missing; a turn needs conversation, role, time and text")
            })
        };

        let conversation = required("conversation")?;
        let role = match required("role")?.to_lowercase().as_str() {
            "user" | "human" => Role::User,
            "assistant" | "ai" | "model" => Role::Assistant,
            "system" | "developer" | "tool" => return Ok(None),
            other => bail!("`role` is {other:?}, not user or assistant"),
        };
        let time = match field("time").and_then(Value::as_f64) {
            // Seconds since 1970 would reach this only in the year 5138.
            Some(number @ 1e11..1e14) => clock.at(number as i64),
            Some(number @ 1e8..1e11) => clock.at((number * 1000.0) as i64),
            _ => Moment::parse(&required("time")?, &clock.zone)
                .map_err(|cause| anyhow!("`time`: {cause}"))?,
        };
        ensure!(
            field("text").is_some(),
            "`text` is missing; a turn needs conversation, role, time and text"
        );
        let Some(text) = optional("text")? else { return Ok(None) };
        ensure!(
            text.len() <= MAX_TEXT_BYTES,
            "`text` is over the limit of {} MiB",
            MAX_TEXT_BYTES >> 20
        );
        let folder = optional("cwd")?.unwrap_or_default().to_string();
        Ok(Some(Said {
            conversation,
            id: optional("id")?,
            role,
            speaker: optional("speaker")?,
            time,
            text,
            folder,
        }))
    }

    fn store(&mut self, desk: &mut Desk, items: Vec<Said>, imported: &mut Imported) -> Result<()> {
        desk.batch(Actor::Import, "imported", |batch| {
            for Said { conversation: name, id, role, speaker, time, text, folder } in items {
                let (place, project) = self.places.entry(folder).or_insert_with_key(|folder| {
                    let path = Path::new(&self.caller.folder).join(expand_home(Path::new(folder)));
                    (self.locator.locate(&path.components().collect::<PathBuf>()), None)
                });
                if role == Role::User {
                    self.off_record.remove(&*name);
                }
                if self.off_record.contains(&*name)
                    || batch.is_off_record(role, &text, time, place)?
                {
                    self.off_record.insert(name.to_string());
                    imported.skipped += 1;
                    continue;
                }
                let project = match project {
                    Some(known) => *known,
                    None => *project.insert(batch.project(place)?),
                };
                let namespace = place.namespace(&batch.config, &self.caller.namespace);
                // Files reuse their ids, so only all of these together identify a turn.
                let uid = Uid::derived(&[
                    "import",
                    namespace,
                    &name,
                    id.as_deref().unwrap_or(""),
                    &time.ms.to_string(),
                    role.name(),
                    speaker.as_deref().unwrap_or(""),
                    &text,
                ]);
                let key = (namespace.to_owned(), name.to_string());
                let (row, conversation) = match self.conversations.get(&key) {
                    Some(&known) => known,
                    None => {
                        // They reuse conversations' names too, so the first turn is part of one's identity.
                        let uid = Uid::derived(&["imported conversation", &uid.to_string()]);
                        let new = Conversation {
                            uid,
                            namespace: namespace.into(),
                            host: "import".into(),
                            name,
                        };
                        *self
                            .conversations
                            .entry(key)
                            .or_insert((batch.store.ensure_conversation(&new)?, uid))
                    }
                };
                let turn = Turn {
                    reference: id,
                    speaker,
                    machine: batch.machine.into(),
                    project,
                    ..Turn::new(uid, conversation, role, time, text)
                };
                imported.count_turn(batch, row, &turn, self.is_to_distil)?;
            }
            Ok(())
        })
    }
}
