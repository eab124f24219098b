//! Markdown as people write it: front matter, sections and items.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Result, anyhow, bail};
use pulldown_cmark::{Event, Parser, Tag};
use serde_json::Value;

#[derive(Default)]
pub struct Document {
    /// By key in lower case, each with the key as it was written.
    pub front: BTreeMap<String, (String, Value)>,
    /// Without trailing spaces.
    pub body: String,
    front_text: String,
}

pub enum Block {
    Heading {
        level: usize,
        title: String,
    },
    /// With what is nested in it.
    Item,
    /// Also a quotation, or HTML that has text.
    Paragraph,
    Code,
    Other,
}

impl Document {
    /// An error starts with the line.
    pub fn parse(text: &str) -> Result<Self> {
        // Text from a web page has no-break spaces, after which a bullet is no bullet.
        let text = text.replace('\u{a0}', " ");
        let lines: Vec<_> = text.lines().map(str::trim_end).collect();
        let start = lines.iter().take_while(|line| line.is_empty()).count();
        if lines.get(start) != Some(&"---") {
            return Ok(Self { body: lines.join("\n").trim().into(), ..Self::default() });
        }
        let Some(end) = (start + 1..lines.len()).find(|&at| matches!(lines[at], "---" | "..."))
        else {
            bail!("line {}: the front matter has no closing `---`", start + 1);
        };
        // With the lines before it, so that line numbers hold.
        let front_text = "\n".repeat(start + 1) + &lines[start + 1..end].join("\n");
        let keys = serde_saphyr::from_str::<Option<BTreeMap<String, Value>>>(&front_text).map_err(|error| {
            let line = error.location().map_or(start as u64 + 2, |at| at.line());
            anyhow!("line {line}: the front matter is not `key: value` here; a value with `: ` or brackets needs quotes")
        })?;
        let mut document =
            Self { body: lines[end + 1..].join("\n").trim().into(), front_text, ..Self::default() };
        for (key, value) in keys.unwrap_or_default() {
            if document.front.insert(key.trim().to_lowercase(), (key.clone(), value)).is_some() {
                bail!("line {}: `{key}` is there twice", document.line_of(&key));
            }
        }
        Ok(document)
    }

    /// A list's items, or the one value.
    pub fn texts(&self, key: &str) -> Vec<String> {
        self.front.get(key).map(|(_, value)| texts_in(value)).unwrap_or_default()
    }

    pub fn text(&self, key: &str) -> Option<String> {
        Some(self.texts(key).join(", ")).filter(|text| !text.is_empty())
    }

    /// That of the key, or else where the body begins.
    pub fn line_of(&self, key: &str) -> usize {
        let has_key = |line: &str| {
            line.split_once(':').is_some_and(|(name, _)| name.trim().eq_ignore_ascii_case(key))
        };
        let lines = self.front_text.lines();
        1 + lines.clone().position(has_key).unwrap_or(if self.front_text.is_empty() {
            0
        } else {
            lines.count() + 1
        })
    }
}

fn texts_in(value: &Value) -> Vec<String> {
    match value {
        Value::Null => Vec::new(),
        Value::Array(items) => items.iter().flat_map(texts_in).collect(),
        Value::String(text) => vec![text.trim().into()],
        other => vec![other.to_string()],
    }
}

/// The outermost blocks, with a list as its items.
pub fn blocks(text: &str) -> Vec<(Block, Range<usize>)> {
    let (mut blocks, mut end) = (Vec::new(), 0);
    for (event, range) in Parser::new(text).into_offset_iter() {
        match (event, blocks.last_mut()) {
            (Event::Text(part) | Event::Code(part), Some((Block::Heading { title, .. }, _)))
                if range.start < end =>
            {
                title.push_str(&part)
            }
            (Event::Start(Tag::List(_)), _) => {}
            (Event::Start(tag), _) if range.start >= end => {
                end = range.end;
                let block = match tag {
                    Tag::Heading { level, .. } => {
                        Block::Heading { level: level as usize, title: String::new() }
                    }
                    Tag::Item => Block::Item,
                    Tag::Paragraph | Tag::BlockQuote(_) => Block::Paragraph,
                    Tag::HtmlBlock if has_text(&text[range.clone()]) => Block::Paragraph,
                    Tag::CodeBlock(_) => Block::Code,
                    _ => Block::Other,
                };
                blocks.push((block, range));
            }
            _ => {}
        }
    }
    blocks
}

fn has_text(html: &str) -> bool {
    let mut between_tags = html.split('<').filter_map(|part| Some(part.split_once('>')?.1));
    !html.trim_start().starts_with("<!--") && between_tags.any(|it| !it.trim().is_empty())
}

/// Each item or paragraph with the code that follows it. In front are what it can't be understood
/// without: its headings but for the file's title, and a list's lead-in such as "Never use:".
pub fn statements(text: &str) -> Vec<String> {
    let blocks = blocks(text);
    let is_top = |(block, _): &&(Block, _)| matches!(block, Block::Heading { level: 1, .. });
    let title_level = usize::from(blocks.iter().filter(is_top).count() == 1);
    let (mut statements, mut headings) = (Vec::<String>::new(), Vec::<(usize, &str)>::new());
    let (mut lead_in, mut is_open) = (None, false);
    for (at, (block, range)) in blocks.iter().enumerate() {
        let source = text[range.clone()].trim();
        let leads_in = source.trim_end_matches(['*', '_']).ends_with(':')
            && matches!(blocks.get(at + 1), Some((Block::Item, _)));
        lead_in = lead_in.filter(|_| matches!(block, Block::Item | Block::Code));
        match (block, statements.last_mut()) {
            (Block::Heading { level, title }, _) => {
                headings.retain(|(outer, _)| outer < level);
                headings
                    .extend((*level > title_level).then(|| (*level, title.trim_end_matches(':'))));
            }
            (Block::Paragraph, _) if leads_in => {
                lead_in = Some(source);
                statements.extend((source.len() > MAX_FRONT_BYTES).then(|| source.into()));
            }
            (Block::Code, Some(last)) if is_open => last.extend(["\n", source]),
            (Block::Item | Block::Paragraph | Block::Code, _) => {
                let source = super::facts::without_bullet(source);
                let headings = headings.iter().map(|(_, title)| format!("{}: ", start_of(title)));
                let lead_in = lead_in.map(|it| format!("{} ", end_of(it)));
                let front: String = headings.chain(lead_in).collect();
                statements.extend((!source.is_empty()).then(|| front + source));
            }
            (Block::Other, _) => {}
        }
        is_open = matches!(block, Block::Item | Block::Paragraph);
    }
    statements
}

/// A heading or lead-in is repeated for each item, so only this much of it is.
const MAX_FRONT_BYTES: usize = 500;

fn start_of(heading: &str) -> &str {
    &heading[..heading.floor_char_boundary(MAX_FRONT_BYTES)]
}

fn end_of(lead_in: &str) -> &str {
    &lead_in[lead_in.ceil_char_boundary(lead_in.len().saturating_sub(MAX_FRONT_BYTES))..]
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_item_keeps_what_gives_it_its_meaning() {
        let notes = "# Notes\n## A\nDo not use:\n- tabs\n- yarn\n\nFine.\n- x\n### Database\n- 1111\n## B\n<details>Hidden</details>\n\n<br>\n";
        let expected = [
            "A: Do not use: tabs",
            "A: Do not use: yarn",
            "A: Fine.",
            "A: x",
            "A: Database: 1111",
            "B: <details>Hidden</details>",
        ];
        assert_eq!(super::statements(notes), expected);
        assert_eq!(super::statements("# A\n- 1\n# B\n- 2"), ["A: 1", "B: 2"]);
    }
}
