//! The operations that users can ask for, whichever door they come through.

mod access;
mod add;
mod brief;
mod capturing;
mod chat;
mod context;
mod crew;
mod doctor;
mod edit;
mod files;
mod forget;
mod found;
mod graph;
mod history;
mod hook;
mod inject;
mod lookup;
mod moving;
mod notes;
mod overview;
mod past;
mod pushes;
mod recent;
mod review;
mod search;
mod status;
mod tending;
mod transfer;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::thread::JoinHandle;
use std::time::SystemTime;

use anyhow::{Context, Result};
use memd_proto::home::{Folders, Home, user_home};
use memd_proto::message::Caller;
use parking_lot::{Mutex, RwLock};
use tokio::sync::{Notify, watch};
use tracing::warn;

pub use add::Added;
pub use chat::Chat;
pub use edit::{LinkView, Neighbour, Shown};
pub use files::{Mirrored, Remains};
pub use forget::Forgotten;
pub use found::Found;
pub use graph::{Graph, GraphFilter};
pub use history::{Effect, Step, Why};
pub use inject::{as_data, block};
pub use lookup::Missing;
pub use overview::{Contents, Part, Queued};
pub use pushes::{Job, JobState};
pub use recent::Injection;
pub use review::{Matter, Question};
pub use status::Status;
pub use tending::{Day, Spending};

use crate::capture::{Inbox, Recorder};
use crate::config::{Clock, Config};
use crate::distil::Distiller;
use crate::exchange::mirror::Mirrors;
use crate::exchange::sync::Syncer;
use crate::exchange::team::Team;
use crate::project::{Locator, Place};
use crate::recall::Weights;
use crate::recall::index::Index;
use crate::store::Store;
use crate::text::vectors::Table;
use crate::upkeep::repository::Surveyor;
use crate::upkeep::{Keeper, recovery};
use crate::write::{Desk, Writer};

pub struct Engine {
    pub home: Home,
    folders: Folders,
    pub clock: Clock,
    config: watch::Sender<Arc<Config>>,
    config_stamp: Mutex<Option<(SystemTime, u64)>>,
    weights: RwLock<Weights>,
    pub index: Arc<RwLock<Index>>,
    /// For quick reads on the serving thread. Long ones open their own.
    reader: Mutex<Store>,
    crew: crew::Crew,
    writer: Writer,
    erasures: Arc<AtomicU64>,
    recorder: Recorder,
    /// There is something in the journal or the spool.
    pub has_mail: Notify,
    distiller: Distiller,
    keeper: Keeper,
    surveyor: Surveyor,
    mirrors: Mirrors,
    syncer: Syncer,
    team: Team,
    /// Conversations whose transcripts may still grow.
    watched: Mutex<Vec<capturing::Watched>>,
    recent: Mutex<recent::Recent>,
    /// Why the word vectors or captured turns are not in use, if they are not.
    problems: Mutex<status::Problems>,
}

impl Engine {
    /// The thread is the writer's; `close` ends it.
    pub fn open(home: Home, clock: Clock) -> Result<(Self, JoinHandle<()>)> {
        let folders = home.folders()?;
        let config_stamp = Mutex::new(stamp(&folders.config_file()));
        let config = Config::load(&folders.config_file())?;
        let weights = RwLock::new(Weights::new(&config.recall));
        let config = watch::Sender::new(Arc::new(config));
        let (table, table_problem) = open_table(&folders.word_vectors());
        let desk = recovery::open_desk(&folders, &clock, || {
            Desk::open(&folders, clock.clone(), config.subscribe(), table.clone())
        })?;
        let (index, reader) =
            (desk.index.clone(), Mutex::new(Store::open_for_reading(&folders.store())?));
        let recorder = Recorder {
            inbox: Arc::new(Inbox::open(&home)?),
            locator: Arc::new(Locator::new(user_home().ok())),
        };
        let (erasures, has_news) = (desk.erasures.clone(), desk.has_news.clone());
        let (writer, thread) = Writer::spawn(desk)?;
        let mirrors = Mirrors::open(
            writer.clone(),
            clock.clone(),
            &reader.lock(),
            folders.store(),
            has_news,
        )?;
        let engine = Self {
            mirrors,
            crew: crew::Crew::new(folders.store()),
            syncer: Syncer::new(writer.clone(), clock.clone(), folders.clone()),
            team: Team::new(writer.clone()),
            distiller: Distiller::new(writer.clone(), clock.clone(), config.subscribe()),
            keeper: Keeper::new(writer.clone(), clock.clone(), folders.clone()),
            surveyor: Surveyor::default(),
            problems: Mutex::new(status::Problems { table: table_problem, ..Default::default() }),
            has_mail: Notify::new(),
            watched: Mutex::default(),
            recent: Mutex::default(),
            home,
            folders,
            clock,
            config,
            config_stamp,
            weights,
            index,
            reader,
            writer,
            erasures,
            recorder,
        };
        Ok((engine, thread))
    }

    /// All that happens unasked. It never returns.
    pub async fn work(&self) {
        tokio::join!(
            self.keep_capturing(),
            self.distiller.run(),
            self.distiller.messenger.run(),
            self.keeper.run(&self.distiller),
            self.surveyor.run(&self.writer),
            self.mirrors.run(),
            self.syncer.run(),
            self.team.run(),
        );
    }

    /// Before anything is stored or shown, so that a folder is excluded from the moment it is saved so.
    pub fn follow_config_file(&self) {
        if *self.config_stamp.lock() != stamp(&self.folders.config_file()) {
            // The user hears of a wrong one through the warnings.
            let _ = self.reload_config();
        }
    }

    /// A wrong config leaves the old one in force.
    fn reload_config(&self) -> Result<()> {
        *self.config_stamp.lock() = stamp(&self.folders.config_file());
        let config = Config::load(&self.folders.config_file());
        self.problems.lock().config =
            config.as_ref().err().map(|error| format!("The config was not reloaded: {error:#}."));
        let config = config?;
        *self.weights.write() = Weights::new(&config.recall);
        self.config.send_replace(Arc::new(config));
        self.distiller.after_reload();
        self.keeper.wake.notify_one();
        self.syncer.wake.notify_one();
        self.has_mail.notify_one();
        Ok(())
    }

    /// Takes up the config and the word vectors anew.
    pub async fn reload(&self) -> Result<()> {
        self.reload_config()?;
        let path = self.folders.word_vectors();
        self.problems.lock().table = self
            .writer
            .run(move |desk| {
                let (table, problem) = open_table(&path);
                desk.change_table(table).map(|()| problem)
            })
            .await?;
        Ok(())
    }

    /// Stores what hooks have left, and lets the writer finish.
    pub async fn close(&self) {
        self.settle().await;
        self.writer.finish();
    }

    pub fn config(&self) -> Arc<Config> {
        self.config.borrow().clone()
    }

    fn place(&self, caller: &Caller) -> Place {
        caller
            .project
            .as_ref()
            .map_or_else(|| self.recorder.locator.locate(caller.folder.as_ref()), Place::named)
    }

    /// Runs a long read off the serving thread.
    async fn read_apart<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Store) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let file = self.folders.store();
        let read = move || {
            let outcome = read(&Store::open_for_reading(&file)?);
            crate::platform::release_memory();
            outcome
        };
        tokio::task::spawn_blocking(read).await.context("the read failed inside memd")?
    }
}

fn stamp(file: &Path) -> Option<(SystemTime, u64)> {
    file.metadata().and_then(|file| Ok((file.modified()?, file.len()))).ok()
}

/// Without a usable table, everything else works.
fn open_table(path: &Path) -> (Option<Arc<Table>>, Option<String>) {
    match path.exists().then(|| Table::open(path)).transpose() {
        Ok(table) => (table.map(Arc::new), None),
        Err(error) => {
            warn!(cause = format!("{error:#}"), "the word vectors are not used");
            (
                None,
                Some(format!(
                    "The word vectors are not used: {error:#}. Run `memctl model install`."
                )),
            )
        }
    }
}
