//! The mirror, sync, and the team's notes.

use std::path::PathBuf;

use super::{counted, lines};
use crate::engine::{Mirrored, Remains};
use crate::exchange::sync::{Settings, Synced};

pub fn mirror(mirrored: Option<&Mirrored>) -> String {
    let Some(Mirrored { folder, files, git, problems }) = mirrored else {
        return "Not mirroring. The files stay as they are.\n".into();
    };
    let history = if *git { ", with a git history" } else { "" };
    lines(
        [format!("Mirroring {} in {}{history}", counted(*files, "memory"), folder.display())]
            .into_iter()
            .chain(problems.clone()),
    )
}

pub fn what_travels(settings: &Settings) -> String {
    let turns = match settings.sends_turns {
        true => "So does every turn of every conversation.",
        false => "The conversations themselves stay here, unless you give --turns.",
    };
    let timer = match settings.every_minutes {
        0 => "It syncs only when you run `memctl sync`.".into(),
        minutes => format!(
            "It syncs every {}, and when you run `memctl sync`.",
            counted(minutes, "minute")
        ),
    };
    format!(
        "This namespace's memories go to {}, unencrypted: all projects' and the private ones, with their history,\n\
         their links, the summaries of conversations, and the quotes from conversations that they rest on.\n\
         {turns} Kept secrets, team notes and facts about \"this machine\" stay here.\n{timer}\n",
        settings.remote
    )
}

pub fn synced(Synced { received, sent, conflicts }: &Synced, was_purged: bool) -> String {
    let review = (*conflicts > 0).then(|| {
        format!("{} clashed with a later one: see `memctl review`", counted(*conflicts, "edit"))
    });
    let purge = was_purged.then_some({
        "The history is replaced. Other machines drop theirs at their next sync. The remote keeps the old objects \
         until it prunes them: run `git gc --prune=now` there, or have its host do so."
    });
    lines(
        [format!("Received {} and sent {sent}", counted(*received, "record"))]
            .into_iter()
            .chain(review)
            .chain(purge.map(String::from)),
    )
}

pub fn written(files: &[PathBuf]) -> String {
    if files.is_empty() {
        "Nothing to do.\n".into()
    } else {
        lines(files.iter().map(|file| format!("Wrote {}", file.display())))
    }
}

pub(super) fn remains(Remains { mirror_history, mirror, remote, team_notes }: &Remains) -> String {
    let notes = [
        mirror.as_ref().map(|folder| format!("The mirror in {} could not be updated, so its files still hold the text.", folder.display())),
        mirror_history.as_ref().map(|folder| format!("The git history in {} still holds the text. `memctl mirror --purge` deletes that history.", folder.display())),
        remote.as_ref().map(|remote| format!("If it has been synced, the git history here and at {remote} still holds the text. `memctl sync --purge` replaces that history.")),
        team_notes.then(|| "The repository's ai-memory folder still holds the text.".into()),
    ];
    lines(notes.into_iter().flatten())
}
