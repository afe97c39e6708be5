//! What a `generate` block does to a file that is already in its place.

use super::Section;
use crate::hcl::eval::Value;

#[derive(Clone, Copy, PartialEq)]
pub enum Overwrites {
    Yes,
    No,
    /// Only the job can tell, so both files count.
    Perhaps,
}

impl Overwrites {
    pub fn of(block: &Section) -> Self {
        let is_unknown = |name| block.value(name).is_some_and(|value| !value.is_known());
        match block.value("if_exists").and_then(Value::as_str) {
            Some("skip") => Self::No,
            _ if is_unknown("if_exists") || is_unknown("disable") => Self::Perhaps,
            _ => Self::Yes,
        }
    }

    /// Updates `versions`, the contents that the file may have, to those after the block has run.
    pub fn write<T>(self, versions: &mut Vec<T>, generated: T) {
        if self == Self::Yes {
            versions.clear();
        }
        if self != Self::No || versions.is_empty() {
            versions.push(generated);
        }
    }
}
