//! What counts as a secret. Hashes and UUIDs do not, unless the text calls them a key.

use super::values::{
    is_code, is_distinctive, is_key_like, is_label, is_literal, is_password_like, is_remark,
    is_setting, is_wordy,
};

pub struct Rule {
    pub name: &'static str,
    /// Every match holds one of these, in any letter case.
    pub cues: &'static [&'static str],
    /// The first group that matches is the secret. Where two rules find the same one, the earlier names it.
    pub pattern: &'static str,
    pub confirms: fn(&str) -> bool,
}

const fn rule(
    name: &'static str,
    cues: &'static [&'static str],
    pattern: &'static str,
    confirms: fn(&str) -> bool,
) -> Rule {
    Rule { name, cues, pattern, confirms }
}

/// Its form alone gives it away.
const fn token(name: &'static str, cues: &'static [&'static str], pattern: &'static str) -> Rule {
    Rule { name, cues, pattern, confirms: |_| true }
}

const fn command(cues: &'static [&'static str], pattern: &'static str) -> Rule {
    Rule { name: "command-password", cues, pattern, confirms: is_literal }
}

const PASSWORD_CUES: &[&str] =
    &["passw", "passphrase", "pwd", "_pass", "kennwort", "pw:", "pw is", "pass:", "psk"];
const KEY_CUES: &[&str] = &["secret", "token", "key", "session=", "\"auth\""];

pub const RULES: [Rule; 39] = [
    // A tag that is never closed hides the rest. One in backticks is only being talked about.
    token(
        "private",
        &["<private>"],
        r"(?is)(?:^|[^`])(<private>.*?(?:</private>|$))|(<private>[^`].*?</private>)",
    ),
    // A paste can be cut off before its END line. The search for that ends at the next key, or it would be quadratic.
    token(
        "private-key",
        &["PRIVATE KEY"],
        r"(-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----(?:(?:[^-]|-{1,4}[^-])*?-{5,}END [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----|(?:(?:\s|\\n|[A-Za-z-]+: \S+)+[A-Za-z0-9+/=]{16,})+))",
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
    token("memd-token", &["memd_tok_"], r"(memd_tok_\w{32})"),
    token("anthropic-key", &["sk-ant-"], r"(sk-ant-[\w-]{20,})"),
    Rule {
        name: "openai-key",
        cues: &["sk-"],
        pattern: r"\b(sk-(?:(?:proj|svcacct|admin|or-v1)-[\w-]{20,}|\w{20}[\w-]*))",
        confirms: |value| !is_wordy(value),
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
    rule(
        "url-password",
        &["://"],
        r#"[A-Za-z0-9]://[^\s:/"'?#\[]*:([^\s/"]+|[0-9]*[A-Za-z+][\w+/=]+)@[\w\[$]"#,
        |value| {
            // `host:3000?to=ada@example.com` has a port, not a password.
            is_literal(value)
                && !value.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with(['?', '#'])
        },
    ),
    rule("url-password", &["://", "@tcp("], r#"://(\w{24,})@|\w:([^\s:"']+)@tcp\("#, is_literal),
    rule(
        "authorization",
        &["bearer ", "authorization"],
        r#"(?i)(?:\bbearer|authorization["']?\s*[:=]\s*["']?(?:basic|token)) +([\w+/=~-][\w+/=.~-]{10,}[\w=])"#,
        |value| is_literal(value) && !is_wordy(value),
    ),
    // In quotes after its name, anything but a label is a value.
    rule(
        "password",
        PASSWORD_CUES,
        r#"(?i)(?:(?:passw(?:or[dt]|d)|passphrase|_pwd|(?:db|user|admin|smtp|mail)_pass|kennwort|\bpsk)\\?["']?[ \t]*(?:=>|:=|[:=])|_password['"],)[ \t]*\\?(?:"([^"\n]{4,200})"|'([^'\n]{4,200})')|<password>([^<\n]{4,200})</"#,
        |value| is_literal(value) && !is_label(value),
    ),
    // In a shell, an env file or a connection string, a bare word is a value.
    rule(
        "password",
        PASSWORD_CUES,
        r#"(?:(?:PASSW(?:OR)?D|PASSPHRASE|_PWD|_PASS)(?:=|: | = |\s+value: )|--password=|[a-z]_password=)([^\s"'`=][^\s"'`]+[^\s"'`;,)])|;(?:Pwd|Password)=([^\s"';]{3,})"#,
        |value| is_literal(value) && !is_code(value) && !is_setting(value),
    ),
    // So is one that is all that follows the word, unless it only speaks of a password.
    rule(
        "password",
        PASSWORD_CUES,
        r#"(?im)(?:^|[\s.&?])password=([^\s"'`&=,;()]{4,})(?:$|[\s"'`&;])|^[ \t-]*(?:passwor[dt]|kennwort): *([^\s"'`]{5,}[^\s"'`,;])[ \r]*$|\bmy (?:[\w-]+ ){0,2}password is ([a-z]{6,})[.!]?\r?$"#,
        |value| is_literal(value) && !is_code(value) && !is_setting(value) && !is_remark(value),
    ),
    // With hardly a word between, it must look like nothing else.
    rule(
        "password",
        PASSWORD_CUES,
        r#"(?i)(?:\bpassword (?:to )?|\bpass: )["'`]?([^\s"'`]{6,}[^\s"'`.,;)])"#,
        |value| is_literal(value) && !is_code(value) && is_distinctive(value),
    ),
    // In prose and code, it must look like one.
    rule(
        "password",
        PASSWORD_CUES,
        r#"(?i)(?:(?:passw(?:or[dt]|d)|passphrase|kennwort|\bpw)(?:[ \t*]*[:=]\**|(?: (?:for|of|to|on|f..r)(?: [\w.@-]+){1,4})? (?:is|ist|was|lautet)(?: now)?:?)\s*|(?:--|login \S+ )password )["'`]?([^\s"'`]{5,}[^\s"'`.,;)])"#,
        |value| is_literal(value) && !is_code(value) && is_password_like(value),
    ),
    // One rule a command: as alternatives, each match of one would wait for another's search to the end of the line.
    command(&["curl "], r#"curl (?:[^\n|]|\\\n)*?(?:-u|--user) ["']?[\w.@-]+:([^\s"']+)"#),
    command(&["sshpass"], r#"sshpass -p ?["']?([^\s"']{4,})"#),
    command(&["mysql"], r#"mysql\w* (?:[^\n|]*? )??-p["']?([^\s"']{4,})"#),
    command(&["login "], r#"(?:docker|podman) login (?:[^\n|]*? )??-p ["']?([^\s"']{4,})"#),
    command(&["redis-cli"], r#"redis-cli (?:[^\n|]*? )??-a ["']?([^\s"']{4,})"#),
    rule(
        "sql-password",
        &["password '", "identified by"],
        r"(?i)\b(?:create|alter|grant)\b[^;\n]{1,200}?(?:password|identified by) '([^'\n]{3,200})'",
        is_literal,
    ),
    rule(
        "assigned-key",
        KEY_CUES,
        r#"(?i)(?:secret|token|(?:api|access|secret|private|auth)[_ -]?key)\\?["']?[ \t]*(?:=>|:=|[:=])[ \t]*\\?(?:"([^"\s]{12,})"|'([^'\s]{12,})')"#,
        is_key_like,
    ),
    rule(
        "assigned-key",
        KEY_CUES,
        r#"(?i)(?:secret|token|(?:api|access|secret|private|account|auth|license|master|encryption|signing|preshared|subscription)[_ -]?key|key_base|key-data|[?&]key|cookie: *session|"auth")\\?["']?(?:[ \t*]*(?:=>|:=|[:=])[ \t*]*|(?: (?:for|of)(?: [\w.-]+){1,3})? is:? )\\?["'`]?([\w+/~-][\w+/=.~-]{10,}[\w=])"#,
        is_key_like,
    ),
    // With only a space between, a hash or a UUID is too likely to be meant.
    rule(
        "assigned-key",
        KEY_CUES,
        r"(?i)(?:\btoken|[-_]secret|(?:api|access)[_ -]?key) ([\w+/][\w+/=-]{19,})",
        |value| {
            is_key_like(value)
                && value.bytes().any(|b| b.is_ascii_alphabetic() && !b.is_ascii_hexdigit())
        },
    ),
    rule(
        "assigned-key",
        KEY_CUES,
        r#"--(?:token|secret|api-key) ["']?([\w+/][\w+/=.-]{11,})"#,
        is_key_like,
    ),
    rule(
        "assigned-key",
        KEY_CUES,
        r#"\b(?:APP|[A-Z0-9_]*[A-BD-Z0-9])_KEY(?:=|: )["']?([\w+/][\w+/=.:-]{15,})"#,
        is_key_like,
    ),
    rule(
        "assigned-key",
        KEY_CUES,
        r#"[A-Z]_(?:SECRET|SECRET_KEY|TOKEN)(?:=|: )([^\s"'`]{10,})"#,
        |value| is_literal(value) && !is_code(value),
    ),
];
