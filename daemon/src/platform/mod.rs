//! All that depends on the operating system.

#[cfg(target_os = "linux")]
mod linux;
// Tests build it on Linux too, so that it keeps compiling.
#[cfg(any(test, not(target_os = "linux")))]
#[cfg_attr(target_os = "linux", expect(dead_code))]
mod portable;

use std::io;
use std::os::fd::OwnedFd;

#[cfg(target_os = "linux")]
pub use linux::*;
#[cfg(not(target_os = "linux"))]
pub use portable::*;

/// The socket that systemd has opened for us, if it has.
#[expect(unsafe_code)]
pub fn activated_socket() -> io::Result<Option<OwnedFd>> {
    // SAFETY: systemd hands this descriptor to us alone, and this is called once.
    Ok(sd_notify::listen_fds()?.next().map(|fd| unsafe { std::os::fd::FromRawFd::from_raw_fd(fd) }))
}

/// The usual 1024 would not do for the socket and both ports together.
pub fn allow_more_files() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let current = current.map(|current| current.max(maximum.unwrap_or(u64::MAX).min(4096)));
    let _ = setrlimit(Resource::Nofile, Rlimit { current, maximum });
}

pub fn machine_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}
