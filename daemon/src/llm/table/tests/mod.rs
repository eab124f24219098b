mod encoder;
mod endpoint;
mod install;
mod models;
mod parts;
mod server;

use std::path::PathBuf;

use anyhow::Result;
use tempfile::TempDir;

use self::models::Files;
use self::server::{response, serve};
use super::algebra::dot;
use super::{Teacher, install_from};
use crate::text::vectors::Table;

/// A folder to install into.
struct Home(TempDir);

impl Home {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn table(&self) -> PathBuf {
        self.0.path().join("table.bin")
    }

    fn install(&self, hub: &str, teacher: &Teacher) -> Result<Table> {
        install_from(hub, teacher, &self.table())?;
        Table::open(&self.table())
    }

    fn failure(&self, hub: &str, teacher: &Teacher) -> String {
        format!("{:#}", self.install(hub, teacher).err().unwrap())
    }

    fn file_count(&self) -> usize {
        self.0.path().read_dir().unwrap().count()
    }
}

/// Serves the given models, and returns the hub's URL.
fn hub<const N: usize>(models: [(&'static str, Files); N]) -> String {
    serve(move |request| {
        let (wanted, name) = request.path[1..].split_once("/resolve/main/").unwrap();
        let model = models.iter().find(|(model, _)| *model == wanted);
        match model.map(|(_, files)| files.get(name)) {
            Some(Some(file)) => response(200, file),
            Some(None) => response(404, ""),
            None => response(401, ""),
        }
    })
}

fn only_tokenizer(tokens: &[&str]) -> Files {
    let tokenizer = models::word_piece(tokens).to_string();
    Files::from([("tokenizer.json".into(), tokenizer.into())])
}

fn cosine(table: &Table, left: &str, right: &str) -> f32 {
    let direction = |word| table.word(word).unwrap().direction;
    dot(&direction(left), &direction(right))
}

fn assert_knows_the_pairs(table: &Table) {
    assert!(cosine(table, "dog", "hund") > 0.95);
    assert!(cosine(table, "house", "haus") > 0.95);
    assert!(cosine(table, "dog", "haus") < 0.5);
    assert!(cosine(table, "boat", "hausboot") > 0.5);
}
