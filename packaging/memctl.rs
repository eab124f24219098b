//! Rust's own `main` spends a twentieth of a hook's time on guarding the stack, so this is C's.

#![no_main]

#[expect(unsafe_code)]
#[unsafe(no_mangle)]
extern "C" fn main() -> i32 {
    memd_client::main()
}
