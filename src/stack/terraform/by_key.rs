//! An index of states and parameters.

use std::collections::BTreeMap;
use std::ops::Bound;

use super::Handoff;

/// Items indexed by a state's key or a parameter's name, so that matching a read needs no pass over all of them.
pub struct ByKey<T>(BTreeMap<String, Vec<T>>);

impl<T> ByKey<T> {
    pub fn get(&self, key: &str) -> &[T] {
        self.0.get(key).map_or(&[], Vec::as_slice)
    }

    /// The items under the keys that a read may ask for.
    pub fn matching(&self, read: &Handoff) -> impl Iterator<Item = &T> {
        let (key, is_prefix) = (read.key().unwrap_or_default(), matches!(read, Handoff::ParametersUnder(_)));
        let key = if is_prefix { key.trim_start_matches('/') } else { key };
        let from = self.0.range::<str, _>((Bound::Included(key), Bound::Unbounded));
        from.take_while(move |(other, _)| *other == key || is_prefix && other.starts_with(key))
            .flat_map(|(_, things)| things)
    }
}

impl<'k, T> FromIterator<(&'k str, T)> for ByKey<T> {
    fn from_iter<I: IntoIterator<Item = (&'k str, T)>>(entries: I) -> Self {
        let mut filed = BTreeMap::<_, Vec<_>>::new();
        entries.into_iter().for_each(|(key, thing)| filed.entry(key.to_owned()).or_default().push(thing));
        Self(filed)
    }
}
