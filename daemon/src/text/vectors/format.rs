//! The file's layout, which the writer and the reader share.
//!
//! A [`Header`], the name, a directory of `buckets + 1` offsets, then the records, grouped by
//! bucket. A record is a [`RecordHead`] and its code. Words are kept only as hashes. Numbers are
//! in the machine's byte order: on the other kind of machine, the version does not match.

use bytemuck::{Pod, Zeroable};
use xxhash_rust::xxh3::xxh3_64;

use super::code::{MOST_PLANES, PLANE_BYTES};

pub const MAGIC: [u8; 8] = *b"memdvecs";
pub const VERSION: u32 = 1;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub struct Header {
    pub magic: [u8; 8],
    pub version: u32,
    /// XXH3 of everything after this field.
    pub checksum: u64,
    pub name_bytes: u32,
    pub buckets: u32,
    pub record_bytes: u32,
}

pub const CHECKSUMMED_FROM: usize = std::mem::offset_of!(Header, name_bytes);

/// Where a bucket starts, counted from the first record.
pub type Offset = u32;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct RecordHead {
    pub check: [u8; 3],
    planes: u8,
    strength: u8,
    rarity: u8,
}

const STRENGTH_STEP: f32 = 1.0 / 64.0;
const RARITY_STEP: f32 = 0.1;

impl RecordHead {
    pub fn new(check: [u8; 3], planes: usize, strength: f32, rarity: f32) -> Self {
        Self {
            check,
            planes: planes as u8,
            strength: (strength / STRENGTH_STEP).round().max(1.0) as u8,
            rarity: (rarity / RARITY_STEP).round().max(1.0) as u8,
        }
    }

    pub fn code_bytes(&self) -> usize {
        usize::from(self.planes).clamp(1, MOST_PLANES) * PLANE_BYTES
    }

    /// How definite the word's meaning is to the teacher; the table's mean is 1.
    pub fn strength(&self) -> f32 {
        f32::from(self.strength) * STRENGTH_STEP
    }

    pub fn rarity(&self) -> f32 {
        f32::from(self.rarity) * RARITY_STEP
    }
}

/// A word's bucket, and the bits that tell it from the few others there. About one look-up in
/// five million takes an absent word for a present one.
pub fn locate(word: &str, buckets: u32) -> (usize, [u8; 3]) {
    let hash = xxh3_64(word.as_bytes());
    let [a, b, c, ..] = hash.to_le_bytes();
    let bucket = ((hash >> 32) * u64::from(buckets)) >> 32;
    (bucket as usize, [a, b, c])
}
