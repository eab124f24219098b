//! `memctl note`: writing in the `ai-memory/` convention.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use jiff::ToSpan;
use memd_proto::command::{Note, NoteTask};
use memd_proto::redact::broken_rule;

use super::{FOLDER, sections};
use crate::exchange::markdown::{Block, blocks};
use crate::model::Moment;
use crate::text::{clipped, one_line};

const DECISIONS: &str = "decisions/architectural-decisions";
const FAILURES: &str = "failures/failure-archive";
const LAYOUT: &str = "architecture/system-overview architecture/agent-roles architecture/infrastructure \
    decisions/architectural-decisions decisions/protocol-decisions failures/failure-archive failures/ci-failures \
    failures/debugging-notes knowledge/coding-standards knowledge/dependencies knowledge/environment \
    agents/agent-dev agents/agent-review agents/agent-ops";

/// Returns the files that it has written or moved. Blocks.
pub fn perform(top: &Path, note: Note, now: Moment) -> Result<Vec<PathBuf>> {
    let (today, signer) =
        (format!("daily/{}", now.date()), one_line(&note.agent.unwrap_or(note.usual_signer)));
    let dated = |words: &str| format!("{} {}", now.date(), clipped(&one_line(words), 80));
    let (name, heading, fields) = match note.task {
        NoteTask::Init => {
            return LAYOUT
                .split(' ')
                .chain([&*today])
                .filter_map(|name| append(top, name, "").transpose())
                .collect();
        }
        NoteTask::Archive => return archive(top, now),
        NoteTask::Daily { text } => {
            (&*today, now.local().strftime("%H:%M Update").to_string(), vec![("", text.join(" "))])
        }
        NoteTask::Decision { choice, context, consequences } => (
            DECISIONS,
            dated(&choice.join(" ")),
            vec![
                ("Decision", choice.join(" ")),
                ("Context", context),
                ("Consequences", consequences),
            ],
        ),
        NoteTask::Failure { symptom, cause, resolution } => (
            FAILURES,
            dated(&symptom.join(" ")),
            vec![("Symptom", symptom.join(" ")), ("Cause", cause), ("Resolution", resolution)],
        ),
    };
    ensure!(!fields[0].1.trim().is_empty(), "a note needs some text");
    if let Some(rule) = fields.iter().find_map(|(_, text)| broken_rule(text)) {
        bail!("this looks like a secret (rule: {rule}), so nothing was written");
    }
    let fields =
        fields.into_iter().chain([("Agent", signer)]).filter(|(_, text)| !text.trim().is_empty());
    let entry: String =
        fields.map(|(label, text)| format!("\n{}\n", paragraph(label, text.trim()))).collect();
    append(top, name, &format!("\n## {heading}\n{entry}")).map(Vec::from_iter)
}

/// Text that would open a section of its own, or swallow the next, is quoted.
fn paragraph(label: &str, text: &str) -> String {
    let label = if label.is_empty() { String::new() } else { format!("**{label}:** ") };
    let (plain, is_heading) =
        (format!("{label}{text}"), |block: &&(Block, _)| matches!(block.0, Block::Heading { .. }));
    let trial = blocks(&format!("{plain}\n\n# Next"));
    match trial.iter().filter(is_heading).count() == 1
        && trial.last().as_ref().is_some_and(is_heading)
    {
        true => plain,
        false => format!("{label}\n> {}", text.replace("\r\n", "\n").replace(['\n', '\r'], "\n> "))
            .trim_start()
            .into(),
    }
}

/// In one write under a lock, since others may be appending too. A new file gets a title. `None` if nothing was written.
fn append(top: &Path, name: &str, entry: &str) -> Result<Option<PathBuf>> {
    let (folder, stem) = name.split_once('/').unwrap_or_default();
    let path = real_folder(top, folder)?.join(format!("{stem}.md"));
    let write = || {
        let mut file =
            File::options().create(true).append(true).custom_flags(libc::O_NOFOLLOW).open(&path)?;
        file.lock()?;
        let mut text = entry.to_owned();
        if file.metadata()?.len() == 0 {
            // As readable as the repository, and not as private as the daemon's own files.
            file.set_permissions(fs::Permissions::from_mode(
                top.metadata()?.permissions().mode() & 0o666,
            ))?;
            let words = if folder == "daily" { stem.into() } else { stem.replace('-', " ") };
            text = format!("# {}{}\n{entry}", words[..1].to_uppercase(), &words[1..]);
        }
        file.write_all(text.as_bytes())?;
        file.sync_data().map(|()| !text.is_empty())
    };
    Ok(write().with_context(|| format!("can't write {}", path.display()))?.then_some(path))
}

fn archive(top: &Path, now: Moment) -> Result<Vec<PathBuf>> {
    let (oldest, mut moved) = (now.date().saturating_sub(1.month()).to_string(), Vec::new());
    for entry in fs::read_dir(real_folder(top, "daily")?)? {
        let entry = entry?;
        if sections::day_in(&entry.file_name().to_string_lossy()).is_some_and(|day| *day < *oldest)
        {
            let target = real_folder(top, "archive")?.join(entry.file_name());
            ensure!(target.symlink_metadata().is_err(), "{} is there already", target.display());
            fs::rename(entry.path(), &target)?;
            moved.push(target);
        }
    }
    moved.sort();
    Ok(moved)
}

/// A clone could bring a link that leads out of the repository.
fn real_folder(top: &Path, name: &str) -> Result<PathBuf> {
    let folder = top.join(FOLDER).join(name);
    for path in [&top.join(FOLDER), &folder] {
        if fs::create_dir(path).is_ok() {
            fs::set_permissions(path, top.metadata()?.permissions())?;
        }
        let found =
            path.symlink_metadata().with_context(|| format!("can't make {}", path.display()))?;
        ensure!(found.is_dir(), "{} is a link or a file, not a folder", path.display());
    }
    Ok(folder)
}
