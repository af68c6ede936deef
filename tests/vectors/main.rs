//! Replays recorded cases from `tests/data`, or from the folder that `INFRASTATE_VECTORS` names.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod cnpg;
mod cty;
mod harness;
mod pulumi;
mod resolve;
mod rollouts;
mod states;
mod surgery;

#[test]
fn states() {
    states::replay();
}

#[test]
fn pulumi() {
    pulumi::replay();
}

#[test]
fn cty() {
    harness::replay_lines("cty", cty::check);
}

#[test]
fn temporal() {
    harness::replay_lines("temporal", |line| {
        cnpg::check_with(infrastate_kinds::temporal::validate, line)
    });
}

#[test]
fn rollouts() {
    harness::replay_lines("rollouts", rollouts::check);
}

#[test]
fn resolve() {
    harness::replay_lines("resolve", resolve::check);
}

#[test]
fn cnpg() {
    harness::replay_lines("cnpg", cnpg::check);
}

#[test]
fn surgery() {
    harness::replay_lines("surgery", surgery::check);
}
