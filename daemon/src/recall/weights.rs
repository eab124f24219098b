//! The one set of weights, which `cargo bench --bench fit` writes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::gate::{Clue, Clues};
use super::signals::{Signal, Signals};
use crate::config::Recall;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "Named", into = "Named")]
pub struct Weights {
    pub signals: Signals,
    pub clues: Clues,
    pub uses_meaning: bool,
}

#[derive(Serialize, Deserialize)]
struct Named {
    ranking: BTreeMap<Signal, f32>,
    gate: BTreeMap<Clue, f32>,
}

impl Weights {
    pub fn new(settings: &Recall) -> Self {
        let mut weights: Self = serde_json::from_str(include_str!("weights.json"))
            .expect("the fitted weights are valid");
        weights.uses_meaning = settings.meaning_weight.0 > 0.0;
        weights.signals.0[Signal::Recency as usize] *= settings.recency_weight.0;
        for signal in [
            Signal::Meaning,
            Signal::MeaningAlone,
            Signal::MeaningAround,
            Signal::ConversationMeaning,
            Signal::ForeignMeaning,
        ] {
            weights.signals.0[signal as usize] *= settings.meaning_weight.0;
        }
        weights
    }

    pub fn score(&self, signals: &Signals) -> f32 {
        dot(&self.signals.0, &signals.0)
    }
}

pub(super) fn dot(weights: &[f32], values: &[f32]) -> f32 {
    weights.iter().zip(values).map(|(weight, value)| weight * value).sum()
}

impl From<Named> for Weights {
    fn from(named: Named) -> Self {
        Self {
            signals: Signals(std::array::from_fn(|at| {
                named.ranking.get(&Signal::ALL[at]).copied().unwrap_or(0.0)
            })),
            uses_meaning: true,
            clues: std::array::from_fn(|at| named.gate.get(&Clue::ALL[at]).copied().unwrap_or(0.0)),
        }
    }
}

impl From<Weights> for Named {
    fn from(weights: Weights) -> Self {
        Self {
            ranking: Signal::ALL.iter().copied().zip(weights.signals.0).collect(),
            gate: Clue::ALL.iter().copied().zip(weights.clues).collect(),
        }
    }
}
