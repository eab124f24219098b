//! Opens a table and looks words up in it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use memmap2::Mmap;
use xxhash_rust::xxh3::Xxh3;

use super::format::{self, CHECKSUMMED_FROM, Header, MAGIC, Offset, RecordHead, VERSION};
use super::{DIMENSIONS, WordVector, code, normalise, split};

/// A word of this rarity weighs just its strength; commoner words weigh less.
const ORDINARY_RARITY: f32 = 12.0;

/// A word that is not in the table is rarer than nearly all that are.
const UNLISTED_RARITY: f32 = 16.0;

/// Pieces are weaker than the words they form, which tend to be a text's most specific ones.
const UNLISTED_GAIN: f32 = 1.3;

/// With less of a word covered, its pieces are coincidences.
const LEAST_COVER: f32 = 0.5;

pub struct Table {
    map: Mmap,
    name: String,
    fingerprint: u64,
    buckets: u32,
    directory_start: usize,
    records_start: usize,
}

#[derive(Clone, Copy)]
struct Record<'a> {
    head: &'a RecordHead,
    code: &'a [u8],
}

impl Table {
    pub fn open(path: &Path) -> Result<Self> {
        Self::load(path).with_context(|| format!("cannot use word vectors in {}", path.display()))
    }

    fn load(path: &Path) -> Result<Self> {
        const REMEDY: &str = "run `memctl model install` again";
        let mut file = File::open(path)?;
        let file_bytes = file.metadata()?.len();
        let mut raw_header = [0; size_of::<Header>()];
        let cut_short = || format!("the file is cut short; {REMEDY}");
        ensure!(file_bytes >= raw_header.len() as u64, cut_short());
        file.read_exact(&mut raw_header)?;
        let header: Header = bytemuck::cast(raw_header);
        let Header { version, .. } = header;
        ensure!(header.magic == MAGIC, "it is no word-vector table; {REMEDY}");
        ensure!(
            version == VERSION,
            "its format is version {version}, and this memd reads version {VERSION}; {REMEDY}"
        );

        let directory_start = raw_header.len() as u64 + u64::from(header.name_bytes);
        let directory_bytes = size_of::<Offset>() as u64 * (u64::from(header.buckets) + 1);
        let records_start = directory_start + directory_bytes;
        let end = records_start + u64::from(header.record_bytes);
        ensure!(file_bytes >= end, cut_short());
        ensure!(
            checksum(&raw_header[CHECKSUMMED_FROM..], &mut file)? == header.checksum,
            "the file is damaged; {REMEDY}"
        );

        // SAFETY: a table is never changed in place. A new one replaces it by a rename, which
        // leaves this mapping on the old file.
        #[allow(unsafe_code)]
        let map = unsafe { Mmap::map(&file) }?;
        let name = map.get(raw_header.len()..directory_start as usize);
        Ok(Self {
            name: String::from_utf8_lossy(name.with_context(cut_short)?).into_owned(),
            map,
            fingerprint: header.checksum,
            buckets: header.buckets,
            directory_start: directory_start as usize,
            records_start: records_start as usize,
        })
    }

    /// Differs between any two tables. Their vectors cannot be compared with each other.
    pub fn fingerprint(&self) -> u64 {
        self.fingerprint
    }

    /// The model that the table was made from.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The vector of one lower-cased NFKC word. A word that the table lacks is put together from
    /// its pieces; numbers, and words that are mostly unknown, have none.
    pub fn word(&self, word: &str) -> Option<WordVector> {
        let Some(Record { head, code }) = self.find(word) else {
            return self.compose(word);
        };
        Some(WordVector {
            direction: code::unpack(code),
            weight: head.strength() * head.rarity() / ORDINARY_RARITY,
            rarity: head.rarity(),
        })
    }

    /// Whether the table holds the word itself. If not, [`Self::word`] is a guess from its pieces.
    pub fn lists(&self, word: &str) -> bool {
        self.find(word).is_some()
    }

    fn compose(&self, word: &str) -> Option<WordVector> {
        let (mut direction, mut squared_letters) = ([0.0; DIMENSIONS], 0.0);
        let covered = split::cover(
            word,
            |piece| self.find(piece).map(|found| (found, found.head.rarity())),
            |Record { head, code }, letters| {
                let share = letters * head.strength();
                for (sum, value) in direction.iter_mut().zip(code::unpack(code)) {
                    *sum += share * value;
                }
                squared_letters += letters * letters;
            },
        );
        // Scaled so that unrelated pieces of equal strength make a word of that strength.
        let strength = normalise(&mut direction) / f32::sqrt(squared_letters);
        (covered >= LEAST_COVER && strength > 0.0).then_some(WordVector {
            direction,
            weight: UNLISTED_GAIN * strength * UNLISTED_RARITY / ORDINARY_RARITY,
            rarity: UNLISTED_RARITY,
        })
    }

    fn find(&self, word: &str) -> Option<Record<'_>> {
        let (bucket, check) = format::locate(word, self.buckets);
        let slot = self.directory_start + bucket * size_of::<Offset>();
        let bounds = self.map.get(slot..slot + size_of::<[Offset; 2]>())?;
        let [start, end]: [Offset; 2] = bytemuck::pod_read_unaligned(bounds);
        let records = self.map.get(self.records_start..)?;
        let mut rest = records.get(start as usize..end as usize)?;
        loop {
            let (head, after_head) = rest.split_at_checked(size_of::<RecordHead>())?;
            let head: &RecordHead = bytemuck::from_bytes(head);
            let (code, after_code) = after_head.split_at_checked(head.code_bytes())?;
            if head.check == check {
                return Some(Record { head, code });
            }
            rest = after_code;
        }
    }
}

/// Reads rather than maps, so that pages no query needs do not become resident.
fn checksum(already_read: &[u8], rest: &mut File) -> Result<u64> {
    let mut hasher = Xxh3::new();
    hasher.update(already_read);
    let mut buffer = [0; 1 << 15];
    loop {
        match rest.read(&mut buffer)? {
            0 => return Ok(hasher.digest()),
            length => hasher.update(&buffer[..length]),
        }
    }
}
