//! Reads a `tokenizer.json` and turns single words into token ids.
//!
//! Only already normalised words of letters come here, which leaves little of a full tokenizer to
//! do, and the full one needs some 300 MB for a multilingual vocabulary.

use anyhow::{Context, Result, bail, ensure};
use foldhash::HashMap;
use serde::Deserialize;
use serde_json::Value;
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

/// How a Unigram vocabulary marks the start of a word.
const WORD_START: char = '▁';

/// For tokens whose place in the vocabulary says nothing about their frequency.
const UNRANKED_RARITY: f32 = 14.0;

pub struct Tokenizer {
    scheme: Scheme,
    /// Spellings as in the file, in id order.
    tokens: Vec<String>,
    ids: HashMap<String, u32>,
    folding: Folding,
}

enum Scheme {
    Unigram { log_probabilities: Vec<f32> },
    WordPiece { continuation: String },
}

/// A vocabulary entry without its scheme's markers.
pub struct Token<'a> {
    pub text: &'a str,
    pub starts_word: bool,
    /// About `-ln p` of the token in the text that the tokenizer was trained on.
    pub rarity: f32,
}

#[derive(Deserialize)]
struct TokenizerFile {
    #[serde(default)]
    normalizer: Value,
    model: ModelSection,
}

#[derive(Deserialize)]
struct ModelSection {
    #[serde(rename = "type")]
    kind: Option<String>,
    continuing_subword_prefix: Option<String>,
    vocab: VocabularySection,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum VocabularySection {
    Scored(Vec<(String, f32)>),
    Numbered(HashMap<String, u32>),
}

impl Tokenizer {
    pub fn parse(json: &[u8]) -> Result<Self> {
        let TokenizerFile { normalizer, model } =
            serde_json::from_slice(json).context("tokenizer.json is not a tokenizer")?;
        let (tokens, scheme): (Vec<String>, _) = match (model.kind.as_deref(), model.vocab) {
            (Some("Unigram") | None, VocabularySection::Scored(scored)) => {
                let (tokens, log_probabilities) = scored.into_iter().unzip();
                (tokens, Scheme::Unigram { log_probabilities })
            }
            (Some("WordPiece") | None, VocabularySection::Numbered(numbered)) => {
                let mut tokens = vec![String::new(); numbered.len()];
                for (token, id) in numbered {
                    // Ids may have gaps, but a wild one must not size an allocation.
                    ensure!(id < 1 << 24, "tokenizer.json has an id out of range");
                    tokens.resize(tokens.len().max(id as usize + 1), String::new());
                    tokens[id as usize] = token;
                }
                let continuation = model.continuing_subword_prefix;
                let continuation = continuation.unwrap_or_else(|| "##".into());
                (tokens, Scheme::WordPiece { continuation })
            }
            (kind, _) => bail!(
                "the model has a {} tokenizer; only Unigram and WordPiece are supported",
                kind.unwrap_or("different")
            ),
        };
        Ok(Self {
            scheme,
            ids: tokens.iter().cloned().zip(0..).collect(),
            tokens,
            folding: Folding::of(&normalizer),
        })
    }

    pub fn size(&self) -> usize {
        self.tokens.len()
    }

    pub fn id(&self, spelling: &str) -> Option<u32> {
        self.ids.get(spelling).copied()
    }

    pub fn tokens(&self) -> impl Iterator<Item = Token<'_>> {
        let mut rank = 0.0;
        self.tokens.iter().enumerate().map(move |(id, spelling)| {
            let (text, starts_word, rarity) = match &self.scheme {
                Scheme::Unigram { log_probabilities } => {
                    let bare = spelling.strip_prefix(WORD_START);
                    (bare, bare.is_some(), -log_probabilities[id])
                }
                // After the special tokens and the alphabet, ids run from frequent to rare, so
                // Zipf's law stands in for counts.
                Scheme::WordPiece { continuation } => {
                    let bare = spelling.strip_prefix(continuation.as_str());
                    let text = bare.unwrap_or(spelling);
                    let rarity = if text.chars().nth(1).is_none() || text.starts_with('[') {
                        UNRANKED_RARITY
                    } else {
                        rank += 1.0;
                        f32::ln(10.0 * rank)
                    };
                    (bare, bare.is_none(), rarity)
                }
            };
            Token { text: text.unwrap_or(spelling), starts_word, rarity }
        })
    }

    /// The word's token ids, or `None` if the vocabulary cannot spell it.
    pub fn encode(&self, word: &str) -> Option<Vec<u32>> {
        let word = self.folding.apply(word);
        let ids = match &self.scheme {
            Scheme::Unigram { log_probabilities } => {
                self.likeliest_split(&format!("{WORD_START}{word}"), log_probabilities)
            }
            Scheme::WordPiece { continuation } => self.greedy_split(&word, continuation),
        };
        ids.filter(|ids| !ids.is_empty())
    }

    /// The token that continues a word with exactly this text.
    pub fn inner_id(&self, text: &str) -> Option<u32> {
        match &self.scheme {
            Scheme::Unigram { .. } => self.id(text),
            Scheme::WordPiece { continuation } => self.id(&[continuation, text].concat()),
        }
    }

    fn likeliest_split(&self, word: &str, log_probabilities: &[f32]) -> Option<Vec<u32>> {
        // For each byte offset: the best score up to there, and its last token's start and id.
        let mut best: Vec<Option<(f32, usize, u32)>> = vec![None; word.len() + 1];
        best[0] = Some((0.0, 0, 0));
        for start in 0..word.len() {
            let Some((before, ..)) = best[start] else {
                continue;
            };
            for (end, slot) in best.iter_mut().enumerate().skip(start + 1) {
                let Some(id) = word.get(start..end).and_then(|piece| self.id(piece)) else {
                    continue;
                };
                let score = before + log_probabilities[id as usize];
                if slot.is_none_or(|(rival, ..)| score > rival) {
                    *slot = Some((score, start, id));
                }
            }
        }
        let (mut ids, mut end) = (Vec::new(), word.len());
        while end > 0 {
            let (_, start, id) = best[end]?;
            ids.push(id);
            end = start;
        }
        ids.reverse();
        Some(ids)
    }

    fn greedy_split(&self, word: &str, continuation: &str) -> Option<Vec<u32>> {
        let (mut ids, mut rest) = (Vec::new(), word);
        while !rest.is_empty() {
            // BERT treats every ideograph as a word.
            let opens = ids.is_empty() || rest.starts_with(|c| ('㐀'..='鿿').contains(&c));
            let marker = if opens { "" } else { continuation };
            let (end, id) = (1..=rest.len())
                .rev()
                .find_map(|end| Some((end, self.id(&[marker, rest.get(..end)?].concat())?)))?;
            ids.push(id);
            rest = &rest[end..];
        }
        Some(ids)
    }
}

/// What a tokenizer's normaliser does beyond NFKC.
#[derive(Default)]
struct Folding {
    lower_case: bool,
    strip_accents: bool,
}

impl Folding {
    fn of(normalizer: &Value) -> Self {
        let steps = match normalizer["normalizers"].as_array() {
            Some(steps) => steps.as_slice(),
            None => std::slice::from_ref(normalizer),
        };
        let mut folding = Self::default();
        for step in steps {
            match step["type"].as_str() {
                Some("Lowercase") => folding.lower_case = true,
                Some("StripAccents") => folding.strip_accents = true,
                Some("BertNormalizer") => {
                    let lower_case = step["lowercase"].as_bool().unwrap_or(true);
                    folding.lower_case |= lower_case;
                    folding.strip_accents |= step["strip_accents"].as_bool().unwrap_or(lower_case);
                }
                _ => {}
            }
        }
        folding
    }

    fn apply(&self, word: &str) -> String {
        let word = match self.lower_case {
            true => word.to_lowercase(),
            false => word.to_owned(),
        };
        match self.strip_accents {
            true => word.nfd().filter(|&c| !is_combining_mark(c)).collect(),
            false => word,
        }
    }
}
