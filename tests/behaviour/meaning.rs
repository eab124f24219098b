//! Word vectors, from a tiny model2vec folder.

use std::fs;
use std::path::PathBuf;

use serde_json::{Map, json};

use crate::support::User;

/// The words of one group mean the same.
const GROUPS: [&[&str]; 5] = [
    &["dog", "hund"],
    &["insurance", "versicherung"],
    &["kiln", "ofen"],
    &["electric"],
    &["rent", "miete"],
];

fn model(user: &User) -> PathBuf {
    let (mut vocabulary, mut floats) = (Map::new(), Vec::new());
    for (seed, group) in GROUPS.iter().enumerate() {
        for word in *group {
            let mut random = fastrand::Rng::with_seed(seed as u64);
            vocabulary.insert(word.to_string(), vocabulary.len().into());
            floats.extend((0..128).flat_map(|_| (random.f32() - 0.5).to_le_bytes()));
        }
    }
    let header = json!({"embeddings": {"dtype": "F32", "shape": [vocabulary.len(), 128], "data_offsets": [0, floats.len()]}}).to_string();
    user.write(
        "model/model.safetensors",
        [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &floats].concat(),
    );
    user.write(
        "model/tokenizer.json",
        json!({"model": {"type": "WordPiece", "vocab": vocabulary}}).to_string(),
    );
    user.path("model")
}

#[test]
fn a_table_finds_by_meaning_what_was_stored_before_and_after_it() {
    let user = User::new();
    user.ok(&["add", "Die Versicherung für den Hund ist bezahlt", "The kiln is electric"]);
    assert_eq!(user.search("dog insurance"), [""; 0]);
    user.ok(&["model", "install", model(&user).to_str().unwrap()]);
    user.ok(&["add", "Die Miete steigt"]);
    for _ in 0..2 {
        assert_eq!(user.search("dog insurance"), ["Die Versicherung für den Hund ist bezahlt"]);
        assert_eq!(user.search("rent"), ["Die Miete steigt"]);
        user.ok(&["stop"]);
    }

    // What is written goes before a translation of it.
    user.ok(&["add", "The rent for the kiln is due"]);
    assert_eq!(user.search("rent")[0], "The rent for the kiln is due");
    user.ok(&["stop"]);
    user.configure("[recall]\nmeaning_weight = 0");
    assert_eq!(user.search("rent").len(), 1);
    user.ok(&["model", "remove"]);
    assert_eq!(user.json(&["status"])["word_vectors"], json!(null));
}

#[test]
fn a_failed_install_or_a_damaged_table_costs_only_the_meaning() {
    let user = User::new();
    user.ok(&["add", "The kiln is electric"]);
    let folder = model(&user);
    user.ok(&["model", "install", folder.to_str().unwrap()]);
    fs::write(folder.join("model.safetensors"), "cut short").unwrap();
    user.fails(&["model", "install", folder.to_str().unwrap()]);
    assert_eq!(user.search("Ofen"), ["The kiln is electric"]);

    user.ok(&["stop"]);
    user.write("memd/vectors.bin", "damaged");
    assert_eq!(user.search("kiln").len(), 1);
    assert!(
        user.json(&["status"])["warnings"][0].as_str().unwrap().contains("memctl model install")
    );
}
