//! A client of the daemon's ports.

use reqwest::blocking::{Client, RequestBuilder};
use serde_json::Value;

use super::User;

#[derive(Clone)]
pub struct Port {
    /// With no path.
    pub url: String,
    pub token: String,
    client: Client,
}

impl Port {
    pub fn at(user: &User, url: &str) -> Self {
        let url = url.split('/').take(3).collect::<Vec<_>>().join("/");
        Self {
            url,
            token: user.ok(&["token"]).trim().into(),
            client: Client::builder().no_proxy().build().unwrap(),
        }
    }

    /// That of the dashboard and REST.
    pub fn web(user: &User) -> Self {
        Self::at(user, &user.ok(&["ui", "--port", "0"]))
    }

    pub fn proxy(user: &User, upstream: &str, flags: &[&str]) -> Self {
        let base_url = format!("{upstream}/v1");
        let opened =
            user.json(&[&["proxy", "--port", "0", "--openai-base-url", &base_url], flags].concat());
        Self::at(user, opened["url"].as_str().unwrap())
    }

    pub fn with_token(&self, user: &User, flags: &[&str]) -> Self {
        Self { token: user.ok(&[&["token"], flags].concat()).trim().into(), ..self.clone() }
    }

    /// `line` is the method and the path.
    pub fn anonymous(&self, line: &str) -> RequestBuilder {
        let (method, path) = line.split_once(' ').unwrap();
        self.client.request(method.parse().unwrap(), format!("{}{path}", self.url))
    }

    pub fn request(&self, line: &str) -> RequestBuilder {
        self.anonymous(line).bearer_auth(&self.token)
    }

    pub fn send(&self, line: &str, body: Value) -> (u16, Value) {
        let request =
            if body.is_null() { self.request(line) } else { self.request(line).json(&body) };
        let response = request.send().unwrap();
        (response.status().as_u16(), response.json().unwrap_or_default())
    }

    pub fn status(&self, line: &str) -> u16 {
        self.send(line, Value::Null).0
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        let (status, body) = self.send(&format!("GET {path}"), Value::Null);
        assert_eq!(status, 200, "{body}");
        body
    }

    pub fn address(&self) -> &str {
        self.url.trim_start_matches("http://")
    }
}

pub fn status_of(request: RequestBuilder) -> u16 {
    request.send().unwrap().status().as_u16()
}
