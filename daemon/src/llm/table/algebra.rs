//! The vector and matrix operations that the teachers and the projection share.

use anyhow::Result;
use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions};
use rten_tensor::{Matrix, MatrixLayout};

/// Separate sums let the compiler use vector instructions.
const LANES: usize = 8;

pub fn dot(left: &[f32], right: &[f32]) -> f32 {
    let (left_blocks, left_rest) = left.as_chunks::<LANES>();
    let (right_blocks, right_rest) = right.as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for (left, right) in left_blocks.iter().zip(right_blocks) {
        for lane in 0..LANES {
            sums[lane] += left[lane] * right[lane];
        }
    }
    let rest = left_rest.iter().zip(right_rest).map(|(l, r)| l * r);
    sums.into_iter().chain(rest).sum()
}

pub fn add_scaled(sum: &mut [f32], factor: f32, addend: &[f32]) {
    for (sum, addend) in sum.iter_mut().zip(addend) {
        *sum += factor * addend;
    }
}

/// Sees values as a matrix with rows of `width`.
pub fn matrix(values: &[f32], width: usize) -> Matrix<'_> {
    Matrix::from_data([values.len() / width, width], values)
}

pub fn multiply(left: Matrix, right: Matrix) -> Result<Vec<f32>> {
    let mut product = vec![0.0; left.rows() * right.cols()];
    let (left, right) = (GemmInputA::Unpacked(left), GemmInputB::Unpacked(right));
    GemmExecutor::<f32>::new().gemm(&mut product, left, right, GemmOptions::default())?;
    Ok(product)
}
