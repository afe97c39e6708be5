//! Hashes, and the UUIDs made from them.

use base64::Engine;
use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};

use super::arguments::text;
use super::encoding::BASE64;
use super::{Failure, Outcome, Value, invalid};

/// The result of a function such as `filesha1`, where `name` is `sha1`, for a file with these bytes.
pub fn digest(name: &str, bytes: &[u8]) -> Option<String> {
    Some(match name {
        "md5" => hexadecimal(&Md5::digest(bytes)),
        "sha1" => hexadecimal(&Sha1::digest(bytes)),
        "sha256" => hexadecimal(&Sha256::digest(bytes)),
        "sha512" => hexadecimal(&Sha512::digest(bytes)),
        "base64sha256" => BASE64.encode(Sha256::digest(bytes)),
        "base64sha512" => BASE64.encode(Sha512::digest(bytes)),
        "base64" => BASE64.encode(bytes),
        _ => return None,
    })
}

fn hexadecimal(bytes: &[u8]) -> String {
    let nibbles = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    nibbles.filter_map(|nibble| char::from_digit(nibble.into(), 16)).collect()
}

pub fn of_text(name: &str, string: &Value) -> Outcome {
    digest(name, text(string)?.as_bytes()).map(Value::from).ok_or(Failure::Unsupported)
}

pub fn uuidv5(namespace: &Value, name: &Value) -> Outcome {
    let namespace: u128 = match &*text(namespace)? {
        "dns" => 0x6ba7b810_9dad_11d1_80b4_00c04fd430c8,
        "url" => 0x6ba7b811_9dad_11d1_80b4_00c04fd430c8,
        "oid" => 0x6ba7b812_9dad_11d1_80b4_00c04fd430c8,
        "x500" => 0x6ba7b814_9dad_11d1_80b4_00c04fd430c8,
        short if short.len() < 32 => return Err(invalid("the namespace is not a UUID")),
        uuid => {
            let digits = uuid.trim_start_matches("urn:uuid:").replace(['-', '{', '}'], "");
            u128::from_str_radix(&digits, 16)
                .ok()
                .filter(|_| digits.len() == 32)
                .ok_or(Failure::Unsupported)?
        }
    };
    let mut hash = Sha1::new().chain_update(namespace.to_be_bytes()).chain_update(&*text(name)?).finalize();
    hash[6] = hash[6] & 0x0f | 0x50;
    hash[8] = hash[8] & 0x3f | 0x80;
    Ok([0..4, 4..6, 6..8, 8..10, 10..16].map(|group| hexadecimal(&hash[group])).join("-").into())
}
