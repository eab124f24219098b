//! A file of facts: a JSON list, JSON Lines, or a fact a line.

use anyhow::{Context, Result, bail};
use memd_proto::command::Input;
use serde_json::Value;

pub(super) const MAX_FILE_MIB: u64 = 64;

#[derive(Debug, Default, PartialEq)]
pub struct Fact {
    pub text: String,
    pub name: Option<String>,
    pub category: Option<String>,
    pub keywords: Option<String>,
    /// By name.
    pub project: Option<String>,
    /// Where it stands, for a message about it.
    pub place: String,
}

pub fn read(input: &Input) -> Result<Vec<Fact>> {
    parse(&super::read_text(input, MAX_FILE_MIB)?, &super::name(input))
}

fn parse(text: &str, file: &str) -> Result<Vec<Fact>> {
    // Blanked, not dropped, so that line numbers hold.
    let text = &text
        .lines()
        .map(|line| if is_decoration(line.trim()) { "" } else { line })
        .collect::<Vec<_>>()
        .join("\n");
    // `[x] done` and `{braces}` open plain lines, but these open nothing but JSON.
    let opening: String = text.chars().filter(|c| !c.is_whitespace()).take(2).collect();
    if !matches!(opening.as_str(), "[\"" | "[{" | "[]" | "{\"") {
        let lines =
            text.lines().zip(1..).map(|(line, number)| (without_bullet(line.trim()), number));
        let fact = |(line, number): (&str, u64)| Fact {
            text: line.into(),
            place: format!("{file}, line {number}"),
            ..Fact::default()
        };
        return Ok(lines.filter(|(line, _)| !line.is_empty()).map(fact).collect());
    }
    let mut items = Vec::new();
    for value in serde_json::Deserializer::from_str(text).into_iter() {
        let mut value: Value = value.with_context(|| format!("{file} is not valid JSON"))?;
        let wrapped =
            ["memories", "facts"].iter().find_map(|key| value.get_mut(key).map(Value::take));
        match wrapped.unwrap_or(value) {
            Value::Array(list) => items.extend(list),
            item => items.push(item),
        }
    }
    let mut facts = items
        .iter()
        .zip(1..)
        .map(|(item, number)| from_json(item, format!("{file}, item {number}")))
        .collect::<Result<Vec<_>>>()?;
    facts.retain(|fact| !fact.text.is_empty());
    Ok(facts)
}

fn from_json(item: &Value, place: String) -> Result<Fact> {
    let field = |names: &[&str]| match super::field(item, names) {
        Value::Array(words) => {
            Some(words.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" "))
        }
        Value::Number(number) => Some(number.to_string()),
        value => value.as_str().map(|text| text.trim().to_owned()),
    };
    let Some(text) = item
        .as_str()
        .map(|text| text.trim().to_owned())
        .or_else(|| field(&["fact", "content", "text"]))
    else {
        bail!("{place}: expected a string, or an object with `fact`, `content` or `text`");
    };
    let filled = |name: &str| field(&[name]).filter(|text| !text.is_empty());
    Ok(Fact {
        text,
        name: filled("id"),
        category: filled("category"),
        keywords: filled("keywords"),
        project: filled("conversation_id"),
        place,
    })
}

/// A Markdown heading, rule or code fence, or a comment.
fn is_decoration(line: &str) -> bool {
    let is_heading = line.starts_with('#') && line.trim_start_matches('#').starts_with(' ');
    is_heading
        || line.starts_with("```")
        || line.starts_with("// ")
        || line.len() >= 3 && line.bytes().all(|b| b"-=*_".contains(&b))
}

pub(super) fn without_bullet(line: &str) -> &str {
    let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let numbered = after_number
        .strip_prefix(['.', ')'])
        .filter(|_| (1..=3).contains(&(line.len() - after_number.len())));
    let rest = line.strip_prefix(['-', '*', '+', '•']).or(numbered);
    rest.filter(|rest| rest.is_empty() || rest.starts_with(char::is_whitespace))
        .map_or(line, str::trim)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_gives_the_same_facts() {
        for file in [
            "-5 degrees is cold\n1.5 litres a day",
            "# Facts\n---\n```json\n[\"-5 degrees is cold\", \"1.5 litres a day\"]\n```",
            "\r\n- -5 degrees is cold  \r\n\r\n2. 1.5 litres a day\r\n",
            r#"["-5 degrees is cold", {"content": "1.5 litres a day"}]"#,
            r#"{"memories": [{"Fact": "-5 degrees is cold"}, "1.5 litres a day"]}"#,
            "{\"text\": \"-5 degrees is cold\"}\n{\"text\": \"1.5 litres a day\"}",
        ] {
            let texts: Vec<_> =
                parse(file, "f").unwrap().into_iter().map(|fact| fact.text).collect();
            assert_eq!(texts, ["-5 degrees is cold", "1.5 litres a day"], "{file}");
        }
    }

    #[test]
    fn broken_json_is_not_taken_for_lines() {
        assert!(format!("{:#}", parse("[\"a\",\n\"b\"", "f").unwrap_err()).contains("line 2"));
    }
}
