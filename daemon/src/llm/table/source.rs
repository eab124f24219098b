//! Where a model's files come from: a folder, or a repository on the hub.

use std::fs::File;
use std::io::{ErrorKind, Read, Seek, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use memmap2::Mmap;
use reqwest::StatusCode;
use reqwest::blocking::Response;
use reqwest::header::RANGE;

use super::http;
use super::progress::Progress;

const DOWNLOAD_ATTEMPTS: usize = 5;

pub enum Source<'a> {
    Folder(&'a Path),
    Repository(&'a Hub<'a>, &'a str),
}

pub struct Hub<'a> {
    pub url: &'a str,
    /// Where downloads are held. The system's temporary folder is often in RAM.
    pub scratch: &'a Path,
}

impl Source<'_> {
    pub fn require(&self, name: &str) -> Result<Mmap> {
        self.fetch(name)?.with_context(|| match self {
            Self::Folder(folder) => format!("{} has no {name}", folder.display()),
            Self::Repository(hub, model) => format!("{model} at {} has no {name}", hub.url),
        })
    }

    /// A file's contents, or `None` if the model has no such file.
    pub fn fetch(&self, name: &str) -> Result<Option<Mmap>> {
        let file = match self {
            Self::Folder(folder) => match File::open(folder.join(name)) {
                Err(error) if error.kind() == ErrorKind::NotFound => None,
                opened => Some(
                    opened
                        .with_context(|| format!("cannot read {name} in {}", folder.display()))?,
                ),
            },
            Self::Repository(hub, model) => hub
                .download(model, name)
                .with_context(|| format!("cannot download {name} of {model} from {}", hub.url))?,
        };
        // SAFETY: a download has no name, so nothing can change it. A file of the user's that is
        // rewritten meanwhile can at worst end this process before it installs anything.
        #[allow(unsafe_code)]
        let map = file.map(|file| unsafe { Mmap::map(&file) }).transpose();
        map.with_context(|| format!("cannot read {name}"))
    }
}

impl Hub<'_> {
    /// Downloads into a file without a name, which vanishes however the process ends.
    fn download(&self, model: &str, name: &str) -> Result<Option<File>> {
        ensure!(is_model_name(model), "a model's name looks like OWNER/NAME");
        let base = self.url.trim_end_matches('/');
        let url = format!("{base}/{model}/resolve/main/{name}");
        let client = http::client(Duration::from_secs(120))?;
        let mut file = tempfile::tempfile_in(self.scratch)?;
        let mut progress = None;
        for _ in 0..DOWNLOAD_ATTEMPTS {
            let have = file.stream_position()?;
            let response = http::send(|| match have {
                0 => client.get(&url),
                _ => client.get(&url).header(RANGE, format!("bytes={have}-")),
            })?;
            match response.status() {
                StatusCode::PARTIAL_CONTENT => {}
                StatusCode::OK => {
                    file.set_len(0)?;
                    file.rewind()?;
                }
                StatusCode::NOT_FOUND => return Ok(None),
                status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
                    bail!("there is no such public model ({status})")
                }
                status => bail!("the server answered {status}"),
            }
            let progress = progress.get_or_insert_with(|| {
                let task = format!("Downloading {name} of {model}");
                Progress::bytes(&task, response.content_length())
            });
            if append_body(response, &mut file, progress)? {
                return Ok(Some(file));
            }
        }
        bail!("the connection broke {DOWNLOAD_ATTEMPTS} times")
    }
}

/// Returns whether the whole body came. A broken connection can be resumed; a full disk cannot.
fn append_body(mut body: Response, file: &mut File, progress: &mut Progress) -> Result<bool> {
    let mut buffer = vec![0; 1 << 16];
    loop {
        match body.read(&mut buffer) {
            Ok(0) => return Ok(true),
            Ok(length) => file.write_all(&buffer[..length])?,
            Err(_) => return Ok(false),
        }
        progress.reach(file.stream_position()?);
    }
}

fn is_model_name(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    let is_part = |part: &str| part.starts_with(|c| c != '.') && part.chars().all(is_allowed);
    name.split('/').count() <= 2 && name.split('/').all(is_part)
}
