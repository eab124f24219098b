//! memd when things go wrong. All is seeded and bounded; this is the long mode, with other seeds:
//!
//!     MEMD_TEST_SCALE=10 MEMD_TEST_SEED=7 cargo test --profile quick --test faults

mod clock;
mod crowd;
mod damage;
mod fuzz;
mod kills;
mod limits;
mod mutate;
mod released;
#[path = "../support/mod.rs"]
mod support;

fn variable(name: &str) -> u64 {
    std::env::var(name).map_or(1, |number| number.parse().expect("a number"))
}

fn scaled(rounds: u64) -> u64 {
    rounds * variable("MEMD_TEST_SCALE")
}

fn random() -> fastrand::Rng {
    fastrand::Rng::with_seed(variable("MEMD_TEST_SEED"))
}

/// A word that nothing else is like.
fn word(random: &mut fastrand::Rng) -> String {
    (0..12).map(|_| random.lowercase()).collect()
}
