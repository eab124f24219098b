//! Turns words and their vectors into the bytes of a table.

use xxhash_rust::xxh3::xxh3_64;

use super::code::{self, MOST_PLANES, PLANE_BYTES};
use super::format::{self, CHECKSUMMED_FROM, Header, MAGIC, Offset, RecordHead, VERSION};
use super::{DIMENSIONS, normalise};

const RECORDS_PER_BUCKET: usize = 3;

/// How far frequency counts, beside strength, in how precisely a word is stored.
const FREQUENCY_PULL: f32 = 0.25;

/// A word on its way into a table. It is kept small, as there are some half a million.
pub struct Entry {
    word: Box<str>,
    direction: [i8; DIMENSIONS],
    length: f32,
    rarity: f32,
}

impl Entry {
    /// `word` is lower-cased NFKC. The longer `vector` is beside those of the other entries, the
    /// more the word will count. Its energy should be spread over all dimensions.
    pub fn new(word: &str, mut vector: [f32; DIMENSIONS], rarity: f32) -> Self {
        let length = normalise(&mut vector).max(f32::MIN_POSITIVE);
        let peak = vector.iter().fold(0.0, |peak, value| value.abs().max(peak));
        Self {
            word: word.into(),
            direction: vector.map(|value| (value / peak * 127.0).round() as i8),
            length,
            rarity,
        }
    }

    /// How many more planes than other entries this one deserves. A plane quarters the squared
    /// error, and that error matters in proportion to the squared length.
    fn merit(&self) -> f32 {
        (2.0 * self.length.ln() - FREQUENCY_PULL * self.rarity) / 4f32.ln()
    }
}

/// Keeps every entry, as precisely as `most_bytes` allows but with at least one bit a dimension.
pub fn encode(name: &str, entries: &[Entry], most_bytes: usize) -> Vec<u8> {
    let buckets = (entries.len() / RECORDS_PER_BUCKET + 1) as u32;
    let overhead = size_of::<Header>()
        + name.len()
        + size_of::<Offset>() * (buckets as usize + 1)
        + size_of::<RecordHead>() * entries.len();
    let planes = share_planes(entries, most_bytes.saturating_sub(overhead) / PLANE_BYTES);
    let total_length: f64 = entries.iter().map(|entry| f64::from(entry.length)).sum();
    let mean_length = (total_length / entries.len() as f64) as f32;

    let mut placed: Vec<_> = (entries.iter().zip(planes))
        .map(|(entry, planes)| (format::locate(&entry.word, buckets), entry, planes))
        .collect();
    placed.sort_by_key(|&((bucket, _), ..)| bucket);
    let (mut directory, mut records) = (Vec::<Offset>::new(), Vec::new());
    for ((bucket, check), entry, planes) in placed {
        directory.resize(bucket + 1, records.len() as Offset);
        let head = RecordHead::new(check, planes, entry.length / mean_length, entry.rarity);
        records.extend(bytemuck::bytes_of(&head));
        code::pack(entry.direction.map(f32::from), planes, &mut records);
    }
    directory.resize(buckets as usize + 1, records.len() as Offset);

    let header = Header {
        magic: MAGIC,
        version: VERSION,
        checksum: 0,
        name_bytes: name.len() as u32,
        buckets,
        record_bytes: records.len() as u32,
    };
    let (header, directory) = (bytemuck::bytes_of(&header), bytemuck::cast_slice(&directory));
    let mut file = [header, name.as_bytes(), directory, &records].concat();
    seal(&mut file);
    file
}

/// Sets the checksum to match the contents.
pub(super) fn seal(file: &mut [u8]) {
    let checksum = xxh3_64(&file[CHECKSUMMED_FROM..]);
    bytemuck::from_bytes_mut::<Header>(&mut file[..size_of::<Header>()]).checksum = checksum;
}

/// Finds, by bisection, the highest level of precision at which all entries fit together.
fn share_planes(entries: &[Entry], available: usize) -> Vec<usize> {
    let merits: Vec<f32> = entries.iter().map(Entry::merit).collect();
    let planes_at = |level: f32| {
        let planes = move |merit: &f32| ((merit + level) as usize).clamp(1, MOST_PLANES);
        merits.iter().map(planes)
    };
    let (mut fits, mut overflows) = (-256.0, 256.0);
    for _ in 0..24 {
        let level = f32::midpoint(fits, overflows);
        if planes_at(level).sum::<usize>() <= available {
            fits = level;
        } else {
            overflows = level;
        }
    }
    planes_at(fits).collect()
}
