//! What two machines did without knowing of each other.

use anyhow::Result;
use memd_proto::redact::Redacted;

use super::push::stays_here;
use crate::model::{Action, Change, Memory, Proposal, Uid};
use crate::write::Batch;

const REASON: &str = "held for review: another machine has a later version";

/// Both have changed one memory; ours is the first side. The later change is in force; this adds what only the earlier one changed,
/// or puts its words into review. Returns how many went there.
pub fn settle_edits(
    batch: &Batch,
    base: Option<Memory>,
    mut sides: [(Change, Memory); 2],
) -> Result<u32> {
    if let [(change, ours), (_, theirs)] = &sides
        && stays_here(ours)
    {
        let uid = Uid::derived(&["this machine's version", &change.uid.to_string()]);
        if batch.store.latest_change(uid)?.is_none() {
            set_apart(batch, &Memory { uid, ..ours.clone() })?;
            batch.save_memory(theirs)?;
        }
        return Ok(0);
    }
    sides.sort_by_key(|(change, _)| (change.time_ms, change.clock, change.device));
    let [(change, earlier), (_, later)] = sides;
    let is_reworded = |it: &Memory| base.as_ref().is_none_or(|base| !it.says_the_same_as(base));
    let is_clash = is_reworded(&earlier)
        && !earlier.says_the_same_as(&later)
        && (is_reworded(&later) || !later.is_current());

    let mut merged = later.clone();
    if let Some(base) = &base {
        macro_rules! take {
            ($($field:ident),+) => {$(
                if later.$field == base.$field {
                    merged.$field.clone_from(&earlier.$field);
                }
            )+};
        }
        take!(category, keywords, subject, pinned, age, is_outdated);
        if !is_reworded(&later) && later.is_current() {
            take!(text, details, origin, confidence, time, since, evidence, sources, name);
            take!(standing, successor, until, is_wrong, proposal);
        }
        if is_reworded(&earlier) && !is_clash {
            (merged.origin, merged.evidence) = (earlier.origin, earlier.evidence.clone());
        }
        merged.pinned &= merged.is_current();
    }
    batch.because("merged with a change from another machine");
    batch.save_memory(&merged)?;
    // A page or summary can be written again.
    if !is_clash || earlier.kind().is_digest() || earlier.is_wrong {
        return Ok(0);
    }
    batch.because(REASON);
    let uid = Uid::derived(&["other version", &change.uid.to_string()]);
    batch
        .propose(
            &[later],
            &Memory { uid, successor: None, until: None, sources: Vec::new(), ..earlier },
        )
        .map(|()| 1)
}

/// Settles what `arrived` against the records that this machine has not sent yet. Returns how many went into review.
pub fn settle_between(batch: &Batch, arrived: &[Uid], unsent: &[Uid]) -> Result<u32> {
    forget_twins(batch, arrived, unsent)?;
    forget_twins(batch, unsent, arrived)?;
    for &uid in arrived {
        let mut ours =
            namesakes(batch, uid)?.into_iter().filter(|it| it.uid != uid && stays_here(it));
        ours.try_for_each(|it| set_apart(batch, &it))?;
    }
    let mut count = 0;
    for &uid in if unsent.len() < arrived.len() { unsent } else { arrived } {
        let mut namesakes = namesakes(batch, uid)?;
        namesakes.sort_by_key(|it| (it.time.ms, it.uid));
        let Some(latest) = namesakes.pop() else { continue };
        for other in namesakes {
            if other.kind().is_digest() || other.says_the_same_as(&latest) {
                batch.because("merged: another machine has the same");
                batch.supersede(
                    std::slice::from_ref(&other),
                    &Memory { pinned: latest.pinned || other.pinned, ..latest.clone() },
                )?;
            } else {
                batch.because(REASON);
                batch.save_memory(&Memory {
                    proposal: Some(Proposal::Replace(vec![latest.uid])),
                    ..other.archived()
                })?;
                count += 1;
            }
        }
    }
    Ok(count)
}

/// With the memory itself, if it is current and has a name.
fn namesakes(batch: &Batch, uid: Uid) -> Result<Vec<Memory>> {
    let memory = batch.store.memory_by_uid(uid)?.filter(|it| it.is_current() && it.name.is_some());
    let Some(memory) = memory else { return Ok(Vec::new()) };
    let mut all = batch.store.current_memories_named(&memory.namespace, &memory.label())?;
    all.retain(|it| it.kind() == memory.kind() && it.project == memory.project);
    Ok(all)
}

/// What is only this machine's stays current, and leaves its name to what all machines have.
fn set_apart(batch: &Batch, memory: &Memory) -> Result<()> {
    batch.because("kept apart from another machine's version");
    let name = memory.name.as_ref().map(|name| Redacted::new(&format!("{name}@{}", batch.machine)));
    batch.save_memory(&Memory { name, ..memory.clone() }).map(drop)
}

/// One side has forgotten words that the other had stored before, as a memory of its own.
fn forget_twins(batch: &Batch, one_side: &[Uid], other_side: &[Uid]) -> Result<()> {
    let store = batch.store;
    for &uid in one_side.iter().filter(|_| !other_side.is_empty()) {
        let Some(fingerprint) = store.tombstone(uid)?.and_then(|it| it.fingerprint) else {
            continue;
        };
        let Some((forgetting, _)) =
            store.history(uid)?.into_iter().find(|(it, _)| it.action == Action::Forget)
        else {
            continue;
        };
        for twin in store
            .memories_saying(fingerprint)?
            .into_iter()
            .filter(|it| other_side.contains(&it.uid))
        {
            let is_unknown_there = store.history(twin.uid)?.first().is_some_and(|(added, _)| {
                added.device != forgetting.device && added.time_ms <= forgetting.time_ms
            });
            if is_unknown_there && twin.project == forgetting.project {
                batch.because("forgotten on another machine");
                batch.forget_memory(&twin)?;
            }
        }
    }
    Ok(())
}
