//! The steps between a model's files and the table, one at a time.

use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Value, json};

use super::super::algebra::{add_scaled, dot};
use super::super::lexicon;
use super::super::projection::Projection;
use super::super::tokenizer::Tokenizer;
use super::super::weights::Weights;
use super::models::{noise, unigram, word_piece};

fn parse(tokenizer: &Value) -> Tokenizer {
    Tokenizer::parse(tokenizer.to_string().as_bytes()).unwrap()
}

#[test]
fn unigram_takes_the_likeliest_split_rather_than_the_longest_start() {
    let tokens = [("▁bål", -5.0), ("▁båle", -9.0), ("t", -4.0), ("et", -3.0)];
    let tokenizer = parse(&unigram(&tokens));
    assert_eq!(tokenizer.encode("bålet"), Some(vec![0, 3]));
    assert_eq!(tokenizer.encode("Bålet"), None);
}

#[test]
fn word_piece_takes_the_longest_start_after_folding() {
    let mut file = word_piece(&["ca", "cafe", "##s", "##fes", "茶", "杯"]);
    assert_eq!(parse(&file).encode("Cafés"), None);
    file["normalizer"] = json!({ "type": "BertNormalizer", "lowercase": true });
    assert_eq!(parse(&file).encode("Cafés"), Some(vec![1, 2]));
    assert_eq!(parse(&file).encode("茶杯"), Some(vec![4, 5]));
}

#[test]
fn the_lexicon_merges_spellings_and_leaves_out_what_is_no_word() {
    let tokenizer = parse(&unigram(&[
        ("<s>", 0.0),
        ("▁Haus", -9.0),
        ("▁haus", -12.0),
        ("haus", -13.0),
        ("▁und", -5.0),
        ("▁42", -6.0),
        ("▁", -3.0),
    ]));
    let words = lexicon::choose(&tokenizer, None);
    let found: Vec<_> = words.iter().map(|word| (&*word.key, word.rarity)).collect();
    assert_eq!(found, [("und", 5.0), ("haus", 9.0)]);
    let [(capital, most), (_, rest)] = &*words[1].spellings else {
        panic!("expected two spellings");
    };
    assert!(&**capital == "Haus" && *most > 0.9 && (most + rest - 1.0).abs() < 1e-6);
}

#[test]
fn half_floats_and_integers_are_read() {
    let cases: [(Dtype, &[u8]); 4] = [
        (Dtype::F16, &[0x00, 0xC2]),
        (Dtype::BF16, &[0x40, 0xC0]),
        (Dtype::I8, &[0xFD]),
        (Dtype::I64, &(-3i64).to_le_bytes()),
    ];
    for (dtype, bytes) in cases {
        let view = TensorView::new(dtype, vec![1], bytes).unwrap();
        let file = safetensors::serialize([("x", view)], None).unwrap();
        let values = Weights::parse(&file).unwrap().values("x", 1, 1).unwrap();
        assert_eq!(values, [-3.0], "{dtype:?}");
    }
}

#[test]
fn the_projection_drops_what_all_words_share() {
    const WIDTH: usize = 32;
    let shared = noise("shared", WIDTH);
    let word = |number: usize| {
        let mut vector = noise(&number.to_string(), WIDTH);
        add_scaled(&mut vector, 3.0, &shared);
        vector
    };
    let sample: Vec<_> = (0..1000).flat_map(word).collect();
    let projection = Projection::fit(&sample, WIDTH).unwrap();
    let projected = projection.apply(&[word(0), shared.clone()].concat()).unwrap();
    assert!(dot(&projected[0], &projected[0]) > 5.0);
    assert!(dot(&projected[1], &projected[1]) < 0.01);
}
