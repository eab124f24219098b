//! A model2vec model as the teacher: a word is the mean of its tokens' ready vectors.

use anyhow::{Result, ensure};

use super::Embedder;
use super::algebra::add_scaled;
use super::tokenizer::Tokenizer;
use super::weights::{Tensor, Weights};

/// The matrix as model2vec names it, and as sentence-transformers does.
const MATRIX_NAMES: [&str; 2] = ["embeddings", "embedding.weight"];

pub struct Model2Vec<'a> {
    tokenizer: &'a Tokenizer,
    matrix: Tensor<'a>,
    /// Each token's row; tokens share rows when the vocabulary was clustered.
    rows: Vec<usize>,
    weights: Vec<f32>,
}

impl<'a> Model2Vec<'a> {
    /// Returns `None` if the weights are those of another kind of model.
    pub fn load(tensors: &Weights<'a>, tokenizer: &'a Tokenizer) -> Result<Option<Self>> {
        let Some(name) = MATRIX_NAMES.iter().find(|name| tensors.has(name)) else {
            return Ok(None);
        };
        let matrix = tensors.tensor(name)?;
        let size = tokenizer.size();
        let per_token = |name| {
            let tensor = tensors.has(name).then(|| tensors.tensor(name));
            anyhow::Ok(tensor.transpose()?.map(|tensor| tensor.row(0)))
        };
        let rows: Vec<_> = match per_token("mapping")? {
            Some(mapping) => mapping.iter().map(|&row| row as usize).collect(),
            None => (0..size).collect(),
        };
        let weights = per_token("weights")?.unwrap_or_else(|| vec![1.0; size]);
        ensure!(
            rows.len().min(weights.len()) >= size && rows.iter().all(|&row| row < matrix.rows),
            "the model has fewer vectors than its tokenizer has tokens"
        );
        Ok(Some(Self { tokenizer, matrix, rows, weights }))
    }
}

impl Embedder for Model2Vec<'_> {
    fn embed(&self, words: &[&str]) -> Result<Vec<Vec<f32>>> {
        let vectors = words.iter().map(|word| {
            let mut ids = self.tokenizer.encode(word).unwrap_or_default();
            // A word ending has a vector of its own, which beats spelling it out.
            if ids.len() != 1
                && let Some(id) = self.tokenizer.inner_id(word)
            {
                ids = vec![id];
            }
            let mut mean = vec![0.0; self.matrix.columns];
            for &id in &ids {
                let share = self.weights[id as usize] / ids.len() as f32;
                add_scaled(&mut mean, share, &self.matrix.row(self.rows[id as usize]));
            }
            mean
        });
        Ok(vectors.collect())
    }
}
