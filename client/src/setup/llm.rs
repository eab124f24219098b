//! Choosing an agent CLI as the LLM.

use anyhow::{Context, Result};
use memd_proto::home::Home;
use toml_edit::{DocumentMut, table, value};

use super::edit::Edit;
use crate::terminal;

pub const AGENT_CLIS: [&str; 2] = ["claude", "agy"];

/// Asks about each installed CLI, unless an LLM is chosen already.
pub fn offer(home: &Home) -> Result<Option<String>> {
    if open_config(home)?.1.contains_key("llm") {
        return Ok(None);
    }
    for cli in AGENT_CLIS.into_iter().filter(|cli| which::which(cli).is_ok()) {
        let question = format!(
            "Distil facts with `{cli}`? That sends every agent's conversations to its provider, on your account."
        );
        if terminal::confirm(&question)? {
            return Ok(Some(cli.into()));
        }
    }
    Ok(None)
}

/// Records the CLI's path, since the daemon does not have the user's `PATH`.
pub fn edit(home: &Home, cli: &str) -> Result<Edit> {
    let path = which::which(cli).with_context(|| format!("`{cli}` is not on your PATH"))?;
    let path = path.to_str().context("its path is not UTF-8")?;
    let (mut edit, mut config) = open_config(home)?;
    let llm = config
        .entry("llm")
        .or_insert(table())
        .as_table_like_mut()
        .context("`llm` is not a table")?;
    if llm.get("cli").and_then(|item| item.as_str()) != Some(cli) {
        // Another provider's model and key mean nothing to this one.
        llm.clear();
        llm.insert("cli", value(cli));
    }
    if llm.get("cli_path").and_then(|item| item.as_str()) != Some(path) {
        llm.insert("cli_path", value(path));
    }
    edit.after = Some(config.to_string());
    Ok(edit)
}

fn open_config(home: &Home) -> Result<(Edit, DocumentMut)> {
    let edit = Edit::open(home.folders()?.config_file())?;
    let config = edit
        .before
        .as_deref()
        .unwrap_or("")
        .parse()
        .with_context(|| edit.path.display().to_string())?;
    Ok((edit, config))
}
