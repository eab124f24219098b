//! The arguments of the commands that add memories and links.

use bincode::{Decode, Encode};
use clap::Args;

use super::{Input, UnusedStoreFlags};

#[derive(Debug, Default, Args, Encode, Decode)]
#[command(group = clap::ArgGroup::new("source").required(true).multiple(true))]
pub struct Add {
    /// One fact an argument
    #[arg(group = "source", value_name = "TEXT")]
    pub texts: Vec<String>,
    /// One fact a line or JSON item; - reads stdin
    #[arg(short, long, group = "source")]
    pub file: Option<Input>,
    /// A name for the fact; adding under it again updates the fact
    #[arg(long, requires = "fact")]
    pub id: Option<String>,
    /// The fact's text
    #[arg(long, group = "source", conflicts_with_all = ["texts", "file"], allow_hyphen_values = true)]
    pub fact: Option<String>,
    /// Such as infra, dev or health; `preferences` also pins
    #[arg(long)]
    pub category: Option<String>,
    /// A project, by name, in place of the folder's; a new name makes one
    #[arg(short, long, value_name = "NAME", alias = "project")]
    pub conversation_id: Option<String>,
    /// Print nothing
    #[arg(short, long)]
    pub quiet: bool,
    #[command(flatten)]
    pub filing: Filing,
    #[command(flatten)]
    pub unused: UnusedStoreFlags,
}

#[derive(Debug, Args, Encode, Decode)]
pub struct AddEpisode {
    /// A name for the episode; adding under it again updates the episode
    #[arg(long)]
    pub id: String,
    /// Such as travel, work or home
    #[arg(long)]
    pub topic: String,
    /// A few words that name it
    #[arg(long)]
    pub title: String,
    /// What happened
    #[arg(long, allow_hyphen_values = true)]
    pub narrative: String,
    /// When it happened
    #[arg(long, default_value = "", hide_default_value = true)]
    pub period: String,
    /// active, cooling, historic or resolved
    #[arg(long, default_value = "active")]
    pub status: String,
    /// Who and what took part
    #[arg(long, default_value = "", hide_default_value = true)]
    pub entities: String,
    /// What you think of it
    #[arg(long, default_value = "", hide_default_value = true)]
    pub stance: String,
    #[command(flatten)]
    pub filing: Filing,
}

#[derive(Debug, Args, Encode, Decode)]
pub struct AddLearning {
    /// A name for the learning; adding under it again updates the learning
    #[arg(long)]
    pub id: String,
    /// The lesson
    #[arg(long, allow_hyphen_values = true)]
    pub insight: String,
    /// Such as workflow, safety or automation
    #[arg(long)]
    pub category: Option<String>,
    /// Where it applies
    #[arg(long, default_value = "", hide_default_value = true)]
    pub context: String,
    #[command(flatten)]
    pub filing: Filing,
}

#[derive(Clone, Debug, Default, Args, Encode, Decode)]
pub struct Filing {
    /// More words to find it by
    #[arg(long, default_value = "", hide_default_value = true)]
    pub keywords: String,
    /// What it is about; with an LLM, a subject with three memories gets a page
    #[arg(long)]
    pub subject: Option<String>,
    /// Make it visible everywhere, not only in this repository
    #[arg(long)]
    pub global: bool,
    /// Store it even if it looks like a secret
    #[arg(long)]
    pub keep_secret: bool,
}

#[derive(Debug, Args, Encode, Decode)]
pub struct Ends {
    /// A memory's name or id, or a name that no memory has yet
    #[arg(long)]
    pub source: String,
    /// Likewise, the other end
    #[arg(long)]
    pub target: String,
}

#[derive(Debug, Args, Encode, Decode)]
pub struct Link {
    #[command(flatten)]
    pub ends: Ends,
    /// Such as runs_on, depends_on or part_of
    #[arg(long)]
    pub relation: String,
}

#[derive(Debug, Args, Encode, Decode)]
pub struct Unlink {
    #[command(flatten)]
    pub ends: Ends,
    /// Without it, every link between the two goes, in both directions
    #[arg(long)]
    pub relation: Option<String>,
}
