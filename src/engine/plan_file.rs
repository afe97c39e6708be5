//! The file that `plan -out` writes. It is a zip archive, unless OpenTofu has encrypted it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

/// The state that the plan started from.
const STATE_ENTRY: &str = "tfstate";
/// The plan itself, in protocol buffers.
const PLAN_ENTRY: &str = "tfplan";

/// The entries of a plan file, by name.
pub struct PlanFile(Vec<(String, Vec<u8>)>);

#[derive(Deserialize)]
struct State {
    lineage: String,
}

/// The random id that a state gets when it is first written. `None` before that.
pub fn lineage_in(state: &[u8]) -> Option<String> {
    serde_json::from_slice::<State>(state)
        .ok()
        .map(|state| state.lineage)
        .filter(|lineage| !lineage.is_empty())
}

impl PlanFile {
    /// `None` if it is encrypted.
    pub fn open(path: &Path) -> Option<Self> {
        let mut archive = ZipArchive::new(File::open(path).ok()?).ok()?;
        let names: Vec<_> = archive.file_names().filter_map(|name| Some(name.ok()?.to_string())).collect();
        let entry = |name: String| {
            let mut bytes = Vec::new();
            archive.by_name(&name).ok()?.read_to_end(&mut bytes).ok()?;
            Some((name, bytes))
        };
        names.into_iter().map(entry).collect::<Option<_>>().map(Self)
    }

    fn entry(&self, name: &str) -> &[u8] {
        self.0.iter().find(|(other, _)| other == name).map_or(&[], |(_, bytes)| bytes)
    }

    pub fn lineage(&self) -> Option<String> {
        lineage_in(self.entry(STATE_ENTRY))
    }

    pub fn holds(&self, text: &str) -> bool {
        self.0.iter().any(|(_, bytes)| memchr::memmem::find(bytes, text.as_bytes()).is_some())
    }

    /// The planned type of each output that changes. The plan's JSON lacks it for one that is unknown.
    pub fn output_types(&self) -> BTreeMap<String, Value> {
        // Plan.output_changes = 4; OutputChange.name = 1, .change = 2; Change.values = 2; DynamicValue.msgpack = 1.
        let typed = |output: &[u8]| {
            let name = String::from_utf8(fields(output, 1).next()?.to_vec()).ok()?;
            let after = fields(fields(fields(output, 2).next()?, 2).last()?, 1).next()?;
            Some((name, type_in(after)?))
        };
        fields(self.entry(PLAN_ENTRY), 4).filter_map(typed).collect()
    }

    /// Replaces the file with one that can be shown and that the engine refuses to apply, as it starts from a
    /// state that never was.
    pub fn write_spoiled(&self, path: &Path) -> io::Result<()> {
        let mut state: Value = serde_json::from_slice(self.entry(STATE_ENTRY))?;
        let fields = state.as_object_mut().ok_or(io::ErrorKind::InvalidData)?;
        fields.extend([("lineage".into(), json!("tgpipe-preview")), ("serial".into(), json!(1u64 << 52))]);
        let state = serde_json::to_vec(&state)?;
        fs::remove_file(path)?;
        let mut archive = ZipWriter::new(File::create(path)?);
        for (name, bytes) in &self.0 {
            let stored = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
            archive.start_file(name, stored)?;
            archive.write_all(if name == STATE_ENTRY { &state } else { bytes })?;
        }
        archive.finish()?.flush()
    }
}

/// The fields of a protocol buffers message that have this number, and bytes as their value.
fn fields(mut message: &[u8], number: u64) -> impl Iterator<Item = &[u8]> {
    let varint = |bytes: &mut &[u8]| {
        let length = bytes.iter().take(10).position(|byte| *byte < 0x80)? + 1;
        Some(
            bytes
                .split_off(..length)?
                .iter()
                .rev()
                .fold(0, |sum: u64, byte| sum << 7 | u64::from(byte & 0x7F)),
        )
    };
    std::iter::from_fn(move || {
        loop {
            let tag = varint(&mut message)?;
            let length = match tag & 7 {
                0 => varint(&mut message).map(|_| 0)?,
                1 => 8,
                2 => usize::try_from(varint(&mut message)?).ok()?,
                _ => 4,
            };
            let value = message.split_off(..length)?;
            if tag == number << 3 | 2 {
                return Some(value);
            }
        }
    })
}

/// An output's value is the MessagePack pair of its type, as JSON in a byte string, and the value itself.
fn type_in(value: &[u8]) -> Option<Value> {
    let json = match value {
        [0x92, 0xC4, _, json @ ..] | [0x92, 0xC5, _, _, json @ ..] | [0x92, 0xC6, _, _, _, _, json @ ..] => {
            json
        }
        _ => return None,
    };
    serde_json::Deserializer::from_slice(json).into_iter().next()?.ok()
}
