use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// Rule, the text around the secret, and the secret. `@N` stands for N made-up characters.
const SAMPLES: &[(&str, &str, &str)] = &[
    ("private", "{}", "<Private>my diagnosis\nand more</private>"),
    (
        "private-key",
        "{}",
        "-----BEGIN RSA PRIVATE KEY-----\n@64\n@20=\n-----END RSA PRIVATE KEY-----",
    ),
    ("private-key", "{} (cut off)", "-----BEGIN OPENSSH PRIVATE KEY-----\n@64\n@64"),
    ("age-key", "{}", "AGE-SECRET-KEY-1QQPQ7QQPQ7QQPQ7QQPQ7QQPQ7QQPQ7QQPQ7QQPQ7QQPQ7QQPQ7QQPQ7QQP"),
    ("aws-key", "{}", "AKIAQ7QQPQ7QQPQ7QQPQ"),
    ("github-token", "{}", "ghp_@36"),
    ("github-token", "{}", "github_pat_@22_@59"),
    ("gitlab-token", "{}", "glpat-@20"),
    ("memd-token", "{}", "memd_tok_@32"),
    ("anthropic-key", "{}", "sk-ant-api03-@90"),
    ("openai-key", "{}", "sk-proj-@60"),
    ("openai-key", "{}", "sk-@48"),
    ("stripe-key", "{}", "sk_live_@24"),
    ("slack-token", "{}", "xoxb-1234-5678-@24"),
    ("webhook", "https://hooks.slack.com/services/{}", "T0/B0/@24"),
    ("google-key", "{}", "AIza@35"),
    ("registry-token", "{}", "npm_@36"),
    ("model-hub-token", "{}", "hf_@34"),
    ("sendgrid-key", "{}", "SG.@22.@43"),
    ("cloud-token", "{}", "tskey-auth-@30"),
    ("telegram-token", "{}", "123456789:AA@33"),
    ("jwt", "{}", "eyJ@17.eyJ@30.@43"),
    ("url-password", "postgres://u:{}@db.example/app", "pw"),
    ("url-password", "redis://:{}@cache:6379", "p@ss!wörd"),
    ("authorization", "Authorization: Bearer {}", "@32"),
    ("password", r#""password": "{}""#, "correct horse"),
    ("password", "DB_PASSWORD={}", "swordfish"),
    ("password", "my password for the NAS is {}.", "hunter22!x"),
    ("password", "password: {}", "s3cr3t-Pw"),
    ("assigned-key", "aws_secret_access_key = {}", "@20/@19"),
    ("assigned-key", "API_KEY={}", "0b6f2c1e-5a77-4d0c-9a41-3f8e6d2b7c10"),
    ("command-password", "curl -s -u ada:{} localhost", "letmein"),
    ("url-password", "postgres://app:{}@db/app", "ab/cd+EF12"),
    ("url-password", "app:{}@tcp(db:3306)/app", "S3cr3tPw99"),
    ("password", "POSTGRES_PASSWORD: {}", "swordfish"),
    ("password", "db_password={}", "swordfish"),
    ("password", "DB_PASSWORD={}", "abc;defGHI123"),
    ("password", "<password>{}</password>", "swordfish"),
    ("password", "**Password:** {}", "S3cr3tPw99"),
    ("password", "psql --password {}", "S3cr3tPw99"),
    ("password", "the wifi password is {}", "correct-horse-battery-staple"),
    ("command-password", "mysql -u root -p{} app", "S3cr3tPw99"),
    ("command-password", "docker login -u ada -p {}", "S3cr3tPw99"),
    ("command-password", "curl localhost \\\n  -u ada:{}", "letmein"),
    ("assigned-key", "SECRET_KEY = '{}'", "abcdefgh12345678#k2$9v!q&z^m(3w)"),
    ("assigned-key", "STRIPE_KEY={}", "@32"),
    ("assigned-key", "APP_KEY={}", "base64:@43="),
    ("assigned-key", "JWT_SECRET={}", "mysupersecretsigningvalue"),
    ("assigned-key", "**API key**: {}", "@32"),
    ("assigned-key", "the API key for Mailgun is {}", "@32"),
    ("assigned-key", "here is my token {}", "@32"),
    ("assigned-key", "deploy --token {}", "0b6f2c1e5a774d0c"),
    ("assigned-key", "https://example.com/v1?key={}", "@32"),
    ("password", "db:\n  password: {}\n", "supersecret"),
    ("password", "host=db user=app password={}", "letmein"),
    ("password", "spring.datasource.password={}", "tigerlily"),
    ("password", "jdbc:mysql://h/db?user=a&password={}", "bluewhale"),
    ("password", "psk=\"{}\"", "MyHomeWifi2024"),
    ("password", "I changed the password to {}", "Gr33nTea!x"),
    ("password", "use the password {} for staging", "Winter2024!"),
    ("password", "the root pw is {}", "Xk29!fjq"),
    ("password", "pass: {}", "Zq8!mmw2"),
    ("password", "my wifi password is {}.\n", "sunflower"),
    ("password", "\nPasswort: {}\n", "Sommerregen"),
    ("assigned-key", "JWT_SECRET: {}", "changemeplease99"),
    ("command-password", "sshpass -p {} ssh host", "letmein"),
    ("command-password", "redis-cli -h db -a {}", "letmein"),
    ("sql-password", "CREATE USER ada WITH PASSWORD '{}';", "letmein"),
];

const NEAR_MISSES: &[&str] = &[
    "wrap it in `<private>` and `</private>`",
    "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
    "sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
    "session 0b6f2c1e-5a77-4d0c-9a41-3f8e6d2b7c10",
    "https://example.com:8080/users/@ada and ssh://git@example.com:22/a.git",
    "postgres://app:${DB_PASSWORD}@db/app",
    "password = os.environ[\"DB_PASSWORD\"]",
    "password: Option<String>, token = settings.github_access_token",
    "DB_PASSWORD=$DB_PASSWORD and PASSWORD=<yours>",
    "the password is required, and the password was changed.",
    "max_token = 4096; a task-management-application-server; Bearer authentication",
    "-----BEGIN PUBLIC KEY-----",
    "The password is SHA-256 hashed; the password is **never** logged; my password is in 1Password",
    "Users are identified by 'email'",
    "ALLOW_EMPTY_PASSWORD=yes",
    r#""forgotPassword": "Forgot your password?", render_pass: "shadow""#,
    "design token: color-primary-500, secret: my-app-tls-cert-2024",
    "token = self.tokenizer_v2.eos_token",
    "http://localhost:3000?email=ada@example.com",
    "def login(password: str), and PUBLIC_KEY=a7Qza7Qza7Qza7Qza7Qz",
    "the cache key is 9fceb02d0ae598e95dc970b74767f19372d61af8",
    "secret: /run/secrets/db_password_2",
    "connect(user=name, password=db_pass, port=1) or login(\n  password=password\n)",
    "  password: string\n  password: required\n  password: String,\nmy password is expired",
    "the password reset-flow-v2, the password argon2id hash, pass: 12 tests",
];

fn made_up(template: &str) -> String {
    let counts = regex::Regex::new("@([0-9]+)").unwrap();
    let fill = |found: &regex::Captures| {
        "a7Qz".chars().cycle().take(found[1].parse().unwrap()).collect::<String>()
    };
    counts.replace_all(template, fill).into_owned()
}

#[test]
fn each_sample_is_redacted_alone_and_inside_text() {
    for (rule, around, secret) in SAMPLES {
        let text = around.replace("{}", &made_up(secret));
        let clean = around.replace("{}", &format!("[redacted:{rule}]"));
        assert_eq!(redact(&text), clean);
        assert_eq!(redact(&format!("größer\n{text} änd")), format!("größer\n{clean} änd"));
        assert_eq!(broken_rule(&text), Some(*rule));
        assert_eq!(broken_rule(&clean), None, "{clean}");
    }
}

#[test]
fn every_rule_has_a_sample() {
    for (at, rule) in RULES.iter().enumerate() {
        let matches = |(_, around, secret): &(_, &str, &str)| {
            pattern(at).is_match(around.replace("{}", &made_up(secret)).as_bytes())
        };
        assert!(SAMPLES.iter().any(matches), "{}", rule.name);
    }
}

#[test]
fn near_misses_are_left_alone() {
    for text in NEAR_MISSES {
        assert_eq!(redact(text), *text);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn no_surrounding_text_hides_a_secret(before: String, after: String, at in 0..SAMPLES.len()) {
        let (_, around, secret) = SAMPLES[at];
        let text = around.replace("{}", &made_up(secret));
        let surrounded = format!("{before} {text} {after}");
        prop_assert!(!redact(&surrounded).contains(&text));
    }
}
