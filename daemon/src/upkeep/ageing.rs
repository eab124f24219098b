//! Storylines cool down when nobody tells of them. A fact does not: it holds until something replaces it.

use anyhow::Result;
use memd_proto::command::Ageing;
use serde::Serialize;

use crate::model::{Age, DAY_MS, Kind, Memory};
use crate::write::Batch;

#[derive(Debug, Default, Serialize)]
pub struct Aged {
    pub cooling: u32,
    pub historic: u32,
    /// Their turns are still there, and they would grow with the conversations, not with what is known.
    pub archived_summaries: u32,
}

pub fn age(batch: &Batch, Ageing { days_to_cooling, days_to_historic }: Ageing) -> Result<Aged> {
    let mut aged = Aged::default();
    let is_past =
        |memory: &Memory, days: u32| batch.now.ms - memory.time.ms >= i64::from(days) * DAY_MS;
    for episode in batch.store.current_memories_of(Kind::Episode)? {
        let (age, count, days) = match episode.age {
            Age::Active | Age::Cooling if is_past(&episode, days_to_historic) => {
                (Age::Historic, &mut aged.historic, days_to_historic)
            }
            Age::Active if is_past(&episode, days_to_cooling) => {
                (Age::Cooling, &mut aged.cooling, days_to_cooling)
            }
            _ => continue,
        };
        *count += 1;
        batch.because(&format!("{} after {days} days", age.name()));
        batch.save_memory(&Memory { age, ..episode })?;
    }
    let days = Ageing::USUAL.days_to_historic.max(days_to_historic);
    for summary in batch
        .store
        .current_memories_of(Kind::Summary)?
        .iter()
        .filter(|it| is_past(it, days) && !it.pinned)
    {
        aged.archived_summaries += 1;
        batch.because(&format!("archived a summary after {days} days"));
        batch.save_memory(&summary.archived())?;
    }
    Ok(aged)
}
