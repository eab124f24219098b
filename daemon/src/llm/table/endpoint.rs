//! An OpenAI-compatible embeddings endpoint as the teacher.

use std::cell::Cell;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use reqwest::blocking::{Client, Response};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Embedder, http};

/// A quarter of OpenAI's limit of 2,048 inputs, so that a slow local server answers in time.
const FIRST_BATCH_SIZE: usize = 512;
const LONGEST_COMPLAINT: usize = 300;

pub struct Endpoint<'a> {
    client: Client,
    url: String,
    model: &'a str,
    api_key: Option<&'a str>,
    /// Servers have limits of their own and no way to ask, so this halves at each refusal.
    batch_size: Cell<usize>,
}

#[derive(Deserialize)]
struct Reply {
    data: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    /// Which input this answers. Some servers leave it out and keep the order instead.
    index: Option<usize>,
    embedding: Vec<f32>,
}

impl<'a> Endpoint<'a> {
    pub fn new(base_url: &str, model: &'a str, api_key: Option<&'a str>) -> Result<Self> {
        Ok(Self {
            client: http::client(Duration::from_secs(300))?,
            url: format!("{}/embeddings", base_url.trim_end_matches('/')),
            model,
            api_key: api_key.filter(|key| !key.is_empty()),
            batch_size: Cell::new(FIRST_BATCH_SIZE),
        })
    }

    fn post(&self, words: &[&str]) -> Result<Response> {
        let body = json!({ "model": self.model, "input": words });
        http::send(|| {
            let request = self.client.post(&self.url).json(&body);
            match self.api_key {
                Some(key) => request.bearer_auth(key),
                None => request,
            }
        })
        .context("cannot reach the embeddings endpoint")
    }

    /// The server's own explanation, shortened, and without the key that some echo.
    fn complaint(&self, response: Response) -> String {
        let body = response.text().unwrap_or_default();
        let parsed: Value = serde_json::from_str(&body).unwrap_or_default();
        let error = &parsed["error"];
        let message = error["message"].as_str().or(error.as_str());
        let mut message = message.unwrap_or(&body).to_owned();
        if let Some(key) = self.api_key {
            message = message.replace(key, "[key]");
        }
        let printable = message.chars().filter(|c| !c.is_control());
        printable.take(LONGEST_COMPLAINT).collect()
    }
}

impl Embedder for Endpoint<'_> {
    fn embed(&self, words: &[&str]) -> Result<Vec<Vec<f32>>> {
        let mut vectors = Vec::with_capacity(words.len());
        while vectors.len() < words.len() {
            let rest = &words[vectors.len()..];
            let batch = &rest[..rest.len().min(self.batch_size.get())];
            let response = self.post(batch)?;
            let status = response.status();
            match status.as_u16() {
                200..300 => vectors.extend(in_input_order(response, batch.len())?),
                400 | 413 | 422 if batch.len() > 1 => self.batch_size.set(batch.len() / 2),
                _ => {
                    bail!("the embeddings endpoint answered {status}: {}", self.complaint(response))
                }
            }
        }
        Ok(vectors)
    }
}

fn in_input_order(response: Response, inputs: usize) -> Result<Vec<Vec<f32>>> {
    let reply: Reply = response
        .json()
        .map_err(reqwest::Error::without_url)
        .context("the endpoint's answer is not a list of embeddings")?;
    let mut numbered: Vec<_> = (0..)
        .zip(reply.data)
        .map(|(position, item)| (item.index.unwrap_or(position), item.embedding))
        .collect();
    numbered.sort_by_key(|&(index, _)| index);
    ensure!(
        numbered.iter().map(|&(index, _)| index).eq(0..inputs),
        "the embeddings endpoint did not answer each of {inputs} inputs once"
    );
    Ok(numbered.into_iter().map(|(_, vector)| vector).collect())
}
