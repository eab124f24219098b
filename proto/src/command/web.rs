//! The arguments of the commands that open the HTTP doors.

use std::path::PathBuf;

use anyhow::Result;
use bincode::{Decode, Encode};
use clap::Args;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Debug, Args, Encode, Decode)]
pub struct Ui {
    /// [default: the config's http.port, else 8085; 0 takes any that is free]
    #[arg(long)]
    pub port: Option<u16>,
    /// Only print the link
    #[arg(long)]
    pub no_open: bool,
    /// Close the port
    #[arg(long, conflicts_with = "port")]
    pub stop: bool,
}

#[derive(Debug, Default, Args, Encode, Decode)]
pub struct Token {
    /// It opens this namespace alone
    #[arg(long, value_name = "NAME")]
    pub namespace: Option<String>,
    /// It changes nothing
    #[arg(long)]
    pub read_only: bool,
    /// Whose it is, so that it can be revoked apart from others with the same rights
    #[arg(long)]
    pub name: Option<String>,
    /// List the tokens' names and rights
    #[arg(long, conflicts_with_all = ["namespace", "read_only", "name"])]
    pub list: bool,
    /// Void the token of this name
    #[arg(long, value_name = "NAME", conflicts_with_all = ["namespace", "read_only", "name", "list"])]
    pub revoke: Option<String>,
}

#[derive(Debug, Args, Encode, Decode)]
pub struct Proxy {
    #[command(flatten)]
    pub settings: ProxySettings,
    /// Distil what is said, if an LLM is set, which is the default
    #[arg(long, overrides_with = "no_summarization")]
    pub summarization: bool,
    /// Keep the turns, but distil nothing
    #[arg(long)]
    pub no_summarization: bool,
    /// An agent-cli config file, for the flags that are not given
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Also print the settings in force
    #[arg(long)]
    pub print_args: bool,
    /// Close the port
    #[arg(long)]
    pub stop: bool,
    #[arg(skip)]
    pub key_in_environment: Option<String>,
    #[command(flatten)]
    pub unused: UnusedFlags,
}

/// The flags, and the keys of `[proxy]` in the config.
#[derive(Clone, Debug, Default, PartialEq, Args, Encode, Decode, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProxySettings {
    /// The model's endpoint, such as http://127.0.0.1:11434/v1 [default: OpenAI's, if there is a key]
    #[arg(long, value_name = "URL")]
    pub openai_base_url: Option<String>,
    /// Its key [default: OPENAI_API_KEY]
    #[arg(long, value_name = "KEY")]
    pub openai_api_key: Option<String>,
    /// A file with its key
    #[arg(long, value_name = "FILE")]
    pub openai_api_key_file: Option<PathBuf>,
    /// The address to listen on [default: 127.0.0.1]
    #[arg(long, value_name = "ADDRESS")]
    pub host: Option<String>,
    /// [default: 8100; 0 takes any that is free]
    #[arg(long)]
    pub port: Option<u16>,
    /// Hits for one prompt; 0 recalls nothing [default: 5]
    #[arg(long, value_name = "N")]
    pub default_top_k: Option<u32>,
    /// Keep only this many turns for each memory_id [default: all]
    #[arg(long, value_name = "N")]
    pub max_entries: Option<u32>,
    /// 1 picks hits by score alone, 0 by variety [default: recall.mmr_lambda]
    #[arg(long, value_name = "0..1")]
    pub mmr_lambda: Option<f64>,
    /// 0.2 is the usual weight [default: by recall.recency_weight]
    #[arg(long, value_name = "0..1")]
    pub recency_weight: Option<f64>,
    /// How sure the gate must be [default: recall.threshold]
    #[arg(long, value_name = "0..1")]
    pub score_threshold: Option<f64>,
    #[arg(skip)]
    pub summarization: Option<bool>,
    /// Fit each request into 2k to 16k tokens, by leaving out old messages
    #[arg(long, num_args = 0, default_missing_value = "true")]
    pub fit_context: Option<bool>,
    /// Answer a repeated request with the earlier reply, for this long [default: 0]
    #[arg(long, value_name = "N")]
    pub cache_seconds: Option<u32>,
}

/// agent-cli's flags for what memd does in another way.
#[derive(Debug, Args, Encode, Decode)]
#[command(next_help_heading = "Accepted from agent-cli, with no effect")]
pub struct UnusedFlags {
    #[command(flatten)]
    pub store: UnusedStoreFlags,
    /// `memctl model install` adds word vectors
    #[arg(long, value_name = "URL")]
    pub embedding_base_url: Option<String>,
    /// Likewise
    #[arg(long, value_name = "NAME")]
    pub embedding_model: Option<String>,
    /// The daemon has one log
    #[arg(long, value_name = "LEVEL")]
    pub log_level: Option<String>,
}

#[derive(Debug, Default, Args, Encode, Decode)]
#[command(next_help_heading = "Accepted from agent-cli, with no effect")]
pub struct UnusedStoreFlags {
    /// MEMD_HOME chooses the store
    #[arg(long, value_name = "FOLDER")]
    pub memory_path: Option<String>,
    /// `memctl mirror` keeps files, and their history
    #[arg(long, alias = "no-git-versioning")]
    pub git_versioning: bool,
}

impl ProxySettings {
    /// With what is not set taken from `others`, whose unknown keys are passed over.
    pub fn or(&self, others: &Map<String, Value>) -> Result<Self> {
        let mut own = self.to_map()?;
        for (key, value) in own.iter_mut().filter(|(_, value)| value.is_null()) {
            *value = others.get(key).cloned().unwrap_or_default();
        }
        Ok(serde_json::from_value(own.into())?)
    }

    pub fn to_map(&self) -> Result<Map<String, Value>> {
        Ok(serde_json::from_value(serde_json::to_value(self)?)?)
    }
}
