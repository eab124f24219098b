//! Scaling a few thousand real turns up to any size.
//!
//! Plain copies would keep the vocabulary fixed. So in each further copy some
//! rare words are replaced by new ones, as many as Heaps' law gives real text.

use std::collections::HashMap;

use anyhow::Result;
use serde_json::{Value, json};

use crate::sets::Corpus;

/// Vocabulary grows as size to this power.
const HEAPS_EXPONENT: f64 = 0.6;
const RARE: usize = 3;
/// Every tenth record is a memory.
const FACT_EVERY: usize = 10;

/// Returns the files of turns and of facts.
pub fn scaled(sources: &[Corpus], records: usize) -> Result<(String, String)> {
    let mut turns: Vec<(usize, Value)> = Vec::new();
    for (source, corpus) in sources.iter().enumerate() {
        for line in corpus.turns.lines() {
            turns.push((source, serde_json::from_str(line)?));
        }
    }
    let text_of = |turn: &Value| turn["text"].as_str().unwrap_or_default().to_owned();
    let texts: Vec<_> = turns.iter().map(|(_, turn)| text_of(turn)).collect();
    let mut counts: HashMap<&str, usize> = HashMap::new();
    texts
        .iter()
        .flat_map(|text| text.split(|c: char| !c.is_alphabetic()))
        .for_each(|word| *counts.entry(word).or_default() += 1);
    let mut rare: Vec<_> = counts
        .iter()
        .filter(|(word, count)| **count <= RARE && word.len() >= 5 && word.is_ascii())
        .map(|(word, _)| *word)
        .collect();
    rare.sort_unstable();

    let mut random = fastrand::Rng::with_seed(1);
    let (mut turns_file, mut facts_file, mut renamed) =
        (String::new(), String::new(), HashMap::new());
    for number in 0..records {
        let (copy, at) = (number / turns.len(), number % turns.len());
        if at == 0 && copy > 0 {
            let new_words = counts.len() as f64
                * (((copy + 1) as f64).powf(HEAPS_EXPONENT) - (copy as f64).powf(HEAPS_EXPONENT));
            renamed.clear();
            for word in random.choose_multiple(rare.iter().copied(), new_words as usize) {
                let (head, tail) =
                    (rare[random.usize(..rare.len())], rare[random.usize(..rare.len())]);
                renamed.insert(
                    word,
                    format!("{}{}", &head[..random.usize(3..=5)], &tail[tail.len() / 2..]),
                );
            }
        }
        let rename = |part: &str| {
            let word = part.trim_end_matches(|c: char| !c.is_alphabetic());
            format!("{}{}", renamed.get(word).map_or(word, String::as_str), &part[word.len()..])
        };
        let text: String =
            texts[at].split_inclusive(|c: char| !c.is_alphabetic()).map(rename).collect();
        let (source, mut turn) = turns[at].clone();
        if number % FACT_EVERY == FACT_EVERY - 1 {
            facts_file += &format!("{}\n", json!({"id": number, "fact": text}));
        } else {
            (turn["conversation"], turn["text"]) =
                (json!(format!("{copy}-{source}-{}", turn["conversation"])), json!(text));
            turns_file += &format!("{turn}\n");
        }
    }
    Ok((turns_file, facts_file))
}
