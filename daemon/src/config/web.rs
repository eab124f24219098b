//! The settings of the HTTP doors.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::num::NonZeroU32;

use anyhow::{Context, Result, anyhow, ensure};
use memd_proto::command::ProxySettings;
use serde::Deserialize;

use super::services::{Secret, web_address};
use super::{Between, Recall};

/// agent-cli's usual recency weight, which stands for ours.
const USUAL_RECENCY: f32 = 0.2;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema, serde::Serialize))]
#[serde(default, deny_unknown_fields)]
pub struct Http {
    /// Of the dashboard and REST.
    pub port: u16,
    /// Where it listens.
    pub address: IpAddr,
    /// The names by which clients reach either port, beside `localhost`.
    pub hosts: Vec<String>,
}

impl Default for Http {
    fn default() -> Self {
        Self { port: 8085, address: Ipv4Addr::LOCALHOST.into(), hosts: Vec::new() }
    }
}

/// The proxy's settings, checked.
#[derive(Debug)]
pub struct Proxy {
    pub address: SocketAddr,
    pub base_url: String,
    pub key: Option<Secret>,
    pub top_k: u32,
    pub max_entries: Option<NonZeroU32>,
    pub distils: bool,
    pub fits_context: bool,
    pub cache_ms: i64,
    mmr_lambda: Option<f64>,
    recency_weight: Option<f64>,
    score_threshold: Option<f64>,
}

impl Proxy {
    pub fn new(settings: &ProxySettings) -> Result<Self> {
        let ProxySettings { mmr_lambda, recency_weight, score_threshold, .. } = *settings;
        for (name, share) in [
            ("mmr_lambda", mmr_lambda),
            ("recency_weight", recency_weight),
            ("score_threshold", score_threshold),
        ] {
            ensure!(
                share.is_none_or(|it| (0.0..=1.0).contains(&it)),
                "`{name}` must be a number from 0 to 1"
            );
        }
        let key = Secret::of(settings.openai_api_key.clone(), settings.openai_api_key_file.clone());
        let base_url = settings
            .openai_base_url
            .as_deref()
            .or(key.is_some().then_some("https://api.openai.com/v1"));
        let base_url = base_url.context("name the model's endpoint with `openai_base_url` (--openai-base-url), or give OpenAI's key")?;
        let host = match settings.host.as_deref() {
            None | Some("localhost") => Ipv4Addr::LOCALHOST.into(),
            Some(host) => host.parse().ok().context("`host` must be an IP address")?,
        };
        Ok(Self {
            address: SocketAddr::new(host, settings.port.unwrap_or(8100)),
            base_url: web_address(base_url)
                .map_err(|cause| anyhow!(cause.replace("base_url", "openai_base_url")))?,
            key,
            top_k: settings.default_top_k.unwrap_or(5),
            max_entries: settings.max_entries.and_then(NonZeroU32::new),
            distils: settings.summarization.unwrap_or(true),
            fits_context: settings.fit_context.unwrap_or(false),
            cache_ms: i64::from(settings.cache_seconds.unwrap_or(0)) * 1000,
            mmr_lambda,
            recency_weight,
            score_threshold,
        })
    }

    /// The usual settings, overridden by the proxy's, and those by a request's.
    pub fn recall(
        &self,
        usual: Recall,
        top_k: Option<f64>,
        recency_weight: Option<f64>,
        threshold: Option<f64>,
    ) -> Recall {
        let share = |number: f64| number.clamp(0.0, 1.0) as f32;
        Recall {
            top_k: top_k.map_or(self.top_k, |it| it as u32).min(100),
            mmr_lambda: self.mmr_lambda.map_or(usual.mmr_lambda, |it| Between(share(it))),
            threshold: threshold
                .or(self.score_threshold)
                .map_or(usual.threshold, |it| Between(share(it))),
            recency_weight: recency_weight
                .or(self.recency_weight)
                .map_or(usual.recency_weight, |it| Between(share(it) / USUAL_RECENCY)),
            ..usual
        }
    }

    /// With the defaults filled in, and without the key.
    pub fn in_force(&self, usual: Recall) -> ProxySettings {
        let recall = self.recall(usual, None, None, None);
        let rounded = |number: f32| Some((f64::from(number) * 1000.0).round() / 1000.0);
        ProxySettings {
            openai_base_url: Some(memd_proto::redact::redact(&self.base_url).into_owned()),
            openai_api_key: self.key.as_ref().map(|_| "(set)".into()),
            openai_api_key_file: None,
            host: Some(self.address.ip().to_string()),
            port: Some(self.address.port()),
            default_top_k: Some(self.top_k),
            max_entries: self.max_entries.map(NonZeroU32::get),
            mmr_lambda: rounded(recall.mmr_lambda.0),
            recency_weight: rounded(recall.recency_weight.0 * USUAL_RECENCY),
            score_threshold: rounded(recall.threshold.0),
            summarization: Some(self.distils),
            fit_context: Some(self.fits_context),
            cache_seconds: Some((self.cache_ms / 1000) as u32),
        }
    }
}
