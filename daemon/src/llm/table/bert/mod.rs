//! A BERT sentence encoder as the teacher, run on one word at a time.

mod layer;
mod linear;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use serde::Deserialize;
use serde_json::Value;

use self::layer::{Layer, Norm};
use super::Embedder;
use super::algebra::add_scaled;
use super::tokenizer::Tokenizer;
use super::weights::{Tensor, Weights};

/// Enough rows to keep the matrix kernels busy, few enough to stay in the cache.
const WORDS_PER_PASS: usize = 32;

#[derive(Clone, Copy, Deserialize)]
pub struct Config {
    hidden_size: usize,
    intermediate_size: usize,
    num_attention_heads: usize,
    num_hidden_layers: usize,
    layer_norm_eps: f32,
}

impl Config {
    pub fn parse(config: &Value) -> Result<Self> {
        let kind = config["model_type"].as_str().unwrap_or("not given");
        ensure!(
            kind == "bert",
            "the model's type is {kind}; only BERT and model2vec models are supported"
        );
        let activation = config["hidden_act"].as_str().unwrap_or("gelu");
        ensure!(
            activation.starts_with("gelu"),
            "the model's activation is {activation}; only GELU is supported"
        );
        let config = Self::deserialize(config).context("config.json is incomplete")?;
        ensure!(
            config.hidden_size.checked_rem(config.num_attention_heads) == Some(0),
            "config.json has an impossible number of attention heads"
        );
        Ok(config)
    }
}

/// How a sequence's token states become one vector.
#[derive(Clone, Copy)]
pub enum Pooling {
    Mean,
    FirstToken,
}

impl Pooling {
    /// Reads the pooling settings of a sentence-transformers model.
    pub fn of(settings: &Value) -> Self {
        if settings["pooling_mode_cls_token"] == true || settings["pooling_mode"] == "cls" {
            Self::FirstToken
        } else {
            Self::Mean
        }
    }
}

pub struct Bert<'a> {
    tokenizer: &'a Tokenizer,
    /// The tokens that open and close a sequence.
    frame: (u32, u32),
    tokens: Tensor<'a>,
    positions: Tensor<'a>,
    segment: Vec<f32>,
    input_norm: Norm,
    layers: Vec<Layer>,
    pooling: Pooling,
}

impl<'a> Bert<'a> {
    pub fn load(
        config: Config,
        weights: &Weights<'a>,
        tokenizer: &'a Tokenizer,
        pooling: Pooling,
    ) -> Result<Self> {
        let width = config.hidden_size;
        let wrapped = weights.has("bert.embeddings.word_embeddings.weight");
        let root = if wrapped { "bert." } else { "" };
        let embeddings = |kind: &str, least_rows: usize| {
            let tensor = weights.tensor(&format!("{root}embeddings.{kind}_embeddings.weight"))?;
            ensure!(
                tensor.columns == width && tensor.rows >= least_rows,
                "the model's {kind} embeddings do not fit its config.json and tokenizer.json"
            );
            Ok(tensor)
        };
        let frame = [("[CLS]", "[SEP]"), ("<s>", "</s>")]
            .iter()
            .find_map(|(open, close)| tokenizer.id(open).zip(tokenizer.id(close)))
            .context("tokenizer.json has no tokens to open and close a sequence")?;
        Ok(Self {
            tokenizer,
            frame,
            tokens: embeddings("word", tokenizer.size())?,
            positions: embeddings("position", 3)?,
            segment: embeddings("token_type", 1)?.row(0),
            input_norm: Norm::load(weights, &format!("{root}embeddings.LayerNorm"), config)?,
            layers: (0..config.num_hidden_layers)
                .map(|index| Layer::load(weights, &format!("{root}encoder.layer.{index}"), config))
                .collect::<Result<_>>()?,
            pooling,
        })
    }

    fn encode(&self, words: &[&str]) -> Result<Vec<Vec<f32>>> {
        let width = self.tokens.columns;
        let (mut states, mut sequences) = (Vec::new(), Vec::new());
        for word in words {
            let mut ids = self.tokenizer.encode(word).unwrap_or_default();
            ids.truncate(self.positions.rows - 2);
            let framed = [self.frame.0].into_iter().chain(ids).chain([self.frame.1]);
            let start = states.len() / width;
            for (position, id) in framed.enumerate() {
                let mut state = self.tokens.row(id as usize);
                add_scaled(&mut state, 1.0, &self.positions.row(position));
                add_scaled(&mut state, 1.0, &self.segment);
                states.extend(state);
            }
            sequences.push(start..states.len() / width);
        }
        self.input_norm.apply(&mut states);
        for layer in &self.layers {
            layer.apply(&mut states, &sequences)?;
        }
        let pooled = sequences.iter().map(|sequence| {
            let count = match self.pooling {
                // Only the frame is there: the vocabulary cannot spell this word.
                _ if sequence.len() == 2 => 0,
                Pooling::Mean => sequence.len(),
                Pooling::FirstToken => 1,
            };
            let mut mean = vec![0.0; width];
            for state in states[sequence.start * width..].chunks(width).take(count) {
                add_scaled(&mut mean, (count as f32).recip(), state);
            }
            mean
        });
        Ok(pooled.collect())
    }
}

impl Embedder for Bert<'_> {
    fn embed(&self, words: &[&str]) -> Result<Vec<Vec<f32>>> {
        let passes = words.par_chunks(WORDS_PER_PASS);
        let passes: Vec<_> = passes.map(|w| self.encode(w)).collect::<Result<_>>()?;
        Ok(passes.into_iter().flatten().collect())
    }
}
