//! The settings in `config.toml`, with their defaults.

mod clock;
mod namespaces;
#[cfg(test)]
mod reference;
mod services;
mod web;

use std::collections::BTreeMap;
use std::io;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use memd_proto::command::ProxySettings;
use memd_proto::home::expand_home;
use serde::Deserialize;

pub use clock::Clock;
pub use namespaces::{Namespace, Sharing};
pub use services::{Agent, AgentCli, Api, Endpoint, Llm, Provider, Telegram};
pub use web::{Http, Proxy};

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The LLM that [distils](distilling.md). Without one, nothing leaves the machine.
    llm: Option<Llm>,
    /// [Messages](distilling.md#telegram) about what was learnt.
    telegram: Option<Telegram>,
    /// [Separate memories](using.md#namespaces).
    pub namespaces: BTreeMap<String, Namespace>,
    /// What is [kept](history.md#off-the-record).
    pub capture: Capture,
    /// When the LLM is asked, and how much.
    pub distil: Distil,
    /// What is [injected](using.md#what-is-injected). A token is counted as four ASCII characters.
    pub recall: Recall,
    /// With this section, [the port](web.md) is open whenever the daemon runs.
    pub http: Option<Http>,
    /// With this section, [the proxy](proxy.md#settings) is open whenever the daemon runs. The keys are its flags, with `_` for `-`.
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    pub proxy: Option<ProxySettings>,
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Capture {
    /// Nothing said in these, or below them, is stored.
    pub excluded_folders: Vec<Folder>,
    /// Nothing said on these kanban boards is stored.
    excluded_boards: Vec<String>,
    /// Older turns are deleted, and not imported. Without it, all are kept.
    pub keep_days: Option<NonZeroU32>,
}

impl Capture {
    /// By a kanban board's id or name.
    pub fn excludes_board(&self, board: &str) -> bool {
        let plain = |name: &str| name.trim().to_lowercase();
        self.excluded_boards.iter().any(|excluded| plain(excluded) == plain(board))
    }
}

/// A folder as the user wrote it and, if that leads through a link, where it really is.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(try_from = "PathBuf")]
pub struct Folder([PathBuf; 2]);

impl TryFrom<PathBuf> for Folder {
    type Error = &'static str;

    fn try_from(written: PathBuf) -> Result<Self, Self::Error> {
        let path = expand_home(&written);
        if !path.is_absolute() || path.to_string_lossy().contains('*') {
            return Err("a folder starts with / or ~, and has no wildcard");
        }
        Ok(Self([path.canonicalize().unwrap_or_else(|_| path.clone()), path]))
    }
}

impl Folder {
    pub fn depth(&self) -> usize {
        self.0[0].components().count()
    }

    pub fn holds(&self, path: &Path) -> bool {
        self.0.iter().any(|folder| path.starts_with(folder))
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema, serde::Serialize))]
#[serde(default, deny_unknown_fields)]
pub struct Distil {
    /// Quiet before a conversation is distilled.
    pub idle_seconds: u32,
    /// The longest that a turn waits.
    pub max_wait_seconds: u32,
    /// For all LLM calls of one local day.
    pub daily_tokens: u32,
}

impl Default for Distil {
    fn default() -> Self {
        Self { idle_seconds: 300, max_wait_seconds: 900, daily_tokens: 200_000 }
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema, serde::Serialize))]
#[serde(default, deny_unknown_fields)]
pub struct Recall {
    /// Tokens injected for one prompt.
    pub budget_tokens: u32,
    /// Tokens injected into one conversation, between compactions.
    pub conversation_tokens: u32,
    /// Hits injected for one prompt, beside pins and links.
    pub top_k: u32,
    /// For the brief that opens a conversation; 0 sends none.
    pub brief_tokens: u32,
    /// With `all`, every namespace may read the others.
    #[cfg_attr(test, schemars(with = "String"))]
    pub namespaces: Sharing,
    /// How sure the gate must be that memory has an answer, from 0 to 1.
    pub threshold: Between<0, 1>,
    /// Multiplies recency's weight, by up to 10.
    pub recency_weight: Between<0, 10>,
    /// Multiplies the weights of meaning; 0 turns word vectors off.
    pub meaning_weight: Between<0, 10>,
    /// 1 picks by score alone, 0 by difference from what is picked already.
    pub mmr_lambda: Between<0, 1>,
}

impl Default for Recall {
    fn default() -> Self {
        Self {
            budget_tokens: 600,
            conversation_tokens: 6000,
            top_k: 8,
            brief_tokens: 600,
            namespaces: Sharing::Isolated,
            threshold: Between(0.5),
            recency_weight: Between(1.0),
            meaning_weight: Between(1.0),
            mmr_lambda: Between(0.7),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema, serde::Serialize))]
#[serde(try_from = "f32")]
pub struct Between<const LOW: u8, const HIGH: u8>(pub f32);

impl<const LOW: u8, const HIGH: u8> TryFrom<f32> for Between<LOW, HIGH> {
    type Error = String;

    fn try_from(number: f32) -> Result<Self, String> {
        let is_within = (f32::from(LOW)..=f32::from(HIGH)).contains(&number);
        is_within
            .then_some(Self(number))
            .ok_or_else(|| format!("expected a number from {LOW} to {HIGH}"))
    }
}

impl Config {
    pub fn load(file: &Path) -> Result<Self> {
        let config = match memd_proto::input::read_text(file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Self::default(),
            text => {
                Self::parse(&text.with_context(|| format!("can't read {}", file.display()))?, file)?
            }
        };
        let proxy = config.proxy.as_ref().map(Proxy::new).transpose();
        proxy.with_context(|| format!("{}, key `proxy`", file.display()))?;
        config.with_agy_variables()
    }

    /// As in AGY, these go before the file. They choose no LLM.
    fn with_agy_variables(mut self) -> Result<Self> {
        let variable =
            |name: &str| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
        let seconds = |name: &str, written: u32| {
            variable(name).map_or(Ok(written), |value| {
                value.trim().parse().with_context(|| format!("{name} is not a number of seconds"))
            })
        };
        self.distil.idle_seconds =
            seconds("AGY_MEMORY_INACTIVITY_SECONDS", self.distil.idle_seconds)?;
        self.distil.max_wait_seconds =
            seconds("AGY_MEMORY_MAX_WAIT_SECONDS", self.distil.max_wait_seconds)?;
        if let Some(Llm {
            provider: Provider::Agent(agent @ Agent { cli: AgentCli::Agy, .. }),
            model,
            ..
        }) = &mut self.llm
        {
            agent.path = variable("AGY_BIN").map(PathBuf::from).or(agent.path.take());
            *model = variable("AGY_MEMORY_MODEL").or(model.take());
        }
        if let Some(telegram) = &mut self.telegram {
            telegram.chat = variable("AGY_MEMORY_TELEGRAM_CHAT_ID").or(telegram.chat.take());
        }
        Ok(self)
    }

    /// The message names the key but does not show its line, which may hold an API key.
    fn parse(text: &str, file: &Path) -> Result<Self> {
        let describe = |error: &toml::de::Error, key: Option<String>| {
            let line = text[..error.span().map_or(0, |span| span.start)].matches('\n').count();
            let written_key = text
                .lines()
                .nth(line)
                .and_then(|line| Some(line.split_once('=')?.0.trim().to_owned()));
            let key = key.or(written_key).map(|key| format!(", key `{key}`")).unwrap_or_default();
            // serde quotes the string that it did not expect.
            let message = error.message();
            let cause = message
                .split_once(" \"")
                .zip(message.rsplit_once('"'))
                .map_or(message.into(), |((before, _), (_, after))| [before, after].concat());
            anyhow!("{}, line {}{key}: {cause}", file.display(), line + 1)
        };
        let document = toml::Deserializer::parse(text).map_err(|error| describe(&error, None))?;
        serde_path_to_error::deserialize(document)
            .map_err(|error| describe(error.inner(), Some(error.path().to_string())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_config_names_the_file_line_and_key() {
        for (text, start) in [
            (
                "[distil]\n\nidle_secs = 3",
                "config.toml, line 3, key `distil.idle_secs`: unknown field",
            ),
            (
                "[distil]\nidle_seconds = \"soon\"",
                "config.toml, line 2, key `distil.idle_seconds`: invalid type",
            ),
            (
                "[recall]\nmmr_lambda = 7",
                "config.toml, line 2, key `recall.mmr_lambda`: expected a number from 0 to 1",
            ),
            ("\n[llm]\nmodel = \"m\"", "config.toml, line 2, key `llm`: set either"),
            (
                "[llm]\ncli_env = \"KEY=hidden\"",
                "config.toml, line 2, key `llm.cli_env`: invalid type: string, expected",
            ),
            ("[llm]\napi_key = hidden", "config.toml, line 2, key `api_key`: "),
        ] {
            let message = Config::parse(text, Path::new("config.toml")).unwrap_err().to_string();
            assert!(message.starts_with(start) && !message.contains("hidden"), "{message}");
        }
    }
}
