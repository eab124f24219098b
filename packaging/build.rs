//! Link options, used only where they are known to work.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs, io};

const UNWINDER: &str = "-l:libgcc_eh.a -l:libgcc.a";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=packaging");
    if ["HOST", "TARGET"]
        .iter()
        .any(|key| env::var(key).as_deref() != Ok("x86_64-unknown-linux-gnu"))
    {
        return Ok(());
    }
    // Not every linker that a user may have chosen reads such a script.
    if ["CARGO_ENCODED_RUSTFLAGS", "RUSTC_LINKER"]
        .iter()
        .all(|key| env::var_os(key).unwrap_or_default().is_empty())
    {
        println!(
            "cargo::rustc-link-arg-bin=memd=-T{}/packaging/rare-code.ld",
            env!("CARGO_MANIFEST_DIR")
        );
        // A megabyte less to read at each start, if this libc can.
        let libc = library("libc.so.6").map(fs::read).transpose()?.unwrap_or_default();
        if String::from_utf8_lossy(&libc).contains("GLIBC_ABI_DT_RELR") {
            println!("cargo::rustc-link-arg-bin=memd=-Wl,-z,pack-relative-relocs");
        }
    }
    if library("libc.a").and(library("libgcc_eh.a")).is_some() {
        link_memctl_statically()
    } else {
        Ok(())
    }
}

/// The dynamic loader would cost more than the whole query.
///
/// `cargo install --git` ignores `.cargo/config.toml`, and a bare `-static`
/// still pulls in the shared libc that rustc names. So each shared library is
/// shadowed by a linker script that points at its archive.
fn link_memctl_statically() -> io::Result<()> {
    let scripts = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let shadow = |name: &str, archives: &str| {
        fs::write(scripts.join(format!("lib{name}.so")), format!("GROUP({archives})"))
    };
    shadow("c", &format!("-l:libc.a {UNWINDER}"))?;
    shadow("gcc_s", UNWINDER)?;
    for name in ["m", "util", "rt", "pthread", "dl"] {
        shadow(name, &format!("-l:lib{name}.a"))?;
    }
    // Without PIE there is nothing to relocate at start.
    for argument in [&format!("-L{}", scripts.display()), "-static", "-no-pie"] {
        println!("cargo::rustc-link-arg-bin=memctl={argument}");
    }
    Ok(())
}

fn library(name: &str) -> Option<PathBuf> {
    let found = Command::new("cc").arg(format!("-print-file-name={name}")).output().ok()?;
    Some(PathBuf::from(String::from_utf8_lossy(&found.stdout).trim())).filter(|it| it.is_absolute())
}
