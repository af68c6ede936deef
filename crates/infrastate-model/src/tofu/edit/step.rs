//! What an edit is asked to do.

use std::fmt;

use super::glob::Template;
use super::{Glob, ProviderSource, Selector};
use crate::Result;
use crate::tofu::Target;

/// One change to a state. It is applied whole or not at all.
///
/// ```
/// # use infrastate_model::tofu::edit::Step;
/// let steps = [
///     Step::mv("aws_vpc.old".parse()?, "module.network.aws_vpc.main".parse()?),
///     Step::mv_matching("aws_s3_bucket.*".parse()?, "module.storage.aws_s3_bucket.$1")?,
///     Step::remove(["module.legacy".parse()?]),
///     Step::taint("aws_instance.web[0]".parse()?).with_allow_missing(true),
/// ];
/// # Ok::<(), infrastate_model::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    pub(super) operation: Operation,
    pub(super) state: Option<String>,
    pub(super) to_state: Option<String>,
    pub(super) id: Option<String>,
    pub(super) allows_missing: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Operation {
    Move(Move),
    Remove(Vec<Selector>),
    ReplaceProvider { from: ProviderSource, to: ProviderSource },
    Taint { selector: Selector, is_tainted: bool },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Move {
    One { from: Target, to: Target },
    Matching { from: Glob, to: Template },
}

impl Move {
    /// What the move leaves, and what it fills.
    pub(super) fn ends(&self) -> (Selector, Selector) {
        match self {
            Self::One { from, to } => (from.clone().into(), to.clone().into()),
            Self::Matching { from, to } => (from.clone().into(), to.shape.clone().into()),
        }
    }
}

impl Step {
    pub(super) fn new(operation: Operation) -> Self {
        Self { operation, state: None, to_state: None, id: None, allows_missing: false }
    }

    /// Moves a module, a resource or an instance, as `tofu state mv` does.
    ///
    /// A source with no key is the instance with no key if there is one, and otherwise the whole
    /// resource. The step fails if the source is missing, if the destination is in use or of
    /// another type, or if an object would get another provider.
    pub fn mv(from: Target, to: Target) -> Self {
        Self::new(Operation::Move(Move::One { from, to }))
    }

    /// Moves all that `from` matches at once. In `to`, `$1` or `${1}` is what the first `*` matched.
    ///
    /// Fails if `to` refers to a `*` that the pattern does not have. The step fails as a plain move
    /// does, if nothing matches, or if two objects would get one address.
    pub fn mv_matching(from: Glob, to: &str) -> Result<Self> {
        let to = Template::parse(to, &from)?;
        Ok(Self::new(Operation::Move(Move::Matching { from, to })))
    }

    /// Forgets objects without destroying them, as `tofu state rm` does.
    ///
    /// The step fails if none of `selectors` selects anything, or if a pattern matches nothing.
    pub fn remove(selectors: impl IntoIterator<Item = Selector>) -> Self {
        Self::new(Operation::Remove(selectors.into_iter().collect()))
    }

    /// Gives the resources of one provider to another, as `tofu state replace-provider` does.
    /// It is no error if no resource has the first.
    pub fn replace_provider(from: ProviderSource, to: ProviderSource) -> Self {
        Self::new(Operation::ReplaceProvider { from, to })
    }

    /// Marks one instance, or all that a pattern matches, to be replaced by the next apply.
    pub fn taint(selector: Selector) -> Self {
        Self::new(Operation::Taint { selector, is_tainted: true })
    }

    /// Takes that mark off. The step fails if nothing that it selects is tainted.
    pub fn untaint(selector: Selector) -> Self {
        Self::new(Operation::Taint { selector, is_tainted: false })
    }

    /// Lets a taint or an untaint succeed when there is no such instance.
    #[must_use]
    pub fn with_allow_missing(self, allows_missing: bool) -> Self {
        Self { allows_missing, ..self }
    }

    /// Makes the step fail unless an object that it selects has this `id` attribute.
    #[must_use]
    pub fn with_id(self, id: impl Into<String>) -> Self {
        Self { id: Some(id.into()), ..self }
    }

    /// Names the state to work on, where there are several.
    #[must_use]
    pub fn with_state(self, name: impl Into<String>) -> Self {
        Self { state: Some(name.into()), ..self }
    }

    /// Makes a move go to another state.
    #[must_use]
    pub fn with_to_state(self, name: impl Into<String>) -> Self {
        Self { to_state: Some(name.into()), ..self }
    }
}

/// Stored receipts know a migration by this text, so it must not change.
impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.operation {
            Operation::Move(what) => {
                let (from, to) = what.ends();
                write!(f, "mv {from} {to}")?;
            }
            Operation::Remove(all) => {
                f.write_str("rm")?;
                all.iter().try_for_each(|selector| write!(f, " {selector}"))?;
            }
            Operation::ReplaceProvider { from, to } => write!(f, "replace-provider {from} {to}")?,
            Operation::Taint { selector, is_tainted: true } => write!(f, "taint {selector}")?,
            Operation::Taint { selector, is_tainted: false } => write!(f, "untaint {selector}")?,
        }
        let parts = [("with id", &self.id), ("in", &self.state), ("into", &self.to_state)];
        let mut given = parts.into_iter().filter_map(|(label, it)| Some((label, it.as_ref()?)));
        given.try_for_each(|(label, text)| write!(f, " {label} {text}"))
    }
}
