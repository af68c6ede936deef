//! Which file and environment a unit was deployed from. It is part of the stored format.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// Both paths are absent for a project that has no file.
#[derive(Clone, Default, Deserialize, PartialEq, Serialize)]
pub(super) struct Origin {
    path: Option<String>,
    /// From the top of its Git repository, which is the same in every checkout.
    in_repository: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    environment: Option<String>,
}

impl Origin {
    pub(super) fn of(file: Option<&Path>, environment: Option<&str>) -> Self {
        let environment = environment.map(str::to_owned);
        let Some(file) = file.and_then(|file| file.canonicalize().ok()) else {
            return Self { environment, ..Self::default() };
        };
        let top = file.ancestors().find(|directory| directory.join(".git").exists());
        let within = top.and_then(|top| file.strip_prefix(top).ok());
        let text = |path: &Path| path.to_string_lossy().into_owned();
        Self { path: Some(text(&file)), in_repository: within.map(text), environment }
    }

    pub(super) fn environment(&self) -> Option<&str> {
        self.environment.as_deref()
    }

    pub(super) fn is_file(&self) -> bool {
        self.path.is_some()
    }

    /// Whether `earlier` is this very file, or one beside it that is no longer there.
    pub(super) fn succeeds(&self, earlier: &Self) -> bool {
        let [own, earlier] = [self, earlier].map(|it| it.path.as_ref().map(PathBuf::from));
        own.zip(earlier).is_some_and(|(own, earlier)| {
            own == earlier || (own.parent() == earlier.parent() && !earlier.exists())
        })
    }

    /// Whether `other` has the same path in its repository, which may be another repository.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        self.in_repository.is_some() && self.in_repository == other.in_repository
    }
}
