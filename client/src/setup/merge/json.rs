//! JSON, with comments and the other liberties of JSON5.

use anyhow::Result;
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstRootNode};
use serde_json::Value;

use super::{Document, Step};

pub(super) fn parse(text: &str) -> Result<impl Document + use<>> {
    Ok(CstRootNode::parse(text, &ParseOptions::default())?)
}

impl Document for CstRootNode {
    fn value(&self) -> Value {
        self.to_serde_value().unwrap_or_default()
    }

    fn put(&mut self, parent: &[Step], step: Step, value: Option<&Value>) -> Option<()> {
        let parent = parent.iter().try_fold(CstRootNode::value(self)?, child)?;
        match step {
            Step::Key(key) => {
                let object = parent.as_object()?;
                match (object.get(key), value.map(input)) {
                    (Some(property), Some(value)) => property.set_value(value),
                    (None, Some(value)) => drop(object.append(key, value)),
                    (property, None) => property?.remove(),
                }
            }
            Step::Index(index) => {
                let list = parent.as_array()?;
                child(parent, &step).into_iter().for_each(CstNode::remove);
                if let Some(value) = value {
                    list.ensure_multiline();
                    list.insert(index, input(value));
                }
            }
        }
        Some(())
    }

    fn begin(&mut self, is_list: bool) {
        self.set_value(if is_list {
            CstInputValue::Array(Vec::new())
        } else {
            CstInputValue::Object(Vec::new())
        });
    }
}

fn child(node: CstNode, step: &Step) -> Option<CstNode> {
    match *step {
        Step::Key(key) => node.as_object()?.get(key)?.value(),
        Step::Index(index) => node.as_array()?.elements().into_iter().nth(index),
    }
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields.iter().map(|(key, value)| (key.clone(), input(value))).collect(),
        ),
    }
}
