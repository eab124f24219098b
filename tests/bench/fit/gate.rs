//! The gate's weights: logistic regression of real questions against prompts that should get nothing.

use memd_daemon::config::Recall;
use memd_daemon::recall::gate::{self, Clues};
use memd_daemon::recall::{Purpose, Weights};
use memd_daemon::text::cues::is_trivial;

use crate::descent::{add_scaled, minimise};
use crate::stores::{Asked, Loaded};

/// A missed memory costs more than a needless one.
const ANSWER_IMPORTANCE: f32 = 5.0;

/// `None` where the gate is never asked.
fn clues(store: &Asked, prompt: &str, weights: &Weights) -> Option<Clues> {
    let (query, hits) = store.ask(
        prompt,
        Purpose::Injection { is_in_repository: false },
        weights,
        Recall::default().top_k as usize,
    );
    let hits = gate::admissible(&query, hits, weights);
    (!hits.is_empty() && !is_trivial(prompt)).then(|| gate::clues(&store.index, &query, &hits))
}

pub fn fit(sets: &[Loaded], weights: &Weights) -> Clues {
    let sets: Vec<_> = sets.iter().filter(|loaded| !loaded.set.is_held_out).collect();
    let coding = sets
        .iter()
        .find(|loaded| loaded.set.name.starts_with("work"))
        .map_or(&[][..], |work| &work.stores[0].corpus.silent);
    let generic: Vec<_> =
        include_str!("../data/work/generic.txt").lines().map(String::from).collect();
    let mut examples: Vec<(Clues, f32, f32)> = Vec::new();
    for loaded in sets {
        let (share, is_own) = match loaded.set.name.split([' ', ',']).next() {
            Some("work" | "ten") => (1.0, true),
            Some("LoCoMo") => (1.0, false),
            Some("LongMemEval") => (0.3, false),
            _ => (0.05, false),
        };
        let mut add =
            |prompts: Vec<(&Asked, &String)>, label: f32, importance: f32| {
                let each = importance / prompts.len() as f32;
                examples.extend(prompts.into_iter().filter_map(|(store, prompt)| {
                    Some((clues(store, prompt, weights)?, label, each))
                }));
            };
        let stores = || loaded.stores.iter();
        add(
            stores()
                .flat_map(|store| {
                    store.corpus.questions.iter().map(move |it| (store, &it.question))
                })
                .collect(),
            1.0,
            share * ANSWER_IMPORTANCE,
        );
        add(
            stores().flat_map(|store| generic.iter().map(move |it| (store, it))).collect(),
            0.0,
            share * if is_own { 1.0 } else { 0.3 },
        );
        // The public off-topic prompts are kept for reporting; our coding prompts stand in for them.
        add(
            stores()
                .flat_map(|store| {
                    if is_own { &store.corpus.silent[..] } else { coding }
                        .iter()
                        .map(move |it| (store, it))
                })
                .collect(),
            0.0,
            share * if is_own { 1.25 } else { 1.0 },
        );
    }
    minimise(
        [0.0; _],
        |_| true,
        0.001,
        |trial, gradient| {
            for (clues, label, importance) in &examples {
                add_scaled(gradient, clues, importance * (gate::probability(trial, clues) - label));
            }
        },
    )
}

/// The percent of questions answered, and of silent prompts met with silence.
pub fn rates(loaded: &Loaded, weights: &Weights) -> String {
    let passes = |store, prompt: &String| {
        clues(store, prompt, weights).is_some_and(|clues| {
            gate::probability(&weights.clues, &clues) >= Recall::default().threshold.0
        })
    };
    let percent = |outcomes: Vec<bool>| {
        100.0 * outcomes.iter().filter(|&&it| it).count() as f32 / outcomes.len() as f32
    };
    let stores = || loaded.stores.iter();
    let answered = stores()
        .flat_map(|store| store.corpus.questions.iter().map(move |it| passes(store, &it.question)));
    let silent =
        stores().flat_map(|store| store.corpus.silent.iter().map(move |it| !passes(store, it)));
    format!("{:8.1} {:6.1}", percent(answered.collect()), percent(silent.collect()))
        .replace("NaN", "  –")
}
