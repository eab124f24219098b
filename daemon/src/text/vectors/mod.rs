//! Word vectors: a memory-mapped table that gives each word a direction, so that texts can match
//! by meaning and across languages. `llm::table` builds it; nothing here knows about models.

mod code;
mod encode;
mod format;
mod split;
mod table;
#[cfg(test)]
mod tests;

pub use encode::{Entry, encode};
pub use table::Table;

pub const DIMENSIONS: usize = 128;

#[derive(Clone, Debug, PartialEq)]
pub struct WordVector {
    /// Of unit length.
    pub direction: [f32; DIMENSIONS],
    /// How much the word should count in a text's sum; 1 to 2 for most content words.
    pub weight: f32,
    /// About `-ln p(word)` in general, multilingual text.
    pub rarity: f32,
}

/// Scales a vector to unit length and returns the length it had. A zero vector stays zero.
#[inline]
pub fn normalise(vector: &mut [f32]) -> f32 {
    // Separate sums let the compiler use vector instructions.
    let mut sums = [0.0f32; 8];
    for block in vector.as_chunks::<8>().0 {
        for (sum, value) in sums.iter_mut().zip(block) {
            *sum += value * value;
        }
    }
    let rest = vector.as_chunks::<8>().1.iter().map(|value| value * value);
    let length = sums.into_iter().chain(rest).sum::<f32>().sqrt();
    let scale = length.max(f32::MIN_POSITIVE).recip();
    vector.iter_mut().for_each(|value| *value *= scale);
    length
}
