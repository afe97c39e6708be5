//! `for` expressions.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Budget, Cause, Evaluator, Text, Value, across};
use crate::diagnostic::Result;
use crate::hcl::syntax::{For, Loop};

impl Value {
    /// The keys and values that a loop visits. A loop over an unknown runs once, so that the body's reads are
    /// recorded.
    pub fn entries(&self) -> Option<Vec<(Value, Value)>> {
        Some(match self {
            Self::List(items) => {
                items.iter().enumerate().map(|(index, item)| (index.into(), item.clone())).collect()
            }
            Self::Set(items) => items.iter().map(|item| (item.clone(), item.clone())).collect(),
            Self::Object(attributes) => {
                attributes.iter().map(|(key, value)| (Self::String(key.clone()), value.clone())).collect()
            }
            Self::Unknown(unknown) => vec![(unknown.cause.any(), unknown.cause.any())],
            _ => return None,
        })
    }
}

impl Evaluator<'_> {
    /// Runs `body` for each item and passes the results to `combine`. Over an unknown, the result is unknown.
    pub(super) fn repeat<T>(
        &self,
        over: &Loop,
        body: impl Fn(&Evaluator) -> Result<T>,
        combine: impl Fn(Vec<T>) -> Result<Value>,
    ) -> Result<Value> {
        let at = over.collection.position;
        let run = |collection: &Value| {
            let wrong = || self.error(at, format!("`for` cannot go over {}", collection.type_name()));
            let (mut results, mut failure) = (Vec::new(), None);
            for (key, value) in collection.entries().ok_or_else(wrong)? {
                self.spend(Budget::STEP, at)?;
                let name = over.key.as_deref().unwrap_or("");
                match self.with(name, key, |inner| inner.with(&over.value, value, &body)) {
                    Ok(result) => results.push(result),
                    Err(error) => failure = failure.or(Some(error)),
                }
            }
            match (collection, failure) {
                (Value::Unknown(unknown), _) => Ok(unknown.cause.any()),
                (_, Some(error)) => Err(error),
                _ => combine(results),
            }
        };
        across(&[self.evaluate(&over.collection)?], |one| run(&one[0]))
    }

    pub(super) fn for_expression(&self, each: &For) -> Result<Value> {
        let item = |inner: &Evaluator| -> Result<Item> {
            let kept = each
                .condition
                .as_ref()
                .map_or(Ok(Value::Bool(true)), |condition| inner.condition(condition))?;
            if kept == Value::Bool(false) {
                return Ok(Item::Dropped);
            }
            let pair = inner.all([&each.value].into_iter().chain(&each.key));
            if let Some(unknown) = kept.unknown() {
                self.salvage(pair.iter().flatten(), each.value.position);
                return Ok(Item::Undecided(unknown.cause.clone()));
            }
            let mut pair = pair?.into_iter();
            let value = pair.next().unwrap_or(Value::Null);
            match pair.next() {
                None => Ok(Item::Kept(None, value)),
                Some(Value::Unknown(key)) => Ok(Item::Undecided(key.cause.clone())),
                Some(key) if key.to_text().is_some() => Ok(Item::Kept(key.to_text(), value)),
                Some(_) => Err(self.error(each.value.position, "a key must be a string")),
            }
        };
        self.repeat(&each.over, item, |items| self.gather(each, items))
    }

    fn gather(&self, each: &For, items: Vec<Item>) -> Result<Value> {
        let (mut list, mut groups) = (Vec::new(), BTreeMap::<Text, Vec<Value>>::new());
        for item in items {
            match item {
                Item::Dropped => {}
                Item::Undecided(cause) => return Ok(cause.any()),
                Item::Kept(None, value) => list.push(value),
                Item::Kept(Some(key), value) => groups.entry(key).or_default().push(value),
            }
        }
        if each.key.is_none() {
            Ok(Value::list(list))
        } else if each.groups {
            Ok(Value::object(groups.into_iter().map(|(key, values)| (key, Value::list(values)))))
        } else if groups.values().any(|values| values.len() > 1) {
            Err(self.error(each.value.position, "two items have the same key"))
        } else {
            Ok(Value::object(groups.into_iter().filter_map(|(key, mut values)| Some((key, values.pop()?)))))
        }
    }
}

enum Item {
    Kept(Option<Text>, Value),
    Dropped,
    Undecided(Arc<Cause>),
}
