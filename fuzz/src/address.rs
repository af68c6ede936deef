//! An address prints as text that parses to it, and survives a state file.

use infrastate_model::tofu::{Address, Instance, TofuState};

use crate::{accepted, samples};

pub fn check(input: &[u8]) {
    let text = String::from_utf8_lossy(input);

    let keyed = "a.b".parse::<Address>().unwrap().with_key(&*text);
    assert_eq!(keyed.to_string().parse::<Address>().unwrap(), keyed);

    let Some(address) = accepted(text.parse::<Address>()) else { return };
    assert_eq!(address.to_string().parse::<Address>().unwrap(), address);

    let mut state = TofuState::new();
    if accepted(state.insert(Instance::new(address.clone(), "provider"))).is_some() {
        let read = TofuState::from_bytes(state.to_json().unwrap()).unwrap();
        assert!(read.addresses().eq([&address]));
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let states = samples::files(&["states"]).into_iter().flat_map(TofuState::from_bytes);
    let addresses =
        |state: TofuState| state.addresses().map(ToString::to_string).collect::<Vec<_>>();
    let mut seeds = samples::texts(&[r#"module.a[-1].ephemeral.b.c["\u00e9\U0001f600$${%%{"]"#]);
    seeds.extend(states.flat_map(addresses).map(String::into_bytes));
    seeds
}
