//! The settings that are one of a few fixed words, which people type in any letter case.

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::StringDeserializer;
use serde::de::{Deserialize, Deserializer, Error, Visitor};

/// `#[serde(remote = "Self")]` gives such a type a `deserialize` of its own, which knows the words in lower case.
trait Word: Sized {
    fn from_lower_case<E: Error>(word: String) -> Result<Self, E>;
}

struct AnyCase<T>(PhantomData<T>);

impl<T: Word> Visitor<'_> for AnyCase<T> {
    type Value = T;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("one word")
    }

    fn visit_str<E: Error>(self, word: &str) -> Result<T, E> {
        T::from_lower_case(word.to_lowercase())
    }
}

macro_rules! words {
    ($($name:ident),*) => {$(
        impl Word for super::$name {
            fn from_lower_case<E: Error>(word: String) -> Result<Self, E> {
                Self::deserialize(StringDeserializer::new(word))
            }
        }

        impl<'de> Deserialize<'de> for super::$name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_str(AnyCase(PhantomData))
            }
        }
    )*};
}

words!(Approval, Comparison, Dependents, Level, Remediate, Runner, Tier);
