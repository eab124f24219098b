//! What counts as a secret. Hashes and UUIDs do not, unless the text calls them a key.

pub struct Rule {
    pub name: &'static str,
    /// Every match holds one of these, in any letter case.
    pub cues: &'static [&'static str],
    /// The first group that matches is the secret.
    pub pattern: &'static str,
    pub confirms: fn(&str) -> bool,
}

const fn token(name: &'static str, cues: &'static [&'static str], pattern: &'static str) -> Rule {
    Rule { name, cues, pattern, confirms: |_| true }
}

const PASSWORD_CUES: &[&str] = &["passw", "passphrase", "pwd", "_pass", "kennwort"];

pub const RULES: [Rule; 25] = [
    // A paste can be cut off before its END line.
    token(
        "private-key",
        &["PRIVATE KEY"],
        r"(-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----(?:(?s:.*?)-----END [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----|(?:(?:\s|\\n|[A-Za-z-]+: \S+)+[A-Za-z0-9+/=]{16,})+))",
    ),
    token("age-key", &["AGE-SECRET-KEY-"], r"(AGE-SECRET-KEY-1[A-Z0-9]{50,})"),
    token("aws-key", &["AKIA", "ASIA"], r"\b((?:AKIA|ASIA)[A-Z0-9]{16})\b"),
    token(
        "github-token",
        &["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"],
        r"((?:gh[pousr]|github_pat)_\w{20,})",
    ),
    token(
        "gitlab-token",
        &["glpat-", "glrt-", "gldt-", "glptt-"],
        r"(gl(?:pat|rt|dt|ptt)-[\w-]{20,}(?:\.\w+)*)",
    ),
    token("anthropic-key", &["sk-ant-"], r"(sk-ant-[\w-]{20,})"),
    Rule {
        name: "openai-key",
        cues: &["sk-"],
        pattern: r"\b(sk-(?:(?:proj|svcacct|admin|or-v1)-[\w-]{20,}|\w{20}[\w-]*))",
        confirms: |value| !value.starts_with("sk-learn"),
    },
    token(
        "stripe-key",
        &["k_live_", "k_test_", "whsec_"],
        r"\b((?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,})",
    ),
    token("slack-token", &["xox", "xapp-"], r"\b((?:xox[abeprs]|xapp)-[A-Za-z0-9-]{10,})"),
    token(
        "webhook",
        &["hooks.slack.com", "/api/webhooks/"],
        r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/([\w/-]{20,})",
    ),
    token("google-key", &["AIza", "ya29.", "GOCSPX-"], r"\b((?:AIza|ya29\.|GOCSPX-)[\w-]{28,})"),
    token(
        "registry-token",
        &["npm_", "pypi-", "dckr_pat_"],
        r"\b(npm_[A-Za-z0-9]{36,}|pypi-Ag[\w-]{40,}|dckr_pat_[\w-]{20,})",
    ),
    token("model-hub-token", &["hf_", "gsk_", "xai-"], r"\b((?:hf_|gsk_|xai-)[A-Za-z0-9]{30,})"),
    token("sendgrid-key", &["SG."], r"\b(SG\.[\w-]{16,}\.[\w-]{30,})"),
    token(
        "cloud-token",
        &["dop_v1_", "tskey-", "hvs.", "shpat_"],
        r"\b((?:dop_v1_|tskey-|hvs\.|shpat_)[\w-]{24,})",
    ),
    token("telegram-token", &[":AA"], r"([0-9]{8,12}:AA[\w-]{30,})"),
    token("jwt", &["eyJ"], r"\b(eyJ[\w-]{8,}\.eyJ[\w-]{4,}\.[\w-]{8,})"),
    Rule {
        name: "url-password",
        cues: &["://"],
        pattern: r#"[A-Za-z0-9]://[^\s:/"'?#\[]*:([^\s/"]+)@[\w\[$]"#,
        confirms: is_literal,
    },
    Rule {
        name: "authorization",
        cues: &["bearer ", "authorization"],
        pattern: r#"(?i)(?:\bbearer|authorization["']?\s*[:=]\s*["']?(?:basic|token)) +([\w+/=~-][\w+/=.~-]{10,}[\w=])"#,
        confirms: |value| is_literal(value) && !is_plain_word(value),
    },
    Rule {
        name: "password",
        cues: PASSWORD_CUES,
        pattern: r#"(?i)(?:passw(?:or[dt]|d)|passphrase|_pwd|_pass|kennwort)\\?["']?[ \t]*(?:=>|:=|[:=])[ \t]*\\?(?:"([^"\n]{4,200})"|'([^'\n]{4,200})')"#,
        confirms: is_literal,
    },
    // As in a shell or a connection string, where a bare word is a value.
    Rule {
        name: "password",
        cues: PASSWORD_CUES,
        pattern: r#"(?:PASSW(?:OR)?D|PASSPHRASE|_PWD|_PASS|--password|;Pwd|;Password)=([^\s"'`;&=][^\s"'`;&]{2,})"#,
        confirms: |value| is_literal(value) && !is_code(value),
    },
    Rule {
        name: "password",
        cues: PASSWORD_CUES,
        pattern: r#"(?i)(?:passw(?:or[dt]|d)|passphrase|kennwort)(?:[ \t]*[:=]|(?: (?:for|of|to|on|f..r)(?: [\w.@-]+){1,4})? (?:is|ist|was|lautet)(?: now)?:?)[ \t]*["'`]?([^\s"'`]{5,}[^\s"'`.,;)])"#,
        confirms: |value| is_literal(value) && !is_code(value) && !is_plain_word(value),
    },
    Rule {
        name: "assigned-key",
        cues: &["secret", "token", "key"],
        pattern: r#"(?i)(?:secret|token|(?:api|access|secret|private|account|auth|license|master|encryption|signing|preshared)[_ -]?key|key_base)\\?["']?(?:[ \t]*(?:=>|:=|[:=])[ \t]*| is:? )\\?["'`]?([\w+/~-][\w+/=.~-]{14,}[\w=])"#,
        confirms: |value| is_literal(value) && !is_code(value) && has_digit(value),
    },
    Rule {
        name: "command-password",
        cues: &["curl ", "sshpass"],
        pattern: r#"curl [^\n|]*?(?:-u|--user) ["']?[\w.@-]+:([^\s"']+)|sshpass -p ?["']?([^\s"']+)"#,
        confirms: is_literal,
    },
    Rule {
        name: "sql-password",
        cues: &["password '", "identified by"],
        pattern: r"(?i)(?:password|identified by) '([^'\n]{3,200})'",
        confirms: is_literal,
    },
];

/// Not a variable, a template or a mask standing in for the value.
fn is_literal(value: &str) -> bool {
    let is_variable = value.strip_prefix('$').is_some_and(|name| {
        name.starts_with(['{', '(']) || name.bytes().all(|b| b.is_ascii_uppercase() || b == b'_')
    });
    let is_template = value.starts_with(['<', '{']) && value.ends_with(['>', '}']);
    !is_variable && !is_template && !value.bytes().all(|b| b"*xX.".contains(&b))
}

/// A call, a lookup, a type or a path: where a secret comes from, not the secret.
fn is_code(value: &str) -> bool {
    let name_end = value.find(|c: char| !c.is_ascii_alphanumeric() && !"_.:&".contains(c));
    let is_call = name_end.is_some_and(|end| end > 0 && value[end..].starts_with(['(', '[', '<']));
    let is_member = name_end.is_none()
        && value.split('.').count() > 1
        && value.split('.').all(|part| !has_digit(part));
    let is_path = ["/", "./", "~/"].iter().any(|start| value.starts_with(start))
        && !value.bytes().any(|b| b.is_ascii_uppercase());
    is_call || is_member || is_path
}

fn is_plain_word(value: &str) -> bool {
    value.chars().all(|c| c.is_alphabetic() || "_-".contains(c))
}

fn has_digit(value: &str) -> bool {
    value.bytes().any(|b| b.is_ascii_digit())
}
