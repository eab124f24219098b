//! Transcripts that are one JSON object with a list of `messages`, as opencode exports and Gemini CLI once wrote.

use std::fmt;
use std::io::Read;

use anyhow::Result;
use memd_proto::spool::parse_host_json;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

/// Hands over, without holding the whole, what comes before the list and then each message.
pub fn read(source: impl Read, mut take: impl FnMut(Value) -> Result<()>) -> Result<()> {
    let mut documents = serde_json::Deserializer::from_reader(source);
    // Several may have been joined.
    while documents.end().is_err() {
        let mut failure = None;
        let mut take = |line| take(line).map_err(|error| failure = Some(error));
        let outcome = documents.deserialize_map(Document(&mut take));
        failure.map_or(Ok(outcome), Err)??;
    }
    Ok(())
}

/// Whether a file that starts so is such a transcript.
pub fn is_one(start: &[u8]) -> bool {
    let mut has_list = false;
    let mut stop_at_list = |_| {
        has_list = true;
        Err(())
    };
    let _ =
        serde_json::Deserializer::from_slice(start).deserialize_map(Document(&mut stop_at_list));
    has_list
}

struct Document<'a>(&'a mut dyn FnMut(Value) -> Result<(), ()>);

impl Document<'_> {
    fn give<E: de::Error>(&mut self, line: Value) -> Result<(), E> {
        (self.0)(line).map_err(|()| E::custom("stopped"))
    }
}

impl<'de> Visitor<'de> for Document<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a conversation with a list of messages")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> Result<(), A::Error> {
        let mut head = Map::new();
        while let Some(key) = fields.next_key::<String>()? {
            if key == "messages" {
                self.give(std::mem::take(&mut head).into())?;
                fields.next_value_seed(Document(self.0))?;
            } else {
                head.insert(key, fields.next_value()?);
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut messages: A) -> Result<(), A::Error> {
        while let Some(message) = messages.next_element::<Box<RawValue>>()? {
            self.give(parse_host_json(message.get().as_bytes()).map_err(de::Error::custom)?)?;
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Document<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, list: D) -> Result<(), D::Error> {
        list.deserialize_seq(self)
    }
}
