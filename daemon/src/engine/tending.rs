//! Upkeep, snapshots and spending, when the user asks.

use anyhow::{Context, Result};
use jiff::ToSpan;
use memd_proto::message::Caller;
use serde::Serialize;

use super::Engine;
use super::search::projects_at;
use crate::model::DAY_MS;
use crate::project::Place;
use crate::recall::Projects;
use crate::store::Usage;
use crate::store::snapshots::{self, Occasion, Snapshot};
use crate::upkeep::restore::{Restored, restore};
use crate::upkeep::{Plan, Report};

#[derive(Debug, Serialize)]
pub struct Spending {
    pub daily_cap: u32,
    pub spent_today: i64,
    /// Those with any, oldest first.
    pub days: Vec<Day>,
    pub tools: Vec<Tool>,
}

#[derive(Debug, Serialize)]
pub struct Tool {
    pub tool: String,
    pub successes: u32,
    pub failures: u32,
}

#[derive(Debug, Serialize)]
pub struct Day {
    pub date: String,
    #[serde(flatten)]
    pub usage: Usage,
}

impl Engine {
    pub async fn optimize(&self, plan: Plan) -> Result<Report> {
        self.settle().await;
        self.keeper.perform(&self.distiller, plan, true).await
    }

    pub fn snapshots(&self) -> Vec<Snapshot> {
        snapshots::list(&self.folders.snapshots())
    }

    pub async fn take_snapshot(&self) -> Result<Snapshot> {
        self.settle().await;
        self.writer.run(|desk| desk.take_snapshot(Occasion::Manual)).await
    }

    /// By its name, or its file's.
    pub async fn restore(&self, name: &str) -> Result<Restored> {
        let is_meant = |it: &Snapshot| it.name == name || it.path.ends_with(name);
        let snapshot = self.snapshots().into_iter().find(is_meant);
        let snapshot = snapshot.with_context(|| {
            format!("there is no snapshot {name:?}; `memctl snapshots` lists them")
        })?;
        self.settle().await;
        self.writer.run(move |desk| restore(desk, &snapshot)).await
    }

    /// Tokens are counted for the whole home, and tools for the caller's namespace.
    pub async fn usage(&self, caller: &Caller, days: u32) -> Result<Spending> {
        self.settle().await;
        let (now, namespace, daily_cap) =
            (self.clock.now(), caller.namespace.clone(), self.config().distil.daily_tokens);
        let spent = self.days_of_usage(days)?;
        self.read_apart(move |store| {
            let tools =
                store.tool_counts(&namespace, now.ms - i64::from(days) * DAY_MS)?.into_iter();
            Ok(Spending {
                daily_cap,
                spent_today: store.tokens_spent(now.date())?,
                days: spent,
                tools: tools
                    .map(|(tool, successes, failures)| Tool { tool, successes, failures })
                    .collect(),
            })
        })
        .await
    }

    /// Of the last so many days, those with any, oldest first.
    pub fn days_of_usage(&self, count: u32) -> Result<Vec<Day>> {
        let today = self.clock.now().date();
        let first = today.saturating_sub((i64::from(count) - 1).days());
        let days = self.reader.lock().usage_between(first, today)?;
        Ok(days.into_iter().map(|(date, usage)| Day { date, usage }).collect())
    }

    /// Soon, and off the query path.
    pub(super) fn check_repository(&self, place: &Place) -> Result<()> {
        if place.is_repository()
            && let Projects::One(project) = projects_at(&self.reader.lock(), place)?
        {
            self.surveyor.request(project, || place.folder().into());
        }
        Ok(())
    }
}
