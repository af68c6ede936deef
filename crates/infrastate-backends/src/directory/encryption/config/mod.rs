//! What a directory's `encryption` block and `TF_ENCRYPTION` say about its state.

mod assignments;
mod evaluate;
mod functions;
mod module;
mod scope;
mod syntax;

use std::collections::{BTreeMap, BTreeSet};

use infrastate_cty::Value;
use infrastate_model::tofu::config::Syntax;
use infrastate_storage::Result;

use self::module::Module;
use self::scope::Scope;
use self::syntax::{Attribute, Block};
use super::Site;
use super::method::Method;
use super::place::Place;
use super::providers::Provider;
use super::settings::Settings;

const ALIAS: &str = "encrypted_metadata_alias";
const LONGEST_CHAIN: usize = 16;

/// The methods of the `state` block: the one that writes, and then its fallbacks.
pub(super) struct Methods {
    pub(super) place: Place,
    /// A method that cannot be evaluated is a fault only for a state that needs it.
    pub(super) in_order: Vec<Result<Method>>,
    /// Where the variables that they use got their values.
    pub(super) origins: Vec<String>,
}

/// `None` if nothing encrypts the directory's state. This reads files, and runs no command.
pub(super) fn read(site: &Site) -> Result<Option<Methods>> {
    let module = Module::read(&site.directory)?;
    let mut layers = module.encryption_blocks()?;
    if let Some(text) = site.environment.get("TF_ENCRYPTION") {
        let text = text.trim_start_matches('\u{feff}');
        let syntax = if text.trim_start().starts_with('{') { Syntax::Json } else { Syntax::Native };
        layers.push(Block::parse("$TF_ENCRYPTION", text, syntax, "encryption")?);
    }
    let mut merged = Merged::default();
    let scope = Scope::new(site, &module);
    for layer in layers {
        merged.add(layer, &scope)?;
    }
    merged.methods(&scope)
}

#[derive(Default)]
struct Merged {
    /// Key providers, methods and `state`, by address.
    blocks: BTreeMap<String, Block>,
    is_enforced: bool,
}

impl Merged {
    fn add(&mut self, layer: Block, scope: &Scope<'_>) -> Result<()> {
        if let Some((name, attribute)) = layer.attributes.first_key_value() {
            return Err(attribute.place.fault(format!("{name} does not belong in `encryption`")));
        }
        let mut seen = BTreeSet::new();
        for mut block in layer.blocks {
            let address = block.address();
            match (block.kind.as_str(), block.labels.len()) {
                ("plan" | "remote_state_data_sources", 0) => continue,
                ("state", 0) => {
                    let mut settings = settings(&block, &["method"], &["fallback"], scope)?;
                    self.is_enforced |= settings.flag("enforced")? == Some(true);
                    settings.finish()?;
                }
                ("key_provider" | "method", 2) => {}
                _ => {
                    let problem = format!("the block {address} does not belong in `encryption`");
                    return Err(block.place.fault(problem));
                }
            }
            if !seen.insert(address.clone()) {
                return Err(block.place.fault(format!("{address} is declared twice")));
            }
            match self.blocks.get_mut(&address) {
                Some(earlier) => {
                    // Tofu merges the rest of the body, and keeps the first block's alias.
                    block.attributes.remove(ALIAS);
                    earlier.override_with(block);
                }
                None => drop(self.blocks.insert(address, block)),
            }
        }
        Ok(())
    }

    fn methods(&self, scope: &Scope<'_>) -> Result<Option<Methods>> {
        let Some(state) = self.blocks.get("state") else { return Ok(None) };
        let mut in_order = Vec::new();
        for target in std::iter::successors(Some(state), |it| it.children("fallback").next()) {
            let missing = || target.place.fault("it names no method; is $TF_ENCRYPTION set?");
            let attribute = target.attributes.get("method").ok_or_else(missing)?;
            let method = self.referred(attribute, "method", scope)?;
            if self.is_enforced && method.labels[0] == "unencrypted" {
                return Err(attribute.place.fault("`enforced` forbids an unencrypted method"));
            }
            in_order.push(self.method(method, scope));
        }
        Ok(Some(Methods { place: state.place.clone(), in_order, origins: scope.origins() }))
    }

    fn referred(&self, attribute: &Attribute, kind: &str, scope: &Scope<'_>) -> Result<&Block> {
        let address = scope.reference(attribute)?;
        self.blocks.get(&address).filter(|block| block.kind == kind).ok_or_else(|| {
            // Any other text may be a passphrase in the wrong place.
            let name = if address.starts_with(&format!("{kind}.")) { &address } else { "this" };
            let problem = format!("{name} is no declared {kind}; is $TF_ENCRYPTION set?");
            attribute.place.fault(problem)
        })
    }

    fn method(&self, block: &Block, scope: &Scope<'_>) -> Result<Method> {
        let keys = self.chain(block.attributes.get("keys"), scope)?;
        Method::new(&block.labels[0], settings(block, &["keys"], &[], scope)?, keys)
    }

    /// The key provider that `first` names, after those that it is chained to.
    fn chain(&self, first: Option<&Attribute>, scope: &Scope<'_>) -> Result<Vec<Provider>> {
        let (mut chain, mut next) = (Vec::<Provider>::new(), first);
        while let Some(attribute) = next {
            let block = self.referred(attribute, "key_provider", scope)?;
            next = block.attributes.get("chain").filter(|_| block.labels[0] == "pbkdf2");
            let skipped: &[&str] = if next.is_some() { &["chain"] } else { &[] };
            let mut settings = settings(block, skipped, &[], scope)?;
            let name = settings.text(ALIAS)?.unwrap_or_else(|| block.address());
            if chain.iter().any(|link| link.name() == name) || chain.len() == LONGEST_CHAIN {
                return Err(attribute.place.fault(format!(
                    "the chain of key providers has {name} twice, or over {LONGEST_CHAIN} links"
                )));
            }
            chain.insert(0, Provider::new(&block.labels[0], name, settings, next.is_some())?);
        }
        Ok(chain)
    }
}

/// The values of `block`, but for the attributes and blocks that the caller reads itself.
fn settings(
    block: &Block,
    own_attributes: &[&str],
    own_blocks: &[&str],
    scope: &Scope<'_>,
) -> Result<Settings> {
    let mut values = BTreeMap::new();
    for (name, attribute) in &block.attributes {
        if !own_attributes.contains(&name.as_str()) {
            values.insert(name.clone(), (scope.value(attribute)?, attribute.place.clone()));
        }
    }
    for inner in block.blocks.iter().filter(|inner| !own_blocks.contains(&inner.kind.as_str())) {
        let value = Value::object(settings(inner, &[], &[], scope)?.into_rest());
        values.insert(inner.kind.clone(), (value, inner.place.clone()));
    }
    Ok(Settings::new(block.address(), block.place.clone(), values))
}
