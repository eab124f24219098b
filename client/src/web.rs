//! What `ui` and `proxy` need from this side: the browser, the environment and a file.

use std::env;
use std::io::{self, IsTerminal};
use std::path::{self, Path};

use anyhow::{Context, Result};
use memd_proto::command::{Command, Proxy, Ui};
use memd_proto::home::Home;
use memd_proto::{input, platform};
use serde_json::{Map, Value};

use crate::{forward, terminal};

pub fn open_dashboard(home: &Home, ui: Ui) -> Result<()> {
    let opens = !ui.no_open && platform::has_screen() && io::stdout().is_terminal();
    let (link, notice) = forward::ask(home, Command::Ui(ui), false)?;
    terminal::print(&link)?;
    terminal::notice(&notice);
    if opens && open::that_detached(link.trim()).is_err() {
        terminal::notice("No browser could be started; open the link yourself.");
    }
    Ok(())
}

/// Flags go first, then agent-cli's file. The daemon adds its own `[proxy]`.
pub fn complete_settings(proxy: &mut Proxy) -> Result<()> {
    let settings = &mut proxy.settings;
    settings.summarization =
        (proxy.summarization || proxy.no_summarization).then_some(!proxy.no_summarization);
    if let Some(file) = &proxy.config {
        let filled = read_agent_cli_config(file).and_then(|keys| settings.or(&keys));
        *settings = filled.with_context(|| format!("can't use {}", file.display()))?;
    }
    settings.openai_api_key_file =
        settings.openai_api_key_file.as_ref().map(path::absolute).transpose()?;
    proxy.key_in_environment = env::var("OPENAI_API_KEY").ok().filter(|key| !key.trim().is_empty());
    Ok(())
}

fn read_agent_cli_config(file: &Path) -> Result<Map<String, Value>> {
    let text = input::read_text(file)?;
    let config: Value = toml_edit::de::from_str(&text)?;
    let sections = [
        &config["defaults"],
        &config["memory"],
        &config["memory"]["proxy"],
        &config["memory.proxy"],
    ];
    let keys = sections.into_iter().filter_map(Value::as_object).flatten();
    Ok(keys.map(|(key, value)| (key.replace('-', "_"), value.clone())).collect())
}
