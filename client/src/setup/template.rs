//! A host's template in `hooks/`: where it keeps its files, and what goes into them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use include_dir::{Dir, File, include_dir};
use memd_proto::home::{expand_home, path_variable, user_home};
use serde::Deserialize;
use serde_json::{Map, Value};

static HOOKS: Dir = include_dir!("$CARGO_MANIFEST_DIR/../hooks");

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Template {
    #[serde(skip)]
    pub name: &'static str,
    pub title: String,
    alias: Option<String>,
    pub program: Option<String>,
    folder: Choices,
    /// What the host leaves in its folder, where another program has a folder of that name.
    #[serde(default)]
    sign: PathBuf,
    /// The folder of its transcripts, if they can be read.
    transcripts: Option<PathBuf>,
    /// What the user must do before the host runs new hooks.
    pub approval: Option<String>,
    pub files: Vec<Placement>,
    outage: Outage,
}

/// The first path whose `$VARIABLE` is set or that exists, else the last.
#[derive(Deserialize)]
pub struct Choices(Vec<String>);

#[derive(Deserialize)]
pub struct Placement {
    pub part: Part,
    pub path: Choices,
    /// By JSON pointer: the value that turns our hooks off, or the name that a list there must have.
    #[serde(default)]
    pub off_when: Map<String, Value>,
    #[serde(flatten)]
    pub content: Content,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Part {
    Hooks,
    Tools,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Content {
    /// Settings to merge into the user's.
    Merge(Value),
    /// A file in `hooks/plugins/`.
    Copy(PathBuf),
}

/// How a hook warns the user when there is no daemon to word its answer.
#[derive(Deserialize)]
struct Outage {
    when: Map<String, Value>,
    answer: Value,
}

impl Template {
    pub fn all() -> Vec<Self> {
        HOOKS.files().filter_map(Self::read).collect()
    }

    pub fn named(name: &str) -> Option<Self> {
        let name = name.to_lowercase();
        Self::all().into_iter().find(|host| host.name == name || host.alias.as_ref() == Some(&name))
    }

    fn read(file: &'static File) -> Option<Self> {
        let name = file.path().to_str()?.strip_suffix(".json")?;
        Some(Self { name, ..serde_json::from_slice(file.contents()).expect("templates are valid") })
    }

    pub fn folder(&self) -> Result<PathBuf> {
        self.folder.choose(&user_home()?)
    }

    pub fn transcripts(&self) -> Option<PathBuf> {
        Some(self.folder().ok()?.join(self.transcripts.as_ref()?))
    }

    pub fn is_installed(&self) -> bool {
        self.folder().is_ok_and(|folder| folder.join(&self.sign).exists())
            || self.program.as_ref().is_some_and(|program| which::which(program).is_ok())
    }

    /// `None` if this event is not one on which to warn.
    pub fn outage_answer(&self, payload: &Value, warning: &str) -> Option<String> {
        let Outage { when, answer } = &self.outage;
        let is_due = when.iter().all(|(key, value)| payload[key] == *value);
        is_due.then(|| filled(&answer.to_string(), &[("warning", warning)]))
    }
}

impl Choices {
    pub fn choose(&self, base: &Path) -> Result<PathBuf> {
        let mut last = None;
        for choice in &self.0 {
            if let Some(variable) = choice.strip_prefix('$') {
                let (name, rest) = variable.split_once('/').unwrap_or((variable, ""));
                if let Some(value) = path_variable(name) {
                    let path = std::path::absolute(expand_home(&value))?.join(rest);
                    return Ok(path.components().collect());
                }
            } else if last.insert(base.join(expand_home(choice.as_ref()))).exists() {
                break;
            }
        }
        last.context("the template gives no path")
    }
}

pub fn plugin_source(path: &Path) -> Result<&'static str> {
    let file = HOOKS.get_file(Path::new("plugins").join(path));
    file.and_then(File::contents_utf8).context("the template names no plugin")
}

/// Fills in each `{{name}}`. They stand inside string literals, where JSON's escapes suit every plugin's language.
pub fn filled(text: &str, values: &[(&str, &str)]) -> String {
    values.iter().fold(text.into(), |text, (name, value)| {
        let literal = Value::from(*value).to_string();
        text.replace(&format!("{{{{{name}}}}}"), &literal[1..literal.len() - 1])
    })
}
