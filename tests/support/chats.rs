//! Talking through the proxy, and what reaches the model behind it.

use serde_json::{Value, json};

use super::User;
use super::http::Port;
use super::mock::{Answer, Mock};

pub const CHAT: &str = "POST /v1/chat/completions";

pub struct Proxied {
    pub user: User,
    pub model: Mock,
    pub port: Port,
}

impl Proxied {
    /// The model's replies are numbered.
    pub fn new(flags: &[&str]) -> Self {
        let count = std::sync::atomic::AtomicU32::new(1);
        Self::with(
            Mock::start(move |_| {
                Answer::saying(&format!(
                    "Reply {}.",
                    count.fetch_add(1, std::sync::atomic::Ordering::Relaxed)
                ))
            }),
            flags,
        )
    }

    pub fn with(model: Mock, flags: &[&str]) -> Self {
        let mut user = User::new();
        user.start_on_test_clock();
        Self { port: Port::proxy(&user, &model.url, flags), user, model }
    }

    /// Returns the whole reply, once the exchange is stored.
    pub fn send(&self, request: Value) -> Value {
        let (status, reply) = self.port.send(CHAT, request);
        assert_eq!(status, 200, "{reply}");
        self.user.count("turns");
        reply
    }

    /// The texts are the user's and the assistant's by turns. Returns the reply's.
    pub fn say(&self, texts: &[&str]) -> String {
        self.send(json!({"messages": messages(texts)}))["choices"][0]["message"]["content"]
            .as_str()
            .unwrap()
            .into()
    }

    pub fn last_request(&self) -> Value {
        serde_json::from_str(&self.model.asked().last().unwrap().body).unwrap()
    }
}

pub fn messages(texts: &[&str]) -> Vec<Value> {
    let roles = ["user", "assistant"].into_iter().cycle();
    texts.iter().zip(roles).map(|(text, role)| json!({"role": role, "content": text})).collect()
}
