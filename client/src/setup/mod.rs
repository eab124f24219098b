//! `memctl setup`: works out every change first, so that one bad file stops them all.

mod edit;
mod hosts;
mod llm;
pub mod systemd;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use memd_proto::home::Home;
use memd_proto::host::Host;
use serde_json::json;

use crate::{forward, terminal};
use edit::Edit;

#[derive(Args)]
pub struct Options {
    /// What to wire [default: whatever is found]
    #[arg(value_name = "HOST")]
    targets: Vec<Target>,
    /// Distil with this agent CLI, which sends your conversations to its provider
    #[arg(long, value_name = "CLI", value_parser = llm::AGENT_CLIS, conflicts_with = "remove")]
    llm: Option<String>,
    /// Take memd out again; what it has stored stays
    #[arg(long)]
    remove: bool,
    /// Only say what would change
    #[arg(long)]
    dry_run: bool,
    /// Ask nothing
    #[arg(short, long)]
    yes: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Target {
    #[value(alias = "claude")]
    ClaudeCode,
    #[value(alias = "antigravity")]
    Agy,
    Systemd,
}

impl Target {
    fn host(self) -> Option<Host> {
        match self {
            Self::ClaudeCode => Some(Host::ClaudeCode),
            Self::Agy => Some(Host::Agy),
            Self::Systemd => None,
        }
    }

    fn is_found(self, home: &Home) -> bool {
        self.host()
            .map_or_else(|| !home.is_explicit && systemd::is_reachable(), hosts::is_installed)
    }
}

pub fn run(home: &Home, options: &Options, json: bool) -> Result<()> {
    let mut targets = options.targets.clone();
    if targets.is_empty() {
        targets.extend(Target::value_variants().iter().filter(|target| target.is_found(home)));
    }
    let hosts: Vec<_> = targets.iter().filter_map(|target| target.host()).collect();
    let has_systemd = targets.contains(&Target::Systemd);
    ensure!(
        !targets.is_empty() || options.llm.is_some() || options.remove,
        "found no agent to wire: name one, as in `memctl setup claude-code`"
    );
    ensure!(
        !(has_systemd && home.is_explicit),
        "the systemd units serve the default home: unset MEMD_HOME"
    );

    let mut edits = Vec::new();
    for &host in &hosts {
        edits.push(hosts::edit(home, host, options.remove)?);
    }
    if has_systemd {
        edits.extend(systemd::edits(options.remove)?);
    }
    let may_ask =
        !(options.yes || options.remove || options.dry_run || json) && terminal::can_ask();
    let llm = match &options.llm {
        None if may_ask => llm::offer(home)?,
        chosen => chosen.clone(),
    };
    if let Some(cli) = &llm {
        edits.push(llm::edit(home, cli)?);
    }
    edits.retain(Edit::is_change);

    let mut notes = Vec::new();
    if !options.dry_run {
        if has_systemd && options.remove {
            systemd::disable(home)?;
        }
        edits.iter().try_for_each(Edit::apply)?;
        hosts::record(home, &hosts, options.remove)?;
        if has_systemd && !options.remove {
            notes.extend(systemd::enable(home)?);
        }
        if llm.is_some() {
            forward::reload(home)?;
        }
    }

    if json {
        let changed: Vec<_> = edits.iter().map(|edit| &edit.path).collect();
        return terminal::print(&format!(
            "{}\n",
            json!({"changed": changed, "dry_run": options.dry_run, "notes": notes})
        ));
    }
    let mut lines: Vec<_> = edits.iter().map(|edit| edit.describe(options.dry_run)).collect();
    if lines.is_empty() {
        lines.push("Nothing to change.".into());
    } else if !hosts.is_empty() && !options.remove && !options.dry_run {
        lines.push("From your next conversation on, memd remembers.".into());
    }
    lines.extend(notes);
    terminal::print(&(lines.join("\n") + "\n"))
}
