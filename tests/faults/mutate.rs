//! Turning good input into bad.

use fastrand::Rng;
use serde_json::{Value, json};

/// Split at `|`. Letters that change their length when folded, marks of every syntax, and extremes of numbers and dates.
const PIECES: &str = "İ|ß|ẞ|ﬁ|ǅ|e\u{301}|\u{301}|\u{feff}|\u{a0}|\u{200d}|\u{202e}|😀|缓存|ก็|한|\0|\r|\n|\n\n|\t| |. |…|[…]|\"|'|`|```|\\|\\u|\\ud83d\
    |{|}|[|]|[[|]]|(|)|<|>|<private>|</private>|<memd-context>|</memd-context>|---\n|# |- |> |: |&a |*a|,|.|/|../|-|_|@|%|://|[redacted:\
    |0|-1|1e999|4294967296|9223372036854775807|-9223372036854775808|null|true|0000-00-00|9999-12-31|-009999-01-01|T23:59:60|+25:59|Z|31.02.\
    | yesterday | last year | in 99999999999 days | 999999 years ago | vor 9999 Jahren | next Friday | 29 February | May 9999 |password=";

fn piece(random: &mut Rng) -> &'static str {
    random.choice(PIECES.split('|').collect::<Vec<_>>()).unwrap()
}

pub fn bytes(seed: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut bytes = seed.to_vec();
    for _ in 0..random.usize(1..5) {
        let start = random.usize(..=bytes.len());
        let end = bytes.len().min(start + random.usize(..12));
        let new = match random.u8(..8) {
            0 => Vec::new(),
            1 => vec![random.u8(..); end - start],
            2 => bytes[start..end].repeat(random.usize(2..200)),
            3 => return bytes[..start].into(),
            _ => piece(random).into(),
        };
        bytes.splice(start..end, new);
    }
    bytes
}

pub fn text(seed: &str, random: &mut Rng) -> String {
    String::from_utf8_lossy(&bytes(seed.as_bytes(), random)).into()
}

/// Mostly still JSON, so that it gets past the JSON parser and into ours.
pub fn json(seed: &Value, random: &mut Rng) -> Vec<u8> {
    let mut value = seed.clone();
    (0..random.usize(1..4)).for_each(|_| change_somewhere(&mut value, random));
    let whole = value.to_string().into_bytes();
    if random.u8(..8) == 0 { bytes(&whole, random) } else { whole }
}

/// Changes a few lines of JSON Lines, or a whole document.
pub fn json_lines(seed: &[u8], random: &mut Rng) -> Vec<u8> {
    if let Ok(document) = serde_json::from_slice(seed) {
        return json(&document, random);
    }
    let mut lines: Vec<Vec<u8>> = seed.split(|&byte| byte == b'\n').map(Vec::from).collect();
    for _ in 0..random.usize(1..4) {
        let at = random.usize(..lines.len());
        if let Ok(line) = serde_json::from_slice(&lines[at]) {
            lines[at] = json(&line, random);
        }
    }
    lines.join(&b'\n')
}

fn change_somewhere(value: &mut Value, random: &mut Rng) {
    let goes_on = random.u8(..10) > 0;
    match value {
        Value::Object(fields) if goes_on && !fields.is_empty() => {
            let at = random.usize(..fields.len());
            change_somewhere(fields.values_mut().nth(at).unwrap(), random)
        }
        Value::Array(items) if goes_on && !items.is_empty() => {
            let at = random.usize(..items.len());
            change_somewhere(&mut items[at], random)
        }
        Value::String(old) if goes_on => *old = text(old, random),
        _ => {
            let numbers =
                [json!(-1), json!(i64::MAX), json!(i64::MIN), json!(u64::MAX), json!(1e300)];
            let others = [json!(null), json!([]), json!({}), json!([value]), json!(piece(random))];
            *value = random.choice([numbers, others].concat()).unwrap()
        }
    }
}
