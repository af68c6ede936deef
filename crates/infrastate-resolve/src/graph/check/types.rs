//! Whether what an edge gives fits what a port takes.

use infrastate_cty::{ObjectType, Type};

use super::Checker;
use super::feeds::Feed;
use crate::extract::Step;
use crate::graph::Declared;
use crate::{ErrorKind, Inclusion, PortType};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ty<'a> {
    Entity(&'a str),
    Value(&'a Type),
    /// The type of something whose fault has been reported. It fits everywhere.
    Faulty,
}

impl<'a> Ty<'a> {
    pub(super) fn of(declared: &'a Declared) -> Self {
        match declared.port.ty() {
            _ if declared.is_faulty => Self::Faulty,
            PortType::Entity(name) => Self::Entity(name),
            PortType::Value(ty) => Self::Value(ty),
        }
    }

    /// Equality, with a short cut for a name that is compared with itself.
    #[inline]
    pub(super) fn is(self, other: Self) -> bool {
        matches!((self, other), (Self::Entity(a), Self::Entity(b)) if std::ptr::eq(a, b))
            || self == other
    }

    /// The type that all of `types` are, if there is one.
    pub(super) fn common(mut types: impl Iterator<Item = Self>) -> Option<Self> {
        let first = types.next()?;
        types.all(|other| other == first).then_some(first)
    }

    pub(super) fn to_port_type(self) -> PortType {
        match self {
            Self::Entity(name) => PortType::Entity(name.into()),
            Self::Value(ty) => PortType::Value(ty.clone()),
            Self::Faulty => PortType::Value(Type::Dynamic),
        }
    }
}

impl<'a> Checker<'a> {
    /// Whether values of `found` are values of `wanted` as they stand.
    #[inline]
    pub(super) fn passes_whole(&self, found: Ty<'_>, wanted: Ty<'_>) -> bool {
        match (found, wanted) {
            (Ty::Entity(found), Ty::Entity(wanted)) => self.library.is_a(found, wanted),
            (Ty::Faulty, _) | (_, Ty::Faulty | Ty::Value(Type::Dynamic)) => true,
            _ => found == wanted,
        }
    }

    /// Makes `feed` fit `wanted`: as it is, through an inclusion, or by conversion.
    pub(super) fn fit(
        &mut self,
        feed: &mut Feed<'a>,
        wanted: Ty<'a>,
        may_narrow: bool,
    ) -> Result<(), ErrorKind> {
        let library = self.library;
        feed.converts = match (feed.ty, wanted) {
            _ if self.passes_whole(feed.ty, wanted) => return Ok(()),
            (Ty::Entity(found), Ty::Entity(wanted)) if may_narrow => {
                match library.entity(found).and_then(|found| found.implicit_inclusion(wanted)) {
                    Some(inclusion) => return self.include(feed, inclusion),
                    None => false,
                }
            }
            (Ty::Value(found), Ty::Entity(wanted)) => {
                let mut schemas = library.schemas(wanted).peekable();
                schemas.peek().is_some() && schemas.all(|schema| found.converts_to(schema))
            }
            (Ty::Entity(found), Ty::Value(wanted)) => library.value_type(found).converts_to(wanted),
            (Ty::Value(found), Ty::Value(wanted)) => found.converts_to(wanted),
            _ => false,
        };
        if feed.converts {
            return Ok(());
        }
        Err(ErrorKind::TypeMismatch {
            found: feed.ty.to_port_type(),
            wanted: wanted.to_port_type(),
        })
    }

    /// Moves `feed` one field down: an inclusion if there is one, else an attribute.
    pub(super) fn descend(&mut self, feed: &mut Feed<'a>, field: &str) -> Result<(), ErrorKind> {
        let library = self.library;
        let found = feed.ty;
        let no_attributes =
            || ErrorKind::NoAttributes { attribute: field.to_owned(), found: found.to_port_type() };
        let ty = match found {
            Ty::Faulty => return Ok(()),
            Ty::Value(ty) => attribute(ty, field).ok_or_else(|| match ty.as_object() {
                Some(object) => ErrorKind::UnknownAttribute {
                    attribute: field.to_owned(),
                    nearest: self.report.suggest(field, object.names()),
                },
                None => no_attributes(),
            })?,
            Ty::Entity(name) => {
                let entity = library.entity(name);
                if let Some(inclusion) = entity.and_then(|entity| entity.inclusion(field)) {
                    library.included(inclusion)?;
                    return self.include(feed, inclusion);
                }
                library.schemas(name).find_map(|ty| attribute(ty, field)).ok_or_else(|| {
                    let inclusions = entity.into_iter().flat_map(|entity| entity.inclusions());
                    let objects = library.schemas(name).filter_map(Type::as_object);
                    let fields =
                        inclusions.map(Inclusion::field).chain(objects.flat_map(ObjectType::names));
                    ErrorKind::UnknownInclusion {
                        entity: name.to_owned(),
                        field: field.to_owned(),
                        nearest: self.report.suggest(field, fields),
                    }
                })?
            }
        };
        feed.route = self.routes.extend(feed.route, Step::attribute(field))?;
        feed.ty = Ty::Value(ty);
        Ok(())
    }

    fn include(&mut self, feed: &mut Feed<'a>, inclusion: &'a Inclusion) -> Result<(), ErrorKind> {
        feed.route = self.routes.extend(feed.route, Step::explicit(inclusion))?;
        feed.ty = Ty::Entity(inclusion.entity());
        feed.may_be_many |= inclusion.is_multiple();
        feed.may_be_none |= inclusion.is_multiple() || !inclusion.is_required();
        Ok(())
    }
}

/// The type of what `name` holds in a value of `ty`, if such a value can have it.
fn attribute<'t>(ty: &'t Type, name: &str) -> Option<&'t Type> {
    match ty {
        Type::Object(object) => object.get(name).map(|attribute| attribute.ty()),
        Type::Map(element) => Some(element),
        Type::Dynamic => Some(ty),
        _ => None,
    }
}
