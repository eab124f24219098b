//! Fits the ranking's and the gate's weights, and writes `daemon/src/recall/weights.json`.
//!
//!     cargo bench --profile quick --bench fit -- DATA_FOLDER VECTORS_FILE
//!
//! Every store is asked with and without the word vectors, so one set of weights serves both.

mod descent;
mod gate;
mod ranking;
#[path = "../sets.rs"]
mod sets;
mod stores;

use std::path::Path;
use std::{env, fs};

use anyhow::{Result, bail};
use memd_daemon::config::Recall;
use memd_daemon::recall::Weights;

use stores::Loaded;

fn main() -> Result<()> {
    let arguments: Vec<_> = env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let [data, vectors] = &arguments[..] else { bail!("usage: fit DATA_FOLDER VECTORS_FILE") };
    let sets = sets::load(Path::new(data))?;
    let mut loaded = Vec::new();
    for set in sets.iter().filter(|set| !set.is_held_out) {
        for table in [None, Some(Path::new(vectors))] {
            loaded.push(Loaded::new(set, table)?);
        }
    }

    let mut weights = Weights::new(&Recall::default());
    // A few signals depend on the order that the others give.
    for _ in 0..2 {
        weights.signals = ranking::fit(&loaded, &weights);
    }
    weights.clues = gate::fit(&loaded, &weights);
    for weight in weights.signals.0.iter_mut().chain(&mut weights.clues) {
        *weight = (*weight * 100.0).round() / 100.0;
    }

    println!(
        "{:35} {:>30} {:>30}",
        "", "words: score answered silent", "vectors: score answered silent"
    );
    for pair in loaded.chunks(2) {
        let figures = |loaded: &Loaded| {
            format!("{:14.1} {}", ranking::score(loaded, &weights), gate::rates(loaded, &weights))
        };
        println!(
            "{:24} {:10} {} {}",
            pair[0].set.name,
            pair[0].set.metric.name(),
            figures(&pair[0]),
            figures(&pair[1])
        );
    }
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("daemon/src/recall/weights.json");
    Ok(fs::write(file, serde_json::to_string_pretty(&weights)? + "\n")?)
}
