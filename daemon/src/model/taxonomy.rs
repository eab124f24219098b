//! The closed lists of categories and relations, which are AGY's, and their aliases.

use super::Kind;

pub const GENERAL: &str = "general";
/// A fact that the user files here is pinned.
pub const PREFERENCES: &str = "preferences";
/// Global memories on these are searchable, but never injected inside a repository.
pub const PRIVATE: &[&str] = &["health", "finance", "insurance", "family"];

#[rustfmt::skip]
const FACT_CATEGORIES: &[&str] = &[
    "infra", "hardware", "software", "contacts", "family", "health", "fitness", "finance", "insurance", "travel",
    "home", "media", "music", "work", "dev", "preferences", "communication", "cloud", "security", "general",
];

#[rustfmt::skip]
const LEARNING_CATEGORIES: &[&str] = &[
    "workflow", "communication", "finance", "health", "shopping", "travel", "hardware", "safety", "architecture",
    "security", "automation", "general",
];

#[rustfmt::skip]
const TOPICS: &[&str] = &[
    "family", "health", "travel", "finance", "home", "dev", "infra", "insurance", "music", "work", "realestate",
    "trading", "general",
];

const CATEGORY_ALIASES: &[(&str, &[&str])] = &[
    (
        "infra",
        &["infrastructure", "system_architecture", "system_config", "admin", "config", "network"],
    ),
    ("contacts", &["contact", "kontakte"]),
    ("preferences", &["pref", "user", "preference", "rule"]),
    // A near miss of a private category must not fall to `general`, which is injected everywhere.
    (
        "finance",
        &[
            "pension",
            "trading",
            "finances",
            "financial",
            "money",
            "tax",
            "taxes",
            "finanzen",
            "insurance",
        ],
    ),
    ("health", &["medical", "medicine", "medication", "mental_health", "gesundheit"]),
    ("insurance", &["versicherung"]),
    ("family", &["familie", "relationships"]),
    ("home", &["stweg", "realestate"]),
    ("hardware", &["gear", "tesla"]),
    ("dev", &["devsecops", "ai"]),
    ("automation", &["dev.cron"]),
    ("software", &["ai_tools"]),
    ("architecture", &["ui_ux"]),
];

/// Each relation, its aliases, and the aliases that say it from the other end.
/// AGY's `prescribed_by`, `secures` and `communicates_with` mean something
/// else than their targets there, so they fall to `related_to` here.
const RELATIONS: &[(&str, &[&str], &[&str])] = &[
    ("hosted_on", &["hosted_at"], &["hosts"]),
    ("runs_on", &["runs_in", "executed_on", "deployed_on", "installed_on"], &[]),
    ("depends_on", &[], &[]),
    ("part_of", &["belongs_to"], &["contains", "includes", "has_part"]),
    ("member_of", &["is_member_of"], &[]),
    ("owned_by", &[], &["owns"]),
    ("managed_by", &[], &["administers", "manages"]),
    ("monitors", &[], &["monitored_by"]),
    ("treats", &[], &["treated_by"]),
    ("prescribed_for", &[], &[]),
    ("insured_by", &["insured_at"], &[]),
    ("finances", &[], &[]),
    ("communicates_via", &[], &[]),
    ("located_at", &["resides_in", "situated_at"], &[]),
    ("uses", &[], &[]),
    ("stores", &[], &["stored_in"]),
    ("connects_to", &["integrates_with", "interfaces_with", "synced_with", "syncs_to"], &[]),
    ("related_to", &[], &[]),
    ("maintains", &[], &[]),
    ("created_by", &[], &[]),
    ("delivers_to", &[], &[]),
    ("advises", &[], &["consults"]),
    ("works_at", &[], &[]),
    ("lives_at", &[], &[]),
    ("travels_to", &[], &[]),
    ("subscribed_to", &["subscribed"], &[]),
];

pub fn categories(kind: Kind) -> &'static [&'static str] {
    match kind {
        Kind::Episode => TOPICS,
        Kind::Learning => LEARNING_CATEGORIES,
        _ => FACT_CATEGORIES,
    }
}

/// The category of this kind that the word names, if there is one.
pub fn category(kind: Kind, word: &str) -> Option<&'static str> {
    let word = word.trim().to_lowercase();
    let known = |name: &str| categories(kind).iter().copied().find(|&category| category == name);
    let alias = CATEGORY_ALIASES.iter().find(|(_, aliases)| aliases.contains(&word.as_str()));
    known(&word).or_else(|| known(alias?.0))
}

pub fn is_private(category: &str) -> bool {
    PRIVATE.contains(&category) || category == "trading"
}

pub fn is_protected(category: &str) -> bool {
    is_private(category) && category != "family"
}

pub fn relations() -> impl Iterator<Item = &'static str> {
    RELATIONS.iter().map(|&(name, ..)| name)
}

/// The relation that the words name, and whether the link's ends must swap.
pub fn relation(words: &str) -> (&'static str, bool) {
    let word = words.trim().to_lowercase().replace([' ', '-'], "_");
    let word = word.as_str();
    let named = RELATIONS.iter().find(|(name, same, swapped)| {
        *name == word || same.contains(&word) || swapped.contains(&word)
    });
    named.map_or(("related_to", false), |(name, _, swapped)| (name, swapped.contains(&word)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn aliases_apply_only_where_their_target_exists() {
        assert_eq!(category(Kind::Fact, " Rule"), Some(PREFERENCES));
        assert_eq!(category(Kind::Episode, "trading"), Some("trading"));
        assert_eq!(category(Kind::Fact, "trading"), Some("finance"));
        assert_eq!(category(Kind::Learning, "pref"), None);
    }

    #[test]
    fn relations_are_normalised() {
        assert_eq!(relations().count(), 26);
        assert_eq!(relation("Runs-In"), ("runs_on", false));
        assert_eq!(relation("monitored by"), ("monitors", true));
        assert_eq!(relation("renewed_after"), ("related_to", false));
    }
}
