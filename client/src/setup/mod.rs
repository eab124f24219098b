//! `memctl setup`: works out every change first, so that one bad file stops them all.

mod checks;
mod config;
mod edit;
mod extras;
mod hosts;
mod mcp_only;
mod merge;
pub mod systemd;
mod template;

use anyhow::{Result, ensure};
use clap::Args;
use memd_proto::home::Home;
use serde_json::json;

pub use checks::checks;
pub use config::add_settings;
pub use template::Template;

use crate::terminal;
use edit::Plan;
use extras::Extras;
use hosts::Launch;

const SYSTEMD: &str = "systemd";
const MCP: &str = "mcp";

#[derive(Args)]
pub struct Options {
    #[arg(
        value_name = "HOST",
        value_parser = target,
        help = format!("What to wire: {} [default: whatever is found]", target_names())
    )]
    targets: Vec<&'static str>,
    #[command(flatten)]
    extras: Extras,
    /// Take memd out again; what it has stored stays
    #[arg(long)]
    remove: bool,
    /// Only say what would change
    #[arg(long)]
    dry_run: bool,
    /// Ask nothing, and choose nothing that no flag asks for
    #[arg(short, long)]
    yes: bool,
}

fn target(word: &str) -> Result<&'static str, String> {
    let host = || Template::named(word).map(|host| host.name);
    let known = [SYSTEMD, MCP].into_iter().find(|name| *name == word).or_else(host);
    known.ok_or_else(|| format!("choose from {}", target_names()))
}

fn target_names() -> String {
    let hosts: Vec<_> = Template::all().iter().map(|host| host.name).collect();
    format!("{}, {SYSTEMD}, or {MCP} for any other agent", hosts.join(", "))
}

pub fn run(home: &Home, options: &Options, json: bool) -> Result<()> {
    let Options { ref targets, remove, dry_run, yes, .. } = *options;
    let (launch, mut extras) = (Launch::current(home)?, options.extras.clone());
    if targets.contains(&MCP) && !remove {
        terminal::print(&mcp_only::advice(&launch, json))?;
        if targets.len() == 1 && !extras.is_any_chosen() {
            return Ok(());
        }
    }
    let (mut plan, mut notes) = (Plan::default(), Vec::new());
    let (hosts, has_systemd) = if targets.is_empty() {
        let (others, hosts): (Vec<_>, _) = hosts::found(home)
            .into_iter()
            .partition(|host| hosts::serves_other_home(host, &launch));
        notes.extend(others.iter().map(|host| {
            format!(
                "{} has a memory of its own, and was left alone; name it to change that.",
                host.title
            )
        }));
        (hosts, !home.is_explicit && systemd::is_reachable())
    } else {
        let named = Template::all().into_iter().filter(|host| targets.contains(&host.name));
        (named.collect(), targets.contains(&SYSTEMD))
    };
    ensure!(
        !hosts.is_empty() || has_systemd || extras.is_any_chosen() || remove || !notes.is_empty(),
        "found no agent to wire: name one, as in `memctl setup claude-code`"
    );
    ensure!(
        !(has_systemd && home.is_explicit),
        "the systemd units serve the default home: unset MEMD_HOME"
    );

    for host in &hosts {
        for placement in &host.files {
            hosts::place(&mut plan, host, placement, &launch, remove)?;
        }
        notes.extend(
            [host.approval.clone(), hosts::switched_off(host)]
                .into_iter()
                .flatten()
                .filter(|_| !remove),
        );
    }
    if has_systemd {
        systemd::place(&mut plan, remove)?;
    }
    if !(yes || remove || dry_run || json) && terminal::can_ask() {
        extras.offer(home, &hosts)?;
    }
    extras.place(&mut plan, home)?;

    if dry_run {
        notes.extend(extras.describe(&hosts));
    } else {
        if has_systemd && remove {
            systemd::disable(home)?;
        }
        plan.changes().try_for_each(edit::Edit::apply)?;
        hosts::record(home, &hosts, remove)?;
        if has_systemd && !remove {
            notes.extend(systemd::enable(home)?);
        }
    }
    terminal::print(&report(&plan, &notes, !hosts.is_empty() && !remove, dry_run, json))?;
    if dry_run { Ok(()) } else { extras.carry_out(home, &hosts, json) }
}

fn report(plan: &Plan, notes: &[String], is_wiring: bool, is_dry_run: bool, json: bool) -> String {
    if json {
        let changed: Vec<_> = plan.changes().map(|edit| &edit.path).collect();
        return format!("{}\n", json!({"changed": changed, "dry_run": is_dry_run, "notes": notes}));
    }
    let mut lines: Vec<_> = plan.changes().map(|edit| edit.describe(is_dry_run)).collect();
    if lines.is_empty() {
        lines.push("Nothing to change.".into());
    } else if is_wiring && !is_dry_run {
        lines.push("From your next conversation on, memd remembers.".into());
    }
    [&lines, notes].concat().join("\n") + "\n"
}
