//! The outside services that the user may choose: an LLM, and Telegram.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;

use anyhow::{Context, Result};
use memd_proto::home::expand_home;
use memd_proto::input::read_text;
use serde::Deserialize;

use crate::model::named_enum;

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(with = "LlmTable"))]
#[serde(try_from = "LlmTable")]
pub struct Llm {
    pub provider: Provider,
    pub model: Option<String>,
    pub timeout_seconds: u32,
}

#[derive(Clone, Debug)]
pub enum Provider {
    Endpoint(Endpoint),
    Agent(Agent),
}

#[derive(Clone, Debug)]
pub struct Endpoint {
    pub api: Api,
    pub base_url: String,
    pub key: Option<Secret>,
}

#[derive(Clone, Debug)]
pub struct Agent {
    pub cli: AgentCli,
    pub path: Option<PathBuf>,
    pub env: BTreeMap<String, String>,
}

named_enum!(Api { OpenAi = "openai", Anthropic = "anthropic" });

named_enum!(AgentCli { Claude = "claude", Agy = "agy", Codex = "codex", Gemini = "gemini" });

#[derive(Clone, Debug)]
pub enum Secret {
    Given(String),
    InFile(PathBuf),
}

impl Secret {
    pub(super) fn of(given: Option<String>, file: Option<PathBuf>) -> Option<Self> {
        file.map(|file| Self::InFile(expand_home(&file))).or(given.map(Self::Given))
    }

    pub fn read(&self) -> Result<String> {
        let text = match self {
            Self::Given(text) => text.clone(),
            Self::InFile(file) => {
                read_text(file).with_context(|| format!("can't read {}", file.display()))?
            }
        };
        Ok(text.trim().into())
    }
}

impl Llm {
    /// Where text goes.
    pub fn destination(&self) -> String {
        match &self.provider {
            Provider::Endpoint(endpoint) => {
                memd_proto::redact::redact(&endpoint.base_url).into_owned()
            }
            Provider::Agent(agent) => agent.cli.name().into(),
        }
    }
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct LlmTable {
    /// `openai` unless it is `anthropic`, which needs no `base_url`.
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    api: Option<Api>,
    /// An OpenAI-compatible endpoint.
    base_url: Option<String>,
    /// Its key. The environment is never read.
    api_key: Option<String>,
    /// A file with its key.
    api_key_file: Option<PathBuf>,
    /// `claude`, `codex`, `gemini` or `agy`, in place of `base_url`.
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    cli: Option<AgentCli>,
    /// Where that program is.
    cli_path: Option<PathBuf>,
    /// A table of variables for it.
    #[serde(default)]
    cli_env: BTreeMap<String, String>,
    /// Without it, the provider's usual one.
    model: Option<String>,
    /// For one call; 180 unless it is set.
    timeout_seconds: Option<NonZeroU32>,
}

impl TryFrom<LlmTable> for Llm {
    type Error = &'static str;

    fn try_from(table: LlmTable) -> Result<Self, Self::Error> {
        let is_anthropic = table.api == Some(Api::Anthropic);
        if is_anthropic && table.model.is_none() {
            return Err("Anthropic's API needs a `model`");
        }
        let base_url = table.base_url.or(is_anthropic.then(|| "https://api.anthropic.com".into()));
        let provider = match (base_url, table.cli) {
            (Some(url), None) => Provider::Endpoint(Endpoint {
                api: table.api.unwrap_or(Api::OpenAi),
                base_url: web_address(&url)?,
                key: Secret::of(table.api_key, table.api_key_file),
            }),
            (None, Some(cli)) => Provider::Agent(Agent {
                cli,
                path: table.cli_path.as_deref().map(expand_home),
                env: table.cli_env,
            }),
            _ => return Err("set either `base_url` or `cli`"),
        };
        let timeout_seconds = table.timeout_seconds.map_or(180, NonZeroU32::get);
        Ok(Self { provider, model: table.model, timeout_seconds })
    }
}

#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(with = "TelegramTable"))]
#[serde(try_from = "TelegramTable")]
pub struct Telegram {
    /// Without one, nothing is sent.
    pub token: Option<Secret>,
    pub base_url: String,
    /// For conversations that came from no chat.
    pub chat: Option<String>,
    /// Where AGY's Telegram bot notes which chat has which conversation.
    pub state_files: Vec<PathBuf>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct TelegramTable {
    /// Without one, nothing is sent.
    bot_token: Option<String>,
    /// A file with it.
    bot_token_file: Option<PathBuf>,
    /// For a Bot API server of your own.
    base_url: Option<String>,
    /// `CHAT` or `CHAT:TOPIC`, for conversations that came from no chat.
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    chat: Option<toml::Value>,
    /// Which chat has which conversation; AGY's bot's file unless it is set.
    state_file: Option<PathBuf>,
}

impl TryFrom<TelegramTable> for Telegram {
    type Error = &'static str;

    fn try_from(table: TelegramTable) -> Result<Self, Self::Error> {
        let usual = ["~/.local/state/agy-telegram/state.json", "/var/lib/agy-telegram/state.json"];
        let state_files =
            table.state_file.map_or(usual.map(PathBuf::from).to_vec(), |file| vec![file]);
        Ok(Self {
            token: Secret::of(table.bot_token, table.bot_token_file),
            base_url: web_address(table.base_url.as_deref().unwrap_or("https://api.telegram.org"))?,
            // A chat's id is a number, and gets written as one.
            chat: table
                .chat
                .map(|chat| chat.as_str().map_or_else(|| chat.to_string(), String::from)),
            state_files: state_files.iter().map(|file| expand_home(file)).collect(),
        })
    }
}

pub(super) fn web_address(url: &str) -> Result<String, &'static str> {
    let is_web = url.starts_with("http://") || url.starts_with("https://");
    is_web
        .then(|| url.trim_end_matches('/').into())
        .ok_or("`base_url` must start with http:// or https://")
}
