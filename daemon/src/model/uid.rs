use std::fmt;

use serde::{Deserialize, Serialize};

/// A globally unique id.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Uid(pub [u8; 16]);

impl Uid {
    const SHORT_DIGITS: usize = 10;
    /// Fewer digits would make words such as "cafe" look like ids.
    const MIN_PREFIX_DIGITS: usize = 6;

    pub fn random() -> Self {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).expect("the system has a random source");
        Self(bytes)
    }

    /// The same parts give the same uid on every machine and in every release.
    pub fn derived(parts: &[&str]) -> Self {
        let mut hasher = blake3::Hasher::new();
        for part in parts {
            hasher.update(&(part.len() as u64).to_le_bytes()).update(part.as_bytes());
        }
        let mut bytes = [0; 16];
        hasher.finalize_xof().fill(&mut bytes);
        Self(bytes)
    }

    pub fn short(self) -> String {
        let mut digits = self.to_string();
        digits.truncate(Self::SHORT_DIGITS);
        digits
    }

    /// The first and last uid that start with these hex digits.
    pub fn range_of_prefix(prefix: &str) -> Option<(Self, Self)> {
        let padded = |digit: &str| {
            Self::try_from(format!("{prefix}{}", digit.repeat(32usize.checked_sub(prefix.len())?)))
                .ok()
        };
        padded("0").zip(padded("f")).filter(|_| prefix.len() >= Self::MIN_PREFIX_DIGITS)
    }
}

impl fmt::Display for Uid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}

impl fmt::Debug for Uid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl From<Uid> for String {
    fn from(uid: Uid) -> Self {
        uid.to_string()
    }
}

impl TryFrom<String> for Uid {
    type Error = &'static str;

    fn try_from(digits: String) -> Result<Self, Self::Error> {
        let number = u128::from_str_radix(&digits, 16).ok().filter(|_| digits.len() == 32);
        number.map(|number| Self(number.to_be_bytes())).ok_or("a uid is 32 hex digits")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parts_boundaries_count() {
        assert_ne!(Uid::derived(&["ab", "c"]), Uid::derived(&["a", "bc"]));
    }
}
