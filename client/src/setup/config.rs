//! What setup writes into memd's own `config.toml`.

use std::path::{self, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use memd_proto::home::{Home, expand_home, user_home};
use toml_edit::{Array, DocumentMut, Item, Table, TableLike, value};

use super::edit::Plan;

/// A folder whose conversations are kept apart.
#[derive(Clone)]
pub struct Mapping {
    namespace: String,
    folder: PathBuf,
}

impl FromStr for Mapping {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (namespace, folder) = text.split_once('=').unwrap_or_default();
        let (namespace, folder) = (namespace.trim(), folder.trim());
        ensure!(
            !namespace.is_empty() && !folder.is_empty(),
            "write it as NAME=FOLDER, such as acme=~/clients/acme"
        );
        let folder = path::absolute(expand_home(folder.as_ref()))?;
        ensure!(folder.is_dir(), "{} is not a folder", folder.display());
        Ok(Self { namespace: namespace.into(), folder })
    }
}

pub fn has(home: &Home, section: &str) -> Result<bool> {
    change(&mut Plan::default(), home, |config| Ok(config.contains_key(section)))
}

/// Records the CLI's path, since the daemon does not have the user's `PATH`.
pub fn choose_llm(plan: &mut Plan, home: &Home, cli: &str) -> Result<()> {
    let path = which::which(cli).with_context(|| format!("`{cli}` is not on your PATH"))?;
    let path = path.to_str().context("its path is not UTF-8")?;
    change(plan, home, |config| {
        let llm = section(config, "llm")?;
        if llm.get("cli").and_then(Item::as_str) != Some(cli) {
            // Another provider's model and key mean nothing to this one.
            llm.clear();
            llm.insert("cli", value(cli));
        }
        if llm.get("cli_path").and_then(Item::as_str) != Some(path) {
            llm.insert("cli_path", value(path));
        }
        Ok(())
    })
}

pub fn map_folder(plan: &mut Plan, home: &Home, mapping: &Mapping) -> Result<()> {
    let Mapping { namespace, folder } = mapping;
    let short = match folder.strip_prefix(user_home()?) {
        Ok(rest) => PathBuf::from("~").join(rest),
        Err(_) => folder.clone(),
    };
    change(plan, home, |config| {
        let folders = section(section(config, "namespaces")?, namespace)?
            .entry("folders")
            .or_insert(value(Array::new()))
            .as_array_mut()
            .context("`folders` is not a list")?;
        let is_it = |known: &str| expand_home(known.as_ref()) == *folder;
        if !folders.iter().filter_map(|known| known.as_str()).any(is_it) {
            folders.push(short.to_str().context("the folder's name is not UTF-8")?);
        }
        Ok(())
    })
}

/// Adds those that are not set yet, and names them. An LLM that is chosen already stays as it is.
pub fn add_settings(
    home: &Home,
    entries: Vec<(&str, &str, toml_edit::Value)>,
    is_dry_run: bool,
) -> Result<Vec<String>> {
    let (mut plan, mut added) = (Plan::default(), Vec::new());
    change(&mut plan, home, |config| {
        let has_llm = config.contains_key("llm");
        for (name, key, setting) in
            entries.into_iter().filter(|&(name, ..)| !(has_llm && name == "llm"))
        {
            let table = section(config, name)?;
            if !table.contains_key(key) {
                table.insert(key, value(setting));
                added.push(format!("{name}.{key}"));
            }
        }
        Ok(())
    })?;
    if !is_dry_run && !added.is_empty() {
        plan.changes().try_for_each(|edit| edit.apply())?;
    }
    Ok(added)
}

fn section<'a>(parent: &'a mut dyn TableLike, name: &str) -> Result<&'a mut dyn TableLike> {
    let mut new = Table::new();
    new.set_implicit(true);
    let item = parent.entry(name).or_insert(new.into());
    item.as_table_like_mut().with_context(|| format!("`{name}` is not a table"))
}

fn change<T>(
    plan: &mut Plan,
    home: &Home,
    work: impl FnOnce(&mut Table) -> Result<T>,
) -> Result<T> {
    let edit = plan.open(home.folders()?.config_file())?;
    let place = edit.path.display().to_string();
    let mut config: DocumentMut =
        edit.after.as_deref().unwrap_or("").parse().context(place.clone())?;
    let outcome = work(&mut config).context(place)?;
    edit.after = Some(config.to_string());
    Ok(outcome)
}
