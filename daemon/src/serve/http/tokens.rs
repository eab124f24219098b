//! Bearer tokens, and the codes that sign a browser in.

use std::fs;
use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use memd_proto::command::Token;
use memd_proto::home::write_atomically;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use serde::{Deserialize, Serialize};

use crate::model::Uid;

/// By this, redaction knows a token.
pub const PREFIX: &str = "memd_tok_";
const CODE_LIFE: Duration = Duration::from_secs(600);

/// What a token's holder may do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    pub name: String,
    /// `None` opens all.
    pub namespace: Option<String>,
    pub read_only: bool,
}

#[derive(Serialize, Deserialize)]
struct Issued {
    #[serde(flatten)]
    grant: Grant,
    token: String,
}

pub struct Tokens {
    file: PathBuf,
    /// Read when first needed, so that a damaged file stops nothing but HTTP.
    issued: Mutex<Option<Vec<Issued>>>,
    /// Each with the namespace that it opens on.
    codes: Mutex<Vec<(String, Instant, String)>>,
}

pub fn is_one(text: &str) -> bool {
    text.contains(PREFIX)
}

impl Tokens {
    pub fn new(file: PathBuf) -> Self {
        Self { file, issued: Mutex::default(), codes: Mutex::default() }
    }

    /// The same request gives the same token, until it is revoked.
    pub fn issue(&self, asked: Token) -> Result<String> {
        let namespace = asked.namespace.map(|name| name.trim().to_owned());
        ensure!(namespace.as_deref() != Some(""), "--namespace needs a name");
        let usual = namespace.as_ref().map_or("owner".into(), |name| format!("in-{name}"));
        let name = asked.name.unwrap_or(usual + if asked.read_only { "-reader" } else { "" });
        let (grant, mut issued) =
            (Grant { name, namespace, read_only: asked.read_only }, self.issued()?);
        match issued.iter().find(|it| it.grant.name == grant.name) {
            Some(known) if known.grant == grant => return Ok(known.token.clone()),
            Some(_) => bail!(
                "the token {:?} has other rights; revoke it, or choose another --name",
                grant.name
            ),
            None => {}
        }
        let token = format!("{PREFIX}{}", Uid::random());
        issued.push(Issued { grant, token: token.clone() });
        self.save(&issued).inspect_err(|_| drop(issued.pop())).map(|()| token)
    }

    pub fn revoke(&self, name: &str) -> Result<()> {
        let mut issued = self.issued()?;
        let at = issued.iter().position(|it| it.grant.name == name);
        issued.remove(
            at.with_context(|| format!("there is no token {name:?}; --list gives the names"))?,
        );
        self.save(&issued)
    }

    pub fn grants(&self) -> Result<Vec<Grant>> {
        Ok(self.issued()?.iter().map(|it| it.grant.clone()).collect())
    }

    pub fn grant_of(&self, token: &str) -> Result<Option<Grant>> {
        Ok(self.issued()?.iter().find(|it| is_same(&it.token, token)).map(|it| it.grant.clone()))
    }

    pub fn new_code(&self, namespace: &str) -> String {
        let (code, mut codes) = (Uid::random().to_string(), self.codes.lock());
        codes.retain(|(_, made, _)| made.elapsed() < CODE_LIFE);
        codes.push((code.clone(), Instant::now(), namespace.into()));
        code
    }

    /// Uses the code up, and returns its namespace.
    pub fn redeem(&self, code: &str) -> Option<String> {
        let mut codes = self.codes.lock();
        let at = codes
            .iter()
            .position(|(known, made, _)| is_same(known, code) && made.elapsed() < CODE_LIFE)?;
        Some(codes.remove(at).2)
    }

    fn issued(&self) -> Result<MappedMutexGuard<'_, Vec<Issued>>> {
        let mut issued = self.issued.lock();
        if issued.is_none() {
            let read = || match fs::read(&self.file) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
                bytes => anyhow::Ok(serde_json::from_slice(&bytes?)?),
            };
            *issued = Some(read().with_context(|| {
                format!("can't read {}; deleting it voids all tokens", self.file.display())
            })?);
        }
        Ok(MutexGuard::map(issued, Option::get_or_insert_default))
    }

    fn save(&self, issued: &[Issued]) -> Result<()> {
        write_atomically(&self.file, &serde_json::to_vec_pretty(issued)?)
    }
}

/// Hashes compare in constant time.
fn is_same(secret: &str, given: &str) -> bool {
    blake3::hash(secret.as_bytes()) == blake3::hash(given.as_bytes())
}
