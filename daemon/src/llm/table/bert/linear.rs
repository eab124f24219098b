//! A dense layer in 8-bit arithmetic, which is several times faster than floats and errs less
//! than the table's own rounding.

use anyhow::Result;
use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions, PackedBMatrix};
use rten_simd::SimdOp;
use rten_tensor::NdTensorView;
use rten_vecmath::{ExtendInit, MinMax, Quantize};

use crate::llm::table::weights::Weights;

pub struct Linear {
    inputs: usize,
    gemm: GemmExecutor<u8, i8, i32>,
    packed: PackedBMatrix<i8>,
    /// For each output: the worth of one integer step, and the sum of its integer weights.
    steps: Vec<f32>,
    sums: Vec<f32>,
    bias: Vec<f32>,
}

impl Linear {
    pub fn load(weights: &Weights, name: &str, inputs: usize, outputs: usize) -> Result<Self> {
        let matrix = weights.values(&format!("{name}.weight"), outputs, inputs)?;
        let gemm = GemmExecutor::<u8, i8, i32>::new();
        // Older x86 kernels add pairs of products in 16 bits, which full-range weights overflow.
        let limit = if gemm.may_saturate() { 63.0 } else { 127.0 };
        let (mut integers, mut steps, mut sums) = (Vec::new(), Vec::new(), Vec::new());
        for row in matrix.chunks(inputs) {
            let step = row.iter().fold(f32::EPSILON, |max, w| max.max(w.abs())) / limit;
            let rounded = row.iter().map(|weight| (weight / step).round());
            integers.extend(rounded.clone().map(|weight| weight as i8));
            sums.push(rounded.sum());
            steps.push(step);
        }
        let integers = NdTensorView::from_data([outputs, inputs], integers.as_slice());
        Ok(Self {
            inputs,
            packed: gemm.prepack_b(integers.transposed()),
            gemm,
            steps,
            sums,
            bias: weights.values(&format!("{name}.bias"), 1, outputs)?,
        })
    }

    pub fn apply(&self, input: &Quantised) -> Result<Vec<f32>> {
        let (rows, outputs) = (input.scales.len(), self.bias.len());
        let mut products = vec![0; rows * outputs];
        let integers = NdTensorView::from_data([rows, self.inputs], input.integers.as_slice());
        self.gemm.gemm(
            &mut products,
            GemmInputA::Unpacked(integers),
            GemmInputB::Packed(&self.packed),
            GemmOptions::default(),
        )?;
        let mut output = Vec::with_capacity(products.len());
        for (row, &(step, zero)) in products.chunks(outputs).zip(&input.scales) {
            let columns = row.iter().zip(&self.sums).zip(&self.steps).zip(&self.bias);
            output.extend(columns.map(|(((&product, sum), weight_step), bias)| {
                (product as f32 - zero * sum) * step * weight_step + bias
            }));
        }
        Ok(output)
    }
}

/// Activations as bytes. Each row has its own scale, so a word's vector does not depend on the
/// words batched with it.
pub struct Quantised {
    integers: Vec<u8>,
    /// For each row: the worth of one step, and the byte that stands for zero.
    scales: Vec<(f32, f32)>,
}

impl Quantised {
    pub fn new(values: &[f32], width: usize) -> Self {
        let (mut integers, mut scales) = (Vec::with_capacity(values.len()), Vec::new());
        for row in values.chunks(width) {
            let (min, max) = MinMax::new(row).dispatch();
            let (min, max) = (min.min(0.0), max.max(f32::EPSILON));
            let step = (max - min) / 255.0;
            let zero = (-min / step).round();
            integers.extend_init(|spare| {
                Quantize::new(row, &mut spare[..width], step.recip(), zero as u8).dispatch()
            });
            scales.push((step, zero));
        }
        Self { integers, scales }
    }
}
