//! Passes a whole [`Value`] between its serde impls and this crate's serializer and deserializer.
//!
//! serde's data model has no place for marks, types or long numbers. So `Value` presents itself
//! as a newtype called [`NAME`], which other formats see through, and ours answer by way of a
//! slot that is filled for the length of one call.

use std::cell::Cell;

use crate::Value;

pub(super) const NAME: &str = "$infrastate_cty::Value";

#[derive(Default)]
enum Slot {
    #[default]
    Idle,
    Wanted,
    Filled(Value),
}

thread_local! {
    static SLOT: Cell<Slot> = const { Cell::new(Slot::Idle) };
}

/// A thread that is ending has no slot, and its values travel as plain data.
fn swap(slot: Slot) -> Slot {
    SLOT.try_with(|cell| cell.replace(slot)).unwrap_or_default()
}

/// Lets `visit` [`take`] `value`.
pub(super) fn offer<T>(value: &Value, visit: impl FnOnce() -> T) -> T {
    swap(Slot::Filled(value.clone()));
    let visited = visit();
    swap(Slot::Idle);
    visited
}

pub(super) fn take() -> Option<Value> {
    if let Slot::Filled(value) = swap(Slot::Idle) { Some(value) } else { None }
}

/// The value that `serialize` [`give`]s, or else the one it returns.
pub(super) fn request<E>(serialize: impl FnOnce() -> Result<Value, E>) -> Result<Value, E> {
    swap(Slot::Wanted);
    let plain = serialize();
    take().map_or(plain, Ok)
}

/// Hands `value` over if one is wanted, and says whether it was.
pub(super) fn give(value: &Value) -> bool {
    let is_wanted = matches!(swap(Slot::Idle), Slot::Wanted);
    if is_wanted {
        swap(Slot::Filled(value.clone()));
    }
    is_wanted
}
