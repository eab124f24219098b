//! Damaged files are kept, each case in a folder with a note for the user.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::civil::DateTime;
use memd_proto::home::{Folders, create_private_folder, write_atomically};

const NOTE_FILE: &str = "note.txt";

pub fn new_case(folders: &Folders, now: DateTime) -> Result<PathBuf> {
    let case = |serial| folders.damaged().join(format!("{}-{serial}", now.strftime("%Y-%m-%d")));
    let case = (1..).map(case).find(|case| !case.exists()).expect("names do not run out");
    create_private_folder(&case).map(|()| case)
}

pub fn close_case(case: &Path, story: &str) -> Result<()> {
    let note = format!(
        "{story} `memctl forget` does not reach into {}: delete that folder to end this warning.\n",
        case.display()
    );
    write_atomically(&case.join(NOTE_FILE), note.as_bytes())
}

/// Those that a crash has left without a note.
pub fn open_cases(folders: &Folders) -> Vec<PathBuf> {
    cases(folders).into_iter().filter(|case| !case.join(NOTE_FILE).exists()).collect()
}

pub fn notes(folders: &Folders) -> Vec<String> {
    let note = |case: PathBuf| Some(fs::read_to_string(case.join(NOTE_FILE)).ok()?.trim().into());
    cases(folders).into_iter().filter_map(note).collect()
}

fn cases(folders: &Folders) -> Vec<PathBuf> {
    let entries = fs::read_dir(folders.damaged()).into_iter().flatten().flatten();
    let mut cases: Vec<_> = entries.map(|entry| entry.path()).collect();
    cases.sort();
    cases
}
