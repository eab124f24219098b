//! The AGY Memory Engine's settings: where its files are, and what goes into our config.

use std::collections::BTreeMap;
use std::env;
use std::path::{self, PathBuf};

use anyhow::{Context, Result};
use memd_proto::command::Migrate;
use memd_proto::home::{Home, expand_home, user_home};
use toml_edit::Value;

use crate::setup;

pub struct Settings(BTreeMap<String, String>);

impl Settings {
    /// As in AGY, the environment goes before its `.env`, and that before `memory.env`.
    pub fn read(migrate: &Migrate) -> Result<Self> {
        let usual = user_home()
            .ok()
            .map(|home| home.join(".gemini/memory.env"))
            .filter(|file| file.exists());
        let mut settings = BTreeMap::new();
        for file in usual.iter().chain(&migrate.env) {
            let text = memd_proto::input::read_text(file)
                .with_context(|| format!("can't read {}", file.display()))?;
            // A line at a time, as the message of a parse error would show it, and it may hold a key.
            for (line, number) in text.lines().zip(1..).filter(|(line, _)| {
                line.trim_start().trim_start_matches("export ").starts_with("AGY_")
            }) {
                let parsed =
                    dotenvy::from_read_iter(line.trim().as_bytes()).next().and_then(Result::ok);
                settings.extend([parsed.with_context(|| {
                    format!(
                        "{}, line {number}: expected NAME=VALUE, with quotes around spaces",
                        file.display()
                    )
                })?]);
            }
        }
        settings.extend(
            env::vars_os()
                .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok())),
        );
        settings.retain(|name, value: &mut String| {
            name.starts_with("AGY_") && !value.trim().is_empty()
        });
        Ok(Self(settings))
    }

    /// Fills in the files that the command line does not name. The daemon is in another folder.
    pub fn locate(&self, migrate: &mut Migrate) -> Result<()> {
        for (file, name) in
            [(&mut migrate.db, "AGY_MEMORY_DB"), (&mut migrate.queue, "AGY_TURN_QUEUE_DB")]
        {
            let set = self.0.get(name).map(|path| expand_home(path.as_ref()));
            // AGY makes its queue only with the first turn.
            let set = set.filter(|path| name == "AGY_MEMORY_DB" || path.exists());
            *file = file.take().or(set).map(path::absolute).transpose()?;
        }
        Ok(())
    }

    /// Each section, key and value for our config.
    pub fn entries(&self) -> Result<Vec<(&'static str, &'static str, Value)>> {
        let text = |name: &str| self.0.get(name).map(|value| value.trim());
        let number = |name: &str| {
            let parse = |value: &str| {
                value
                    .parse::<u32>()
                    .with_context(|| format!("{name} is {value:?}, not a whole number"))
            };
            text(name)
                .map(parse)
                .transpose()
                .map(|number| number.map(|number| Value::from(i64::from(number))))
        };
        let has_llm = text("AGY_BIN").or(text("AGY_MEMORY_MODEL")).is_some();
        let program = expand_home(text("AGY_BIN").unwrap_or("agy").as_ref());
        let program: PathBuf = which::which(&program).unwrap_or(program);
        let has_dashboard = text("AGY_MEMORY_DEBUG_DASHBOARD")
            .is_some_and(|it| ["true", "1", "yes", "on"].contains(&&*it.to_lowercase()));
        let entries = [
            ("llm", "cli", has_llm.then(|| "agy".into())),
            ("llm", "cli_path", has_llm.then(|| program.to_string_lossy().as_ref().into())),
            ("llm", "model", text("AGY_MEMORY_MODEL").map(Value::from)),
            ("distil", "idle_seconds", number("AGY_MEMORY_INACTIVITY_SECONDS")?),
            ("distil", "max_wait_seconds", number("AGY_MEMORY_MAX_WAIT_SECONDS")?),
            ("telegram", "chat", text("AGY_MEMORY_TELEGRAM_CHAT_ID").map(Value::from)),
            // Its address is never carried over: AGY's is open to the network.
            ("http", "port", number("AGY_MEMORY_DASHBOARD_PORT")?.filter(|_| has_dashboard)),
        ];
        Ok(entries
            .into_iter()
            .filter_map(|(section, key, value)| Some((section, key, value?)))
            .collect())
    }
}

/// Writes the settings that our config does not have yet, and returns what to tell the user.
pub fn carry_over(
    home: &Home,
    entries: Vec<(&'static str, &'static str, Value)>,
    is_dry_run: bool,
) -> Result<String> {
    let added = setup::add_settings(home, entries, is_dry_run)?;
    let verb = if is_dry_run { "Would set" } else { "Set" };
    let note = |key: &String| match key.as_str() {
        "llm.cli" => format!(
            "{verb} {key}: every agent's conversations then go to agy's provider to be distilled."
        ),
        "telegram.chat" => {
            format!("{verb} {key}; messages also need your bot's token, in telegram.bot_token.")
        }
        _ => format!("{verb} {key}"),
    };
    Ok(added.iter().map(note).collect::<Vec<_>>().join("\n"))
}
