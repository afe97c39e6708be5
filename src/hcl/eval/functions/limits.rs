//! Stops a result before it grows past the largest value.

use super::{Failure, Outcome};
use crate::hcl::eval::{MAX_VALUE_WEIGHT, Value};

pub fn fit(weight: usize) -> Outcome<()> {
    if weight > MAX_VALUE_WEIGHT { Err(Failure::TooLarge) } else { Ok(()) }
}

/// The weight of what has been built so far.
#[derive(Default)]
pub struct SizeLimit(usize);

impl SizeLimit {
    pub fn spend(&mut self, weight: usize) -> Outcome<()> {
        self.0 = self.0.saturating_add(weight);
        fit(self.0)
    }

    pub fn admit(&mut self, value: Value) -> Outcome {
        self.spend(value.weight()).map(|()| value)
    }
}

pub fn bounded_list(items: impl IntoIterator<Item = Outcome>) -> Outcome {
    let mut budget = SizeLimit::default();
    items.into_iter().map(|item| budget.admit(item?)).collect::<Outcome<Vec<_>>>().map(Value::list)
}

/// A string of bounded length.
#[derive(Default)]
pub struct Buffer(String);

impl Buffer {
    pub fn push(&mut self, text: &str) -> Outcome<()> {
        fit(self.0.len() + text.len())?;
        self.0.push_str(text);
        Ok(())
    }

    pub fn push_char(&mut self, character: char) -> Outcome<()> {
        self.push(character.encode_utf8(&mut [0; 4]))
    }

    pub fn repeat(&mut self, character: char, times: usize) -> Outcome<()> {
        fit(self.0.len().saturating_add(times))?;
        self.0.extend(std::iter::repeat_n(character, times));
        Ok(())
    }

    /// The string, which has holes if one of its sources is unknown.
    pub fn made_from(self, sources: &[Value]) -> Value {
        match sources.iter().find_map(Value::unknown) {
            Some(unknown) => unknown.cause.partial(&self.0),
            None => self.into(),
        }
    }
}

impl From<Buffer> for Value {
    fn from(buffer: Buffer) -> Self {
        buffer.0.into()
    }
}
