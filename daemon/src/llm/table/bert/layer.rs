//! One transformer layer over a batch of short sequences laid end to end, without padding.

use std::ops::Range;

use anyhow::Result;
use rten_simd::{SimdOp, SimdUnaryOp};
use rten_vecmath::{Gelu, Softmax, Sum, SumSquareSub};

use super::Config;
use super::linear::{Linear, Quantised};
use crate::llm::table::algebra::{add_scaled, dot};
use crate::llm::table::weights::Weights;

pub struct Layer {
    config: Config,
    query: Linear,
    key: Linear,
    value: Linear,
    attention_output: Linear,
    attention_norm: Norm,
    expand: Linear,
    contract: Linear,
    output_norm: Norm,
}

impl Layer {
    pub fn load(weights: &Weights, name: &str, config: Config) -> Result<Self> {
        let (width, wide) = (config.hidden_size, config.intermediate_size);
        let norm = |part| Norm::load(weights, &format!("{name}.{part}.LayerNorm"), config);
        let linear = |part, inputs, outputs| {
            Linear::load(weights, &format!("{name}.{part}"), inputs, outputs)
        };
        Ok(Self {
            config,
            query: linear("attention.self.query", width, width)?,
            key: linear("attention.self.key", width, width)?,
            value: linear("attention.self.value", width, width)?,
            attention_output: linear("attention.output.dense", width, width)?,
            attention_norm: norm("attention.output")?,
            expand: linear("intermediate.dense", width, wide)?,
            contract: linear("output.dense", wide, width)?,
            output_norm: norm("output")?,
        })
    }

    /// Updates `states`, a row for each token; `sequences` says which rows belong together.
    pub fn apply(&self, states: &mut [f32], sequences: &[Range<usize>]) -> Result<()> {
        let (width, wide) = (self.config.hidden_size, self.config.intermediate_size);
        let attended = Quantised::new(&self.attend(states, sequences)?, width);
        add_scaled(states, 1.0, &self.attention_output.apply(&attended)?);
        self.attention_norm.apply(states);

        let mut expanded = self.expand.apply(&Quantised::new(states, width))?;
        Gelu {}.map_mut(&mut expanded);
        let contracted = self.contract.apply(&Quantised::new(&expanded, wide))?;
        add_scaled(states, 1.0, &contracted);
        self.output_norm.apply(states);
        Ok(())
    }

    fn attend(&self, states: &[f32], sequences: &[Range<usize>]) -> Result<Vec<f32>> {
        let width = self.config.hidden_size;
        let head_width = width / self.config.num_attention_heads;
        let scale = (head_width as f32).sqrt().recip();
        let input = Quantised::new(states, width);
        let queries = self.query.apply(&input)?;
        let keys = self.key.apply(&input)?;
        let values = self.value.apply(&input)?;

        let (mut attended, mut shares) = (vec![0.0; states.len()], Vec::new());
        for sequence in sequences {
            for head in (0..width).step_by(head_width) {
                let part = |token| token * width + head..token * width + head + head_width;
                for token in sequence.clone() {
                    let affinity = |other| scale * dot(&queries[part(token)], &keys[part(other)]);
                    shares.clear();
                    shares.extend(sequence.clone().map(affinity));
                    Softmax::new_mut(&mut shares).dispatch();
                    for (other, &share) in sequence.clone().zip(&shares) {
                        add_scaled(&mut attended[part(token)], share, &values[part(other)]);
                    }
                }
            }
        }
        Ok(attended)
    }
}

/// Layer normalisation.
pub struct Norm {
    gain: Vec<f32>,
    bias: Vec<f32>,
    epsilon: f32,
}

impl Norm {
    pub fn load(weights: &Weights, name: &str, config: Config) -> Result<Self> {
        Ok(Self {
            gain: weights.values(&format!("{name}.weight"), 1, config.hidden_size)?,
            bias: weights.values(&format!("{name}.bias"), 1, config.hidden_size)?,
            epsilon: config.layer_norm_eps,
        })
    }

    pub fn apply(&self, states: &mut [f32]) {
        let width = self.gain.len();
        for row in states.chunks_mut(width) {
            let mean = Sum::new(row).dispatch() / width as f32;
            let variance = SumSquareSub::new(row, mean).dispatch() / width as f32;
            let scale = (variance + self.epsilon).sqrt().recip();
            for ((value, gain), bias) in row.iter_mut().zip(&self.gain).zip(&self.bias) {
                *value = (*value - mean) * scale * gain + bias;
            }
        }
    }
}
