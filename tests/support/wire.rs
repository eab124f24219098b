//! Requests straight to the socket, for tests that make thousands.

use std::io::Write;

use memd_proto::command::{Command, Input};
use memd_proto::frame;
use memd_proto::message::{Action, Caller, Hook, Reply, Request};

use super::User;

pub fn command(command: Command) -> Action {
    Action::Command { command: command.into(), json: true }
}

pub fn hook(host: &str, payload: Vec<u8>) -> Action {
    Action::Hook(Hook { host: host.into(), event: None, switches: Default::default(), payload })
}

pub fn import(name: &str, bytes: Vec<u8>) -> Action {
    let input = Input { path: name.into(), bytes: Some(bytes) };
    command(Command::Import(memd_proto::command::Import { input, distil: false }))
}

impl User {
    pub fn frame(&self, action: Action) -> Vec<u8> {
        let caller = Caller::at(&self.home().to_string_lossy());
        frame::encode(&Request { caller, action }).unwrap()
    }

    /// The output, or the message. A daemon that gives neither fails the test.
    pub fn ask(&self, action: Action) -> Result<String, String> {
        let mut stream = self.connect().unwrap();
        stream.write_all(&self.frame(action)).unwrap();
        loop {
            let (_, body) = frame::read(&mut stream).unwrap_or_else(|_| panic!("{}", self.log()));
            match frame::decode(&body).unwrap() {
                Reply::Done { output, .. } => return Ok(output),
                Reply::Failed(cause) => return Err(cause),
                _ => {}
            }
        }
    }
}
