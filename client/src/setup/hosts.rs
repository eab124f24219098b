//! Merging our hooks into a host's settings, keeping all else as the user wrote it.

use std::env;
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::{Context, Result};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstRootNode};
use memd_proto::home::{
    HOME_VARIABLE, Home, create_private_folder, path_variable, unix_ms, user_home, write_atomically,
};
use memd_proto::host::{Host, Wiring};
use serde_json::{Map, Value};

use super::edit::Edit;

struct Layout {
    program: &'static str,
    folder: PathBuf,
    settings: PathBuf,
    transcripts: PathBuf,
    /// `{SECTION: {EVENT: [ENTRY]}}`, with `MEMCTL` for the program.
    template: &'static str,
}

fn layout(host: Host) -> Result<Layout> {
    Ok(match host {
        Host::ClaudeCode => {
            let folder = path_variable("CLAUDE_CONFIG_DIR").unwrap_or(user_home()?.join(".claude"));
            Layout {
                program: "claude",
                settings: folder.join("settings.json"),
                transcripts: folder.join("projects"),
                folder,
                template: include_str!("../../../hooks/claude-code.json"),
            }
        }
        Host::Agy => {
            let folder = user_home()?.join(".gemini/antigravity-cli");
            Layout {
                program: "agy",
                settings: folder.with_file_name("config/hooks.json"),
                transcripts: folder.join("brain"),
                folder,
                template: include_str!("../../../hooks/agy.json"),
            }
        }
    })
}

pub fn is_installed(host: Host) -> bool {
    layout(host).is_ok_and(|layout| {
        layout.folder.exists() || layout.settings.exists() || which::which(layout.program).is_ok()
    })
}

pub fn edit(home: &Home, host: Host, is_removal: bool) -> Result<Edit> {
    let layout = layout(host)?;
    let mut edit = Edit::open(layout.settings)?;
    if is_removal && edit.before.is_none() {
        return Ok(edit);
    }
    let program = serde_json::to_string(&hook_program(home)?)?;
    let template = layout.template.replace("MEMCTL", &program[1..program.len() - 1]);
    let merged =
        merge(edit.before.as_deref().unwrap_or(""), &serde_json::from_str(&template)?, is_removal);
    edit.after =
        Some(merged.with_context(|| format!("{} was left as it is", edit.path.display()))?);
    Ok(edit)
}

/// Hosts give hooks a short `PATH` and may strip variables, so the command spells out both.
fn hook_program(home: &Home) -> Result<String> {
    let quote = |path: &PathBuf| -> Result<String> {
        Ok(shlex::try_quote(
            path.to_str().context("a path that is not UTF-8 can't go into a hook")?,
        )?
        .into())
    };
    let program = quote(&env::current_exe()?)?;
    Ok(if home.is_explicit {
        format!("{HOME_VARIABLE}={} {program}", quote(&home.state)?)
    } else {
        program
    })
}

fn merge(settings: &str, template: &Map<String, Value>, is_removal: bool) -> Result<String> {
    let root = CstRootNode::parse(settings, &ParseOptions::default())?;
    let top = root.object_value_or_create().context("it holds no JSON object")?;
    let original = top.to_serde_value();
    for (name, events) in template {
        let section = top
            .object_value_or_create(name)
            .with_context(|| format!("{name:?} is not an object"))?;
        for (event, entries) in events.as_object().into_iter().flatten() {
            let list = section
                .array_value_or_create(event)
                .with_context(|| format!("{event:?} is not a list"))?;
            let wanted = &entries[0];
            if !is_removal
                && list
                    .elements()
                    .iter()
                    .any(|entry| entry.to_serde_value().as_ref() == Some(wanted))
            {
                continue;
            }
            remove_ours(&list);
            if !is_removal {
                list.ensure_multiline();
                list.append(to_input(wanted));
            } else if list.elements().is_empty() {
                section.get(event).into_iter().for_each(|property| property.remove());
            }
        }
        if section.properties().is_empty() {
            top.get(name).into_iter().for_each(|property| property.remove());
        }
    }
    Ok(if top.to_serde_value() == original { settings.to_owned() } else { root.to_string() })
}

/// Our command may share a group with the user's own.
fn remove_ours(list: &CstArray) {
    for entry in list.elements() {
        let group = entry.as_object().and_then(|entry| entry.array_value("hooks"));
        let was_emptied = group.filter(|group| !group.elements().is_empty()).is_some_and(|group| {
            remove_ours(&group);
            group.elements().is_empty()
        });
        if was_emptied || is_ours(&entry) {
            entry.remove();
        }
    }
}

fn is_ours(entry: &CstNode) -> bool {
    let words = entry.to_serde_value().and_then(|entry| shlex::split(entry["command"].as_str()?));
    words.is_some_and(|words| {
        words.windows(2).any(|pair| pair[0].ends_with("memctl") && pair[1] == "hook")
    })
}

fn to_input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(to_input).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields.iter().map(|(key, value)| (key.clone(), to_input(value))).collect(),
        ),
    }
}

/// A host that is wired again keeps its date, so the gap before a repair is still filled.
pub fn record(home: &Home, hosts: &[Host], is_removal: bool) -> Result<()> {
    let before = Wiring::read_all(&home.wirings());
    let mut wirings: Vec<_> =
        before.iter().filter(|wiring| !hosts.contains(&wiring.host)).cloned().collect();
    for &host in hosts.iter().filter(|_| !is_removal) {
        let Layout { settings, transcripts, .. } = layout(host)?;
        let earlier = before.iter().find(|wiring| wiring.host == host);
        let since_ms = earlier.map_or(unix_ms(SystemTime::now()), |wiring| wiring.since_ms);
        wirings.push(Wiring { host, settings, transcripts, since_ms });
    }
    wirings.sort_by_key(|wiring| wiring.host.name());
    if wirings != before {
        create_private_folder(&home.state)?;
        write_atomically(&home.wirings(), &serde_json::to_vec(&wirings)?)?;
    }
    Ok(())
}
