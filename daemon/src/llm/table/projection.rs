//! Reduces a teacher's vectors to the table's dimensions.

use anyhow::Result;
use xxhash_rust::xxh3::xxh3_64;

use super::algebra::{add_scaled, dot, matrix, multiply};
use crate::text::vectors::DIMENSIONS;
use crate::text::vectors::normalise;

/// The strongest axes are what all words share, not what they mean. A word that the teacher does
/// not know lies almost wholly along them, so without them it is short and counts for little.
const SHARED_AXES: usize = 2;

/// Among fewer words, the strongest axes are topics like any other.
const LEAST_SAMPLE_FOR_SHARED_AXES: usize = 1000;

const ITERATIONS: usize = 30;

pub struct Projection {
    width: usize,
    /// [`DIMENSIONS`] rows of `width`.
    rows: Vec<f32>,
}

impl Projection {
    /// Finds the principal axes of `sample`, which has rows of `width`, by orthogonal iteration.
    pub fn fit(sample: &[f32], width: usize) -> Result<Self> {
        let skipped = match sample.len() / width {
            LEAST_SAMPLE_FOR_SHARED_AXES.. if width > SHARED_AXES => SHARED_AXES,
            _ => 0,
        };
        let sample = matrix(sample, width);
        let moments = multiply(sample.transposed(), sample)?;
        let count = width.min(skipped + DIMENSIONS);
        let mut axes: Vec<f32> = (0..(count * width) as u64).map(noise).collect();
        for _ in 0..ITERATIONS {
            axes = multiply(matrix(&axes, width), matrix(&moments, width))?;
            orthonormalise(&mut axes, width);
        }
        Ok(Self { width, rows: mix(&axes[skipped * width..], width) })
    }

    pub fn apply(&self, vectors: &[f32]) -> Result<Vec<[f32; DIMENSIONS]>> {
        let columns = matrix(&self.rows, self.width);
        let product = multiply(matrix(vectors, self.width), columns.transposed())?;
        Ok(product.as_chunks().0.to_vec())
    }
}

/// Repeatable, so that the same teacher gives the same table.
fn noise(index: u64) -> f32 {
    f32::from(xxh3_64(&index.to_le_bytes()) as i16)
}

/// Gram-Schmidt. Rows that add no direction, as with few words, become zero.
fn orthonormalise(rows: &mut [f32], width: usize) {
    for start in (0..rows.len()).step_by(width) {
        let (earlier, rest) = rows.split_at_mut(start);
        let row = &mut rest[..width];
        let mut remaining = 0.0;
        // The second pass removes the first one's rounding errors; if it removes much, they were
        // all that was left.
        for _ in 0..2 {
            for axis in earlier.chunks(width) {
                add_scaled(row, -dot(row, axis), axis);
            }
            remaining = normalise(row);
        }
        if remaining < 0.5 {
            row.fill(0.0);
        }
    }
}

/// Rotates by a Hadamard matrix. Angles stay, and every dimension gets the same variance, so one
/// set of quantisation levels fits them all.
fn mix(axes: &[f32], width: usize) -> Vec<f32> {
    let scale = (DIMENSIONS as f32).sqrt().recip();
    let mut rows = vec![0.0; DIMENSIONS * width];
    for (i, row) in rows.chunks_mut(width).enumerate() {
        for (j, axis) in axes.chunks(width).enumerate() {
            let is_odd = (i & j).count_ones() % 2 == 1;
            add_scaled(row, if is_odd { -scale } else { scale }, axis);
        }
    }
    rows
}
