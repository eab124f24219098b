//! A user whose LLM says what the test tells it to.

use std::ops::{Deref, DerefMut};
use std::path::Path;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::mock::{Answer, Asked, Mock};
use super::{User, succeeded, turn_lines};

pub struct Learner {
    user: User,
    pub llm: Mock,
    reply: Arc<Mutex<Value>>,
}

impl Learner {
    pub fn new() -> Self {
        Self::with_config("")
    }

    /// Asked for pages, its LLM strings each subject's memories together.
    pub fn with_config(config: &str) -> Self {
        let reply = Arc::new(Mutex::new(json!({})));
        let next = reply.clone();
        let llm = Mock::start(move |asked| match lines_under(asked, "Subjects") {
            subjects if subjects.is_empty() => Answer::saying(
                &std::mem::replace(&mut *next.lock().unwrap(), json!({})).to_string(),
            ),
            subjects => Answer::saying(
                &json!({"pages": subjects.iter().map(page).collect::<Vec<_>>()}).to_string(),
            ),
        });
        let mut user = User::new();
        user.configure(&format!("{}{config}", llm.llm_config()));
        user.start_on_test_clock();
        Self { user, llm, reply }
    }

    pub fn will_reply(&self, reply: Value) {
        *self.reply.lock().unwrap() = reply;
    }

    /// One conversation of roles and texts, distilled with this reply. Returns what `flush` reports.
    pub fn hears_in(
        &self,
        folder: &Path,
        date: &str,
        turns: &[(&str, &str)],
        reply: Value,
    ) -> Value {
        let turns: Vec<_> = turns.iter().map(|&(role, text)| (date, role, date, text)).collect();
        self.will_reply(reply);
        succeeded(self.at(folder).run(&["import", "--distil", "-"], turn_lines(&turns).as_bytes()));
        self.json(&["flush"])
    }

    pub fn hears(&self, date: &str, turns: &[(&str, &str)], reply: Value) -> Value {
        self.hears_in(&self.home(), date, turns, reply)
    }

    /// The user says the fact in its own words, with more fields for the LLM's entry.
    pub fn is_told(&self, date: &str, id: &str, fact: &str, fields: Value) -> Value {
        self.hears(date, &[("user", fact)], json!({"facts": [entry(id, fact, fact, fields)]}))
    }

    pub fn facts(&self) -> Vec<String> {
        self.shell().texts(&["list", "--kind", "fact", "--all-projects"])
    }
}

pub fn entry(id: &str, fact: &str, quote: &str, mut fields: Value) -> Value {
    (fields["id"], fields["fact"], fields["quotes"]) = (id.into(), fact.into(), json!([quote]));
    fields
}

/// The JSON lines of one section of the question.
pub fn lines_under(asked: &Asked, heading: &str) -> Vec<Value> {
    let request: Value = serde_json::from_str(&asked.body).unwrap();
    let lines = request["messages"][1]["content"].as_str().unwrap().lines();
    let section = lines.skip_while(|line| *line != format!("{heading}:")).skip(1);
    section.map_while(|line| serde_json::from_str(line).ok()).collect()
}

fn page(subject: &Value) -> Value {
    let texts = |list: &str, of: fn(&Value) -> String| {
        subject[list].as_array().unwrap().iter().map(of).collect::<String>()
    };
    let memories = texts("memories", |memory| format!("{}. ", memory["text"].as_str().unwrap()));
    let links = texts("other_pages", |name| format!("See [[{}]]. ", name.as_str().unwrap()));
    json!({"subject": subject["subject"], "text": memories + &links})
}

impl Deref for Learner {
    type Target = User;

    fn deref(&self) -> &User {
        &self.user
    }
}

impl DerefMut for Learner {
    fn deref_mut(&mut self) -> &mut User {
        &mut self.user
    }
}
