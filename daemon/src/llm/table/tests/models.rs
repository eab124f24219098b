//! Tiny models, made up on the spot.

use std::collections::BTreeMap;

use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A model's files by name.
pub type Files = BTreeMap<String, Vec<u8>>;

/// Shapes and values by name.
pub type Tensors = BTreeMap<String, (Vec<usize>, Vec<f32>)>;

/// Pairs of words that mean the same.
pub const WORDS: [&str; 6] = ["dog", "Hund", "house", "Haus", "boat", "Boot"];

pub const WIDTH: usize = 16;
pub const HEADS: usize = 2;
pub const LAYERS: usize = 2;

/// Values between -1 and 1 that depend only on `seed`.
pub fn noise(seed: &str, count: usize) -> Vec<f32> {
    let value = |index| f32::from(xxh3_64_with_seed(seed.as_bytes(), index) as i16) / 32768.0;
    (0..count as u64).map(value).collect()
}

/// The same for both words of a pair, and unrelated otherwise.
pub fn meaning(word: &str, width: usize) -> Vec<f32> {
    let position = WORDS.iter().position(|&known| known == word);
    noise(position.map_or(word, |index| WORDS[index & !1]), width)
}

pub fn word_piece(tokens: &[&str]) -> Value {
    let vocabulary: BTreeMap<_, _> = tokens.iter().zip(0..).collect();
    json!({ "model": { "type": "WordPiece", "vocab": vocabulary } })
}

pub fn unigram(tokens: &[(&str, f32)]) -> Value {
    json!({ "model": { "type": "Unigram", "vocab": tokens } })
}

pub fn safetensors(tensors: &Tensors) -> Vec<u8> {
    let views = tensors.iter().map(|(name, (shape, values))| {
        let view = TensorView::new(Dtype::F32, shape.clone(), bytemuck::cast_slice(values));
        (name, view.unwrap())
    });
    safetensors::serialize(views, None).unwrap()
}

pub fn model2vec(width: usize) -> Files {
    let values = WORDS.iter().flat_map(|word| meaning(word, width)).collect();
    let tensors = [("embeddings".into(), (vec![WORDS.len(), width], values))];
    files(json!({}), word_piece(&WORDS), &tensors.into())
}

/// [`WORDS`] from id 2 on, and the ending "s".
pub fn bert_tokenizer() -> Value {
    word_piece(&[&["[CLS]", "[SEP]"][..], &WORDS, &["##s"]].concat())
}

pub fn bert_config() -> Value {
    json!({
        "model_type": "bert", "hidden_size": WIDTH, "intermediate_size": 2 * WIDTH,
        "num_attention_heads": HEADS, "num_hidden_layers": LAYERS, "layer_norm_eps": 1e-12,
    })
}

pub fn bert_tensors() -> Tensors {
    let mut tensors = Tensors::new();
    let mut add = |name: String, shape: Vec<usize>, centre: f32| {
        let values = noise(&name, shape.iter().product());
        let values = values.iter().map(|value| centre + 0.4 * value).collect();
        tensors.insert(name, (shape, values));
    };
    for (kind, rows) in [("word", WORDS.len() + 3), ("position", 8), ("token_type", 2)] {
        let name = format!("embeddings.{kind}_embeddings.weight");
        add(name, vec![rows, WIDTH], 0.0);
    }
    let mut modules = vec![("embeddings.LayerNorm".to_owned(), vec![WIDTH])];
    for layer in 0..LAYERS {
        let parts = [
            ("attention.self.query", vec![WIDTH, WIDTH]),
            ("attention.self.key", vec![WIDTH, WIDTH]),
            ("attention.self.value", vec![WIDTH, WIDTH]),
            ("attention.output.dense", vec![WIDTH, WIDTH]),
            ("attention.output.LayerNorm", vec![WIDTH]),
            ("intermediate.dense", vec![2 * WIDTH, WIDTH]),
            ("output.dense", vec![WIDTH, 2 * WIDTH]),
            ("output.LayerNorm", vec![WIDTH]),
        ];
        modules.extend(parts.map(|(part, shape)| (format!("encoder.layer.{layer}.{part}"), shape)));
    }
    for (name, shape) in modules {
        let centre = if name.ends_with("Norm") { 1.0 } else { 0.0 };
        add(format!("{name}.bias"), vec![shape[0]], 0.0);
        add(format!("{name}.weight"), shape, centre);
    }
    tensors
}

pub fn bert() -> Files {
    files(bert_config(), bert_tokenizer(), &bert_tensors())
}

pub fn files(config: Value, tokenizer: Value, tensors: &Tensors) -> Files {
    Files::from([
        ("config.json".into(), config.to_string().into()),
        ("tokenizer.json".into(), tokenizer.to_string().into()),
        ("model.safetensors".into(), safetensors(tensors)),
    ])
}
