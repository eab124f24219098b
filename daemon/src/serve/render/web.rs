//! Tokens and the proxy.

use memd_proto::command::{ProxySettings, UnusedFlags, UnusedStoreFlags};

use super::lines;
use crate::serve::http::Grant;
use crate::text::one_line;

pub fn grants(grants: &[Grant]) -> String {
    lines(grants.iter().map(|grant| {
        let rights = if grant.read_only { "reads" } else { "reads and writes" };
        let place = grant.namespace.as_deref().unwrap_or("every namespace");
        format!("{}: {rights} {}", one_line(&grant.name), one_line(place))
    }))
}

pub fn proxy(url: &str, settings: &ProxySettings, prints_settings: bool) -> String {
    let upstream = settings.openai_base_url.as_deref().unwrap_or_default();
    let shown = toml::to_string(settings)
        .ok()
        .filter(|_| prints_settings)
        .map(|keys| format!("\n[proxy]\n{keys}"));
    format!(
        "The proxy is at {url}, and sends prompts and memories to {upstream}.\n\
         Give your client that address, and the output of `memctl token` as its API key.\n\
         It runs until `memctl proxy --stop` or the daemon ends; [proxy] in the config makes it last.\n{}",
        shown.unwrap_or_default()
    )
}

pub fn unused_flags(flags: &UnusedFlags) -> String {
    let embeds = flags.embedding_base_url.is_some() || flags.embedding_model.is_some();
    let notes = [
        (embeds, "--embedding-* has no effect: see `memctl model install`."),
        (flags.log_level.is_some(), "--log-level has no effect."),
    ];
    unused_store_flags(&flags.store) + &lines_if(notes)
}

pub fn unused_store_flags(flags: &UnusedStoreFlags) -> String {
    lines_if([
        (flags.memory_path.is_some(), "--memory-path has no effect: MEMD_HOME chooses the store."),
        (flags.git_versioning, "--[no-]git-versioning has no effect: see `memctl mirror`."),
    ])
}

fn lines_if(notes: [(bool, &str); 2]) -> String {
    lines(notes.into_iter().filter(|(is_given, _)| *is_given).map(|(_, note)| note.into()))
}
