//! Frames: a fixed header, then one bincode message.
//!
//! bincode cannot skip what it does not know, so the header's layout never
//! changes and is checked before anything is decoded.

use std::fmt;
use std::io::{self, Read};

use bincode::config::{self, Config};
use bincode::{Decode, Encode};

pub const HEADER_BYTES: usize = 16;
pub const MAX_BODY_BYTES: usize = 64 << 20;
const MAGIC: &[u8; 4] = b"MEMD";

/// Ordered by release, then by message layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub release: [u16; 3],
    /// Raise this with every change to a type in `message` or `command`.
    pub wire: u16,
}

impl Version {
    pub const OURS: Self = Self {
        release: [
            number(env!("CARGO_PKG_VERSION_MAJOR")),
            number(env!("CARGO_PKG_VERSION_MINOR")),
            number(env!("CARGO_PKG_VERSION_PATCH")),
        ],
        wire: 1,
    };
}

const fn number(digits: &str) -> u16 {
    match u16::from_str_radix(digits, 10) {
        Ok(number) => number,
        Err(_) => panic!("a version part must fit 16 bits"),
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, patch] = self.release;
        write!(f, "{major}.{minor}.{patch} (protocol {})", self.wire)
    }
}

/// A header with no body is a refusal: "this is my version, and I can't serve yours".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub version: Version,
    pub body_bytes: usize,
}

impl Header {
    pub const REFUSAL: Self = Self { version: Version::OURS, body_bytes: 0 };

    pub fn to_bytes(self) -> [u8; HEADER_BYTES] {
        let [major, minor, patch] = self.version.release;
        let mut bytes = [0; HEADER_BYTES];
        bytes[..4].copy_from_slice(MAGIC);
        for (slot, part) in bytes[4..12].chunks_mut(2).zip([major, minor, patch, self.version.wire])
        {
            slot.copy_from_slice(&part.to_le_bytes());
        }
        bytes[12..].copy_from_slice(&(self.body_bytes as u32).to_le_bytes());
        bytes
    }

    pub fn parse(bytes: &[u8; HEADER_BYTES]) -> io::Result<Self> {
        if !bytes.starts_with(MAGIC) {
            return Err(invalid("the peer does not speak memd's protocol"));
        }
        let part = |at: usize| u16::from_le_bytes([bytes[at], bytes[at + 1]]);
        let body_bytes = usize::from(part(12)) | usize::from(part(14)) << 16;
        check_size(body_bytes)?;
        let version = Version { release: [part(4), part(6), part(8)], wire: part(10) };
        Ok(Self { version, body_bytes })
    }
}

pub fn encode(message: &impl Encode) -> io::Result<Vec<u8>> {
    let mut frame = Vec::with_capacity(1024);
    frame.resize(HEADER_BYTES, 0);
    let body_bytes =
        bincode::encode_into_std_write(message, &mut frame, layout()).map_err(invalid)?;
    check_size(body_bytes)?;
    frame[..HEADER_BYTES]
        .copy_from_slice(&Header { version: Version::OURS, body_bytes }.to_bytes());
    Ok(frame)
}

pub fn decode<T: Decode<()>>(body: &[u8]) -> io::Result<T> {
    let (message, _) = bincode::decode_from_slice(body, layout()).map_err(invalid)?;
    Ok(message)
}

/// Reads one frame, blocking.
pub fn read(source: &mut impl Read) -> io::Result<(Header, Vec<u8>)> {
    let mut header = [0; HEADER_BYTES];
    source.read_exact(&mut header)?;
    let header = Header::parse(&header)?;
    let mut body = vec![0; header.body_bytes];
    source.read_exact(&mut body)?;
    Ok((header, body))
}

fn layout() -> impl Config {
    // bincode counts decoded bytes, which can exceed the encoded ones.
    config::standard().with_limit::<{ 2 * MAX_BODY_BYTES }>()
}

fn check_size(body_bytes: usize) -> io::Result<()> {
    if body_bytes > MAX_BODY_BYTES {
        return Err(invalid(format!(
            "the message is over the limit of {} MiB",
            MAX_BODY_BYTES >> 20
        )));
    }
    Ok(())
}

fn invalid(cause: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause.to_string())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::message::Request;

    #[test]
    fn the_header_layout_is_fixed() {
        let header =
            Header { version: Version { release: [1, 2, 3], wire: 4 }, body_bytes: 0x0001_0005 };
        assert_eq!(&header.to_bytes(), b"MEMD\x01\0\x02\0\x03\0\x04\0\x05\0\x01\0");
        assert_eq!(Header::parse(&header.to_bytes()).unwrap(), header);
    }

    #[test]
    fn an_oversized_frame_is_refused_from_its_header() {
        let header = Header { version: Version::OURS, body_bytes: MAX_BODY_BYTES + 1 };
        let error = read(&mut &header.to_bytes()[..]).unwrap_err();
        assert!(error.to_string().contains("64 MiB"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_frame_round_trips_and_no_part_of_it_is_taken_for_the_whole(text: String, cut: usize) {
            let frame = encode(&text).unwrap();
            let (_, body) = read(&mut &frame[..]).unwrap();
            prop_assert_eq!(decode::<String>(&body).unwrap(), text);
            prop_assert!(read(&mut &frame[..cut % frame.len()]).is_err());
        }

        #[test]
        fn noise_is_an_error_or_a_request_that_encodes_again(noise: Vec<u8>) {
            if let Ok(request) = decode::<Request>(&noise) {
                prop_assert!(encode(&request).is_ok());
            }
        }
    }
}
