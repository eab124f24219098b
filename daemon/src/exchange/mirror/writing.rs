//! From memories to files: each batch's changes, its lines in the day's log, and its commit.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use foldhash::{HashMap, HashSet};

use super::links::outlinks;
use super::note::{self, Note};
use super::reading::{BEHIND, EDITED, file_hash};
use super::{MARKER, Pass, TOPIC, history, names};
use crate::exchange::markdown::Document;
use crate::model::{Action, Change, Memory, Subject, Uid, Version};
use crate::store::{MirrorFile, RowId};
use crate::write::Desk;

pub const LOG: &str = "log";
const MAX_LOG_LINES: usize = 200;

/// What one commit has done.
#[derive(Default)]
struct Work {
    /// `None` for a file that is gone.
    files: Vec<(Uid, Option<MirrorFile>)>,
    /// Given out here, and not in the store yet.
    new_paths: HashMap<Uid, String>,
    /// In lower case, of the folders that have been looked at.
    taken: HashMap<String, HashSet<String>>,
    touched: BTreeSet<String>,
    has_erased: bool,
}

impl Pass<'_> {
    pub(super) fn write_changes(&mut self) -> Result<()> {
        let Some(mut cursor) = self.mirror.settings.cursor else { return self.write_all() };
        let mut pending: Vec<(RowId, Change, Option<Version>)> = Vec::new();
        loop {
            let next = self.store.changes_after(cursor, 1000)?;
            let is_last = next.is_empty();
            cursor = next.last().map_or(cursor, |last| last.0);
            pending.extend(next);
            let open = if is_last {
                0
            } else {
                pending
                    .iter()
                    .rev()
                    .take_while(|it| it.1.batch == pending[pending.len() - 1].1.batch)
                    .count()
            };
            let whole: Vec<_> = pending.drain(..pending.len() - open).collect();
            // What a sync or an import brings in has the batches of where it was made.
            let is_together = |a: &Change, b: &Change| {
                a.batch == b.batch || a.device != self.device && b.device != self.device
            };
            for batch in whole.chunk_by(|a, b| is_together(&a.1, &b.1)).collect::<Vec<_>>() {
                self.write_batch(batch)?;
            }
            if is_last {
                return Ok(());
            }
        }
    }

    /// What no change in the log stands for.
    pub(super) fn write_leftovers(&mut self) -> Result<()> {
        let is_due = !self.behind.is_empty() || !self.uncommitted.is_empty();
        let Some(cursor) = self.mirror.settings.cursor.filter(|_| is_due) else { return Ok(()) };
        let (mut work, now) = (Work::default(), |&uid| Ok((uid, self.store.memory_by_uid(uid)?)));
        self.write_files(&mut work, self.behind.iter().map(now).collect::<Result<_>>()?)?;
        self.finish(work, cursor, "Move, reformat or catch up files".into())
    }

    fn write_all(&mut self) -> Result<()> {
        let (mut work, namespace) = (Work::default(), self.mirror.namespace.clone());
        let (cursor, memories) = self
            .store
            .atomically(|| Ok((self.store.end()?.change, self.store.memories_in(&namespace)?)))?;
        let mut wanted: Vec<_> =
            memories.into_iter().map(|memory| (memory.uid, Some(memory))).collect();
        for file in self.store.mirror_files_at(&namespace, "")? {
            wanted.extend(
                self.store.memory_row(file.memory)?.is_none().then_some((file.memory, None)),
            );
        }
        self.write_files(&mut work, wanted)?;
        work.touched.insert(MARKER.into());
        self.finish(work, cursor, "Write every memory".into())
    }

    fn write_batch(&mut self, batch: &[(RowId, Change, Option<Version>)]) -> Result<()> {
        let (mut work, mut wanted) = (Work::default(), std::collections::BTreeMap::new());
        let own: Vec<_> = batch
            .iter()
            .filter(|(_, it, _)| {
                it.namespace == self.mirror.namespace && it.subject != Subject::Turn
            })
            .collect();
        let mut named = HashMap::default();
        for (_, change, version) in &own {
            let file = self.store.mirror_file(change.record)?;
            let path = file.as_ref().map(|it| &it.path).or(self.former_paths.get(&change.record));
            named.extend(path.map(|path| (change.record, path.clone())));
            if change.reason == EDITED {
                work.touched.extend(file.map(|file| file.path));
            } else if change.subject == Subject::Memory {
                // Our own changes come in order, so each commit can have the text of its time.
                let then = version
                    .clone()
                    .and_then(Version::into_memory)
                    .filter(|_| change.device == self.device);
                let now = self.store.memory_by_uid(change.record)?;
                let is_outrun = then != now && self.is_edited_since(change)?;
                let then = then.filter(|_| !is_outrun);
                wanted.insert(change.record, now.map(|now| then.unwrap_or(now)));
            } else if let Some(source) =
                self.link_source(change, version.as_ref())?.filter(|it| !wanted.contains_key(it))
            {
                wanted.insert(source, self.store.memory_by_uid(source)?);
            }
        }
        let erased: Vec<_> = own
            .iter()
            .filter(|it| it.1.action == Action::Forget && it.1.subject == Subject::Memory)
            .map(|it| it.1.record)
            .collect();
        if !erased.is_empty() {
            let paths: Vec<_> = erased.iter().filter_map(|uid| named.remove(uid)).collect();
            self.scrub(&mut work, &erased, &paths, &mut wanted)?;
        }
        self.write_files(&mut work, wanted.into_iter().collect())?;
        named.extend(work.new_paths.clone());

        let lines: Vec<_> = own
            .iter()
            .filter(|it| it.1.subject == Subject::Memory)
            .map(|(_, change, version)| (change, verb(change, version.as_ref())))
            .collect();
        let mut message: Vec<_> = lines
            .iter()
            .take(MAX_LOG_LINES)
            .map(|(change, verb)| {
                let label = named.get(&change.record).filter(|_| !erased.contains(&change.record));
                let log = format!(
                    "{verb} {}",
                    label.map_or("a memory".into(), |path| note::wikilink(
                        path.trim_end_matches(".md")
                    ))
                );
                let time = self.shared.clock.at(change.time_ms).local().strftime("%H:%M");
                (
                    format!(
                        "- {time} {log}: {} <!-- {} -->\n",
                        change.reason,
                        change.record.short()
                    ),
                    format!("{verb} {}", label.cloned().unwrap_or(change.record.short())),
                )
            })
            .collect();
        if lines.len() > MAX_LOG_LINES {
            let more = format!("and {} more", lines.len() - MAX_LOG_LINES);
            message.push((format!("- {more}\n"), more));
        }
        if let Some((last, _)) = lines.last() {
            self.append_to_log(
                &mut work,
                last,
                &message.iter().map(|(log, _)| &**log).collect::<String>(),
            )?;
        }
        let reason = own.first().map_or("", |it| &it.1.reason);
        let message = match &message[..] {
            [] => format!("Change links ({reason})"),
            [(_, only)] => format!("{only} ({reason})"),
            all => format!(
                "Change {} memories ({reason})\n\n{}",
                lines.len(),
                all.iter().map(|(_, line)| format!("{line}\n")).collect::<String>()
            ),
        };
        self.finish(work, batch[batch.len() - 1].0, message)
    }

    /// Its file is then ahead of this change, and must not be set back.
    fn is_edited_since(&self, change: &Change) -> Result<bool> {
        let history = self.store.history(change.record)?;
        Ok(history.iter().any(|(it, _)| it.clock > change.clock && it.reason == EDITED))
    }

    fn link_source(&self, change: &Change, version: Option<&Version>) -> Result<Option<Uid>> {
        let earlier = change
            .parent
            .filter(|_| version.is_none())
            .map(|parent| self.store.version(parent))
            .transpose()?
            .flatten();
        Ok(match version.or(earlier.as_ref()) {
            Some(Version::Link(link)) => link.source.memory(),
            _ => None,
        })
    }

    /// Forgotten words may be in a file's name, and so in the logs and in links. Those links' files join `wanted`.
    fn scrub(
        &self,
        work: &mut Work,
        erased: &[Uid],
        paths: &[String],
        wanted: &mut std::collections::BTreeMap<Uid, Option<Memory>>,
    ) -> Result<()> {
        work.has_erased = true;
        let (folder, signs) = (
            &self.mirror.settings.folder,
            erased.iter().map(|uid| format!("{} -->", uid.short())).collect::<HashSet<_>>(),
        );
        for log in fs::read_dir(folder.join(LOG)).into_iter().flatten().flatten() {
            let text = fs::read_to_string(log.path()).unwrap_or_default();
            let kept: String = text
                .split_inclusive('\n')
                .filter(|line| {
                    !line.rsplit_once("<!-- ").is_some_and(|(_, sign)| signs.contains(sign.trim()))
                })
                .collect();
            if kept != text {
                replace(&log.path(), &kept)?;
                work.touched.insert(format!("{LOG}/{}", log.file_name().display()));
            }
        }
        let stems: HashSet<_> = paths.iter().map(|path| path.trim_end_matches(".md")).collect();
        for file in self.store.mirror_files_at(&self.mirror.namespace, "")? {
            let text = fs::read_to_string(folder.join(&file.path)).unwrap_or_default();
            if text
                .split("[[")
                .skip(1)
                .any(|link| stems.contains(link.split(['|', ']']).next().unwrap_or_default()))
            {
                wanted.entry(file.memory).or_insert(self.store.memory_by_uid(file.memory)?);
            }
        }
        Ok(())
    }

    /// `None` stands for a memory that has been forgotten.
    fn write_files(&self, work: &mut Work, wanted: Vec<(Uid, Option<Memory>)>) -> Result<()> {
        let is_shown =
            |memory: &Memory| memory.is_current() && !memory.keeps_secret && !memory.is_team_note();
        let project = |memory: &Memory| {
            anyhow::Ok(
                memory.project.map(|uid| self.store.project_name(uid)).transpose()?.flatten(),
            )
        };
        // First, so that they can link to each other.
        for memory in
            wanted.iter().filter_map(|(_, memory)| memory.as_ref()).filter(|it| is_shown(it))
        {
            if self.store.mirror_file(memory.uid)?.is_none() {
                let path = self.free_path(
                    work,
                    &names::path(memory, project(memory)?.as_deref()),
                    memory.uid,
                );
                work.new_paths.insert(memory.uid, path);
            }
        }
        for (uid, memory) in wanted {
            let known = self.store.mirror_file(uid)?;
            let Some(path) =
                known.as_ref().map(|it| &it.path).or(work.new_paths.get(&uid)).cloned()
            else {
                continue;
            };
            let file = self.mirror.settings.folder.join(&path);
            let bytes = fs::read(&file).ok();
            // An edit or a deletion that has not been read yet, or a broken file. Only forgetting goes over that.
            if memory.is_some()
                && bytes.as_deref().map(file_hash) != known.as_ref().map(|it| it.hash)
            {
                work.files.extend(known.map(|it| (uid, Some(MirrorFile { hash: BEHIND, ..it }))));
                continue;
            }
            let Some(memory) = memory.filter(is_shown) else {
                fs::remove_file(&file).or_else(|error| {
                    if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) }
                })?;
                work.files.push((uid, None));
                work.touched.insert(path);
                continue;
            };
            let earlier = bytes.clone().and_then(|bytes| {
                Document::parse(&io::read_to_string(memd_proto::input::decoded(&bytes[..])).ok()?)
                    .ok()
            });
            let links: Vec<_> =
                outlinks(&self.store, &memory, |uid| work.new_paths.get(&uid).cloned())?
                    .into_iter()
                    .map(|(it, _)| it)
                    .collect();
            let text =
                note::render(&memory, project(&memory)?.as_deref(), &links, earlier.as_ref());
            if bytes.as_deref() != Some(text.as_bytes()) {
                replace(&file, &text)?;
                let field_hashes = Document::parse(&text)
                    .map(|it| Note::read(&it, &memory).hashes())
                    .unwrap_or_default();
                work.files.push((
                    uid,
                    Some(MirrorFile {
                        memory: uid,
                        path: path.clone(),
                        hash: file_hash(text.as_bytes()),
                        field_hashes,
                    }),
                ));
            }
            work.touched.insert(path);
        }
        Ok(())
    }

    /// Unique in any letter case.
    fn free_path(&self, work: &mut Work, stem: &str, memory: Uid) -> String {
        let (parent, name) = stem.rsplit_once('/').unwrap_or_default();
        let taken = work.taken.entry(parent.into()).or_insert_with(|| {
            let entries = fs::read_dir(self.mirror.settings.folder.join(parent))
                .into_iter()
                .flatten()
                .flatten();
            entries.map(|entry| entry.file_name().to_string_lossy().to_lowercase()).collect()
        });
        let is_free = taken.insert(format!("{}.md", name.to_lowercase()));
        if is_free { format!("{stem}.md") } else { format!("{stem} {}.md", memory.short()) }
    }

    fn append_to_log(&self, work: &mut Work, change: &Change, lines: &str) -> Result<()> {
        let day = self.shared.clock.at(change.time_ms).date();
        let (path, folder) = (format!("{LOG}/{day}.md"), &self.mirror.settings.folder);
        fs::create_dir_all(folder.join(LOG))?;
        let mut log = File::options().create(true).append(true).open(folder.join(&path))?;
        let heading =
            if log.metadata()?.len() == 0 { format!("# {day}\n\n") } else { String::new() };
        work.touched.insert(path);
        Ok(log.write_all((heading + lines).as_bytes())?)
    }

    fn finish(&mut self, mut work: Work, cursor: RowId, message: String) -> Result<()> {
        work.touched.append(&mut self.uncommitted);
        self.mirror.settings.cursor = Some(cursor);
        let (namespace, settings) = (self.mirror.namespace.clone(), self.mirror.settings.clone());
        self.shared.writer.run_blocking(move |Desk { store, .. }: &mut Desk| {
            store.atomically(|| {
                for (uid, file) in &work.files {
                    file.as_ref().map_or_else(
                        || store.remove_mirror_file(*uid),
                        |file| store.put_mirror_file(&namespace, file),
                    )?;
                }
                store.set_choice(TOPIC, &namespace, Some(&settings))
            })?;
            // The forgotten files' names are in the store too.
            if work.has_erased { store.truncate_log().map(drop) } else { Ok(()) }
        })?;
        if self.mirror.settings.has_git && !work.touched.is_empty() {
            match history::commit(&self.mirror.settings.folder, &work.touched, &message) {
                Ok(()) => self.mirror.problems.remove(".git"),
                Err(error) => self
                    .mirror
                    .problems
                    .insert(".git".into(), format!("no history is kept, as {error:#}")),
            };
        }
        Ok(())
    }
}

fn verb(change: &Change, version: Option<&Version>) -> &'static str {
    match (change.action, version) {
        (Action::Forget, _) => "Erase",
        (_, Some(Version::Memory(memory))) if memory.successor.is_some() => "Replace",
        (_, Some(Version::Memory(memory))) if !memory.is_current() => "Archive",
        (Action::Add, _) => "Add",
        _ => "Update",
    }
}

/// It appears whole. It is not synced, as the store has it.
fn replace(file: &Path, text: &str) -> Result<()> {
    let (folder, write) = (file.with_file_name(""), |folder: &Path| {
        fs::create_dir_all(folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.write_all(text.as_bytes())?;
        io::Result::Ok(draft.persist(file).map(drop)?)
    });
    write(&folder).with_context(|| format!("can't write {}", file.display()))
}
