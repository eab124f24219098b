//! Compact codes of what passages and words mean.
//!
//! A query compares sign bits with every passage, then scores the nearest few by their 4-bit codes.

use std::cmp::Reverse;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use crate::text::routine::Commonness;
use crate::text::vectors::{DIMENSIONS, Table, WordVector};

pub type Direction = [f32; DIMENSIONS];
/// One bit a dimension. All zero stands for "no meaning known".
pub type Signs = [u64; 2];

const HALF: usize = DIMENSIONS / 2;
/// Differing in this many signs is a cosine of about 0.45.
const NEAR_WORD_SIGNS: u32 = 45;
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

pub fn signs_of(direction: &Direction) -> Signs {
    let bits = |half: &[f32]| half.iter().fold(0, |bits, &part| bits << 1 | u64::from(part > 0.0));
    [bits(&direction[..HALF]), bits(&direction[HALF..])]
}

#[inline(always)]
fn differing_signs(a: &Signs, b: &Signs) -> u32 {
    (a[0] ^ b[0]).count_ones() + (a[1] ^ b[1]).count_ones()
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
    pub(super) passage_signs: Vec<Signs>,
    pub(super) passage_levels: Vec<Levels>,
    pub(super) word_signs: Vec<Signs>,
}

impl Meaning {
    pub fn new(table: Arc<Table>) -> Self {
        Self {
            table,
            passage_signs: Vec::new(),
            passage_levels: Vec::new(),
            word_signs: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn cosine(&self, probe: &Probe, passage: u32) -> f32 {
        if self.passage_signs[passage as usize] == Signs::default() {
            return 0.0;
        }
        let (low, high) = probe.parts.split_at(HALF);
        let products = self.passage_levels[passage as usize].0.iter().zip(low).zip(high).map(
            |((&pair, &low), &high)| {
                i32::from(pair & 15) * i32::from(low) + i32::from(pair >> 4) * i32::from(high)
            },
        );
        (products.sum::<i32>() as f32 - probe.offset) * STEP / Probe::SCALE
    }

    /// The `count` passages nearest to the probe among those that `admits`, with their cosines.
    pub fn nearest(
        &self,
        probe: &Probe,
        count: usize,
        admits: impl Fn(u32) -> bool,
    ) -> Vec<(f32, u32)> {
        // Unrelated directions differ in half their signs.
        let near = closest(&self.passage_signs, &probe.signs, count * 6, HALF as u32 - 8, admits);
        let mut scored: Vec<_> =
            near.into_iter().map(|passage| (self.cosine(probe, passage), passage)).collect();
        crate::recall::keep_best(&mut scored, count);
        scored
    }

    /// Up to `count` stored words that may be near this direction.
    pub fn words_near(&self, direction: &Direction, count: usize) -> Vec<u32> {
        closest(&self.word_signs, &signs_of(direction), count, NEAR_WORD_SIGNS, |_| true)
    }
}

/// Up to `count` codes that differ least from `wanted`, and in fewer than `limit` signs. Of equals, the later.
fn closest(
    codes: &[Signs],
    wanted: &Signs,
    count: usize,
    mut limit: u32,
    admits: impl Fn(u32) -> bool,
) -> Vec<u32> {
    const BLOCK: usize = 32;
    let mut near: Vec<(u32, Reverse<u32>)> = Vec::with_capacity(2 * count + BLOCK);
    let trim = |near: &mut Vec<(u32, Reverse<u32>)>| {
        let worst = near.select_nth_unstable(count).1.0;
        near.truncate(count);
        worst
    };
    // The closure is compiled once for each set of vector instructions, and the best is chosen at run time.
    pulp::Arch::new().dispatch(
        #[inline(always)]
        || {
            for (number, block) in codes.chunks(BLOCK).enumerate().rev() {
                let mut least = u32::MAX;
                for code in block {
                    least = least.min(differing_signs(code, wanted));
                }
                if least >= limit {
                    continue;
                }
                for (id, code) in ((number * BLOCK) as u32..).zip(block) {
                    let distance = differing_signs(code, wanted);
                    if distance < limit && *code != Signs::default() && admits(id) {
                        near.push((distance, Reverse(id)));
                    }
                }
                if near.len() > 2 * count {
                    limit = trim(&mut near);
                }
            }
        },
    );
    if near.len() > count {
        trim(&mut near);
    }
    near.into_iter().map(|(_, Reverse(id))| id).collect()
}
