//! The versions that a store keeps by itself, and their revision numbers.

use chrono::{DateTime, Utc};

/// How many versions of one second are numbered before they borrow from the next.
const PLACES: u64 = 100;
/// The range of a number's last digits, which come from the version's ID.
const CHECKS: u64 = 10_000;

/// One version of a state, as the store lists it.
///
/// A store deletes old versions by its own rules, so a count from the oldest would come to mean
/// another version. A revision number is therefore made of the version's time in Unix seconds, two
/// digits for its place in that second, and four digits of a hash of its ID.
#[derive(Clone, Debug)]
pub struct KeptVersion {
    id: String,
    pub(super) time: DateTime<Utc>,
    pub(super) size: u64,
    number: Option<u64>,
    pub(super) serial: Option<(u64, Option<String>)>,
    pub(super) operator: Option<String>,
    pub(super) has_no_serial: bool,
}

impl KeptVersion {
    /// The version of `size` bytes that was written at `time`. A size of 0 stands for a removal.
    ///
    /// The `id` is the layout's own, and must never come to name other bytes.
    pub fn new(id: impl Into<String>, time: DateTime<Utc>, size: u64) -> Self {
        Self {
            id: id.into(),
            time,
            size,
            number: None,
            serial: None,
            operator: None,
            has_no_serial: false,
        }
    }

    /// Sets the revision number, for a store whose versions all have rising numbers that it never
    /// uses again.
    #[must_use]
    pub fn with_number(self, number: u64) -> Self {
        Self { number: Some(number), ..self }
    }

    /// Gives the state's serial and lineage, which spares a history the download of this version.
    #[must_use]
    pub fn with_serial(self, serial: u64, lineage: Option<String>) -> Self {
        Self { serial: Some((serial, lineage)), ..self }
    }

    /// Says that the state's format has no serial, which also spares that download.
    #[must_use]
    pub fn with_no_serial(self) -> Self {
        Self { has_no_serial: true, ..self }
    }

    /// Sets who wrote it.
    #[must_use]
    pub fn with_operator(self, operator: impl Into<Option<String>>) -> Self {
        Self { operator: operator.into(), ..self }
    }

    /// The layout's name for it.
    pub fn id(&self) -> &str {
        &self.id
    }

    pub(super) fn is_removal(&self) -> bool {
        self.size == 0
    }

    fn second(&self) -> u64 {
        u64::try_from(self.time.timestamp()).unwrap_or_default()
    }

    fn check(&self) -> u64 {
        let hash = blake3::hash(self.id.as_bytes());
        hash.as_bytes().iter().fold(0, |sum, byte| (sum * 256 + u64::from(*byte)) % CHECKS)
    }
}

/// `versions` with rising numbers, and without the removals that remove nothing.
pub(super) fn numbered(versions: Vec<KeptVersion>) -> Vec<(u64, KeptVersion)> {
    let (mut place, mut kept) = (0, Vec::<(u64, KeptVersion)>::new());
    for version in versions {
        place = (version.second() * PLACES).max(place + 1);
        let number = version.number.unwrap_or_else(|| place * CHECKS + version.check());
        if !version.is_removal() || kept.last().is_some_and(|(_, last)| !last.is_removal()) {
            kept.push((number, version));
        }
    }
    kept
}

/// The version that has or had `number`. Its place changes when an older one of its second goes.
pub(super) fn find(versions: &[(u64, KeptVersion)], number: u64) -> Option<&KeptVersion> {
    let had_it = |version: &KeptVersion| {
        version.number.is_none()
            && (version.second(), version.check()) == (number / CHECKS / PLACES, number % CHECKS)
    };
    let found = versions.iter().find(|(own, _)| *own == number);
    found.or_else(|| versions.iter().find(|(_, version)| had_it(version))).map(|(_, it)| it)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_keeps_its_version_while_others_expire() {
        let version = |nth: i64| {
            let time = DateTime::from_timestamp(1_800_000_000 + nth / 7, 0).unwrap();
            KeptVersion::new(format!("v{nth}"), time, 1)
        };
        let seen = numbered((0..30).map(version).collect());
        assert!(seen.is_sorted_by(|a, b| a.0 < b.0));
        assert!(seen.iter().all(|(number, _)| *number < 1 << 53), "JSON readers would round it");
        for expired in 0..30 {
            let left = numbered((expired..30).map(version).collect());
            for (nth, (number, version)) in (0..).zip(&seen) {
                let found = find(&left, *number).map(KeptVersion::id);
                assert_eq!(found, (nth >= expired).then_some(version.id()));
            }
        }
    }
}
