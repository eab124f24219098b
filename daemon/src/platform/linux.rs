//! What only Linux offers.

use std::io;

use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create,
    timerfd_settime,
};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// Keeps an idle daemon small: glibc would otherwise hold on to what an import once needed.
#[expect(unsafe_code)]
pub fn tune_allocator() {
    #[cfg(target_env = "gnu")]
    // SAFETY: mallopt only sets the allocator's parameters.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 128 << 10);
        // A query's scratch space is not given back and fetched again each time.
        libc::mallopt(libc::M_TRIM_THRESHOLD, 512 << 10);
        libc::mallopt(libc::M_ARENA_MAX, 2);
    }
}

#[expect(unsafe_code)]
pub fn release_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: malloc_trim only returns free pages to the system.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Unmaps the code that start-up or a bulk job has run once. The kernel maps a
/// program in large pieces, and maps back from its cache whatever is needed again.
#[expect(unsafe_code)]
pub fn release_code() {
    unsafe extern "C" fn release(
        object: *mut libc::dl_phdr_info,
        _: usize,
        _: *mut libc::c_void,
    ) -> libc::c_int {
        // SAFETY: the loader passes a valid description of a loaded object.
        let (base, segments) = unsafe {
            (
                (*object).dlpi_addr as usize,
                std::slice::from_raw_parts((*object).dlpi_phdr, (*object).dlpi_phnum.into()),
            )
        };
        let page = rustix::param::page_size();
        for segment in segments
            .iter()
            .filter(|segment| segment.p_type == libc::PT_LOAD && segment.p_flags & libc::PF_W == 0)
        {
            let start = base + segment.p_vaddr as usize;
            let (start, end) =
                (start.next_multiple_of(page), (start + segment.p_filesz as usize) / page * page);
            // SAFETY: these whole pages are read-only copies of the file, so they come back the same.
            unsafe {
                libc::madvise(start as *mut _, end.saturating_sub(start), libc::MADV_DONTNEED)
            };
        }
        0
    }
    release_memory();
    // SAFETY: the callback has the signature that the loader expects, and keeps no pointer.
    unsafe { libc::dl_iterate_phdr(Some(release), std::ptr::null_mut()) };
}

/// The user who has this end of a TCP connection, if it is on this machine.
pub fn tcp_owner(end: std::net::SocketAddr, other_port: u16) -> Option<u32> {
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(std::fs::read_to_string);
    let has_port = |address: &str, port: u16| address.ends_with(&format!(":{port:04X}"));
    let owner = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, local, remote, _, _, _, _, uid, ..]
            if has_port(local, end.port()) && has_port(remote, other_port) =>
        {
            uid.parse().ok()
        }
        _ => None,
    };
    tables.iter().flatten().flat_map(|table| table.lines()).find_map(owner)
}

/// Waits for a time on the wall clock, or for that clock to be set. Unlike
/// tokio's timers, this keeps counting while a laptop is suspended.
#[expect(unsafe_code)]
pub async fn sleep_until(unix_ms: i64) -> io::Result<()> {
    let timer =
        timerfd_create(TimerfdClockId::Realtime, TimerfdFlags::CLOEXEC | TimerfdFlags::NONBLOCK)?;
    let unix_ms = unix_ms.max(1);
    let it_value = Timespec { tv_sec: unix_ms / 1000, tv_nsec: unix_ms % 1000 * 1_000_000 };
    let flags = TimerfdTimerFlags::ABSTIME | TimerfdTimerFlags::CANCEL_ON_SET;
    timerfd_settime(&timer, flags, &Itimerspec { it_interval: Timespec::default(), it_value })?;
    // SAFETY: the descriptor is owned, so it stays open for as long as it is registered.
    let timer = unsafe { AsyncFd::register_with_interest(timer, Interest::READABLE) }?;
    timer.readable().await.map(drop)
}
