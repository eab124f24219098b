//! YAML.

use std::fmt;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use yaml_edit::{Mapping, Sequence, YamlFile, YamlNode};

use super::{Document, Step};

struct Yaml {
    file: YamlFile,
    /// What is added after the comments of a file that had no settings.
    begun: Option<YamlNode>,
}

pub(super) fn parse(text: &str) -> Result<impl Document + use<>> {
    let file: YamlFile = text.parse()?;
    ensure!(file.documents().count() <= 1, "it holds several YAML documents");
    Ok(Yaml { file, begun: None })
}

impl fmt::Display for Yaml {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.begun {
            Some(begun) => {
                self.file.to_string().lines().try_for_each(|comment| writeln!(f, "{comment}"))?;
                writeln!(f, "{}", begun.to_string().trim_end())
            }
            None => self.file.fmt(f),
        }
    }
}

impl Document for Yaml {
    fn value(&self) -> Value {
        self.root().as_ref().map_or(Value::Null, plain)
    }

    fn put(&mut self, parent: &[Step], step: Step, value: Option<&Value>) -> Option<()> {
        let parent = parent.iter().try_fold(self.root()?, |node, step| match *step {
            Step::Key(key) => node.get(key),
            Step::Index(index) => node.get_item(index),
        })?;
        match (step, value.and_then(node)) {
            (Step::Key(key), Some(value)) => parent.as_mapping()?.set(key, value),
            (Step::Key(key), None) => drop(parent.as_mapping()?.remove(key)),
            (Step::Index(index), None) => drop(parent.as_sequence()?.remove(index)),
            (Step::Index(index), Some(value)) => {
                let list = parent.as_sequence()?;
                if !list.set(index, &value) {
                    list.push(value);
                }
            }
        }
        Some(())
    }

    fn begin(&mut self, is_list: bool) {
        self.begun = node(&if is_list { json!([]) } else { json!({}) });
    }
}

impl Yaml {
    fn root(&self) -> Option<YamlNode> {
        self.begun.clone().or_else(|| root(&self.file))
    }
}

fn root(file: &YamlFile) -> Option<YamlNode> {
    let document = file.document()?;
    let list = || document.as_sequence().map(YamlNode::Sequence);
    let scalar = || document.as_scalar().map(YamlNode::Scalar);
    document.as_mapping().map(YamlNode::Mapping).or_else(list).or_else(scalar)
}

fn node(value: &Value) -> Option<YamlNode> {
    Some(match value {
        Value::Object(fields) => {
            let mapping = Mapping::new_pending_block();
            for (key, value) in fields {
                mapping.set(key, node(value)?);
            }
            YamlNode::Mapping(mapping)
        }
        Value::Array(entries) => {
            let list = Sequence::new_pending_block();
            for entry in entries {
                list.push(node(entry)?);
            }
            YamlNode::Sequence(list)
        }
        // JSON's scalars are YAML's too.
        scalar => root(&scalar.to_string().parse().ok()?)?,
    })
}

fn plain(node: &YamlNode) -> Value {
    match node {
        YamlNode::Mapping(mapping) => {
            mapping.iter().map(|(key, value)| (text(&key), plain(&value))).collect()
        }
        YamlNode::Sequence(list) => list.values().map(|value| plain(&value)).collect(),
        _ if matches!(node.to_string().trim(), "" | "~" | "null") => Value::Null,
        _ => node.to_bool().map_or_else(|| text(node).into(), Value::Bool),
    }
}

fn text(node: &YamlNode) -> String {
    node.as_scalar().map_or_else(|| node.to_string(), |scalar| scalar.as_string())
}
