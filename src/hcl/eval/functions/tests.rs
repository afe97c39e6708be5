//! Tests the properties that every function must have, on values that few expressions would build.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use rust_decimal::Decimal;

use super::{Failure, call};
use crate::hcl::eval::{Cause, Shape, Value};

/// Strings that take some function past its first check.
const STRINGS: &[&str] = &[
    "",
    "a",
    "b",
    "1",
    "true",
    "é👍🏽",
    "a\n b\n",
    "/(a*)|$/",
    "$1${0}",
    "[^]\\Q{",
    "(?P<n>\\pL)",
    "%s",
    "%v%[1]q",
    "%+08.3f",
    "%.40e",
    "%#99999999999999999999x",
    "%.99999999999d",
    "%g",
    "0.0.0.0/0",
    "255.255.255.255/32",
    "::/0",
    "ffff::/127",
    "9999-12-31T23:59:59.9999999999-99:99",
    "0000-01-01T00:00:00Z",
    "-2562047h",
    "YYYY 'a",
    "aGk=",
    "UTF-16LE",
    "{\"a\": [1e308, -0.0]}",
    "&a [&b {<<: {}}, *b, 0x]",
    "a,b\n\"1",
    "1e-99999999999",
    "1e28",
    "dns",
    "~> 1.2",
    "../..//",
];

fn names() -> impl Iterator<Item = &'static str> {
    include_str!("table.rs")
        .lines()
        .filter_map(|line| Some(line.trim().strip_prefix('"')?.split_once('"')?.0))
}

fn scalars() -> impl Strategy<Value = Value> {
    let extremes =
        vec![Decimal::MAX, Decimal::MIN, Decimal::new(1, 28), i64::MAX.into(), i64::MIN.into(), 128.into()];
    prop_oneof![
        1 => select(vec![Value::Null, true.into(), false.into()]),
        3 => (-2..4i32).prop_map(|number| Value::Number(number.into())),
        1 => select(extremes).prop_map(Value::Number),
        6 => select(STRINGS).prop_map(Value::from),
        1 => ".{0,6}".prop_map(Value::from),
    ]
}

fn nested(leaves: impl Strategy<Value = Value> + 'static) -> BoxedStrategy<Value> {
    let leaves = leaves.boxed();
    let collections = leaves.clone().prop_recursive(2, 8, 3, |inner| {
        let items = prop::collection::vec(inner, 0..3);
        prop_oneof![
            3 => items.clone().prop_map(Value::list),
            1 => items.clone().prop_map(Value::set),
            3 => items.prop_map(|items| Value::object(["a", "b"].into_iter().zip(items))),
        ]
    });
    prop_oneof![leaves, collections].boxed()
}

fn unknown() -> Value {
    Cause::new("a test", None).any()
}

fn revealed(value: &Value, truth: &Value) -> Value {
    match value {
        Value::Unknown(_) => truth.clone(),
        Value::List(items) => Value::list(items.iter().map(|item| revealed(item, truth))),
        Value::Set(items) => Value::set(items.iter().map(|item| revealed(item, truth))),
        Value::Object(all) => {
            Value::object(all.iter().map(|(key, item)| (key.clone(), revealed(item, truth))))
        }
        _ => value.clone(),
    }
}

/// Whether `actual` is one of the values that `partial` stands for.
fn allows(partial: &Value, actual: &Value) -> bool {
    let has = |(key, part): (&crate::hcl::eval::Text, &Value)| {
        actual.attribute(key).is_some_and(|one| allows(part, &one))
    };
    match (partial, actual) {
        (Value::Unknown(unknown), _) => match &unknown.shape {
            Shape::Any => true,
            Shape::Partial(known) => actual
                .as_str()
                .is_some_and(|text| text.starts_with(known.split(crate::hcl::syntax::HOLE).next().unwrap())),
            Shape::OneOf(candidates) => candidates.iter().any(|candidate| allows(candidate, actual)),
            Shape::AtLeast(attributes) => attributes.iter().all(has),
        },
        (Value::List(a), Value::List(b)) => {
            a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| allows(a, b))
        }
        (Value::Set(a), Value::Set(b)) => b.iter().all(|b| a.iter().any(|a| allows(a, b))),
        (Value::Object(a), Value::Object(b)) => a.len() == b.len() && a.iter().all(has),
        _ => partial == actual,
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 4000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_function_panics(arguments in prop::collection::vec(prop_oneof![3 => scalars(), 1 => nested(scalars())], 0..4)) {
        for name in names() {
            prop_assert!(call(name, &arguments).is_some(), "{name}");
        }
    }

    #[test]
    fn what_is_known_beside_an_unknown_holds_whatever_it_turns_out_to_be(
        arguments in prop::collection::vec(nested(prop_oneof![2 => scalars(), 1 => Just(unknown())]), 1..4),
        truth in nested(scalars()),
    ) {
        let actual: Vec<_> = arguments.iter().map(|argument| revealed(argument, &truth)).collect();
        for name in names().filter(|_| actual != arguments) {
            if let (Some(Ok(partial)), Some(Ok(actual))) = (call(name, &arguments), call(name, &actual)) {
                prop_assert!(!actual.is_known() || allows(&partial, &actual), "{name}: {partial:?} but {actual:?}");
            }
        }
    }
}

#[test]
fn a_result_that_would_be_huge_is_refused() {
    let long = Value::from("a".repeat(1 << 20));
    let many = Value::list((0..10_000).map(Value::from));
    let aliases: String = (0..40).map(|n| format!("a{0}: &a{0} [*a{n}, *a{n}]\n", n + 1)).collect();
    let calls = [
        ("concat", vec![many.clone(); 100_000]),
        ("csvdecode", vec![format!("{}\n{}", "a".repeat(1 << 20), "1\n".repeat(10_000)).into()]),
        ("format", vec!["%99999999999s".into(), "a".into()]),
        ("format", vec!["%[1]s".repeat(10_000).into(), long.clone()]),
        ("formatlist", vec!["%s%s".into(), long.clone(), many.clone()]),
        ("indent", vec![(1usize << 40).into(), "a\nb".into()]),
        ("join", vec![long.clone(), many.clone()]),
        ("jsondecode", vec!["[".repeat(10_000).into()]),
        ("replace", vec![long.clone(), "a".into(), long.clone()]),
        ("replace", vec![long.clone(), "/a/".into(), long.clone()]),
        ("setproduct", vec![many.clone(); 8]),
        ("transpose", vec![Value::object([("a".repeat(1 << 20), many)])]),
        ("yamldecode", vec![format!("a0: &a0 x\n{aliases}").into()]),
    ];
    for (name, arguments) in calls {
        assert!(call(name, &arguments) == Some(Err(Failure::TooLarge)), "{name}");
    }
}
