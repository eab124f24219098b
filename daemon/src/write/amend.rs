//! Changing a memory's fields by hand, from the dashboard or from its file.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail};
use memd_proto::redact::{Redacted, broken_rule};

use super::{Batch, Saved};
use crate::model::{Age, Memory, Moment, Origin, taxonomy};

/// By name, as they were typed.
pub type Fields = BTreeMap<String, String>;

impl Batch<'_> {
    /// Sets the fields that are given: its kind's own, `text`, `name`, `category`, `keywords`, `subject`, `pinned`, `status` and `date`.
    pub fn amend(&self, old: &Memory, fields: &Fields) -> Result<Saved> {
        let (mut new, mut details) = (old.clone(), serde_json::to_value(&old.details)?);
        let typed = |name: &str| fields.get(name).map(|text| Redacted::trusted(text.trim().into()));
        let optional =
            |name: &str, old: Option<Redacted>| typed(name).or(old).filter(|text| !text.is_empty());
        for (label, _) in old.details.all_fields() {
            typed(label).inspect(|text| details[label] = text.to_string().into());
        }
        (new.text, new.details) =
            (typed("text").unwrap_or(new.text), serde_json::from_value(details)?);
        if !new.says_the_same_as(old) {
            (new.origin, new.confidence, new.time, new.since) = (Origin::User, 1.0, self.now, None);
            (new.evidence, new.is_outdated, new.machine) = (Vec::new(), false, self.machine.into());
        }
        (new.name, new.subject) = (optional("name", new.name), optional("subject", new.subject));
        new.keywords = typed("keywords").unwrap_or(new.keywords);
        let filled = |name: &str| {
            typed(name).filter(|text| !text.is_empty()).map(|text| text.to_lowercase())
        };
        if let Some(word) = typed("category") {
            let choices = || {
                format!("`category` must be one of {}", taxonomy::categories(old.kind()).join(", "))
            };
            let known = if word.is_empty() {
                Some(taxonomy::GENERAL)
            } else {
                taxonomy::category(old.kind(), &word)
            };
            new.category = known.with_context(choices)?.into();
            new.pinned |= new.category == taxonomy::PREFERENCES && old.category != new.category;
        }
        match filled("pinned").as_deref() {
            Some("true" | "yes" | "on" | "1") => new.pinned = true,
            Some("false" | "no" | "off" | "0") => new.pinned = false,
            Some(_) => bail!("`pinned` must be true or false"),
            None => new.pinned &= !fields.contains_key("pinned"),
        }
        if let Some(status) = filled("status") {
            new.age = Age::parse(&status)
                .context("`status` must be active, cooling, historic or resolved")?;
        }
        if let Some(date) = typed("date").filter(|date| !date.is_empty()) {
            let time = Moment::parse(&date, &self.clock.zone)
                .map_err(|cause| anyhow!("`date`: {cause}"))?;
            if time.date() != old.time.date() {
                (new.time, new.since) = (time, new.since.filter(|&since| since < time));
            }
        }

        let broken = new.searchable_texts().chain(&new.subject).find_map(|text| broken_rule(text));
        if let Some(rule) = broken.filter(|_| !old.keeps_secret) {
            bail!("this looks like a secret (rule: {rule}), so nothing was changed");
        }
        self.store.lift_tombstones(new.fingerprint())?;
        let saved = self.save_memory(&new)?;
        self.check_name(new.uid).map(|()| saved)
    }
}
