//! Merging our settings into a host's, keeping all else as the user wrote it.
//!
//! Ours are whatever lies under the key `memd`, and the entries of a list that
//! name memd or only run `memctl hook`. An empty string stands for no value.

mod json;
mod toml;
mod yaml;

use std::path::Path;

use anyhow::{Result, bail, ensure};
use memd_proto::home::HOME_VARIABLE;
use serde_json::Value;

const OUR_NAME: &str = "memd";
/// We give these their first value, and then they are the user's.
const CHOICES: &[&str] = &["trust", "default_tools_approval_mode", "enabled", "alwaysLoad"];

#[derive(Clone, Copy)]
enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

/// A file's text, parsed so that comments and layout survive a change.
trait Document: ToString {
    /// `Null` for an empty file.
    fn value(&self) -> Value;
    /// Replaces or, with `None`, removes. What `parent` leads to exists; the index after a list's end appends.
    fn put(&mut self, parent: &[Step], step: Step, value: Option<&Value>) -> Option<()>;
    /// Makes an empty file an empty list or table.
    fn begin(&mut self, is_list: bool);
}

fn parse(path: &Path, text: &str) -> Result<Box<dyn Document>> {
    Ok(match path.extension().and_then(|extension| extension.to_str()) {
        Some("toml") => Box::new(toml::parse(text)?),
        Some("yaml" | "yml") => Box::new(yaml::parse(text)?),
        _ => Box::new(json::parse(text)?),
    })
}

pub fn read(path: &Path, text: &str) -> Result<Value> {
    Ok(parse(path, text)?.value())
}

/// What the user's settings have where ours have this placeholder.
pub fn value_for<'a>(placeholder: &str, ours: &Value, theirs: &'a Value) -> Option<&'a str> {
    match ours {
        Value::Object(fields) => {
            fields.iter().find_map(|(key, ours)| value_for(placeholder, ours, &theirs[key]))
        }
        Value::Array(entries) => entries.iter().find_map(|ours| {
            let own = theirs.as_array()?.iter().find(|entry| owner(entry) == owner(ours))?;
            value_for(placeholder, ours, own)
        }),
        _ => theirs.as_str().filter(|_| ours == placeholder),
    }
}

pub fn merge(path: &Path, text: &str, ours: &Value, is_removal: bool) -> Result<String> {
    let mut document = parse(path, text)?;
    if document.value().is_null() {
        document.begin(ours.is_array());
    }
    let before = document.value();
    let mut merger = Merger { path, document, is_removal };
    merger.merge(&[], ours)?;
    let (after, mut merged) = (merger.document.value(), merger.document.to_string());
    if text.contains("\r\n") && !merged.contains('\r') {
        merged = merged.replace('\n', "\r\n");
    }
    if after == before {
        return Ok(text.into());
    }
    ensure!(
        read(path, &merged).is_ok_and(|value| value == after),
        "its layout would not survive the change"
    );
    Ok(merged)
}

struct Merger<'a> {
    path: &'a Path,
    document: Box<dyn Document>,
    is_removal: bool,
}

impl Merger<'_> {
    /// Merges into a list or table that exists.
    fn merge(&mut self, path: &[Step], ours: &Value) -> Result<()> {
        match (ours, self.get(path)) {
            (Value::Object(fields), Value::Object(_)) => {
                fields.iter().try_for_each(|(key, value)| self.merge_field(path, key, value))
            }
            (Value::Array(entries), Value::Array(_)) => {
                entries.iter().try_for_each(|entry| self.merge_entry(path, entry))
            }
            (Value::Array(_), _) => bail!("{} is not a list", name(path)),
            _ => bail!("{} is not a table of settings", name(path)),
        }
    }

    fn merge_field(&mut self, parent: &[Step], key: &str, ours: &Value) -> Result<()> {
        let step = Step::Key(key);
        let path = [parent, &[step]].concat();
        let is_owned = path.iter().any(|step| matches!(step, Step::Key(OUR_NAME)));
        let (theirs, wanted) = (self.get(&path), without_blanks(ours).filter(|_| !self.is_removal));
        let is_merged =
            ours.is_object() && !(is_owned && self.is_removal) || ours.is_array() && !is_owned;
        if theirs.is_null() || is_owned && !is_merged && !CHOICES.contains(&key) {
            if wanted.as_ref().unwrap_or(&Value::Null) != &theirs {
                self.put(parent, step, wanted.as_ref())?;
            }
        } else if is_merged {
            self.merge(&path, ours)?;
            if is_empty(&self.get(&path)) && !is_empty(&theirs) {
                self.remove_unless_commented(parent, step)?;
            }
        }
        Ok(())
    }

    fn remove_unless_commented(&mut self, parent: &[Step], step: Step) -> Result<()> {
        let (before, marks) =
            (self.document.to_string(), |text: &str| text.matches(['#', '/']).count());
        self.put(parent, step, None)?;
        if marks(&self.document.to_string()) < marks(&before) {
            self.document = parse(self.path, &before)?;
        }
        Ok(())
    }

    /// An earlier entry of ours is replaced where it stands: Codex's trust in a hook goes by its position.
    fn merge_entry(&mut self, list: &[Step], ours: &Value) -> Result<()> {
        let mut wanted = without_blanks(ours).filter(|_| !self.is_removal);
        let Value::Array(entries) = self.get(list) else { return Ok(()) };
        let hooks = entries
            .iter()
            .flat_map(|entry| entry["hooks"].as_array().into_iter().flatten().chain([entry]));
        if !self.is_removal
            && hooks.filter_map(hook_command).any(|command| command != Command::Plain)
        {
            return Ok(());
        }
        for (index, entry) in entries.iter().enumerate().rev() {
            if owner(entry).is_some() && owner(entry) == owner(ours) {
                let replacement = wanted.take();
                if replacement.as_ref() != Some(entry) {
                    self.put(list, Step::Index(index), replacement.as_ref())?;
                }
                continue;
            }
            // Our command may share a group with the user's own.
            let group = [list, &[Step::Index(index), Step::Key("hooks")]].concat();
            let hooks = entry["hooks"].as_array().map_or(&[][..], Vec::as_slice);
            for (index, hook) in hooks.iter().enumerate().rev() {
                if owner(hook).is_some() {
                    self.put(&group, Step::Index(index), None)?;
                }
            }
        }
        wanted.map_or(Ok(()), |entry| self.put(list, Step::Index(entries.len()), Some(&entry)))
    }

    fn get(&self, path: &[Step]) -> Value {
        let root = self.document.value();
        let found = path.iter().fold(&root, |value, step| match *step {
            Step::Key(key) => &value[key],
            Step::Index(index) => &value[index],
        });
        found.clone()
    }

    fn put(&mut self, parent: &[Step], step: Step, value: Option<&Value>) -> Result<()> {
        ensure!(
            self.document.put(parent, step, value).is_some(),
            "{} can't be changed",
            name(parent)
        );
        Ok(())
    }
}

/// A command that runs `memctl hook`. All but a plain one are the user's own making, and stand in for ours.
#[derive(PartialEq)]
enum Command {
    Plain,
    WithVariables,
    WithOtherPrograms,
}

fn hook_command(entry: &Value) -> Option<Command> {
    let command = entry["command"].as_str()?;
    let words = shlex::split(command.trim_end_matches(" || true"))?;
    let at = words.windows(2).position(|pair| pair[0].ends_with("memctl") && pair[1] == "hook")?;
    let (before, after) = (&words[..at], &words[at + 2..]);
    let is_name = |word: &String| word.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
    Some(if !before.iter().all(|word| word.contains('=')) || !after.iter().all(is_name) {
        Command::WithOtherPrograms
    } else if before.iter().all(|word| word.starts_with(HOME_VARIABLE)) {
        Command::Plain
    } else {
        Command::WithVariables
    })
}

/// The name under which an entry of a list is ours, if it is.
fn owner(entry: &Value) -> Option<&str> {
    if hook_command(entry).is_some_and(|command| command != Command::WithOtherPrograms) {
        return Some(OUR_NAME);
    }
    match entry["hooks"].as_array().or(entry["insert"].as_array()).map(Vec::as_slice) {
        Some([only]) => owner(only),
        _ => [entry, &entry["id"], &entry["name"]]
            .into_iter()
            .filter_map(Value::as_str)
            .find(|name| [OUR_NAME, "memd-tools"].contains(name)),
    }
}

fn without_blanks(value: &Value) -> Option<Value> {
    let value = match value {
        Value::Object(fields) => {
            fields.iter().filter_map(|(key, value)| Some((key, without_blanks(value)?))).collect()
        }
        Value::Array(entries) => entries.iter().filter_map(without_blanks).collect(),
        other => other.clone(),
    };
    (!is_empty(&value)).then_some(value)
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.is_empty(),
        Value::Array(entries) => entries.is_empty(),
        other => other == "",
    }
}

fn name(path: &[Step]) -> String {
    match path.last() {
        Some(Step::Key(key)) => format!("{key:?}"),
        _ => "its content".into(),
    }
}
