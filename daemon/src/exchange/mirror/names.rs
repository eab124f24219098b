//! File names that every file system, and Obsidian, can take.

use unicode_normalization::UnicodeNormalization;

use crate::model::{Details, Kind, Memory};

const MAX_BYTES: usize = 80;
const WORDS: usize = 7;
const DEVICES: [&str; 4] = ["con", "prn", "aux", "nul"];

pub fn safe(text: &str) -> String {
    let kept: String = text
        .nfc()
        .map(|c| if c.is_alphanumeric() || ".-_+".contains(c) { c } else { ' ' })
        .collect();
    let name = kept.split_whitespace().collect::<Vec<_>>().join(" ");
    let name = name[..name.floor_char_boundary(MAX_BYTES)].trim_matches(['.', ' ', '-']);
    let start = name.split('.').next().unwrap_or_default().trim().to_lowercase();
    let is_port = ["com", "lpt"].contains(&start.trim_end_matches(char::is_numeric));
    if name.is_empty() || DEVICES.contains(&&*start) || is_port {
        format!("_{name}")
    } else {
        name.into()
    }
}

/// Without `.md`. A page has its title, so that `[[Title]]` finds it.
pub fn path(memory: &Memory, project: Option<&str>) -> String {
    let stem = match (&memory.details, &memory.name) {
        (Details::Page { title }, _) if !title.is_empty() => title.to_string(),
        (Details::Summary { conversation }, _) => {
            format!("{} {}", memory.time.date(), conversation.short())
        }
        (_, Some(name)) => name.to_string(),
        _ => memory.text.split_whitespace().take(WORDS).collect::<Vec<_>>().join(" "),
    };
    let place =
        project.map(|name| format!("projects/{}/", safe(name).to_lowercase())).unwrap_or_default();
    format!("{place}{}/{}", memory.kind().plural(), safe(&stem))
}

/// The project's folder and the kind that a path stands for, if it does.
pub fn meaning(path: &str) -> (Option<&str>, Option<Kind>) {
    let parts: Vec<_> = path.split('/').collect();
    let (project, folders) = match &parts[..parts.len() - 1] {
        [top, project, rest @ ..] if top.eq_ignore_ascii_case("projects") => (Some(*project), rest),
        folders => (None, folders),
    };
    let kind = Kind::MEMORIES
        .iter()
        .find(|kind| folders.first().is_some_and(|it| it.eq_ignore_ascii_case(&kind.plural())));
    (project, kind.copied())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_can_neither_leave_its_folder_nor_be_a_device() {
        for (text, name) in [
            ("../../a/b", "a b"),
            ("CON", "_CON"),
            ("com1.x", "_com1.x"),
            ("a:b*[c]#?.", "a b c"),
            ("..", "_"),
            ("Zu\u{308}rich", "Zürich"),
        ] {
            assert_eq!(super::safe(text), name);
        }
    }
}
