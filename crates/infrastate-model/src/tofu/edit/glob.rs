//! Patterns for addresses, and the destinations that refer back to them.

use std::fmt;
use std::str::FromStr;

use crate::tofu::Target;
use crate::{Error, ErrorKind, Result};

/// A pattern for addresses, in which `*` matches any text, and as little of it as it can.
///
/// It is matched against whole addresses, as `tofu state list` prints them. A pattern that starts
/// with `module.` is tried on modules first, from the outside in. Then it is tried on resources,
/// and last on single instances. So `aws_s3_bucket.*` matches the buckets of the root module, each
/// with all of its instances, and `aws_instance.web[*]` matches each instance of one resource.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Glob {
    /// The text before, between and after the stars.
    literals: Vec<String>,
}

impl Glob {
    /// Whether the pattern matches the whole of `text`, which may be any name, such as a URN.
    pub fn matches(&self, text: &str) -> bool {
        self.captures(text).is_some()
    }

    /// What each star stands for in `text`, if the pattern matches it.
    pub(super) fn captures<'a>(&self, text: &'a str) -> Option<Vec<&'a str>> {
        let (first, others) = self.literals.split_first()?;
        let rest = text.strip_prefix(first.as_str())?;
        let Some((last, middle)) = others.split_last() else {
            return rest.is_empty().then(Vec::new);
        };
        let mut rest = rest.strip_suffix(last.as_str())?;
        let mut captures = Vec::with_capacity(others.len());
        for literal in middle {
            let (capture, after) = rest.split_once(literal.as_str())?;
            captures.push(capture);
            rest = after;
        }
        captures.push(rest);
        Some(captures)
    }

    /// The text that every match starts with.
    pub(super) fn prefix(&self) -> &str {
        self.literals.first().map_or("", String::as_str)
    }
}

impl FromStr for Glob {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim() {
            "" => Err(Error::new(ErrorKind::InvalidAddress, "the pattern is empty")),
            text => Ok(Self { literals: text.split('*').map(str::to_owned).collect() }),
        }
    }
}

impl fmt::Display for Glob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.literals.join("*"))
    }
}

/// An address with gaps, such as `module.storage.aws_s3_bucket.$1`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Template {
    /// Matches every address that the template can give.
    pub(super) shape: Glob,
    /// Which capture fills each gap, counted from 0.
    references: Vec<usize>,
}

impl Template {
    pub(super) fn parse(text: &str, pattern: &Glob) -> Result<Self> {
        let fault = |why: String| {
            Error::new(ErrorKind::InvalidAddress, format!("the destination `{text:.200}` {why}"))
        };
        if text.contains('*') {
            return Err(fault("has a `*`; write $1 for what the first `*` matched".to_owned()));
        }
        let stars = pattern.literals.len() - 1;
        let (mut literals, mut references) = (Vec::new(), Vec::new());
        let (mut literal, mut rest) = (String::new(), text.trim());
        while let Some((before, after)) = rest.split_once('$') {
            literal.push_str(before);
            // `$${` is how a key spells `${`.
            let Some((number, after)) = reference(after).filter(|_| !is_escaped(&literal, after))
            else {
                literal.push('$');
                rest = after;
                continue;
            };
            if !(1..=stars).contains(&number) {
                return Err(fault(format!("refers to ${number}, but the pattern has {stars} `*`")));
            }
            literals.push(std::mem::take(&mut literal));
            references.push(number - 1);
            rest = after;
        }
        literals.push(literal + rest);
        Ok(Self { shape: Glob { literals }, references })
    }

    /// The template that gives each match of `pattern` its own address.
    pub(super) fn identity(pattern: &Glob) -> Self {
        Self { shape: pattern.clone(), references: (0..pattern.literals.len() - 1).collect() }
    }

    pub(super) fn fill(&self, captures: &[&str]) -> Result<Target> {
        let gaps = self.references.iter().map(|at| captures[*at]).chain([""]);
        let parts = self.shape.literals.iter().zip(gaps).flat_map(|(text, gap)| [text, gap]);
        parts.collect::<String>().parse()
    }
}

fn is_escaped(before: &str, after: &str) -> bool {
    before.ends_with('$') && after.starts_with('{')
}

/// The number in `1` or `{1}` at the start of `text`, and the text after it.
fn reference(text: &str) -> Option<(usize, &str)> {
    let (digits, after) = match text.strip_prefix('{') {
        Some(inside) => inside.split_once('}')?,
        None => text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len())),
    };
    Some((digits.parse().ok()?, after))
}
