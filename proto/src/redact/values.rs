//! Telling a secret from the other things that follow the word "password" or "key".

/// Not a variable, a template or a mask standing in for the value.
pub fn is_literal(value: &str) -> bool {
    let is_variable = value.strip_prefix('$').is_some_and(|name| {
        name.starts_with(['{', '(']) || name.bytes().all(|b| b.is_ascii_uppercase() || b == b'_')
    });
    let is_template = value.starts_with(['<', '{']) && value.ends_with(['>', '}']);
    !is_variable && !is_template && !value.bytes().all(|b| b"*xX.".contains(&b))
}

/// A call, a lookup, a type, a path or an address: where a secret comes from, not the secret.
pub fn is_code(value: &str) -> bool {
    let name = value.split(['(', '[', '<']).next().unwrap_or(value);
    let is_call = name.len() < value.len()
        && !name.is_empty()
        && is_wordy(name)
        && !name.contains(|c: char| c.is_ascii_digit());
    let is_member = value.contains('.') && is_wordy(value);
    let is_path = ["/", "./", "~/"].iter().any(|start| value.starts_with(start)) && is_wordy(value);
    is_call || is_member || is_path || value.starts_with("http") && value.contains("://")
}

/// Words and small numbers, however they are joined: `my-app-cert-2024`, `self.tokenizer_v2`, `SHA-256`.
pub fn is_wordy(value: &str) -> bool {
    let is_word = |part: &str| {
        let letters = part.trim_end_matches(|c: char| c.is_ascii_digit());
        let humps = letters.chars().skip(1).filter(|c| c.is_uppercase()).count();
        let is_spelt =
            humps * 4 <= letters.len() || humps + 1 == letters.len() && letters.len() <= 12;
        letters.chars().all(char::is_alphabetic)
            && is_spelt
            && letters.len() <= 24
            && part.len() - letters.len() <= 4
    };
    value.split(['-', '_', '.', '/', ':', '&', '*', '~']).all(is_word)
}

pub fn is_key_like(value: &str) -> bool {
    let has_digit = value.contains(|c: char| c.is_ascii_digit());
    let is_mixed =
        value.contains(char::is_alphabetic) && (has_digit || value.contains(char::is_uppercase));
    is_mixed && is_literal(value) && !is_code(value) && !is_wordy(value)
}

/// Letters with digits or signs, as in `hunter22`, or a passphrase of four words or more.
pub fn is_password_like(value: &str) -> bool {
    let value = value.trim_matches(['*', '(', '!']);
    let parts = value.split(['-', '_', '/']).count();
    let is_about_passwords = is_label(value)
        || ["argon2", "pbkdf2", "sha", "base64"]
            .iter()
            .any(|scheme| value.to_lowercase().starts_with(scheme));
    let has_more_than_letters = value.contains(|c: char| !c.is_alphabetic() && !"-_/&".contains(c));
    !is_about_passwords
        && (parts >= 4 && value.contains('-')
            || has_more_than_letters && (parts == 1 || !is_wordy(value)))
}

/// "Forgot your password?", "1Password".
pub fn is_label(value: &str) -> bool {
    let value = value.to_lowercase();
    value.contains("passwor")
        && (value.contains(' ')
            || matches!(value.as_str(), "password" | "passwort")
            || value.starts_with("1password"))
}

pub fn is_setting(value: &str) -> bool {
    ["yes", "true", "false", "none", "null", "str", "string"]
        .iter()
        .any(|setting| value.eq_ignore_ascii_case(setting))
}

/// What is said of a password, or the variable or type that holds one.
pub fn is_remark(value: &str) -> bool {
    const WORDS: &str = "wrong incorrect correct invalid valid optional secure strong simple secret hidden unknown \
        different blank empty short somewhere elsewhere safe forgotten stolen broken written varchar secretstr \
        erforderlich falsch vergessen";
    let value = value.to_lowercase();
    let is_word = value.chars().all(|c| c.is_alphabetic() || c == '_');
    is_word
        && (value.contains("pass")
            || value.contains("pw")
            || value.ends_with("ed")
            || value.ends_with("ing"))
        || WORDS.split_whitespace().any(|word| word == value)
}

/// Letters and digits that make no word or name, so that they can hardly mean anything else.
pub fn is_distinctive(value: &str) -> bool {
    value.len() >= 8
        && value.contains(|c: char| c.is_ascii_digit())
        && value.contains(char::is_alphabetic)
        && is_password_like(value)
        && !is_wordy(value)
}
