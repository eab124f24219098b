//! Checks the batched 8-bit encoder against BERT's definition in plain floats.

use super::super::Embedder;
use super::super::algebra::{add_scaled, dot};
use super::super::bert::{Bert, Config, Pooling};
use super::super::tokenizer::Tokenizer;
use super::super::weights::Weights;
use super::models::{self, HEADS, LAYERS, Tensors, WIDTH};

type Rows = Vec<Vec<f32>>;

struct Reference(Tensors);

impl Reference {
    fn parameters(&self, module: &str) -> [&[f32]; 2] {
        ["weight", "bias"].map(|part| &self.0[&format!("{module}.{part}")].1[..])
    }

    fn dense(&self, module: &str, input: &[f32]) -> Vec<f32> {
        let [weight, bias] = self.parameters(module);
        let rows = weight.chunks(input.len()).zip(bias);
        rows.map(|(row, bias)| dot(row, input) + bias).collect()
    }

    fn norm_of_sum(&self, module: &str, left: &[f32], right: &[f32]) -> Vec<f32> {
        let [gain, bias] = self.parameters(&format!("{module}.LayerNorm"));
        let mean = left.iter().chain(right).sum::<f32>() / WIDTH as f32;
        let centred: Vec<_> = left.iter().zip(right).map(|(l, r)| l + r - mean).collect();
        let deviation = (dot(&centred, &centred) / WIDTH as f32).sqrt();
        let scaled = |i: usize| centred[i] / deviation * gain[i] + bias[i];
        (0..WIDTH).map(scaled).collect()
    }

    fn layer(&self, name: &str, state: &[f32], sequence: &Rows) -> Vec<f32> {
        let dense = |part: &str, input: &[f32]| self.dense(&format!("{name}.{part}"), input);
        let mut attended = Vec::new();
        for head in 0..HEADS {
            let size = WIDTH / HEADS;
            let view = |part: &str, input: &[f32]| {
                dense(&format!("attention.self.{part}"), input)[head * size..][..size].to_vec()
            };
            let (mut sum, mut total) = (vec![0.0; size], 0.0);
            for other in sequence {
                let affinity = dot(&view("query", state), &view("key", other));
                let share = (affinity / (size as f32).sqrt()).exp();
                add_scaled(&mut sum, share, &view("value", other));
                total += share;
            }
            attended.extend(sum.iter().map(|value| value / total));
        }
        let attended = dense("attention.output.dense", &attended);
        let state = self.norm_of_sum(&format!("{name}.attention.output"), state, &attended);
        let gelu = |x: f32| 0.5 * x * (1.0 + (0.79788 * (x + 0.044715 * x.powi(3))).tanh());
        let expanded: Vec<_> = dense("intermediate.dense", &state).into_iter().map(gelu).collect();
        self.norm_of_sum(&format!("{name}.output"), &state, &dense("output.dense", &expanded))
    }

    fn states(&self, ids: &[usize]) -> Rows {
        let row = |kind: &str, row: usize| {
            self.0[&format!("embeddings.{kind}_embeddings.weight")].1[row * WIDTH..][..WIDTH]
                .to_vec()
        };
        let embed = |(position, &id)| {
            let mut token = row("word", id);
            add_scaled(&mut token, 1.0, &row("token_type", 0));
            self.norm_of_sum("embeddings", &token, &row("position", position))
        };
        (0..LAYERS).fold(ids.iter().enumerate().map(embed).collect(), |states, layer| {
            let name = format!("encoder.layer.{layer}");
            states.iter().map(|state| self.layer(&name, state, &states)).collect()
        })
    }
}

#[test]
fn the_encoder_agrees_with_the_definition() {
    let reference = Reference(models::bert_tensors());
    let file = models::safetensors(&reference.0);
    let weights = Weights::parse(&file).unwrap();
    let config = Config::parse(&models::bert_config()).unwrap();
    let tokenizer = Tokenizer::parse(models::bert_tokenizer().to_string().as_bytes()).unwrap();
    let sequences: [&[usize]; 2] = [&[0, 4, 8, 1], &[0, 2, 1]];
    for (pooling, most_pooled) in [(Pooling::Mean, usize::MAX), (Pooling::FirstToken, 1)] {
        let bert = Bert::load(config, &weights, &tokenizer, pooling).unwrap();
        let mut vectors = bert.embed(&["houses", "dog", "zebra"]).unwrap();
        assert_eq!(vectors.pop().unwrap(), [0.0; WIDTH]);
        for (mut error, ids) in vectors.into_iter().zip(sequences) {
            let count = ids.len().min(most_pooled);
            for state in &reference.states(ids)[..count] {
                add_scaled(&mut error, -1.0 / count as f32, state);
            }
            assert!(error.iter().all(|value| value.abs() < 0.06), "{error:?}");
        }
    }
}
