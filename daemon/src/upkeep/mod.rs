//! Keeping the store in order: each night, and when asked.

mod ageing;
pub mod recovery;
pub mod repository;
pub mod restore;

use std::path::PathBuf;

use anyhow::{Context, Result};
use jiff::civil::{Time, time};
use memd_proto::command::Ageing;
use memd_proto::home::Folders;
use parking_lot::RwLock;
use serde::Serialize;
use tokio::sync::{Mutex, Notify};
use tracing::{info, warn};

use crate::config::Clock;
use crate::distil::Distiller;
use crate::distil::consolidate::{self, Consolidated};
use crate::model::{Actor, DAY_MS};
use crate::recall::index::{Index, follow};
use crate::store::Store;
use crate::store::snapshots::{self, Occasion};
use crate::write::{Batch, Desk, Writer};

const HOUR: Time = time(4, 30, 0, 0);
const LAST_RUN: &str = "last upkeep";
const LAST_SNAPSHOT: &str = "store at the last snapshot";
/// A link between two bare names gets this long to find a memory.
const ORPHAN_DAYS: i64 = 30;
/// Unasked, the store is rewritten only if that wins this share of it.
const WORTH_A_VACUUM: f64 = 0.1;

#[derive(Clone, Copy)]
pub struct Plan {
    /// Nothing is changed, and no LLM is asked.
    pub is_rehearsal: bool,
    pub ageing: Option<Ageing>,
    pub consolidates: bool,
    /// Retention, orphan links, repositories, pages, the index and the file.
    pub tidies: bool,
}

impl Plan {
    pub fn whole(is_rehearsal: bool) -> Self {
        Self { is_rehearsal, ageing: Some(Ageing::USUAL), consolidates: true, tidies: true }
    }
}

#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub applied: bool,
    pub snapshot: Option<String>,
    #[serde(flatten)]
    pub aged: ageing::Aged,
    #[serde(flatten)]
    pub consolidated: Consolidated,
    pub pruned_links: usize,
    pub expired_turns: usize,
    pub pages: u32,
    /// Why merges or pages were left for later.
    pub llm_error: Option<String>,
}

pub struct Keeper {
    writer: Writer,
    clock: Clock,
    folders: Folders,
    pub wake: Notify,
    /// Held for a run.
    turn: Mutex<()>,
    /// Why the last nightly run failed.
    pub problem: parking_lot::Mutex<Option<String>>,
}

impl Keeper {
    pub fn new(writer: Writer, clock: Clock, folders: Folders) -> Self {
        Self {
            writer,
            clock,
            folders,
            wake: Notify::new(),
            turn: Mutex::new(()),
            problem: Default::default(),
        }
    }

    /// The deadline follows from the last run, so one that was slept through is caught up, once.
    pub async fn run(&self, distiller: &Distiller) {
        loop {
            let outcome = self.run_if_due(distiller).await;
            let next_ms = outcome.unwrap_or_else(|error| {
                warn!(cause = format!("{error:#}"), "upkeep failed");
                *self.problem.lock() = Some(format!(
                    "memd's upkeep failed, and is tried again in an hour: {error:#}."
                ));
                self.clock.now_ms() + 3_600_000
            });
            self.clock.wait(Some(next_ms), &self.wake).await;
        }
    }

    pub fn last_run_ms(store: &Store) -> Result<Option<i64>> {
        store.setting(LAST_RUN)
    }

    /// Returns the next deadline.
    async fn run_if_due(&self, distiller: &Distiller) -> Result<i64> {
        loop {
            let now_ms = self.clock.now_ms();
            // A new store counts from now, and so does one whose clock was set back.
            let last_ms = self.writer.run(move |desk| match Self::last_run_ms(&desk.store)? {
                Some(last_ms) if last_ms <= now_ms => Ok(last_ms),
                _ => desk.store.set_setting(LAST_RUN, now_ms).map(|()| now_ms),
            });
            let due_ms = self.clock.next_ms(HOUR, last_ms.await?);
            if due_ms > now_ms {
                return Ok(due_ms);
            }
            let report = self.perform(distiller, Plan::whole(false), false).await?;
            self.writer.run(move |desk| desk.store.set_setting(LAST_RUN, now_ms)).await?;
            *self.problem.lock() = None;
            info!(merged = report.consolidated.merged, pages = report.pages, "upkeep is done");
        }
    }

    pub async fn perform(
        &self,
        distiller: &Distiller,
        plan: Plan,
        was_asked: bool,
    ) -> Result<Report> {
        let _turn = self.turn.lock().await;
        let folder = self.folders.snapshots();
        let mut report = self.writer.run(move |desk| begin(desk, plan, was_asked, folder)).await?;
        let mut failure = None;
        if plan.consolidates {
            let repeats = report.consolidated.merged;
            (report.consolidated, failure) = distiller.consolidate(plan.is_rehearsal).await?;
            report.consolidated.merged += repeats;
        }
        if plan.tidies && !plan.is_rehearsal {
            if failure.is_none() {
                (report.pages, failure) = distiller.write_pages().await?;
            }
            repository::survey_all(&self.writer).await?;
            self.rebuild_index().await?;
            let shrink = move |desk: &mut Desk| {
                if was_asked || desk.store.free_share()? >= WORTH_A_VACUUM {
                    desk.store.vacuum()
                } else {
                    Ok(())
                }
            };
            self.writer.run(shrink).await?;
            crate::platform::release_code();
        }
        Ok(Report { llm_error: failure.map(|failure| failure.cause), ..report })
    }

    /// On a thread of its own, so that queries and capture go on.
    async fn rebuild_index(&self) -> Result<()> {
        let (table, file) =
            (self.writer.run(|desk| Ok(desk.index.read().table())).await?, self.folders.store());
        let build = move || {
            let index = RwLock::new(Index::new(table));
            follow(&index, &Store::open_for_reading(&file)?).map(|()| index)
        };
        let rebuilt =
            tokio::task::spawn_blocking(build).await.context("the index was not rebuilt")??;
        self.writer.run(move |desk| desk.adopt_index(rebuilt)).await
    }
}

/// The snapshot, and all that needs no LLM.
fn begin(desk: &mut Desk, plan: Plan, was_asked: bool, snapshots: PathBuf) -> Result<Report> {
    let work = |batch: &Batch| {
        let mut report = Report::default();
        if let Some(ageing) = plan.ageing {
            report.aged = ageing::age(batch, ageing)?;
        }
        if plan.consolidates {
            report.consolidated.merged = consolidate::merge_repeats(batch)?;
        }
        if plan.tidies {
            let orphans = batch.store.orphan_links(batch.now.ms - ORPHAN_DAYS * DAY_MS)?;
            batch.because("pruned links that have no memory");
            orphans.iter().try_for_each(|link| batch.remove_link(link))?;
            report.pruned_links = orphans.len();
        }
        Ok(report)
    };
    // A clock that has jumped ahead must not delete anything unasked, so a long gap counts only from the next night.
    let last_run_ms = Keeper::last_run_ms(&desk.store)?.filter(|_| !was_asked);
    let now_ms = desk.clock.now_ms().min(last_run_ms.map_or(i64::MAX, |ms| ms + 2 * DAY_MS));
    let expire = |batch: &Batch| if plan.tidies { batch.expire_turns(now_ms) } else { Ok(0) };
    if plan.is_rehearsal {
        return desk.rehearse(Actor::Upkeep, |batch| {
            Ok(Report { expired_turns: expire(batch)?, ..work(batch)? })
        });
    }

    let (state, mut snapshot) = (desk.store.landmark(desk.store.end()?)?, None);
    if was_asked && plan.tidies || desk.store.setting(LAST_SNAPSHOT)?.as_ref() != Some(&state) {
        snapshot = Some(desk.take_snapshot(Occasion::Upkeep)?.name);
        desk.store.set_setting(LAST_SNAPSHOT, state)?;
        snapshots::thin(&snapshots)?;
    }
    // Apart, since a batch that erases can't be undone.
    let expired_turns = desk.batch(Actor::Upkeep, "", expire)?;
    Ok(Report { applied: true, snapshot, expired_turns, ..desk.batch(Actor::Upkeep, "", work)? })
}
