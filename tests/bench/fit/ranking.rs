//! The ranking's weights: a softmax over each question's candidates, which should favour the evidence.

use memd_daemon::recall::{Purpose, Signal, Signals, Weights};

use crate::descent::{add_scaled, minimise};
use crate::stores::Loaded;

/// No set has enough of these cases, so their weights are rules and stay as they are.
const RULES: [Signal; 8] = [
    Signal::Identifier,
    Signal::NearMiss,
    Signal::Memory,
    Signal::Status,
    Signal::Recency,
    Signal::Latest,
    Signal::Links,
    Signal::Quoted,
];
/// Candidates further down change the gradient too little to be worth their time.
const DEPTH: usize = 60;

/// One piece of evidence against the candidates that are no evidence.
struct Contest {
    right: Vec<Signals>,
    wrong: Vec<Signals>,
    importance: f32,
}

/// How much a set counts. Chats are what users bring.
fn share(loaded: &Loaded) -> f32 {
    match loaded.set.name.split([' ', ',']).next() {
        _ if loaded.set.is_held_out => 0.0,
        Some("LoCoMo") => 2.2,
        Some("work") => 0.5,
        Some("XQuAD") => 0.6,
        Some("LongMemEval") => 0.4,
        Some("cross-language") => 0.3 * f32::from(loaded.has_table),
        _ => 0.15,
    }
}

pub fn fit(sets: &[Loaded], weights: &Weights) -> Signals {
    let contests: Vec<_> = sets
        .iter()
        .filter(|loaded| share(loaded) > 0.0)
        .flat_map(|loaded| contests(loaded, weights))
        .collect();
    Signals(minimise(
        weights.signals.0,
        |at| !RULES.contains(&Signal::ALL[at]),
        0.0007,
        |signals, gradient| {
            let trial = Weights { signals: Signals(*signals), ..weights.clone() };
            for contest in &contests {
                let odds = |candidates: &[Signals]| {
                    candidates.iter().map(|signals| trial.score(signals).exp()).collect::<Vec<_>>()
                };
                let (right, wrong) = (odds(&contest.right), odds(&contest.wrong));
                let right_sum: f32 = right.iter().sum();
                let sum = right_sum + wrong.iter().sum::<f32>();
                for (signals, odds) in contest.right.iter().zip(right) {
                    add_scaled(
                        gradient,
                        &signals.0,
                        contest.importance * (odds / sum - odds / right_sum),
                    );
                }
                for (signals, odds) in contest.wrong.iter().zip(wrong) {
                    add_scaled(gradient, &signals.0, contest.importance * odds / sum);
                }
            }
        },
    ))
}

fn contests(loaded: &Loaded, weights: &Weights) -> Vec<Contest> {
    let metric = loaded.set.metric;
    let questions: usize = loaded.stores.iter().map(|store| store.corpus.questions.len()).sum();
    let mut contests = Vec::new();
    for store in &loaded.stores {
        for question in &store.corpus.questions {
            let (_, hits) = store.ask(&question.question, Purpose::Search, weights, metric.depth());
            let is_about =
                |hit, evidence: &str| metric.unit(store.label(hit)) == metric.unit(evidence);
            let wrong = hits
                .iter()
                .filter(|hit| !question.evidence.iter().any(|evidence| is_about(hit, evidence)));
            let wrong: Vec<_> =
                wrong.take(DEPTH.min(20 * metric.depth())).map(|hit| hit.signals).collect();
            for evidence in &question.evidence {
                let right: Vec<_> = hits
                    .iter()
                    .filter(|hit| is_about(hit, evidence))
                    .map(|hit| hit.signals)
                    .collect();
                let importance = share(loaded) / (questions * question.evidence.len()) as f32;
                contests.extend((!right.is_empty()).then(|| Contest {
                    right,
                    wrong: wrong.clone(),
                    importance,
                }));
            }
        }
    }
    contests
}

/// In percent.
pub fn score(loaded: &Loaded, weights: &Weights) -> f64 {
    let metric = loaded.set.metric;
    let mut scores = Vec::new();
    for store in &loaded.stores {
        for question in &store.corpus.questions {
            let (_, hits) = store.ask(&question.question, Purpose::Search, weights, metric.depth());
            let labels: Vec<_> = hits.iter().map(|hit| store.label(hit).to_owned()).collect();
            scores.push(metric.score(&labels, &question.evidence));
        }
    }
    100.0 * scores.iter().sum::<f64>() / scores.len() as f64
}
