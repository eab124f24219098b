//! Compact codes of what passages and words mean.
//!
//! A query compares sign bits with every passage, then scores the nearest few by their 4-bit codes.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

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

pub fn signs_of(direction: &Direction) -> Signs {
    let bits = |half: &[f32]| half.iter().fold(0, |bits, &part| bits << 1 | u64::from(part > 0.0));
    [bits(&direction[..HALF]), bits(&direction[HALF..])]
}

#[inline(always)]
pub fn differing_signs(a: &Signs, b: &Signs) -> u32 {
    (a[0] ^ b[0]).count_ones() + (a[1] ^ b[1]).count_ones()
}

pub struct Sum(Direction);

impl Default for Sum {
    fn default() -> Self {
        Self([0.0; DIMENSIONS])
    }
}

impl Sum {
    pub fn add(&mut self, word: &WordVector, factor: f32) {
        self.0
            .iter_mut()
            .zip(&word.direction)
            .for_each(|(sum, part)| *sum += part * word.weight * factor);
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
    pub word_signs: Vec<Signs>,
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
        const BLOCK: usize = 64;
        let kept = count * 8;
        pulp::Arch::new().dispatch(
            #[inline(always)]
            || {
                // Unrelated directions differ in half their signs.
                let mut limit = HALF as u32 - 6;
                let mut near: Vec<(u32, u32)> = Vec::with_capacity(2 * kept + BLOCK);
                for (number, block) in self.passage_signs.chunks(BLOCK).enumerate().rev() {
                    let mut close = 0u64;
                    for (at, signs) in block.iter().enumerate() {
                        close |= u64::from(differing_signs(signs, &probe.signs) < limit) << at;
                    }
                    while close != 0 {
                        let at = close.trailing_zeros() as usize;
                        close &= close - 1;
                        let passage = (number * BLOCK + at) as u32;
                        if block[at] != Signs::default() && admits(passage) {
                            near.push((differing_signs(&block[at], &probe.signs), passage));
                        }
                    }
                    if near.len() >= 2 * kept {
                        limit = near.select_nth_unstable(kept).1.0;
                        near.truncate(kept);
                    }
                }
                let mut scored = Vec::with_capacity(near.len());
                for &(_, passage) in &near {
                    scored.push((self.cosine(probe, passage), passage));
                }
                crate::recall::keep_best(&mut scored, count);
                scored
            },
        )
    }
}
