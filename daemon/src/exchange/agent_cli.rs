//! agent-cli's `memory_db`: a Markdown file for each fact, turn and summary.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use memd_proto::redact::Redacted;
use walkdir::WalkDir;

use super::foreign::Foreign;
use super::markdown::Document;
use crate::config::Clock;
use crate::model::{Conversation, Details, Memory, Moment, Origin, Role, Turn, Uid, summary_name};

const MAX_FILE_MIB: u64 = 4;

/// agent-cli's conversation is a project here, but for these two.
pub fn project_of_conversation(id: &str) -> Option<&str> {
    Some(id.trim()).filter(|id| !matches!(*id, "default" | "global"))
}

pub(super) fn is_store(folder: &Path) -> bool {
    let has_parts = |conversation: std::fs::DirEntry| {
        ["facts", "turns", "summaries"].iter().any(|part| conversation.path().join(part).is_dir())
    };
    folder
        .join("entries")
        .read_dir()
        .is_ok_and(|conversations| conversations.flatten().any(has_parts))
}

pub(super) fn is_entry(document: &Document) -> bool {
    document.front.contains_key("conversation_id") && document.front.contains_key("role")
}

pub(super) fn read(folder: &Path, namespace: &str, clock: &Clock) -> Result<Foreign> {
    let mut foreign = Foreign::default();
    let entries = WalkDir::new(folder.join("entries")).sort_by_file_name().into_iter();
    for entry in entries.filter_entry(|entry| entry.file_name() != "deleted") {
        let path = entry?.into_path();
        if path.extension().is_some_and(|it| it.eq_ignore_ascii_case("md")) {
            let text = super::read_text(&super::file(&path), MAX_FILE_MIB)?;
            let added = Document::parse(&text)
                .and_then(|document| add_entry(&mut foreign, &document, namespace, clock));
            added.map_err(|cause| anyhow!("{}, {cause:#}", path.display()))?;
        }
    }
    foreign.turns.sort_by_key(|(.., turn)| (turn.conversation, turn.time.ms, turn.role));
    Ok(foreign)
}

/// An error starts with the line.
pub(super) fn add_entry(
    foreign: &mut Foreign,
    document: &Document,
    namespace: &str,
    clock: &Clock,
) -> Result<()> {
    let required = |key: &str| {
        document.text(key).with_context(|| format!("line 1: the front matter has no `{key}`"))
    };
    let (id, name, role) = (required("id")?, required("conversation_id")?, required("role")?);
    let time = Moment::parse(&required("created_at")?, &clock.zone)
        .map_err(|cause| anyhow!("line {}: {cause}", document.line_of("created_at")))?;
    let (project, text) = (project_of_conversation(&name).map(String::from), &document.body);
    let conversation = Uid::derived(&["agent-cli conversation", namespace, &name]);
    let memory =
        |details| Foreign::memory(namespace, &["agent-cli", &name, &id], details, text, time);
    match (Role::parse(&role), &*role.to_lowercase()) {
        _ if text.is_empty() || document.text("replaced_by").is_some() => {}
        (Some(role), _) => {
            let uid = Uid::derived(&["agent-cli turn", namespace, &name, &id]);
            let turn = Turn {
                reference: Some(Redacted::new(&id)),
                ..Turn::new(uid, conversation, role, time, Redacted::new(text))
            };
            let conversation = Conversation {
                uid: conversation,
                namespace: namespace.into(),
                host: "import".into(),
                name: Redacted::new(&name),
            };
            foreign.turns.push((project, conversation, turn));
        }
        (_, "memory") => foreign.memories.push((project, memory(Details::Fact))),
        (_, "summary") => {
            let name = Some(Redacted::new(&summary_name(conversation)));
            foreign.memories.push((
                project,
                Memory {
                    name,
                    origin: Origin::Assistant,
                    ..memory(Details::Summary { conversation })
                },
            ));
        }
        _ => bail!(
            "line {}: `role` must be memory, user, assistant or summary",
            document.line_of("role")
        ),
    }
    Ok(())
}
