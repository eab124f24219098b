//! Merging our settings into a host's, keeping all else as the user wrote it.
//!
//! Ours are whatever lies under the key `memd`, and the entries of a list that
//! name memd or run `memctl hook`. An empty string stands for no value.

mod json;
mod toml;
mod yaml;

use std::path::Path;

use anyhow::{Result, bail, ensure};
use serde_json::Value;

const OUR_NAME: &str = "memd";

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

pub fn merge(path: &Path, text: &str, ours: &Value, is_removal: bool) -> Result<String> {
    let parse = |text: &str| -> Result<Box<dyn Document>> {
        Ok(match path.extension().and_then(|extension| extension.to_str()) {
            Some("toml") => Box::new(toml::parse(text)?),
            Some("yaml" | "yml") => Box::new(yaml::parse(text)?),
            _ => Box::new(json::parse(text)?),
        })
    };
    let mut document = parse(text)?;
    if document.value().is_null() {
        document.begin(ours.is_array());
    }
    let before = document.value();
    let mut merger = Merger { document, is_removal };
    merger.merge(&[], ours)?;
    let (after, merged) = (merger.document.value(), merger.document.to_string());
    if after == before {
        return Ok(text.into());
    }
    ensure!(
        parse(&merged).is_ok_and(|document| document.value() == after),
        "its layout would not survive the change"
    );
    Ok(merged)
}

struct Merger {
    document: Box<dyn Document>,
    is_removal: bool,
}

impl Merger {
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
        if theirs.is_null() || is_owned && !is_merged {
            if wanted.as_ref().unwrap_or(&Value::Null) != &theirs {
                self.put(parent, step, wanted.as_ref())?;
            }
        } else if is_merged {
            self.merge(&path, ours)?;
            if is_empty(&self.get(&path)) && !is_empty(&theirs) {
                self.put(parent, step, None)?;
            }
        }
        Ok(())
    }

    /// An earlier entry of ours is replaced where it stands: Codex's trust in a hook goes by its position.
    fn merge_entry(&mut self, list: &[Step], ours: &Value) -> Result<()> {
        let mut wanted = without_blanks(ours).filter(|_| !self.is_removal);
        let Value::Array(entries) = self.get(list) else { return Ok(()) };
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

/// The name under which an entry of a list is ours, if it is.
fn owner(entry: &Value) -> Option<&str> {
    let runs_our_hook = |words: Vec<String>| {
        words.windows(2).any(|pair| pair[0].ends_with("memctl") && pair[1] == "hook")
    };
    if entry["command"].as_str().and_then(shlex::split).is_some_and(runs_our_hook) {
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
