//! Finding what fits a text: index, ranking, gate and packing. No text is read here.

mod candidates;
pub mod gate;
pub mod index;
mod judge;
pub mod named;
pub mod pack;
mod query;
mod rank;
mod scan;
mod signals;
mod term;
mod variants;
mod view;
mod weights;
mod words;

pub use query::Query;
pub use rank::{Hit, rank};
pub use signals::{Signal, Signals};
pub use view::{Projects, Purpose, Sight, View};
pub use weights::Weights;

/// Keeps the `count` highest scores, highest first. Of equals, the later one wins.
fn keep_best<T: Ord + Copy>(scored: &mut Vec<(f32, T)>, count: usize) {
    let order = |a: &(f32, T), b: &(f32, T)| b.0.total_cmp(&a.0).then(b.1.cmp(&a.1));
    if scored.len() > count {
        scored.select_nth_unstable_by(count, order);
        scored.truncate(count);
    }
    scored.sort_unstable_by(order);
}
