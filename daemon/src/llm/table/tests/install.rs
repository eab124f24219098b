//! Installs from folders and from a mock hub.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::super::{LOCAL_WORD_LIST, WORD_LIST_MODEL};
use super::*;

fn folder(files: &Files) -> (TempDir, Teacher) {
    let folder = TempDir::new().unwrap();
    for (name, contents) in files {
        fs::write(folder.path().join(name), contents).unwrap();
    }
    let teacher = Teacher::Folder(folder.path().into());
    (folder, teacher)
}

fn forbidden_hub() -> String {
    serve(|request| panic!("{} was fetched", request.path))
}

#[test]
fn a_model2vec_folder_of_any_width_installs_offline() {
    for width in [32, 200] {
        let (home, (_folder, teacher)) = (Home::new(), folder(&models::model2vec(width)));
        assert_knows_the_pairs(&home.install(&forbidden_hub(), &teacher).unwrap());
        let mode = home.table().metadata().unwrap().permissions().mode();
        assert_eq!((mode & 0o777, home.file_count()), (0o600, 1));
    }
}

#[test]
fn a_clustered_model2vec_vocabulary_is_followed() {
    let clusters = ["dog", "house", "boat"].map(|word| models::meaning(word, 32));
    let tensors = [
        ("embeddings".into(), (vec![3, 32], clusters.concat())),
        ("mapping".into(), (vec![6], vec![0., 0., 1., 1., 2., 2.])),
        ("weights".into(), (vec![6], vec![0.5; 6])),
    ];
    let tokenizer = models::word_piece(&models::WORDS);
    let (_folder, teacher) = folder(&models::files(json!({}), tokenizer, &tensors.into()));
    assert_knows_the_pairs(&Home::new().install(&forbidden_hub(), &teacher).unwrap());
}

#[test]
fn a_transformer_also_learns_the_listed_words_it_can_read() {
    let list = only_tokenizer(&["dogs", "zebra"]);
    let hub = hub([("tiny/bert", models::bert()), (WORD_LIST_MODEL, list)]);
    let teacher = Teacher::Hub("tiny/bert".into());
    let home = Home::new();
    let table = home.install(&hub, &teacher).unwrap();
    assert_eq!((table.name(), home.file_count()), ("tiny/bert", 1));
    assert!(table.lists("hund") && table.lists("dogs") && !table.lists("zebra"));
    let again = home.install(&hub, &teacher).unwrap();
    assert_eq!(table.fingerprint(), again.fingerprint());
}

#[test]
fn the_word_list_may_be_local_or_missing() {
    let mut files = models::bert();
    let (_folder, teacher) = folder(&files);
    let table = Home::new().install(&hub([]), &teacher).unwrap();
    assert!(table.lists("dog") && !table.lists("dogs"));

    let list = models::word_piece(&["dogs"]).to_string();
    files.insert(LOCAL_WORD_LIST.into(), list.into());
    let (_folder, teacher) = folder(&files);
    let table = Home::new().install(&forbidden_hub(), &teacher).unwrap();
    assert!(table.lists("dogs"));
}

#[test]
fn a_broken_download_goes_on_where_it_stopped() {
    for honours_ranges in [true, false] {
        let files = models::model2vec(32);
        let hub = serve(move |request| {
            let file = &files[request.path.rsplit('/').next().unwrap()];
            let mut whole = response(200, file);
            match request.header("range") {
                None => whole.truncate(whole.len() - file.len() / 2),
                Some(range) if honours_ranges => {
                    let start = range.trim_matches(|c: char| !c.is_ascii_digit());
                    return response(206, &file[start.parse().unwrap()..]);
                }
                Some(_) => {}
            }
            whole
        });
        let teacher = Teacher::Hub("tiny/static".into());
        assert_knows_the_pairs(&Home::new().install(&hub, &teacher).unwrap());
    }
}

#[test]
fn a_failed_install_says_why_and_changes_nothing() {
    let changed = |name: &str, contents: Vec<u8>| {
        let mut files = models::bert();
        files.insert(name.into(), contents);
        files
    };
    let config_with = |key: &str, value| {
        let mut config = models::bert_config();
        config[key] = value;
        changed("config.json", config.to_string().into())
    };
    let mut infinite = models::bert_tensors();
    let bias = infinite.get_mut("encoder.layer.1.output.LayerNorm.bias");
    bias.unwrap().1.fill(f32::INFINITY);
    let infinite = changed("model.safetensors", models::safetensors(&infinite));
    let bpe = json!({ "model": { "type": "BPE", "vocab": {} } }).to_string();
    let hub = hub([
        ("a/empty", Files::new()),
        ("a/gpt", config_with("model_type", json!("gpt2"))),
        ("a/deep", config_with("num_hidden_layers", json!(3))),
        ("a/wide", config_with("intermediate_size", json!(7))),
        ("a/headless", config_with("num_attention_heads", json!(0))),
        ("a/bpe", changed("tokenizer.json", bpe.into())),
        ("a/cut", changed("model.safetensors", vec![1, 2, 3])),
        ("a/infinite", infinite),
    ]);
    let home = Home::new();
    fs::write(home.table(), "the old table").unwrap();
    for (model, reason) in [
        ("a/absent", "no such public model"),
        ("../a", "OWNER/NAME"),
        ("a/empty", "has no tokenizer.json"),
        ("a/gpt", "type is gpt2"),
        ("a/deep", "no tensor encoder.layer.2"),
        ("a/wide", "not 7 × 16"),
        ("a/headless", "attention heads"),
        ("a/bpe", "BPE tokenizer"),
        ("a/cut", "model.safetensors is damaged"),
        ("a/infinite", "not finite"),
    ] {
        let message = home.failure(&hub, &Teacher::Hub(model.into()));
        assert!(message.contains(reason), "{model}: {message}");
        assert_eq!(fs::read(home.table()).unwrap(), b"the old table");
        assert_eq!(home.file_count(), 1);
    }
}

#[test]
fn the_draft_of_a_killed_install_is_swept() {
    let (home, (_folder, teacher)) = (Home::new(), folder(&models::model2vec(32)));
    let [draft, other] = ["table.bin.partial-a1b2c3", "other"].map(|name| home.0.path().join(name));
    fs::write(&draft, "half").unwrap();
    fs::write(&other, "").unwrap();
    home.install(&forbidden_hub(), &teacher).unwrap();
    assert!(!draft.exists() && other.exists());
}
