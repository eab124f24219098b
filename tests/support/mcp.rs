//! An MCP client of a few lines, on `memctl mcp`.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use super::{MEMCTL, User};

pub struct Agent {
    relay: Child,
    replies: BufReader<ChildStdout>,
}

impl Agent {
    pub fn new(user: &User, folder: &Path) -> Self {
        let mut relay = user
            .command(MEMCTL)
            .current_dir(folder)
            .arg("mcp")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        Self { replies: BufReader::new(relay.stdout.take().unwrap()), relay }
    }

    pub fn send(&mut self, method: &str, params: Value) {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        writeln!(self.relay.stdin.as_ref().unwrap(), "{request}").unwrap();
    }

    pub fn receive(&mut self) -> Value {
        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    pub fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(method, params);
        self.receive()
    }

    pub fn text(&mut self, tool: &str, arguments: Value) -> String {
        let reply = self.ask("tools/call", json!({"name": tool, "arguments": arguments}));
        reply["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{reply}")).into()
    }

    pub fn json(&mut self, tool: &str, arguments: Value) -> Value {
        serde_json::from_str(&self.text(tool, arguments)).unwrap()
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        let _ = self.relay.kill().and_then(|()| self.relay.wait());
    }
}
