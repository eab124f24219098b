//! The links in the chain that only the daemon can check.

use std::time::Duration;

use anyhow::Result;
use memd_proto::host::Wiring;
use memd_proto::message::{Caller, Check};
use tracing::warn;

use super::Engine;
use crate::config::{Llm, Provider};
use crate::model::DAY_MS;
use crate::store::damage;
use crate::upkeep::recovery;

/// Beside the room for a snapshot.
const LEAST_FREE_BYTES: u64 = 100 << 20;

impl Engine {
    pub async fn checks(&self, caller: &Caller) -> Result<Vec<Check>> {
        let (config, mut checks) =
            (self.config(), vec![self.check_store().await, self.check_disk()]);
        let status = match self.status(caller).await {
            Ok(status) => status,
            Err(error) => {
                return Ok([vec![Check::new("daemon", Err(format!("{error:#}")))], checks].concat());
            }
        };
        checks.insert(
            0,
            Check::new("daemon", Ok(format!("memd {}, pid {}", status.version, status.pid))),
        );
        for wiring in Wiring::read_all(&self.home.wirings()) {
            let latest = self.reader.lock().latest_transcript(&wiring.host, false)?;
            let when = latest.map(|it| {
                format!(
                    "last on {}",
                    self.clock.at(it.last_hook_ms).local().strftime("%Y-%m-%d at %H:%M")
                )
            });
            checks.push(Check::new(
                &format!("{} capture", wiring.host),
                Ok(when.unwrap_or("no conversation yet".into())),
            ));
        }
        let llm = match config.llm(&caller.namespace) {
            Some(llm) => check_llm(llm).await,
            None => {
                Ok("none is chosen, so no turn is distilled; `memctl setup --llm` chooses one"
                    .into())
            }
        };
        let failing = self.reader.lock().longest_failure()?.filter(|_| status.llm.is_some());
        let llm = llm.and_then(|found| match failing {
            Some((since_ms, cause)) => Err(format!(
                "failing since {}: {cause}; `memctl flush` tries again",
                self.clock.at(since_ms).date()
            )),
            None => Ok(found),
        });
        checks.push(Check::new("LLM", llm));

        let waiting = status.llm_error.map(|cause| format!(": {cause}")).unwrap_or_default();
        let queue = format!("{} turn(s) wait{waiting}", status.pending_turns);
        let oldest_ms = self
            .writer
            .run(|desk| Ok(desk.store.waiting()?.iter().map(|it| it.first_queued_ms).min()))
            .await?;
        let is_stalled = status.next_pass.is_some()
            && oldest_ms.is_some_and(|ms| self.clock.now_ms() - ms > 2 * DAY_MS);
        checks.push(Check::new(
            "queue",
            if is_stalled {
                Err(format!("{queue}; some for days. Mend the LLM, or raise distil.daily_tokens"))
            } else {
                Ok(queue)
            },
        ));
        if config.telegram(&caller.namespace).is_some_and(|telegram| telegram.token.is_none()) {
            checks.push(Check::new(
                "Telegram",
                Err(format!(
                    "no message is sent: set telegram.bot_token in {}",
                    status.config.display()
                )),
            ));
        }
        checks
            .extend(status.warnings.into_iter().map(|warning| Check::new("warning", Err(warning))));
        Ok(checks)
    }

    /// Returns once the store has proved damaged. The daemon must then end, for the next one to recover.
    pub async fn until_damaged(&self) -> String {
        loop {
            damage::DOUBT.notified().await;
            match self.find_damage().await {
                Ok(Some(damage)) => return damage,
                Ok(None) => {}
                Err(error) => warn!(cause = format!("{error:#}"), "the store was not checked"),
            }
        }
    }

    async fn find_damage(&self) -> Result<Option<String>> {
        let folders = self.folders.clone();
        let find = move || {
            let Some(damage) = damage::of_file(&folders.store())? else { return Ok(None) };
            recovery::condemn(&folders, &damage)?;
            let snapshot = recovery::latest_sound_snapshot(&folders);
            let snapshot = snapshot.map(|it| format!("the snapshot {} and ", it.name));
            Ok(Some(format!(
                "{} is damaged ({damage}). The next command sets it aside, and fills a new store from {}what is left of it",
                folders.store().display(),
                snapshot.unwrap_or_default()
            )))
        };
        tokio::task::spawn_blocking(find).await?
    }

    async fn check_store(&self) -> Check {
        let outcome = match self.find_damage().await {
            Ok(None) => Ok(format!("{} is sound", self.folders.store().display())),
            Ok(Some(damage)) => {
                damage::DOUBT.notify_one();
                Err(damage)
            }
            Err(error) => Err(format!("{error:#}")),
        };
        Check::new("store", outcome)
    }

    fn check_disk(&self) -> Check {
        let needed =
            self.folders.store().metadata().map_or(0, |file| file.len()) + LEAST_FREE_BYTES;
        let outcome = match rustix::fs::statvfs(&self.folders.data)
            .map(|disk| disk.f_bavail * disk.f_frsize)
        {
            Ok(free) if free >= needed => Ok(format!("{} MB free", free / 1_000_000)),
            Ok(free) => Err(format!(
                "only {} MB are free in {}: free {} MB, for a snapshot",
                free / 1_000_000,
                self.folders.data.display(),
                (needed - free).div_ceil(1_000_000)
            )),
            Err(error) => Err(format!("can't look at {}: {error}", self.folders.data.display())),
        };
        Check::new("disk", outcome)
    }
}

/// Without spending a token.
async fn check_llm(llm: &Llm) -> Result<String, String> {
    let place = llm.destination();
    match &llm.provider {
        Provider::Agent(agent)
            if agent
                .path
                .as_ref()
                .is_some_and(|path| path.components().count() > 1 && !path.is_file()) =>
        {
            Err(format!("`{place}` is no longer where it was: run `memctl setup --llm {place}`"))
        }
        Provider::Agent(_) => Ok(format!("through `{place}`")),
        Provider::Endpoint(endpoint) => {
            endpoint
                .key
                .as_ref()
                .map(|key| key.read())
                .transpose()
                .map_err(|error| format!("{error:#}: mend llm.api_key_file"))?;
            let url = reqwest::Url::parse(&endpoint.base_url)
                .map_err(|error| format!("llm.base_url: {error}"))?;
            let address = format!(
                "{}:{}",
                url.host_str().unwrap_or_default(),
                url.port_or_known_default().unwrap_or_default()
            );
            match tokio::time::timeout(
                Duration::from_secs(5),
                tokio::net::TcpStream::connect(address),
            )
            .await
            {
                Ok(Ok(_)) => Ok(format!("{place} takes connections")),
                _ => Err(format!("can't reach {place}: start that server, or mend llm.base_url")),
            }
        }
    }
}
