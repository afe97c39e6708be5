//! Text as lines of base64 of its gzip. A shell and YAML leave those alone, and they count little towards limits.

use std::io::{Read, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;

use crate::diagnostic::{Result, cannot};

const MAX_UNPACKED_BYTES: u64 = 256 << 20;

pub fn pack(text: &str) -> Result<String> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    let packed = encoder
        .write_all(text.as_bytes())
        .and_then(|()| encoder.finish())
        .map_err(cannot("compress text"))?;
    Ok(packed.chunks(57).map(|line| BASE64_STANDARD.encode(line) + "\n").collect())
}

pub fn unpack(packed: &str) -> Option<String> {
    let compressed = BASE64_STANDARD.decode(String::from_iter(packed.split_whitespace())).ok()?;
    let mut text = String::new();
    GzDecoder::new(compressed.as_slice())
        .take(MAX_UNPACKED_BYTES)
        .read_to_string(&mut text)
        .ok()
        .map(|_| text)
}
