//! Which client a program is, and what that release can do.

use std::fmt;

/// A client's name and version. One that does not say counts as an early Terraform.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Release {
    is_opentofu: bool,
    version: String,
}

impl Release {
    /// Reads what the command `version` printed.
    pub(super) fn parse(printed: &str) -> Self {
        let of_line = |line: &str| {
            let (name, version) = line.trim().split_once(" v")?;
            let is_opentofu = name == "OpenTofu";
            (is_opentofu || name == "Terraform")
                .then(|| Self { is_opentofu, version: version.to_owned() })
        };
        printed.lines().find_map(of_line).unwrap_or_default()
    }

    pub(super) fn is_opentofu(&self) -> bool {
        self.is_opentofu
    }

    /// Whether it is at least OpenTofu 1.`opentofu` or Terraform 1.`terraform`.
    fn is_at_least(&self, opentofu: u32, terraform: u32) -> bool {
        let mut numbers = self.version.split(['.', '-']).map(|part| part.parse().unwrap_or(0));
        let found: (u32, u32) = (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0));
        found >= (1, if self.is_opentofu { opentofu } else { terraform })
    }

    pub(super) fn has_json_init(&self) -> bool {
        self.is_at_least(7, 9)
    }

    /// Whether `command` takes variables, to evaluate module sources and the like.
    pub(super) fn needs_variables_early(&self, command: &str) -> bool {
        let without =
            ["force-unlock", "output", "state list", "state show", "untaint", "workspace"];
        self.is_at_least(8, 15)
            && (self.is_opentofu || !without.iter().any(|name| command.starts_with(name)))
    }

    /// Whether `apply` takes variables beside a saved plan.
    pub(super) fn takes_variables_with_plan(&self) -> bool {
        self.is_at_least(10, 10)
    }

    pub(super) fn locks_provider_cache(&self) -> bool {
        self.is_opentofu && self.is_at_least(10, 0)
    }
}

impl fmt::Display for Release {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = if self.is_opentofu { "OpenTofu" } else { "Terraform" };
        write!(formatter, "{name} {}", self.version)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_recent_opentofu_locks_the_cache() {
        for (printed, locks) in [
            ("OpenTofu v1.10.0-rc1\non linux_amd64", true),
            ("a wrapper's greeting\nOpenTofu v2.0.0", true),
            ("OpenTofu v1.9.4", false),
            ("Terraform v1.15.5", false),
            ("", false),
        ] {
            assert_eq!(Release::parse(printed).locks_provider_cache(), locks, "{printed}");
        }
    }
}
