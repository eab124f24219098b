//! Measures recall, latency and memory through the real binaries, beside `/bin/true` and FTS5.
//!
//!     cargo bench --bench measure -- DATA_FOLDER [--vectors FILE] [--sizes 1000,10000] [--only PART]

mod corpus;
mod daemon;
mod everything;
mod files;
mod fts5;
mod load;
mod quality;
#[path = "../sets.rs"]
mod sets;
mod speed;
mod web;

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
struct Arguments {
    /// The folder with locomo/, longmemeval/ and xquad/
    data: PathBuf,
    /// A table that `memctl model install` has built; everything is then measured with it too
    #[arg(long)]
    vectors: Option<PathBuf>,
    /// Records in the stores that are timed
    #[arg(long, value_delimiter = ',', default_value = "0,1000,10000,100000")]
    sizes: Vec<usize>,
    #[arg(long, value_parser = ["recall", "speed", "web", "files", "load", "everything"])]
    only: Option<String>,
    /// Passed by cargo
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let sets = sets::load(&arguments.data)?;
    let tables: Vec<_> = [None].into_iter().chain(arguments.vectors.as_deref().map(Some)).collect();
    let is_wanted = |part| arguments.only.as_deref().is_none_or(|only| only == part);
    if is_wanted("recall") {
        quality::report(&sets, &tables)?;
    }
    if is_wanted("speed") {
        speed::report(&sets, &tables, &arguments.sizes)?;
    }
    if is_wanted("web") {
        web::report(&sets, &tables)?;
    }
    if is_wanted("files") {
        files::report(&sets)?;
    }
    if is_wanted("load") {
        load::report(&sets, arguments.vectors.as_deref())?;
    }
    if is_wanted("everything") {
        everything::report(&sets, arguments.vectors.as_deref())?;
    }
    Ok(())
}
