//! TOML.

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;
use toml_edit::ser::ValueSerializer;
use toml_edit::{DocumentMut, Item};

use super::{Document, Step};

pub(super) fn parse(text: &str) -> Result<impl Document + use<>> {
    Ok(text.parse::<DocumentMut>()?)
}

impl Document for DocumentMut {
    fn value(&self) -> Value {
        toml_edit::de::from_document(self.clone()).unwrap_or_default()
    }

    fn put(&mut self, parent: &[Step], step: Step, value: Option<&Value>) -> Option<()> {
        let parent = parent.iter().try_fold(self.as_item_mut(), |item, step| match *step {
            Step::Key(key) => item.get_mut(key),
            Step::Index(index) => item.get_mut(index),
        })?;
        let inline = value.map(|value| value.serialize(ValueSerializer::new())).transpose().ok()?;
        match (step, parent, inline) {
            (Step::Key(key), parent, None) => drop(parent.as_table_like_mut()?.remove(key)),
            (Step::Key(key), Item::Table(table), Some(value)) => table[key] = spread(value.into()),
            (Step::Key(key), parent, Some(value)) => {
                drop(parent.as_inline_table_mut()?.insert(key, value))
            }
            (Step::Index(index), Item::ArrayOfTables(tables), value) => {
                match (
                    tables.get_mut(index),
                    value.map(|value| Item::from(value).into_table().ok()),
                ) {
                    (Some(table), Some(new)) => {
                        table.clear();
                        table.extend(new?);
                    }
                    (None, Some(new)) => tables.push(new?),
                    (_, None) => drop(tables.remove(index)),
                }
            }
            (Step::Index(index), parent, value) => {
                let list = parent.as_array_mut()?;
                if index < list.len() {
                    list.remove(index);
                }
                value.into_iter().for_each(|value| list.insert(index, value));
            }
        }
        Some(())
    }

    /// An empty file is an empty table already, and can be nothing else.
    fn begin(&mut self, _: bool) {}
}

/// Tables get headers, since the host can't add a section to an inline one.
fn spread(item: Item) -> Item {
    match item.into_table() {
        Ok(mut table) => {
            table.set_implicit(true);
            table.iter_mut().for_each(|(_, item)| *item = spread(std::mem::take(item)));
            Item::Table(table)
        }
        Err(item) => item.into_array_of_tables().map_or_else(|item| item, Item::ArrayOfTables),
    }
}
