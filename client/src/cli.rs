//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Parser, Subcommand};
use memd_proto::command::{Command, DEFAULT_LIMIT, Prefetch, Search};

use crate::{model, setup};

/// Long-term memory for AI agents
#[derive(Parser)]
#[command(
    name = "memctl",
    version,
    disable_version_flag = true,
    after_help = "Start with `memctl setup`. `memctl help COMMAND` shows an example."
)]
pub struct Cli {
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Print the version
    #[arg(short = 'V', short_alias = 'v', long, action = clap::ArgAction::Version)]
    version: (),
    #[command(subcommand)]
    pub task: Task,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Task {
    /// Wire memd into your agents and systemd
    #[command(after_help = "Examples:\n  memctl setup\n  memctl setup claude-code --llm claude")]
    Setup(setup::Options),
    #[command(flatten)]
    Daemon(Command),
    /// Install or remove word vectors, which let recall go by meaning
    #[command(subcommand, after_help = "Example:\n  memctl model install")]
    Model(model::Task),
    /// Serve the memory tools to an agent, by MCP on stdin and stdout
    #[command(after_help = "Example:\n  memctl mcp")]
    Mcp,
    /// Print a shell's completion script
    #[command(
        after_help = "Example:\n  memctl completions bash > ~/.local/share/bash-completion/completions/memctl"
    )]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Write the man pages
    #[command(after_help = "Example:\n  memctl man ~/.local/share/man/man1")]
    Man {
        /// Where they go
        folder: PathBuf,
    },
    /// Answer an agent's hook, whose payload is on stdin; always exits 0
    #[command(after_help = "Example:\n  memctl hook claude-code < payload.json")]
    Hook {
        /// The agent, as `memctl setup` names it
        host: OsString,
        /// The event, for a host whose payload does not name it
        event: Option<OsString>,
    },
}

impl Cli {
    pub fn read(arguments: Vec<OsString>) -> Self {
        Self::plain_query(&arguments)
            .unwrap_or_else(|| Self::parse_from(with_dashed_text_shielded(arguments)))
    }

    /// Setting clap up takes as long as the query, so the commonest two command lines go without it.
    fn plain_query(arguments: &[OsString]) -> Option<Self> {
        let words: Vec<_> = arguments
            .iter()
            .skip(1)
            .filter(|word| *word != "--json")
            .map(|word| word.to_str())
            .collect::<Option<_>>()?;
        let (&name, query) = words.split_first().filter(|(_, query)| {
            !query.is_empty() && !query.iter().any(|word| word.starts_with('-'))
        })?;
        let query = query.iter().map(|&word| word.into()).collect();
        let command = match name {
            "prefetch" => Command::Prefetch(Prefetch { query, ..Prefetch::default() }),
            "search" => {
                Command::Search(Search { query, limit: DEFAULT_LIMIT, ..Search::default() })
            }
            _ => return None,
        };
        Some(Self {
            json: words.len() + 1 < arguments.len(),
            version: (),
            task: Task::Daemon(command),
        })
    }
}

/// Text may start with a dash: `add "-5 degrees is cold"`, `search foo -bar`. A space before it hides it from clap.
fn with_dashed_text_shielded(mut arguments: Vec<OsString>) -> Vec<OsString> {
    let is_query = arguments.iter().take(3).any(|word| word == "search" || word == "prefetch");
    for argument in &mut arguments {
        let Some(text) = argument.to_str().filter(|text| text.starts_with('-')) else { continue };
        let is_sentence =
            text.split('=').next().is_some_and(|start| start.contains(char::is_whitespace));
        if is_sentence || is_query && text.len() > 2 && !text.starts_with("--") {
            *argument = format!(" {text}").into();
        }
    }
    arguments
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn the_shortcut_agrees_with_clap() {
        let described = |cli: Cli| match cli.task {
            Task::Daemon(command) => format!("{} {command:?}", cli.json),
            _ => String::new(),
        };
        for line in ["memctl search a b", "memctl --json prefetch a", "memctl prefetch a --json b"]
        {
            let words: Vec<OsString> = line.split(' ').map(Into::into).collect();
            assert_eq!(
                described(Cli::plain_query(&words).unwrap()),
                described(Cli::parse_from(words))
            );
        }
    }

    #[test]
    fn every_command_has_an_example_that_parses() {
        let mut cli = Cli::command();
        cli.build();
        for command in cli.get_subcommands().filter(|command| command.get_name() != "help") {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let examples: Vec<_> = help.lines().skip(1).collect();
            assert!(!examples.is_empty(), "{} has no example", command.get_name());
            for example in examples {
                let words = shlex::split(example.split(['<', '>']).next().unwrap()).unwrap();
                assert!(Cli::try_parse_from(words).is_ok(), "{example}");
            }
        }
    }
}
