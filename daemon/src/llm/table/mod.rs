//! Builds the word-vector table from a teacher, once, so that the daemon never runs a model.
//!
//! This takes minutes and hundreds of megabytes, so it belongs in a process of its own.

mod algebra;
mod bert;
mod destination;
mod endpoint;
mod http;
mod lexicon;
mod model2vec;
mod progress;
mod projection;
mod source;
mod teach;
#[cfg(test)]
mod tests;
mod tokenizer;
mod weights;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use self::bert::{Bert, Pooling};
use self::destination::Destination;
use self::endpoint::Endpoint;
use self::model2vec::Model2Vec;
use self::source::{Hub, Source};
use self::tokenizer::Tokenizer;
use self::weights::Weights;
use crate::text::vectors::{self, Entry};

pub const DEFAULT_MODEL: &str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2";

/// A teacher knows many more words than its tokenizer spells out. This model's vocabulary lists
/// them for 109 languages, by frequency and with their case. Its weights are never fetched.
const WORD_LIST_MODEL: &str = "sentence-transformers/LaBSE";

/// A tokenizer under this name in a model's folder is the word list, and nothing is fetched.
const LOCAL_WORD_LIST: &str = "word-list.json";

const DEFAULT_HUB: &str = "https://huggingface.co";
const MOST_TABLE_BYTES: usize = 16_900_000;

/// The model whose knowledge goes into the table.
#[derive(Clone)]
pub enum Teacher {
    /// A BERT or model2vec model on the hub, as `OWNER/NAME`.
    Hub(String),
    /// The files of such a model.
    Folder(PathBuf),
    /// An OpenAI-compatible server; `/embeddings` is added to `base_url`.
    Endpoint { base_url: String, model: String, api_key: Option<String> },
}

trait Embedder {
    /// One vector for each word, in order. A word that the model cannot read gets zeros.
    fn embed(&self, words: &[&str]) -> Result<Vec<Vec<f32>>>;
}

/// Builds a table and puts it at `destination`, which stays as it was unless all goes well.
/// Blocks, so it must not be called from within an async runtime.
pub fn install(teacher: &Teacher, destination: &Path) -> Result<()> {
    let mirror = std::env::var("HF_ENDPOINT").ok();
    let mirror = mirror.as_deref().filter(|url| !url.is_empty());
    install_from(mirror.unwrap_or(DEFAULT_HUB), teacher, destination)
}

fn install_from(hub_url: &str, teacher: &Teacher, path: &Path) -> Result<()> {
    let cannot_write = || format!("cannot write {}", path.display());
    let destination = Destination::prepare(path).with_context(cannot_write)?;
    let hub = Hub { url: hub_url, scratch: destination.folder };
    let (name, entries) = match teacher {
        Teacher::Hub(model) => {
            let entries = learn_from_files(&Source::Repository(&hub, model), &hub)?;
            (model.clone(), entries)
        }
        Teacher::Folder(folder) => {
            ensure!(folder.is_dir(), "{} is not a folder", folder.display());
            let folder = folder.canonicalize()?;
            let name = folder.file_name().unwrap_or_default().display().to_string();
            (name, learn_from_files(&Source::Folder(&folder), &hub)?)
        }
        Teacher::Endpoint { base_url, model, api_key } => {
            let endpoint = Endpoint::new(base_url, model, api_key.as_deref())?;
            (model.clone(), learn_from_endpoint(&endpoint, &hub)?)
        }
    };
    let table = vectors::encode(&name, &entries, MOST_TABLE_BYTES);
    destination.commit(&table).with_context(cannot_write)
}

fn learn_from_files(source: &Source, hub: &Hub) -> Result<Vec<Entry>> {
    let config = read_json(source, "config.json")?;
    // Refuse an unsupported transformer before its weights are downloaded.
    if config["model_type"].is_string() && config["model_type"] != "model2vec" {
        bert::Config::parse(&config)?;
    }
    let tokenizer = Tokenizer::parse(&source.require("tokenizer.json")?)?;
    let weights = source.require("model.safetensors")?;
    let weights = Weights::parse(&weights)?;

    // A static model knows nothing beyond its tokens, so a word list would add nothing.
    if let Some(model) = Model2Vec::load(&weights, &tokenizer)? {
        return teach::entries(&model, &lexicon::choose(&tokenizer, None));
    }
    let pooling = Pooling::of(&read_json(source, "1_Pooling/config.json")?);
    let model = Bert::load(bert::Config::parse(&config)?, &weights, &tokenizer, pooling)?;
    let local_list = match source {
        Source::Folder(_) => source.fetch(LOCAL_WORD_LIST)?,
        Source::Repository(..) => None,
    };
    let list = match local_list {
        Some(file) => Some(Tokenizer::parse(&file).context(LOCAL_WORD_LIST)?),
        None => fetch_word_list(hub),
    };
    teach::entries(&model, &lexicon::choose(&tokenizer, list))
}

/// An endpoint does not reveal its vocabulary, so it is asked about the default model's words.
fn learn_from_endpoint(endpoint: &Endpoint, hub: &Hub) -> Result<Vec<Entry>> {
    // A wrong address, key or model should fail before any download.
    endpoint.embed(&["memory"])?;
    let tokenizer = fetch_tokenizer(hub, DEFAULT_MODEL)?;
    teach::entries(endpoint, &lexicon::choose(&tokenizer, fetch_word_list(hub)))
}

fn fetch_word_list(hub: &Hub) -> Option<Tokenizer> {
    let warn = |error: &anyhow::Error| {
        progress::note(&format!(
            "Warning: {error:#}. Going on without the word list, so fewer words will match \
             across languages."
        ));
    };
    fetch_tokenizer(hub, WORD_LIST_MODEL).inspect_err(warn).ok()
}

fn fetch_tokenizer(hub: &Hub, model: &str) -> Result<Tokenizer> {
    Tokenizer::parse(&Source::Repository(hub, model).require("tokenizer.json")?)
}

/// `Null` if the model has no such file.
fn read_json(source: &Source, name: &str) -> Result<Value> {
    let Some(file) = source.fetch(name)? else {
        return Ok(Value::Null);
    };
    serde_json::from_slice(&file).with_context(|| format!("{name} is not valid JSON"))
}
