//! A direction in one to four bits a dimension, stored as bit planes, most significant first.

use super::{DIMENSIONS, normalise};

pub const PLANE_BYTES: usize = DIMENSIONS / 8;
pub const MOST_PLANES: usize = 4;

/// For one to four bits, the spacing of evenly spread levels that best fits a standard normal
/// variable. The builder rotates the vectors so that their components are close to that.
const LEVEL_SPACING: [f32; MOST_PLANES] = [1.596, 0.996, 0.586, 0.335];

/// Each byte's eight bits, moved to eight bytes.
const SPREAD: [u64; 256] = {
    let mut table = [0; 256];
    let mut index = 0;
    while index < 256 * 8 {
        let (byte, bit) = (index / 8, index % 8);
        table[byte] |= (byte as u64 >> bit & 1) << (8 * bit);
        index += 1;
    }
    table
};

pub fn pack(mut direction: [f32; DIMENSIONS], planes: usize, output: &mut Vec<u8>) {
    normalise(&mut direction);
    let scale = (DIMENSIONS as f32).sqrt() / LEVEL_SPACING[planes - 1];
    let count = (1 << planes) as f32;
    let levels = direction.map(|value| (value * scale + count / 2.0).clamp(0.0, count - 1.0) as u8);
    for plane in (0..planes).rev() {
        output.extend(levels.chunks(8).map(|eight| {
            let bits = eight.iter().rev().map(|level| level >> plane & 1);
            bits.fold(0, |byte, bit| byte << 1 | bit)
        }));
    }
}

/// The unit vector that one to [`MOST_PLANES`] planes stand for.
pub fn unpack(code: &[u8]) -> [f32; DIMENSIONS] {
    let mut levels = [0u64; PLANE_BYTES];
    for plane in code.chunks(PLANE_BYTES) {
        for (eight, &byte) in levels.iter_mut().zip(plane) {
            *eight = *eight << 1 | SPREAD[usize::from(byte)];
        }
    }
    let levels: [u8; DIMENSIONS] = bytemuck::cast(levels.map(u64::to_le));
    let middle = ((1 << (code.len() / PLANE_BYTES)) - 1) as f32 / 2.0;
    let mut direction = levels.map(|level| f32::from(level) - middle);
    normalise(&mut direction);
    direction
}
