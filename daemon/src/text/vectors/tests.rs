use std::fs;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::format::{CHECKSUMMED_FROM, Header};
use super::*;

const WORDS: [&str; 8] = ["garten", "schlauch", "gar", "ten", "größe", "schuh", "保", "险"];

/// Roughly normal components, unrelated from word to word.
fn vector_of(word: &str) -> [f32; DIMENSIONS] {
    let mut vector = std::array::from_fn(|dimension| {
        let bytes = xxh3_64_with_seed(word.as_bytes(), dimension as u64).to_le_bytes();
        bytes.iter().map(|&byte| f32::from(byte) - 127.5).sum()
    });
    normalise(&mut vector);
    vector
}

fn sample_file() -> Vec<u8> {
    let entries = WORDS.map(|word| Entry::new(word, vector_of(word), 12.0));
    encode("sample", &entries, usize::MAX)
}

fn open(bytes: &[u8]) -> anyhow::Result<Table> {
    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, bytes)?;
    Table::open(file.path())
}

fn likeness(table: &Table, word: &str, original: &str) -> f32 {
    let direction = table.word(word).unwrap().direction;
    let products = direction.iter().zip(vector_of(original));
    products.map(|(a, b)| a * b).sum()
}

#[test]
fn a_listed_word_comes_back_as_it_went_in() {
    let table = open(&sample_file()).unwrap();
    assert_eq!(table.name(), "sample");
    for word in WORDS {
        let mut found = table.word(word).unwrap();
        assert!(table.lists(word));
        assert!(likeness(&table, word, word) > 0.98, "{word}");
        assert!((normalise(&mut found.direction) - 1.0).abs() < 1e-5);
        assert!((found.weight - 1.0).abs() < 0.02);
        assert!((found.rarity - 12.0).abs() < 0.06);
    }
}

#[test]
fn an_unlisted_word_is_made_of_its_longest_pieces() {
    let table = open(&sample_file()).unwrap();
    let cases: [(&str, &[&str]); 5] = [
        ("gartenschlauch", &["garten", "schlauch"]),
        ("gartensschlauches", &["garten", "schlauch"]),
        ("schuhgröße", &["schuh", "größe"]),
        ("schuhe", &["schuh"]),
        ("保险", &["保", "险"]),
    ];
    for (word, pieces) in cases {
        assert!(!table.lists(word));
        for other in WORDS {
            let is_like = likeness(&table, word, other) > 0.4;
            assert_eq!(is_like, pieces.contains(&other), "{word} and {other}");
        }
    }
}

#[test]
fn what_is_mostly_unknown_has_no_vector() {
    let table = open(&sample_file()).unwrap();
    for word in ["", "x", "2026", "0f3ten9a77c", "🦀", &"garten".repeat(50)] {
        assert_eq!(table.word(word), None, "{word}");
    }
    assert_eq!(open(&encode("", &[], 0)).unwrap().word("garten"), None);
}

#[test]
fn common_and_vague_words_weigh_less() {
    let vector = vector_of("any");
    let entries = [
        Entry::new("plain", vector, 12.0),
        Entry::new("common", vector, 4.0),
        Entry::new("vague", vector.map(|value| value / 3.0), 12.0),
    ];
    let table = open(&encode("", &entries, usize::MAX)).unwrap();
    let weight = |word| table.word(word).unwrap().weight;
    assert!(weight("plain") > 2.0 * weight("common").max(weight("vague")));
}

#[test]
fn a_tight_budget_keeps_every_word_and_favours_the_strong() {
    let words: Vec<_> = (1..=500).map(|number| format!("w{number}")).collect();
    let entries: Vec<_> = (words.iter().zip(1u16..))
        .map(|(word, length)| Entry::new(word, vector_of(word).map(|v| v * f32::from(length)), 9.0))
        .collect();
    let file = encode("", &entries, 20_000);
    assert!((19_900..=20_000).contains(&file.len()), "{}", file.len());
    let table = open(&file).unwrap();
    assert!(words.iter().all(|word| likeness(&table, word, word) > 0.7));
    assert!(likeness(&table, "w1", "w1") < 0.9);
    assert!(likeness(&table, "w500", "w500") > 0.96);
}

#[test]
fn the_fingerprint_follows_the_contents() {
    let fingerprint = |file: Vec<u8>| open(&file).unwrap().fingerprint();
    let other = encode("sample", &[], usize::MAX);
    assert_eq!(fingerprint(sample_file()), fingerprint(sample_file()));
    assert_ne!(fingerprint(sample_file()), fingerprint(other));
}

#[test]
fn any_cut_or_changed_byte_is_an_error() {
    let file = sample_file();
    for position in 0..file.len() {
        let mut changed = file.clone();
        changed[position] ^= 0x40;
        assert!(open(&changed).is_err(), "changed at {position}");
        assert!(open(&file[..position]).is_err(), "cut at {position}");
    }
}

#[test]
fn errors_name_the_fault_and_the_remedy() {
    let file = sample_file();
    let mut newer = file.clone();
    newer[std::mem::offset_of!(Header, version)] += 1;
    let cases: [(&[u8], _); 4] = [
        (&file[..100], "cut short"),
        (&[b'x'; 100], "no word-vector table"),
        (&newer, "this memd reads version"),
        (&[&file[..], b"x"].concat(), "damaged"),
    ];
    for (bytes, fault) in cases {
        let message = format!("{:#}", open(bytes).err().unwrap());
        assert!(message.contains(fault), "{message}");
        assert!(message.contains("memctl model install"), "{message}");
    }
}

#[test]
fn nonsense_under_a_valid_checksum_does_not_panic() {
    let file = sample_file();
    for position in CHECKSUMMED_FROM..file.len() {
        for byte in [0x00, 0xFF] {
            let mut changed = file.clone();
            changed[position] = byte;
            encode::seal(&mut changed);
            if let Ok(table) = open(&changed) {
                table.word("gartenschlauch");
            }
        }
    }
}
