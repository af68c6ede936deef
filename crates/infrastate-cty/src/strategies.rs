//! proptest strategies for types and values.
//!
//! ```
//! use infrastate_cty::{Type, Value, strategies};
//! use proptest::prelude::*;
//!
//! proptest!(ProptestConfig::with_cases(16), |(value in strategies::value())| {
//!     let json = value.to_typed_json(&Type::Dynamic)?;
//!     prop_assert_eq!(Value::from_typed_json(json, &Type::Dynamic)?, value);
//! });
//! ```

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;

use crate::convert::nfc;
use crate::{Number, Type, Value};

/// Text that some format is likely to mistake for something else.
const AWKWARD: &[&str] = &[
    "",
    " ",
    "0",
    "1",
    "007",
    "1e3",
    "0x1f",
    "1:30",
    "2001-02-03",
    "true",
    "no",
    "on",
    "null",
    "~",
    "<<",
    "a: b",
    "- a",
    "#",
    "${a}",
    "\"\\",
    "a\nb",
    "a\n",
    "\r\n",
    "\t",
    "é",
    "日本",
    "🚀",
];

/// Small integers, the edges of 64 bits, and decimals that no float can hold.
pub fn number() -> impl Strategy<Value = Number> {
    let long = "-?[0-9]{1,30}(\\.[0-9]{1,30})?(e-?[0-9]{1,2})?";
    prop_oneof![
        3 => (-3..100).prop_map(Number::from),
        1 => any::<i64>().prop_map(Number::from),
        1 => select(&[i64::MIN as i128 - 1, i64::MAX as i128 + 1, 1 << 64][..]).prop_map(Number::from),
        2 => long.prop_filter_map("a number", |text| text.parse().ok()),
    ]
}

/// Text in NFC: plain words, look-alikes of other types, and arbitrary characters.
pub fn text() -> impl Strategy<Value = String> {
    prop_oneof![
        "[a-d]{1,3}",
        select(AWKWARD).prop_map(String::from),
        vec(any::<char>(), 0..8).prop_map(|text| nfc(&String::from_iter(text)).into_owned()),
    ]
}

/// Types up to three collections deep, without `any` or optional attributes.
pub fn ty() -> impl Strategy<Value = Type> {
    select(vec![Type::Bool, Type::Number, Type::String]).prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            inner.clone().prop_map(Type::list),
            inner.clone().prop_map(Type::set),
            inner.clone().prop_map(Type::map),
            vec(inner.clone(), 0..4).prop_map(Type::tuple),
            btree_map(text(), inner, 0..4).prop_map(Type::object),
        ]
    })
}

/// Known, unmarked values of any [`ty`].
pub fn value() -> impl Strategy<Value = Value> {
    ty().prop_flat_map(|ty| value_of(&ty))
}

/// Known, unmarked values of type `ty`, with a null here and there. For `any` they are strings.
pub fn value_of(ty: &Type) -> BoxedStrategy<Value> {
    let ty = ty.without_optional();
    let content = match &ty {
        Type::Bool => any::<bool>().prop_map(Value::from).boxed(),
        Type::Number => number().prop_map(Value::from).boxed(),
        Type::String => text().prop_map(Value::from).boxed(),
        Type::Dynamic => return value_of(&Type::String),
        Type::List(element) | Type::Set(element) => {
            vec(value_of(element), 0..4).prop_map(Value::tuple).boxed()
        }
        Type::Map(element) => btree_map(text(), value_of(element), 0..4).prop_map_into().boxed(),
        Type::Tuple(elements) => {
            elements.iter().map(value_of).collect::<Vec<_>>().prop_map(Value::tuple).boxed()
        }
        Type::Object(object) => {
            let attributes =
                object.shared().map(|(name, each)| (Just(name.clone()), value_of(each.ty())));
            attributes.collect::<Vec<_>>().prop_map(Value::object).boxed()
        }
    };
    prop_oneof![1 => Just(Value::null()), 12 => content]
        .prop_filter_map("a value of the type", move |loose| loose.convert(&ty).ok())
        .boxed()
}

/// Values as JSON and YAML give them: tuples, objects, primitives and plain nulls.
pub fn json_value() -> impl Strategy<Value = Value> {
    nested(primitive())
}

/// As [`json_value`], with sensitive and unknown parts.
pub fn marked_value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        4 => primitive(),
        1 => nested(primitive()).prop_map(Value::sensitive),
        1 => ty().prop_map(Value::unknown),
    ];
    nested(leaf)
}

fn primitive() -> impl Strategy<Value = Value> {
    prop_oneof![
        1 => Just(Value::null()),
        1 => any::<bool>().prop_map(Value::from),
        2 => number().prop_map(Value::from),
        4 => text().prop_map(Value::from),
    ]
}

fn nested(leaf: impl Strategy<Value = Value> + 'static) -> impl Strategy<Value = Value> {
    leaf.prop_recursive(4, 24, 4, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Value::tuple),
            btree_map(text(), inner, 0..4).prop_map(Value::object),
        ]
    })
}
