//! SHA-256 digests, for names that must be stable and for telling whether two things are the same.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

/// A digest in hexadecimal, or the start of one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Digest(String);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(hex::encode(Sha256::digest(bytes)))
    }

    /// The digest of a value's JSON.
    pub fn of_value(value: &impl Serialize) -> Self {
        Self::of(serde_json::to_vec(value).unwrap_or_default())
    }

    pub fn of_file(path: &Path) -> io::Result<Self> {
        let (mut hash, mut file) = (Sha256::new(), BufReader::new(File::open(path)?));
        while let chunk @ [_, ..] = file.fill_buf()? {
            let length = chunk.len();
            hash.update(chunk);
            file.consume(length);
        }
        Ok(Self(hex::encode(hash.finalize())))
    }

    /// An HMAC. Someone who lacks the key cannot find the input by trying likely ones.
    pub fn keyed(key: &str, bytes: impl AsRef<[u8]>) -> Self {
        let mac = Hmac::<Sha256>::new_from_slice(key.as_bytes());
        Self(mac.map(|mac| hex::encode(mac.chain_update(bytes).finalize().into_bytes())).unwrap_or_default())
    }

    /// Keeps only the first digits.
    pub fn shortened(mut self, digits: usize) -> Self {
        self.0.truncate(digits);
        self
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl std::fmt::Display for Digest {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.pad(&self.0)
    }
}
