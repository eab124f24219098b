//! What two machines did without knowing of each other.

use anyhow::Result;

use crate::model::{Action, Change, Memory, Proposal, Uid};
use crate::write::Batch;

const REASON: &str = "held for review: another machine has a later version";

/// Both have changed one memory. The later change is in force; this adds what only the earlier one changed,
/// or puts its words into review. Returns how many went there.
pub fn settle_edits(
    batch: &Batch,
    base: Option<Memory>,
    mut sides: [(Change, Memory); 2],
) -> Result<u32> {
    sides.sort_by_key(|(change, _)| (change.clock, change.device));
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
    let mut count = 0;
    for &uid in if unsent.len() < arrived.len() { unsent } else { arrived } {
        let Some(memory) =
            batch.store.memory_by_uid(uid)?.filter(|it| it.is_current() && it.name.is_some())
        else {
            continue;
        };
        let mut namesakes =
            batch.store.current_memories_named(&memory.namespace, &memory.label())?;
        namesakes.retain(|it| it.kind() == memory.kind() && it.project == memory.project);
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
                added.device != forgetting.device && added.clock < forgetting.clock
            });
            if is_unknown_there && twin.project == forgetting.project {
                batch.because("forgotten on another machine");
                batch.forget_memory(&twin)?;
            }
        }
    }
    Ok(())
}
