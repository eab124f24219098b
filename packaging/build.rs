//! Link options, used only where they are known to work.

use std::path::{Path, PathBuf};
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
    }
    if has_archive("libc.a") && has_archive("libgcc_eh.a") {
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

fn has_archive(name: &str) -> bool {
    Command::new("cc")
        .arg(format!("-print-file-name={name}"))
        .output()
        .is_ok_and(|found| Path::new(String::from_utf8_lossy(&found.stdout).trim()).is_absolute())
}
