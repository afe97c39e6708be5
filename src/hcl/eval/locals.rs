//! Named values that are worked out once, when first asked for, so that they may be written in any order.

use std::cell::{Cell, OnceCell};

use super::{Cause, Value};

/// `N` is a name, and `T` is what a value is worked out from.
pub struct Slots<N, T>(Vec<Slot<N, T>>);

struct Slot<N, T> {
    name: N,
    definition: T,
    started: Cell<bool>,
    value: OnceCell<Value>,
}

impl<N: AsRef<str>, T> Slots<N, T> {
    /// Takes the definitions. If a name is repeated, the last one wins.
    pub fn new(definitions: impl IntoIterator<Item = (N, T)>) -> Self {
        let slot =
            |(name, definition)| Slot { name, definition, started: Cell::new(false), value: OnceCell::new() };
        let mut slots: Vec<_> = definitions.into_iter().map(slot).collect();
        slots.sort_by(|a, b| a.name.as_ref().cmp(b.name.as_ref()));
        Self(slots)
    }

    pub fn names(&self) -> impl Iterator<Item = &N> {
        self.0.iter().map(|slot| &slot.name)
    }

    pub fn get(&self, name: &str, work_out: impl FnOnce(&T) -> Value) -> Option<Value> {
        let after = self.0.partition_point(|slot| slot.name.as_ref() <= name);
        let slot = self.0.get(after.checked_sub(1)?).filter(|slot| slot.name.as_ref() == name)?;
        if slot.started.replace(true) {
            let circular =
                || Cause::new(format!("`{name}`, which is defined in terms of itself"), None).any();
            return Some(slot.value.get().cloned().unwrap_or_else(circular));
        }
        let value = work_out(&slot.definition);
        Some(slot.value.get_or_init(|| value).clone())
    }
}
