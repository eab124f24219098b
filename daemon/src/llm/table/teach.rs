//! Asks a teacher about every word, and reduces its answers to a table's entries.

use anyhow::{Result, ensure};

use super::Embedder;
use super::algebra::{add_scaled, dot};
use super::lexicon::Word;
use super::progress::Progress;
use super::projection::Projection;
use crate::text::vectors::Entry;
use crate::text::vectors::normalise;

/// The projection is fitted on a sample of the most frequent words.
const FREQUENT_WORDS: usize = 60_000;
const SAMPLE_SIZE: usize = 15_000;

const WORDS_PER_ROUND: usize = 2048;

/// A projected unit vector that is shorter than this is rounding error.
const LEAST_LENGTH: f32 = 1e-3;

/// `words` come most frequent first.
pub fn entries(teacher: &dyn Embedder, words: &[Word]) -> Result<Vec<Entry>> {
    ensure!(!words.is_empty(), "the model's vocabulary has no words");
    let frequent = &words[..words.len().min(FREQUENT_WORDS)];
    let stride = frequent.len().div_ceil(SAMPLE_SIZE);
    let sample: Vec<_> = frequent.iter().step_by(stride).collect();
    let mut lesson = Lesson {
        teacher,
        width: None,
        asked: 0,
        progress: Progress::items("Computing word vectors", sample.len() + words.len()),
    };

    let sample_vectors = lesson.ask(&sample)?;
    let projection = Projection::fit(&sample_vectors, sample_vectors.len() / sample.len())?;
    drop(sample_vectors);

    let mut entries = Vec::with_capacity(words.len());
    for round in words.chunks(WORDS_PER_ROUND) {
        let vectors = lesson.ask(&Vec::from_iter(round))?;
        for (word, vector) in round.iter().zip(projection.apply(&vectors)?) {
            if dot(&vector, &vector).sqrt() >= LEAST_LENGTH {
                entries.push(Entry::new(&word.key, vector, word.rarity));
            }
        }
    }
    ensure!(!entries.is_empty(), "the model tells no words apart");
    Ok(entries)
}

struct Lesson<'a> {
    teacher: &'a dyn Embedder,
    /// Set by the first answer.
    width: Option<usize>,
    asked: u64,
    progress: Progress,
}

impl Lesson<'_> {
    /// A unit row for each word, so that it makes no difference whether a teacher normalises.
    fn ask(&mut self, words: &[&Word]) -> Result<Vec<f32>> {
        let mut rows = Vec::new();
        for round in words.chunks(WORDS_PER_ROUND) {
            let spellings = round.iter().flat_map(|word| &word.spellings);
            let spellings: Vec<&str> = spellings.map(|(text, _)| &**text).collect();
            let mut answers = self.teacher.embed(&spellings)?.into_iter();
            for word in round {
                let mut row = Vec::new();
                for (&(_, share), mut answer) in word.spellings.iter().zip(&mut answers) {
                    ensure!(
                        !answer.is_empty()
                            && *self.width.get_or_insert(answer.len()) == answer.len(),
                        "the model's vectors are empty or differ in length"
                    );
                    let length = normalise(&mut answer);
                    ensure!(length.is_finite(), "the model's vectors are not finite");
                    row.resize(answer.len(), 0.0);
                    add_scaled(&mut row, share, &answer);
                }
                normalise(&mut row);
                rows.extend(row);
            }
            self.asked += round.len() as u64;
            self.progress.reach(self.asked);
        }
        Ok(rows)
    }
}
