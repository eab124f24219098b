//! What both programs need that is particular to Linux. Elsewhere they do with less.

pub use system::*;

#[cfg(target_os = "linux")]
mod system {
    use std::fs::File;
    use std::io;
    use std::os::fd::{AsRawFd, OwnedFd};
    use std::path::PathBuf;

    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    use rustix::net::{self, AddressFamily, SocketFlags, SocketType};
    use rustix::process::{Pid, PidfdFlags, pidfd_open};

    pub fn unix_socket() -> io::Result<OwnedFd> {
        Ok(net::socket_with(AddressFamily::UNIX, SocketType::STREAM, SocketFlags::CLOEXEC, None)?)
    }

    /// It holds for as long as the folder is open.
    pub fn short_path(folder: &File) -> Option<PathBuf> {
        Some(format!("/proc/self/fd/{}", folder.as_raw_fd()).into())
    }

    /// In another pid namespace the number means nothing, so this gives up after a second.
    pub fn wait_for_exit(pid: u32) {
        let open = |pid| pidfd_open(pid, PidfdFlags::empty()).ok();
        if let Some(process) = Pid::from_raw(pid as i32).and_then(open) {
            let second = Timespec { tv_sec: 1, tv_nsec: 0 };
            let _ = poll(&mut [PollFd::new(&process, PollFlags::IN)], Some(&second));
        }
    }

    pub fn has_screen() -> bool {
        ["DISPLAY", "WAYLAND_DISPLAY", "BROWSER"].iter().any(|it| std::env::var_os(it).is_some())
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::fs::File;
    use std::io;
    use std::os::fd::OwnedFd;
    use std::path::PathBuf;

    use rustix::net::{self, AddressFamily, SocketType};

    pub fn unix_socket() -> io::Result<OwnedFd> {
        Ok(net::socket(AddressFamily::UNIX, SocketType::STREAM, None)?)
    }

    pub fn short_path(_folder: &File) -> Option<PathBuf> {
        None
    }

    pub fn wait_for_exit(_pid: u32) {}

    pub fn has_screen() -> bool {
        true
    }
}
