//! Compact codes of what passages and words mean.
//!
//! A query compares sign bits with every passage, then scores the nearest few by their 4-bit codes.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use multiversion::multiversion;

use crate::text::routine::Commonness;
use crate::text::vectors::{DIMENSIONS, Table, WordVector};

pub type Direction = [f32; DIMENSIONS];
/// One bit a dimension. All zero stands for "no meaning known".
pub type Signs = [u64; 2];

const HALF: usize = DIMENSIONS / 2;

/// A unit vector's parts are about 1/√128; sixteen steps of this cover ±2.7 times that.
const STEP: f32 = 0.0296;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Levels([u8; HALF]);

#[derive(Clone, Copy)]
pub struct Code {
    pub signs: Signs,
    pub levels: Levels,
}

impl Default for Code {
    fn default() -> Self {
        Self { signs: Signs::default(), levels: Levels::zeroed() }
    }
}

impl Code {
    pub fn of(direction: &Direction) -> Self {
        let level = |part: f32| (part / STEP + 8.0).clamp(0.0, 15.0) as u8;
        let levels = Levels(std::array::from_fn(|at| {
            level(direction[at]) | level(direction[at + HALF]) << 4
        }));
        Self { signs: signs_of(direction), levels }
    }
}

fn signs_of(direction: &Direction) -> Signs {
    let bits = |half: &[f32]| half.iter().fold(0, |bits, &part| bits << 1 | u64::from(part > 0.0));
    [bits(&direction[..HALF]), bits(&direction[HALF..])]
}

pub struct Sum(Direction);

impl Default for Sum {
    fn default() -> Self {
        Self([0.0; DIMENSIONS])
    }
}

impl Sum {
    /// Returns the word's own vector.
    pub fn add_word(
        &mut self,
        table: &Table,
        word: &str,
        commonness: Commonness,
        emphasis: f32,
    ) -> Option<WordVector> {
        let vector = table.word(word)?;
        let factor = vector.weight * emphasis * if commonness.is_plain() { 0.4 } else { 1.0 };
        self.0.iter_mut().zip(&vector.direction).for_each(|(sum, part)| *sum += part * factor);
        Some(vector)
    }

    pub fn direction(self) -> Option<Direction> {
        let length = self.0.iter().map(|part| part * part).sum::<f32>().sqrt();
        (length > 0.0).then(|| self.0.map(|part| part / length))
    }
}

/// A query's direction, in the integers that make scoring fast.
pub struct Probe {
    signs: Signs,
    parts: [i16; DIMENSIONS],
    offset: f32,
}

impl Probe {
    const SCALE: f32 = 1024.0;

    pub fn new(direction: &Direction) -> Self {
        let parts = direction.map(|part| (part * Self::SCALE) as i16);
        Self {
            signs: signs_of(direction),
            parts,
            offset: parts.iter().map(|&part| f32::from(part) * 7.5).sum(),
        }
    }
}

pub struct Meaning {
    pub table: Arc<Table>,
    pub passages: Codes,
    pub words: Codes,
}

impl Meaning {
    pub fn new(table: Arc<Table>) -> Self {
        Self { table, passages: Codes::default(), words: Codes::default() }
    }
}

/// The signs lie apart from the levels, since every query reads all of them.
#[derive(Default)]
pub struct Codes {
    pub(super) signs: Vec<Signs>,
    pub(super) levels: Vec<Levels>,
}

impl Codes {
    pub(super) fn push(&mut self, code: &Code) {
        self.signs.push(code.signs);
        self.levels.push(code.levels);
    }

    pub(super) fn erase(&mut self, id: u32) {
        (self.signs[id as usize], self.levels[id as usize]) = Zeroable::zeroed();
    }

    pub fn cosine(&self, probe: &Probe, id: u32) -> f32 {
        let levels = &self.levels[id as usize];
        if levels.0 == [0; HALF] {
            0.0
        } else {
            (products(levels, &probe.parts) as f32 - probe.offset) * STEP / Probe::SCALE
        }
    }

    /// Up to `count` of those that `admits`, nearest first, with their cosines. None is below `least`.
    pub fn nearest(
        &self,
        probe: &Probe,
        count: usize,
        least: f32,
        admits: &dyn Fn(u32) -> bool,
    ) -> Vec<(f32, u32)> {
        // The share of differing signs is the angle, give or take a few.
        let limit = (least.acos() / std::f32::consts::PI * DIMENSIONS as f32) as u32 + 3;
        let near = closest(&self.signs, &probe.signs, 3 * count, limit, admits).into_iter();
        let mut scored: Vec<_> = near
            .map(|id| (self.cosine(probe, id), id))
            .filter(|&(cosine, _)| cosine >= least)
            .collect();
        crate::recall::keep_best(&mut scored, count);
        scored
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn products(levels: &Levels, parts: &[i16; DIMENSIONS]) -> i32 {
    let mut sum = 0;
    for at in 0..HALF {
        sum += i32::from(levels.0[at] & 15) * i32::from(parts[at])
            + i32::from(levels.0[at] >> 4) * i32::from(parts[at + HALF]);
    }
    sum
}

const BLOCK: usize = 32;

#[inline(always)]
fn differing_signs(a: &Signs, b: &Signs) -> u64 {
    u64::from((a[0] ^ b[0]).count_ones()) + u64::from((a[1] ^ b[1]).count_ones())
}

/// For each block of codes, the fewest signs in which one of them differs. Compiled for
/// each set of vector instructions; the best that the processor has is chosen at run time.
#[multiversion(targets(
    "x86_64+avx512f+avx512bw+avx512vl+avx512vpopcntdq",
    "x86_64+avx2+popcnt",
    "x86_64+popcnt"
))]
fn least_differing(codes: &[Signs], wanted: &Signs) -> Vec<u8> {
    let (blocks, rest) = codes.as_chunks::<BLOCK>();
    let mut leasts = vec![u8::MAX; codes.len().div_ceil(BLOCK)];
    for (block, least) in blocks.iter().zip(&mut leasts) {
        // In 64-bit lanes throughout, or the compiler spends its time narrowing them.
        let mut fewest = u64::MAX;
        for code in block {
            fewest = fewest.min(differing_signs(code, wanted));
        }
        *least = fewest as u8;
    }
    for code in rest {
        leasts[blocks.len()] = leasts[blocks.len()].min(differing_signs(code, wanted) as u8);
    }
    leasts
}

/// The codes whose distance from `wanted` is in the range.
#[multiversion(targets("x86_64+avx2+popcnt", "x86_64+popcnt"))]
fn within(
    codes: &[Signs],
    wanted: &Signs,
    leasts: &[u8],
    distances: Range<u8>,
) -> Vec<(u8, Reverse<u32>)> {
    let mut near = Vec::new();
    for (number, &least) in leasts.iter().enumerate() {
        if least < distances.end {
            for (id, code) in (number * BLOCK..)
                .zip(&codes[number * BLOCK..codes.len().min((number + 1) * BLOCK)])
            {
                let distance = differing_signs(code, wanted) as u8;
                if distances.contains(&distance) {
                    near.push((distance, Reverse(id as u32)));
                }
            }
        }
    }
    near
}

/// Up to `count` admitted codes that differ least from `wanted`, and in fewer than `limit` signs. Of equals, the later.
fn closest(
    codes: &[Signs],
    wanted: &Signs,
    count: usize,
    limit: u32,
    admits: &dyn Fn(u32) -> bool,
) -> Vec<u32> {
    let leasts = least_differing(codes, wanted);
    let mut blocks_within = [0; 256];
    leasts.iter().for_each(|&least| blocks_within[usize::from(least)] += 1);

    // Asking `admits` is slow, so the net is cast no wider than it takes to find enough.
    let (mut found, mut from, mut wanted_blocks) = (Vec::with_capacity(count), 0, count);
    while found.len() < count && from < limit as u8 {
        let mut totals = (0..limit as u8).scan(0, |total, distance| {
            *total += blocks_within[usize::from(distance)];
            Some((distance + 1, *total))
        });
        // Where little is admitted, one pass in the order of storage beats ever wider ones.
        let is_sparse = wanted_blocks > 64 * count;
        let to = totals
            .find(|&(to, total)| to > from && total >= wanted_blocks && !is_sparse)
            .map_or(limit as u8, |(to, _)| to);
        let mut near = within(codes, wanted, &leasts, from..to);
        near.retain(|&(_, Reverse(id))| !is_sparse || admits(id));
        near.sort_unstable();
        let admitted = near
            .into_iter()
            .map(|(_, Reverse(id))| id)
            .filter(|&id| codes[id as usize] != Signs::default() && admits(id));
        found.extend(admitted.take(count - found.len()));
        (from, wanted_blocks) = (to, 4 * wanted_blocks);
    }
    found
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_scan_finds_what_sorting_everything_would(codes in prop::collection::vec(any::<Signs>(), 0..400), wanted: Signs, count in 1..20usize) {
            let distance = |&id: &u32| (0..2).map(|half| (codes[id as usize][half] ^ wanted[half]).count_ones()).sum::<u32>();
            let mut expected: Vec<_> = (0..codes.len() as u32).rev().filter(|id| id % 5 == 0 && distance(id) < 64).collect();
            expected.sort_by_key(distance);
            expected.truncate(count);
            prop_assert_eq!(closest(&codes, &wanted, count, 64, &|id| id % 5 == 0), expected);
        }
    }
}
