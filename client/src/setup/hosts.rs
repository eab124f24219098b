//! Working out a host's edits from its template, and recording which hosts are wired.

use std::env;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use memd_proto::home::{HOME_VARIABLE, Home, create_private_folder, unix_ms, write_atomically};
use memd_proto::host::Wiring;
use memd_proto::input::read_text;
use serde_json::Value;

use super::edit::Plan;
use super::merge::{merge, read, value_for};
use super::template::{Content, Part, Placement, Template, filled, plugin_source};

/// The `memctl` that a host is to run. Hosts give hooks a short `PATH` and may strip
/// variables, so both the program and the home are spelt out.
pub struct Launch {
    pub program: String,
    /// Empty for the default home.
    pub home: String,
}

impl Launch {
    pub fn of(program: &Path, home: &Home) -> Result<Self> {
        let home = if home.is_explicit { text(&home.state)? } else { "" };
        Ok(Self { program: text(program)?.into(), home: home.into() })
    }

    pub fn current(home: &Home) -> Result<Self> {
        Self::of(&env::current_exe()?, home)
    }

    fn hook_command(&self, host: &str) -> Result<String> {
        let command = format!("{} hook {host}", shlex::try_quote(&self.program)?);
        Ok(match self.home.as_str() {
            "" => command,
            home => format!("{HOME_VARIABLE}={} {command}", shlex::try_quote(home)?),
        })
    }
}

fn text(path: &Path) -> Result<&str> {
    path.to_str().context("a path that is not UTF-8 can't go into a host's settings")
}

/// The hosts that are installed, or that were wired and may since have moved.
pub fn found(home: &Home) -> Vec<Template> {
    let wirings = Wiring::read_all(&home.wirings());
    let is_wired = |host: &Template| {
        wirings.iter().any(|wiring| wiring.host == host.name && wiring.settings.exists())
    };
    Template::all().into_iter().filter(|host| host.is_installed() || is_wired(host)).collect()
}

/// Whether the host is wired to another memory, as a chat gateway should be.
pub fn serves_other_home(host: &Template, launch: &Launch) -> bool {
    host.files.iter().filter(|placement| placement.part == Part::Tools).any(|placement| {
        let (Content::Merge(ours), Some((_, theirs))) =
            (&placement.content, settings(host, placement))
        else {
            return false;
        };
        value_for("{{memctl}}", ours, &theirs).is_some()
            && value_for("{{home}}", ours, &theirs).unwrap_or_default() != launch.home
    })
}

/// Which of the user's settings keeps the host from running our hooks, if one does.
pub fn switched_off(host: &Template) -> Option<String> {
    host.files.iter().filter(|placement| !placement.off_when.is_empty()).find_map(|placement| {
        let (path, theirs) = settings(host, placement)?;
        let (pointer, _) =
            placement.off_when.iter().find(|(pointer, value)| match theirs.pointer(pointer) {
                Some(Value::Array(allowed)) => !allowed.is_empty() && !allowed.contains(value),
                setting => setting == Some(value),
            })?;
        Some(format!(
            "{} won't run memd's hooks until you change `{}` in {}",
            host.title,
            pointer[1..].replace('/', "."),
            path.display()
        ))
    })
}

fn settings(host: &Template, placement: &Placement) -> Option<(PathBuf, Value)> {
    let path = placement.path.choose(&host.folder().ok()?).ok()?;
    let value = read(&path, &read_text(&path).ok()?).ok()?;
    Some((path, value))
}

pub fn place(
    plan: &mut Plan,
    host: &Template,
    placement: &Placement,
    launch: &Launch,
    is_removal: bool,
) -> Result<()> {
    let (folder, hook) = (host.folder()?, launch.hook_command(host.name)?);
    let values = [
        ("memctl", launch.program.as_str()),
        ("home", &launch.home),
        ("hook", &hook),
        ("folder", text(&folder)?),
    ];
    let edit = plan.open(placement.path.choose(&folder)?)?;
    match &placement.content {
        Content::Copy(source) => {
            edit.is_ours = true;
            edit.after = Some(filled(plugin_source(source)?, &values)).filter(|_| !is_removal);
        }
        Content::Merge(_) if is_removal && edit.after.is_none() => {}
        Content::Merge(settings) => {
            let ours = serde_json::from_str(&filled(&settings.to_string(), &values))?;
            let merged = merge(&edit.path, edit.after.as_deref().unwrap_or(""), &ours, is_removal);
            edit.after =
                Some(merged.with_context(|| format!("{} was left as it is", edit.path.display()))?);
        }
    }
    Ok(())
}

/// A template's first file is the one that holds its hooks.
pub fn hooks_file(host: &Template) -> Result<PathBuf> {
    host.files.first().context("the template has no files")?.path.choose(&host.folder()?)
}

/// A host that is wired again keeps its date, so the gap before a repair is still filled.
pub fn record(home: &Home, hosts: &[Template], is_removal: bool) -> Result<()> {
    let before = Wiring::read_all(&home.wirings());
    let mut wirings = before.clone();
    wirings.retain(|wiring| hosts.iter().all(|host| host.name != wiring.host));
    for host in hosts.iter().filter(|_| !is_removal) {
        let earlier = before.iter().find(|wiring| wiring.host == host.name);
        wirings.push(Wiring {
            host: host.name.into(),
            program: Some(env::current_exe()?),
            settings: hooks_file(host)?,
            transcripts: host.transcripts(),
            since_ms: earlier.map_or(unix_ms(SystemTime::now()), |wiring| wiring.since_ms),
        });
    }
    wirings.sort_by(|one, other| one.host.cmp(&other.host));
    if wirings != before {
        create_private_folder(&home.state)?;
        write_atomically(&home.wirings(), &serde_json::to_vec(&wirings)?)?;
    }
    Ok(())
}
