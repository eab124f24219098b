//! A set's stores, imported by the real engine and then asked directly.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;
use memd_daemon::config::Clock;
use memd_daemon::engine::Engine;
use memd_daemon::model::Moment;
use memd_daemon::recall::index::Index;
use memd_daemon::recall::{Hit, Projects, Purpose, Query, Sight, View, Weights, rank};
use memd_daemon::store::Store;
use memd_proto::command::{Add, Filing, Import, Input};
use memd_proto::home::Home;
use memd_proto::message::{Caller, DEFAULT_NAMESPACE};

use crate::sets::{Corpus, Set};

pub struct Loaded<'a> {
    pub set: &'a Set,
    pub has_table: bool,
    pub stores: Vec<Asked<'a>>,
}

pub struct Asked<'a> {
    pub corpus: &'a Corpus,
    pub index: Index,
    /// By record: its turn's id or its fact's name.
    labels: HashMap<u32, String>,
    now: Moment,
}

impl<'a> Loaded<'a> {
    pub fn new(set: &'a Set, table: Option<&Path>) -> Result<Self> {
        let stores =
            set.corpora.iter().map(|corpus| Asked::new(corpus, table)).collect::<Result<_>>()?;
        Ok(Self { set, has_table: table.is_some(), stores })
    }
}

impl<'a> Asked<'a> {
    fn new(corpus: &'a Corpus, table: Option<&Path>) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let home = Home { state: folder.path().into(), is_explicit: true };
        let folders = home.folders()?;
        if let Some(table) = table {
            std::os::unix::fs::symlink(table.canonicalize()?, folders.word_vectors())?;
        }
        let clock = Clock::new(None);
        let (engine, writer) = Engine::open(home, clock.clone())?;
        let caller = Caller::at("/");
        let input = |text: String| Input { path: "-".into(), bytes: Some(text.into()) };
        tokio::runtime::Builder::new_current_thread().build()?.block_on(async {
            engine
                .import(
                    &caller,
                    Import { input: input(corpus.turns.clone()), distil: false },
                    |_| Ok(()),
                )
                .await?;
            if !corpus.facts.is_empty() {
                let filing = Filing { global: true, keep_secret: true, ..Filing::default() };
                let add = Add { file: Some(input(corpus.facts_file())), filing, ..Add::default() };
                engine.add(&caller, add).await?;
            }
            engine.close().await;
            anyhow::Ok(())
        })?;
        writer.join().expect("the writer does not panic");

        let (index, store) = (
            std::mem::take(&mut *engine.index.write()),
            Store::open_for_reading(&folders.store())?,
        );
        let mut labels = HashMap::new();
        for (id, record) in (0..).zip(&index.records) {
            let label = match record.is_turn() {
                true => store.turn(record.row)?.and_then(|stored| stored.turn.reference),
                false => store.memory(record.row)?.and_then(|memory| memory.name),
            };
            labels.insert(id, label.unwrap_or_default().to_string());
        }
        Ok(Self { corpus, index, labels, now: clock.now() })
    }

    pub fn ask(
        &self,
        text: &str,
        purpose: Purpose,
        weights: &Weights,
        wanted: usize,
    ) -> (Query, Vec<Hit>) {
        let (view, query) = (
            View::new(DEFAULT_NAMESPACE, Projects::All, purpose),
            Query::new(&self.index, text, self.now.date(), weights),
        );
        let hits = rank(&Sight::new(&self.index, &view), &query, weights, wanted, self.now.ms);
        (query, hits)
    }

    pub fn label(&self, hit: &Hit) -> &str {
        &self.labels[&hit.record]
    }
}
