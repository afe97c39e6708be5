//! Hides the values of `-var` and `-backend-config` flags, which Terragrunt repeats when the engine fails.

use std::collections::BTreeMap;
use std::sync::Mutex;

use serde_json::Value;

use super::arguments::Arguments;
use super::locked;

/// The flags whose value is `NAME=VALUE`.
const ASSIGNING_FLAGS: [&str; 2] = ["var", "backend-config"];
/// What stands between a flag and its value, in a command line and in a JSON list.
const SEPARATORS: [&str; 3] = ["=", " ", "\",\""];

/// Each text to hide, with what is shown in its place.
#[derive(Default)]
pub struct Masks(Mutex<BTreeMap<String, String>>);

impl Masks {
    pub fn learn(&self, arguments: &Arguments) {
        for (flag, pair) in arguments.valued_flags().filter(|(flag, _)| ASSIGNING_FLAGS.contains(flag)) {
            let Some((name, _)) = pair.split_once('=') else { continue };
            // Terragrunt indents the lines of an error.
            let plain = [pair.to_owned(), pair.replace("\r\n", "\n").replace('\n', "\n  ")];
            for form in plain.iter().flat_map(|text| [text.clone(), as_go_json(text)]) {
                for start in SEPARATORS.map(|separator| format!("-{flag}{separator}")) {
                    locked(&self.0).insert(format!("{start}{form}"), format!("{start}{name}=[hidden]"));
                }
            }
        }
    }

    /// Takes from `output` what can be shown, with the values hidden. Until the output has ended, it leaves an
    /// end that may be the start of a value's flag.
    pub fn release(&self, output: &mut Vec<u8>, has_ended: bool) -> Vec<u8> {
        let (masks, mut shown, mut rest) = (locked(&self.0), Vec::new(), &output[..]);
        while let Some(dash) = memchr::memchr(b'-', rest) {
            let flag = &rest[dash..];
            shown.extend(&rest[..dash]);
            if !has_ended
                && masks.keys().any(|text| text.len() > flag.len() && text.as_bytes().starts_with(flag))
            {
                *output = flag.to_vec();
                return shown;
            }
            // Of two texts with one start, the longer one sorts later.
            let found = masks.iter().rfind(|(text, _)| flag.starts_with(text.as_bytes()));
            let (text, mask) = found.map_or(("-", "-"), |(text, mask)| (text, mask));
            shown.extend(mask.as_bytes());
            rest = &flag[text.len()..];
        }
        shown.extend(rest);
        output.clear();
        shown
    }
}

/// The inside of a JSON string, with the further escapes that Go writes.
fn as_go_json(text: &str) -> String {
    let json = Value::from(text).to_string();
    let escaped = ['&', '<', '>', '\u{2028}', '\u{2029}'].into_iter();
    escaped.fold(json[1..json.len() - 1].to_owned(), |json, it| {
        json.replace(it, &format!("\\u{:04x}", u32::from(it)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_hidden_wherever_the_output_is_cut() {
        let masks = Masks::default();
        masks.learn(&Arguments::of("plan").with(["-var", "a=1", "-var=a=12", "-backend-config=b=é\n-x"]));
        let output = "a=1 -var a=1 -var=a=12 -backend-config=b=é\n  -x -va".as_bytes();
        for size in 1..=output.len() {
            let (mut held, mut shown) = (Vec::new(), Vec::new());
            for chunk in output.chunks(size) {
                held.extend(chunk);
                shown.extend(masks.release(&mut held, false));
            }
            shown.extend(masks.release(&mut held, true));
            assert_eq!(
                shown, b"a=1 -var a=[hidden] -var=a=[hidden] -backend-config=b=[hidden] -va",
                "{size}"
            );
        }
    }
}
