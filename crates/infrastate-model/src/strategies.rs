//! Proptest strategies for the model, to test code that stores or handles state.
//!
//! The values are small and awkward: names with slashes, quotes and controls, strings that YAML
//! would take for something else, and numbers that no float holds.
//!
//! ```
//! use infrastate_model::{State, strategies};
//!
//! proptest::proptest!(|(state in strategies::state())| {
//!     assert_eq!(State::from_bytes(state.to_json()?)?, state);
//! });
//! ```

use bytes::Bytes;
use chrono::{DateTime, FixedOffset};
use infrastate_cty::{Number, Value};
use proptest::collection::{btree_map, vec};
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;

use crate::tofu::{Address, Instance, InstanceKey, TofuState};
use crate::{Lock, Resource, Result, State, StateQuery};

const AWKWARD: [&str; 24] = [
    ".",
    "..",
    "/",
    "\\",
    " ",
    "%2F",
    "\"",
    "'",
    "\0",
    "\n",
    "\u{1b}[0m",
    "é",
    "日本",
    "🚀",
    "\u{a0}",
    "${x}",
    "%{",
    "<&>",
    "a",
    "A",
    "no",
    "1e3",
    "null",
    "CON",
];

/// Any text, the empty one included.
fn text() -> impl Strategy<Value = String> {
    prop_oneof![1 => Just(String::new()), 9 => name()]
}

fn word() -> impl Strategy<Value = String> {
    vec(proptest::char::range('a', 'f'), 1..4).prop_map(String::from_iter)
}

fn valid<T: std::fmt::Debug>(
    strategy: impl Strategy<Value = Result<T>>,
) -> impl Strategy<Value = T> {
    strategy.prop_filter_map("not valid", Result::ok)
}

/// A valid project, stack, tenant or cluster name.
pub fn name() -> impl Strategy<Value = String> {
    prop_oneof![
        10 => word(),
        10 => vec(select(&AWKWARD[..]), 1..4).prop_map(|pieces| pieces.concat()),
        1 => select(&AWKWARD[..]).prop_map(|piece| piece.repeat(255 / piece.len())),
    ]
}

/// A query, with or without a tenant and a cluster.
pub fn query() -> impl Strategy<Value = StateQuery> {
    let names = (name(), name(), option::of(name()), option::of(name()));
    valid(names.prop_map(|(project, stack, tenant, cluster)| {
        crate::query::UncheckedQuery { tenant, project, stack, cluster }.try_into()
    }))
}

/// A lock with a UUID or free text as its ID.
pub fn lock() -> impl Strategy<Value = Lock> {
    let id =
        prop_oneof![any::<u128>().prop_map(|id| uuid::Uuid::from_u128(id).to_string()), name()];
    (id, text(), text(), text(), time()).prop_map(|(id, operation, who, info, created)| {
        Lock::new(operation)
            .with_id(id)
            .with_who(who)
            .with_info(info)
            .with_created(created.to_utc())
    })
}

fn time() -> impl Strategy<Value = DateTime<FixedOffset>> {
    let nanoseconds = prop_oneof![Just(0), Just(500_000_000), 0..1_000_000_000_u32];
    (0..4_000_000_000_i64, nanoseconds, -48..56).prop_filter_map(
        "no such time",
        |(seconds, nanoseconds, quarters)| {
            Some(
                DateTime::from_timestamp(seconds, nanoseconds)?
                    .with_timezone(&FixedOffset::east_opt(quarters * 900)?),
            )
        },
    )
}

/// A known value of the type that JSON implies, with some parts marked sensitive.
pub fn value() -> impl Strategy<Value = Value> {
    let long = (any::<i128>(), -40..40).prop_filter_map("no number", |(digits, exponent)| {
        format!("{digits}e{exponent}").parse::<Number>().ok()
    });
    let leaf = prop_oneof![
        Just(Value::null()),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        long.prop_map(Value::from),
        text().prop_map(Value::from),
    ];
    let marked = |value: BoxedStrategy<Value>| {
        (value, proptest::bool::weighted(0.15)).prop_map(|(value, mark)| value.sensitive_if(mark))
    };
    marked(leaf.boxed()).prop_recursive(3, 12, 3, move |inner| {
        let tuple = vec(inner.clone(), 0..3).prop_map(Value::tuple);
        marked(prop_oneof![tuple, btree_map(text(), inner, 0..3).prop_map(Value::object)].boxed())
    })
}

/// A resource of a [`State`].
pub fn resource() -> impl Strategy<Value = Resource> {
    let values = |most| btree_map(text(), value(), 0..most);
    let resource_type = select(&["Kubernetes", "Terraform", "Other"][..]);
    (name(), resource_type, vec(name(), 0..2), values(4), values(2)).prop_map(
        |(id, resource_type, depends_on, attributes, extensions)| Resource {
            depends_on,
            attributes,
            extensions,
            ..Resource::new(id, resource_type)
        },
    )
}

/// A state with valid names, which reads back equal from its JSON and its YAML.
pub fn state() -> impl Strategy<Value = State> {
    let times = (option::of(time()), option::of(time()));
    (query(), 0..1000_u64, option::of(name()), btree_map(name(), resource(), 0..4), times).prop_map(
        |(query, serial, operator, resources, (create_time, modified_time))| State {
            serial,
            operator,
            resources: resources
                .into_iter()
                .map(|(id, resource)| Resource { id, ..resource })
                .collect(),
            create_time,
            modified_time,
            ..State::new(&query)
        },
    )
}

/// The address of a managed resource or a data source, up to two modules deep.
pub fn address() -> impl Strategy<Value = Address> {
    let key = || {
        let key = prop_oneof![
            (0..12_i64).prop_map(InstanceKey::from),
            text().prop_map(InstanceKey::from)
        ];
        option::of(key).prop_map(|key| key.map(|key| key.to_string()).unwrap_or_default())
    };
    let step = (word(), key()).prop_map(|(name, key)| format!("module.{name}{key}."));
    let parts = (vec(step, 0..3), select(&["", "", "data."][..]), word(), word(), key());
    valid(parts.prop_map(|(steps, mode, kind, name, key)| {
        format!("{}{mode}test_{kind}.{name}{key}", steps.concat()).parse()
    }))
}

/// A version 4 state that tofu and Terraform can list, pull and push.
///
/// Some addresses have deposed objects, beside a current one or alone. Some objects are tainted, and
/// some have sensitive paths at any depth of their attributes.
pub fn tofu_state() -> impl Strategy<Value = TofuState> {
    let parts = (0..1000_u64, word(), btree_map(word(), value(), 0..3), vec(objects(), 0..5));
    valid(parts.prop_map(|(serial, lineage, outputs, objects)| {
        let mut state = TofuState::new().with_lineage(lineage);
        state.set_serial(serial);
        outputs.into_iter().try_for_each(|(name, value)| state.set_output(name, value))?;
        objects.into_iter().flatten().try_for_each(|object| state.insert(object).map(drop))?;
        Ok(state)
    }))
}

/// The objects at one address.
fn objects() -> impl Strategy<Value = Vec<Instance>> {
    let object = || {
        let attributes = btree_map(word(), (value(), any::<bool>()), 0..3);
        (option::weighted(0.25, any::<u32>()), any::<bool>(), attributes)
    };
    valid((address(), vec(object(), 1..3)).prop_map(|(address, objects)| {
        let blank = Instance::new(address, r#"provider["example.com/test/test"]"#);
        let mut built = Vec::new();
        for (deposed, is_tainted, attributes) in objects {
            let mut instance = blank.clone().with_tainted(is_tainted);
            if let Some(key) = deposed {
                instance = instance.with_deposed(format!("{key:08x}"));
            }
            for (name, (value, is_dynamic)) in attributes {
                let set = if is_dynamic {
                    Instance::with_dynamic_attribute
                } else {
                    Instance::with_attribute
                };
                instance = set(instance, &name, value)?;
            }
            built.push(instance);
        }
        Ok(built)
    }))
}

/// The bytes of a whole state: tofu's, or Kusion's JSON or YAML.
pub fn state_bytes() -> impl Strategy<Value = Bytes> {
    valid(prop_oneof![
        2 => tofu_state().prop_map(|state| state.to_json().map(Bytes::from)),
        1 => state().prop_map(|state| state.to_json().map(Bytes::from)),
        1 => state().prop_map(|state| state.to_yaml().map(Bytes::from)),
    ])
}
