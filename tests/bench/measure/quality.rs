//! Recall through `memctl search`, and silence through `memctl prefetch`.

use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use crate::daemon::Daemon;
use crate::fts5::Fts5;
use crate::sets::Set;

#[derive(Default)]
struct Mean(Vec<f64>);

impl Mean {
    fn percent(&self) -> String {
        if self.0.is_empty() {
            "–".into()
        } else {
            format!("{:.1}", 100.0 * self.0.iter().sum::<f64>() / self.0.len() as f64)
        }
    }
}

pub fn report(sets: &[Set], tables: &[Option<&Path>]) -> Result<()> {
    println!(
        "| Set | Fitted on | Measure | FTS5 | Word vectors | memd | Questions answered | Off-topic silent | Near-topic silent |\n|---|---|---|---|---|---|---|---|---|"
    );
    for set in sets {
        let baseline = baseline(set)?.percent();
        for &table in tables {
            let [score, answered, off_topic, silent] =
                measure(set, table)?.map(|mean| mean.percent());
            let [fitted, vectors] =
                [!set.is_held_out, table.is_some()].map(|is_so| if is_so { "yes" } else { "no" });
            println!(
                "| {} | {fitted} | {} | {baseline} | {vectors} | {score} | {answered} | {off_topic} | {silent} |",
                set.name,
                set.metric.name()
            );
        }
    }
    println!();
    Ok(())
}

fn baseline(set: &Set) -> Result<Mean> {
    let mut score = Mean::default();
    for corpus in &set.corpora {
        let fts5 = Fts5::new(&corpus.turns, &corpus.facts_file())?;
        for question in &corpus.questions {
            score.0.push(
                set.metric.score(
                    &fts5.search(&question.question, set.metric.depth())?,
                    &question.evidence,
                ),
            );
        }
    }
    Ok(score)
}

fn measure(set: &Set, table: Option<&Path>) -> Result<[Mean; 4]> {
    let [mut score, mut answered, mut off_topic, mut silent] = <[Mean; 4]>::default();
    for corpus in &set.corpora {
        let daemon = Daemon::new(table)?;
        daemon.fill(&corpus.turns, &corpus.facts_file())?;
        let injects =
            |prompt: &str| anyhow::Ok(daemon.memctl(&["prefetch", "--", prompt])?[0].is_object());
        for question in &corpus.questions {
            let hits = daemon.memctl(&[
                "search",
                "--limit",
                &set.metric.depth().to_string(),
                "--",
                &question.question,
            ])?;
            let label = |hit: &Value| {
                hit["ref"].as_str().or(hit["name"].as_str()).unwrap_or_default().to_owned()
            };
            score.0.push(set.metric.score(
                &hits.as_array().into_iter().flatten().map(label).collect::<Vec<_>>(),
                &question.evidence,
            ));
            answered.0.push(injects(&question.question)?.into());
        }
        for prompt in &set.off_topic {
            off_topic.0.push((!injects(prompt)?).into());
        }
        for prompt in &corpus.silent {
            silent.0.push((!injects(prompt)?).into());
        }
    }
    Ok([score, answered, off_topic, silent])
}
