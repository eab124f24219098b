//! Choosing what goes into a limited context: varied hits, shared out among five tiers.

use super::index::Index;
use super::index::layout::Record;
use super::rank::Hit;
use crate::model::Kind;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tier {
    Working,
    Episodic,
    Semantic,
    Procedural,
    Relationship,
}

/// Percent of the budget, in `Tier`'s order.
const SHARES: [usize; 5] = [30, 25, 20, 15, 10];

impl Tier {
    pub fn of(kind: Kind, category: Option<&str>) -> Self {
        match kind {
            Kind::Summary => Self::Working,
            Kind::Turn | Kind::Episode => Self::Episodic,
            Kind::Fact if category == Some("contacts") => Self::Relationship,
            Kind::Fact | Kind::Page | Kind::Decision => Self::Semantic,
            Kind::Learning | Kind::Failure => Self::Procedural,
        }
    }
}

/// Up to `count` hits by maximal marginal relevance. One that says nothing beyond an earlier one is dropped.
pub fn diversify(index: &Index, mut hits: Vec<Hit>, lambda: f32, count: usize) -> Vec<Hit> {
    /// Scores are log-odds; this far behind the best counts as no relevance.
    const SCORE_RANGE: f32 = 6.0;
    hits.truncate(3 * count);
    let best = hits.first().map_or(0.0, |hit| hit.score);
    let word_set = |hit: &Hit| {
        let mut words = index.words_of(hit.passage).to_vec();
        words.sort_unstable();
        words.dedup();
        words
    };
    // Each with its words, and its likeness to those chosen.
    let mut left: Vec<_> =
        hits.into_iter().map(|hit| (word_set(&hit), hit, 0.0f32)).rev().collect();
    let mut chosen = Vec::new();
    while chosen.len() < count {
        let worth = |(_, hit, likeness): &(_, Hit, f32)| {
            lambda * (hit.score - best) / SCORE_RANGE - (1.0 - lambda) * likeness
        };
        let Some(next) =
            (0..left.len()).max_by(|&a, &b| worth(&left[a]).total_cmp(&worth(&left[b])))
        else {
            break;
        };
        let (words, hit, _) = left.remove(next);
        let negates = |hit: &Hit| index.record(hit.record).has(Record::NEGATES);
        left.retain_mut(|(other, other_hit, likeness)| {
            let shared = other.iter().filter(|word| words.binary_search(word).is_ok()).count();
            *likeness =
                likeness.max(shared as f32 / (words.len() + other.len() - shared).max(1) as f32);
            shared < other.len() || *likeness < 0.8 || negates(other_hit) != negates(&hit)
        });
        chosen.push(hit);
    }
    chosen
}

/// Which of the items, given best first with their costs, fit the budget. The
/// best always goes in. Then each tier spends its share, and what is left flows to the rest.
pub fn fit(items: &[(Tier, usize)], budget: usize) -> Vec<bool> {
    let mut shares = SHARES.map(|percent| budget * percent / 100);
    let mut left = budget;
    let mut is_in = vec![false; items.len()];
    for keeps_to_shares in [true, false] {
        for (at, &(tier, cost)) in items.iter().enumerate() {
            let share = &mut shares[tier as usize];
            if is_in[at] || cost > left {
                continue;
            }
            if keeps_to_shares && at > 0 && cost > *share {
                // Its tier's lesser items must not jump the queue.
                *share = 0;
                continue;
            }
            *share = share.saturating_sub(cost);
            left -= cost;
            is_in[at] = true;
        }
    }
    is_in
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_tier_keeps_its_share_and_unused_shares_flow_on() {
        let mut items = vec![(Tier::Episodic, 20); 6];
        items.push((Tier::Procedural, 15));
        assert_eq!(fit(&items, 100), [true, true, true, true, false, false, true]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_budget_holds_and_nothing_that_fits_is_left_out(costs in prop::collection::vec((0..3usize, 1..200usize), 0..20), budget in 0..700usize) {
            let tiers = [Tier::Episodic, Tier::Semantic, Tier::Relationship];
            let items: Vec<_> = costs.iter().map(|&(tier, cost)| (tiers[tier], cost)).collect();
            let is_in = fit(&items, budget);
            let spent: usize = items.iter().zip(&is_in).filter(|(_, is_in)| **is_in).map(|(item, _)| item.1).sum();
            prop_assert!(spent <= budget);
            prop_assert!(items.iter().zip(&is_in).all(|(item, &is_in)| is_in || item.1 > budget - spent));
        }
    }
}
