//! The question sets, and how each is scored.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq)]
pub enum Metric {
    /// The share of the evidence among the first N hits.
    Recall(usize),
    /// Whether every evidence conversation is among the first five of the top 50 hits.
    AllConversations,
}

#[derive(Clone, Deserialize)]
pub struct Question {
    pub question: String,
    /// Turns' ids, or facts' names.
    pub evidence: Vec<String>,
}

/// One store and what is asked of it.
#[derive(Clone, Default)]
pub struct Corpus {
    /// In the import format.
    pub turns: String,
    /// Each is named by its position.
    pub facts: Vec<String>,
    pub questions: Vec<Question>,
    /// Prompts that share words with the store, and should get nothing all the same.
    pub silent: Vec<String>,
}

pub struct Set {
    pub name: String,
    pub metric: Metric,
    pub corpora: Vec<Corpus>,
    /// Nothing is fitted to it.
    pub is_held_out: bool,
    /// Generic coding prompts, which fit no store. They are only measured.
    #[allow(dead_code, reason = "the fit must not use them")]
    pub off_topic: Vec<String>,
}

impl Metric {
    pub fn name(self) -> String {
        match self {
            Self::Recall(count) => format!("recall@{count}"),
            Self::AllConversations => "all@5".into(),
        }
    }

    pub fn depth(self) -> usize {
        match self {
            Self::Recall(count) => count,
            Self::AllConversations => 50,
        }
    }

    /// What evidence and a hit must have in common.
    pub fn unit(self, id: &str) -> &str {
        if self == Self::AllConversations { id.split(':').next().unwrap_or(id) } else { id }
    }

    pub fn score(self, hits: &[String], evidence: &[String]) -> f64 {
        let mut units: Vec<&str> = Vec::new();
        for unit in hits.iter().take(self.depth()).map(|id| self.unit(id)) {
            if !units.contains(&unit) {
                units.push(unit);
            }
        }
        let found =
            |units: &[&str]| evidence.iter().filter(|id| units.contains(&self.unit(id))).count();
        match self {
            Self::Recall(_) => found(&units) as f64 / evidence.len() as f64,
            Self::AllConversations => {
                f64::from(found(&units[..units.len().min(5)]) == evidence.len())
            }
        }
    }
}

/// `public` is the folder with `locomo/`, `longmemeval/`, `xquad/` and two small files.
pub fn load(public: &Path) -> Result<Vec<Set>> {
    let own = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/bench/data");
    let off_topic = lines(&public.join("off-topic-prompts.txt"))?;
    let set = |name: &str, metric, corpora, is_held_out| Set {
        name: name.into(),
        metric,
        corpora,
        is_held_out,
        off_topic: off_topic.clone(),
    };

    let chats = stems(&public.join("locomo"))?.into_iter().map(|stem| corpus(&stem));
    let chats: Vec<_> = chats.collect::<Result<_>>()?;
    let unrelated: Vec<_> =
        chats.iter().flat_map(|chat| chat.turns.lines()).take(1000).map(String::from).collect();

    let mut sets = vec![
        set("LoCoMo", Metric::Recall(10), chats, false),
        set(
            "LongMemEval",
            Metric::AllConversations,
            vec![corpus(&public.join("longmemeval/pooled"))?],
            false,
        ),
    ];
    for stem in stems(&public.join("xquad"))? {
        let name = format!("XQuAD {}", stem.file_name().unwrap_or_default().display());
        sets.push(set(&name, Metric::Recall(1), vec![corpus(&stem)?], false));
    }
    for (half, is_held_out) in [("tune", false), ("report", true)] {
        let stem = own.join("work").join(half);
        let work =
            Corpus { silent: lines(&stem.with_added_extension("silent.txt"))?, ..corpus(&stem)? };
        sets.push(set(&format!("work chats, {half}"), Metric::Recall(10), vec![work], is_held_out));
        sets.push(set(
            &format!("ten facts, {half}"),
            Metric::Recall(1),
            fact_stores(&stem.with_added_extension("facts.json"))?,
            is_held_out,
        ));
    }
    for (name, file, is_held_out) in [
        ("tune", own.join("cross-language/tune.tsv"), false),
        ("report", own.join("cross-language/report.tsv"), true),
        ("given", public.join("cross-language.tsv"), true),
    ] {
        sets.push(set(
            &format!("cross-language, {name}"),
            Metric::Recall(5),
            cross_language(&file, &unrelated)?,
            is_held_out,
        ));
    }
    Ok(sets)
}

fn read(file: &Path) -> Result<String> {
    fs::read_to_string(file).with_context(|| format!("can't read {}", file.display()))
}

fn lines(file: &Path) -> Result<Vec<String>> {
    Ok(read(file)?.lines().filter(|line| !line.trim().is_empty()).map(String::from).collect())
}

fn stems(folder: &Path) -> Result<Vec<PathBuf>> {
    let files =
        fs::read_dir(folder).with_context(|| format!("can't list {}", folder.display()))?.flatten();
    let mut stems: Vec<_> = files
        .filter_map(|file| Some(PathBuf::from(file.path().to_str()?.strip_suffix(".turns.jsonl")?)))
        .collect();
    stems.sort();
    Ok(stems)
}

fn corpus(stem: &Path) -> Result<Corpus> {
    let questions = lines(&stem.with_added_extension("questions.jsonl"))?;
    let questions =
        questions.iter().map(|line| serde_json::from_str(line)).collect::<Result<_, _>>()?;
    Ok(Corpus {
        turns: read(&stem.with_added_extension("turns.jsonl"))?,
        questions,
        ..Corpus::default()
    })
}

fn fact_stores(file: &Path) -> Result<Vec<Corpus>> {
    #[derive(Deserialize)]
    struct Store {
        facts: Vec<String>,
        asks: Vec<Value>,
        silent: Vec<String>,
    }
    let question = |ask: &Value| Question {
        question: ask["prompt"].as_str().unwrap_or_default().into(),
        evidence: vec![ask["fact"].to_string()],
    };
    let stores: Vec<Store> = serde_json::from_str(&read(file)?)?;
    let corpus = |store: Store| Corpus {
        questions: store.asks.iter().map(question).collect(),
        facts: store.facts,
        silent: store.silent,
        turns: String::new(),
    };
    Ok(stores.into_iter().map(corpus).collect())
}

/// Thirty foreign statements to a store, once as added facts and once as turns of their own.
fn cross_language(file: &Path, unrelated: &[String]) -> Result<Vec<Corpus>> {
    let (pairs, mut corpora) = (lines(file)?, Vec::new());
    let stores = pairs.len().div_ceil(30);
    for store in 0..stores {
        let mut as_facts = Corpus { turns: unrelated.join("\n"), ..Corpus::default() };
        let mut turns = unrelated.to_vec();
        for (number, line) in pairs.iter().skip(store).step_by(stores).enumerate() {
            let [_, question, fact] = line.split('\t').collect::<Vec<_>>()[..] else {
                anyhow::bail!("{line:?} is not three columns")
            };
            as_facts.facts.push(fact.into());
            as_facts
                .questions
                .push(Question { question: question.into(), evidence: vec![number.to_string()] });
            turns.push(json!({"conversation": number, "id": number, "role": "user", "time": "2023-01-01", "text": fact}).to_string());
        }
        let as_turns = Corpus {
            turns: turns.join("\n"),
            questions: as_facts.questions.clone(),
            ..Corpus::default()
        };
        corpora.extend([as_facts, as_turns]);
    }
    Ok(corpora)
}

impl Corpus {
    /// As a file for `memctl add -f`.
    pub fn facts_file(&self) -> String {
        self.facts
            .iter()
            .enumerate()
            .map(|(number, fact)| format!("{}\n", json!({"id": number, "fact": fact})))
            .collect()
    }
}
