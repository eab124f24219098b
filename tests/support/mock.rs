//! An HTTP server on loopback that records what it is asked.

use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};
use tiny_http::{Header, Response, Server};

#[derive(Clone, Debug)]
pub struct Asked {
    pub path: String,
    pub body: String,
    pub authorization: Option<String>,
    /// All of them, one a line.
    pub headers: String,
}

pub struct Answer {
    pub status: u16,
    pub headers: Vec<(&'static str, &'static str)>,
    pub body: String,
}

impl Answer {
    pub fn error(status: u16, body: &str) -> Self {
        Self { status, headers: Vec::new(), body: body.into() }
    }

    /// A chat completion.
    pub fn saying(content: &str) -> Self {
        Self::error(
            200,
            &json!({"choices": [{"finish_reason": "stop", "message": {"content": content}}]})
                .to_string(),
        )
    }

    pub fn facts(facts: Value) -> Self {
        Self::saying(&json!({"facts": facts}).to_string())
    }
}

pub struct Mock {
    pub url: String,
    server: Arc<Server>,
    asked: Arc<Mutex<Vec<Asked>>>,
}

impl Mock {
    pub fn start(answer: impl Fn(&Asked) -> Answer + Send + Sync + 'static) -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let mock = Self {
            url: format!("http://{}", server.server_addr()),
            server: server.clone(),
            asked: Arc::default(),
        };
        let (log, answer) = (mock.asked.clone(), Arc::new(answer));
        thread::spawn(move || {
            for mut request in server.incoming_requests() {
                let authorization = request
                    .headers()
                    .iter()
                    .find(|header| header.field.equiv("authorization"))
                    .map(|header| header.value.to_string());
                let asked = Asked {
                    path: request.url().into(),
                    headers: request.headers().iter().map(|header| format!("{header}\n")).collect(),
                    body: std::io::read_to_string(request.as_reader()).unwrap_or_default(),
                    authorization,
                };
                log.lock().unwrap().push(asked.clone());
                let answer = answer.clone();
                thread::spawn(move || {
                    let Answer { status, headers, body } = answer(&asked);
                    let mut response = Response::from_data(body).with_status_code(status);
                    headers.into_iter().for_each(|(name, value)| {
                        response.add_header(Header::from_bytes(name, value).unwrap())
                    });
                    let _ = request.respond(response);
                });
            }
        });
        mock
    }

    /// Gives these answers in turn, and then finds nothing to remember.
    pub fn scripted(answers: Vec<Answer>) -> Self {
        let answers = Mutex::new(answers.into_iter());
        Self::start(move |_| {
            answers.lock().unwrap().next().unwrap_or_else(|| Answer::facts(json!([])))
        })
    }

    pub fn asked(&self) -> Vec<Asked> {
        self.asked.lock().unwrap().clone()
    }

    pub fn llm_config(&self) -> String {
        format!("[llm]\nbase_url = \"{}/v1\"\nmodel = \"mock\"\n", self.url)
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.server.unblock();
    }
}
