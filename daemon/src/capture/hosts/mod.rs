//! One file a host, and the two kinds of hook that they share.

mod agy;
mod claude_code;
mod codex;
mod command;
mod cursor;
mod dsh;
mod gemini;
mod hermes;
mod openclaw;
mod opencode;
mod pi;
pub(super) mod plugin;
mod reasonix;

use super::adapter::Adapter;

pub static ADAPTERS: &[Adapter] = &[
    agy::ADAPTER,
    claude_code::ADAPTER,
    codex::ADAPTER,
    cursor::ADAPTER,
    dsh::ADAPTER,
    gemini::ADAPTER,
    hermes::ADAPTER,
    openclaw::ADAPTER,
    opencode::ADAPTER,
    pi::ADAPTER,
    reasonix::ADAPTER,
];

pub fn adapter(name: &str) -> Option<&'static Adapter> {
    let is_it = |known: &str| known.eq_ignore_ascii_case(name);
    ADAPTERS.iter().find(|adapter| is_it(adapter.name) || adapter.alias.is_some_and(is_it))
}
