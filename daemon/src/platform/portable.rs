//! The same for any other Unix, which does without the savings.

use std::io;
use std::net::SocketAddr;
use std::time::{Duration, SystemTime};

use memd_proto::home::unix_ms;

pub fn tune_allocator() {}

pub fn release_memory() {}

pub fn release_code() {}

pub fn tcp_owner(_end: SocketAddr, _other_port: u16) -> Option<u32> {
    None
}

/// tokio's timers stand still during a suspend, so the wall clock is read each minute.
pub async fn sleep_until(until_ms: i64) -> io::Result<()> {
    while let left_ms @ 1.. = until_ms - unix_ms(SystemTime::now()) {
        tokio::time::sleep(Duration::from_millis(left_ms.min(60_000) as u64)).await;
    }
    Ok(())
}
