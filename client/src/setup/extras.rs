//! What setup offers beside wiring. None of it happens unless it is chosen.

use std::io;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use memd_proto::command::{Command, Import, Input};
use memd_proto::home::Home;

use super::config::{self, Mapping};
use super::edit::Plan;
use super::template::Template;
use crate::{forward, model, terminal};

/// Each agent CLI that can distil, and where it sends text.
const AGENT_CLIS: [(&str, &str); 4] =
    [("claude", "Anthropic"), ("agy", "Google"), ("codex", "OpenAI"), ("gemini", "Google")];

#[derive(Args, Clone)]
#[group(conflicts_with = "remove")]
pub struct Extras {
    /// Distil with this agent CLI, which sends your conversations to its provider
    #[arg(long, value_name = "CLI", value_parser = AGENT_CLIS.map(|(cli, _)| cli))]
    llm: Option<String>,
    /// Download a model from huggingface.co, and make word vectors of it
    #[arg(long)]
    word_vectors: bool,
    /// Keep what is said under FOLDER in a namespace of its own
    #[arg(long = "map", value_name = "NAME=FOLDER")]
    mappings: Vec<Mapping>,
    /// Read these agents' past conversations
    #[arg(long)]
    import: bool,
}

impl Extras {
    pub fn is_any_chosen(&self) -> bool {
        self.changes_config() || self.word_vectors || self.import
    }

    fn changes_config(&self) -> bool {
        self.llm.is_some() || !self.mappings.is_empty()
    }

    /// Asks about each that is neither chosen nor in place. Namespaces come before the import that fills them.
    pub fn offer(&mut self, home: &Home, hosts: &[Template]) -> Result<()> {
        if self.llm.is_none() && !config::has(home, "llm")? {
            self.llm = offer_llm()?;
        }
        if !self.word_vectors && !home.folders()?.word_vectors().exists() {
            self.word_vectors = terminal::confirm(
                "Recall by meaning and across languages? That downloads a model from huggingface.co once; no text leaves this machine.",
            )?;
        }
        if self.mappings.is_empty() && !config::has(home, "namespaces")? {
            self.mappings = offer_mappings()?;
        }
        let titles: Vec<_> = histories(hosts).map(|(title, _)| title).collect();
        if !self.import && !titles.is_empty() {
            self.import = terminal::confirm(&format!(
                "Import your past conversations with {}? They stay on this machine.",
                titles.join(", ")
            ))?;
        }
        Ok(())
    }

    pub fn place(&self, plan: &mut Plan, home: &Home) -> Result<()> {
        self.llm.iter().try_for_each(|cli| config::choose_llm(plan, home, cli))?;
        self.mappings.iter().try_for_each(|mapping| config::map_folder(plan, home, mapping))
    }

    /// What `carry_out` would do.
    pub fn describe(&self, hosts: &[Template]) -> Vec<String> {
        let imports = histories(hosts).filter(|_| self.import);
        let vectors = self.word_vectors.then(|| "Would install word vectors".into());
        let imports = imports.map(|(_, folder)| format!("Would import {}", folder.display()));
        vectors.into_iter().chain(imports).collect()
    }

    /// Called once the files are written. A download that fails does not cost the import.
    pub fn carry_out(&self, home: &Home, hosts: &[Template], json: bool) -> Result<()> {
        if self.changes_config() {
            forward::reload(home)?;
        }
        let install = model::Task::Install { model: None, base_url: None };
        let installed = if self.word_vectors { model::run(home, install, json) } else { Ok(()) };
        for (title, path) in histories(hosts).filter(|_| self.import) {
            terminal::notice(&format!("Reading {title}'s conversations"));
            let import = Import { input: Input { path, bytes: None }, distil: false };
            forward::run(home, Command::Import(import), json)?;
        }
        installed
    }
}

fn offer_llm() -> Result<Option<String>> {
    for (cli, provider) in AGENT_CLIS.into_iter().filter(|(cli, _)| which::which(cli).is_ok()) {
        let question = format!(
            "Distil facts with `{cli}`? That sends every agent's conversations to its provider (normally {provider}), on your account."
        );
        if terminal::confirm(&question)? {
            return Ok(Some(cli.into()));
        }
    }
    Ok(None)
}

fn offer_mappings() -> Result<Vec<Mapping>> {
    let mut mappings = Vec::new();
    if terminal::confirm("Wall off a folder, such as a client's, in a namespace of its own?")? {
        terminal::notice("Write NAME=FOLDER, one a line, and end with an empty line.");
        for line in
            io::stdin().lines().map_while(Result::ok).take_while(|line| !line.trim().is_empty())
        {
            match line.parse() {
                Ok(mapping) => mappings.push(mapping),
                Err(error) => terminal::notice(&format!("{error:#}")),
            }
        }
    }
    Ok(mappings)
}

/// Each host that has transcripts here, and their folder.
fn histories(hosts: &[Template]) -> impl Iterator<Item = (&str, PathBuf)> {
    let folders = hosts.iter().filter_map(|host| Some((host.title.as_str(), host.transcripts()?)));
    folders
        .filter(|(_, folder)| folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()))
}
