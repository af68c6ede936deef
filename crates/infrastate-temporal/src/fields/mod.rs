//! The real fields of each kind.

use infrastate_manifest::internal::Schema;

const COMMON: &str = include_str!("common.fields");

pub(crate) static CURRENT: Schema = Schema::new(&[COMMON]);
pub(crate) static OLD: Schema = Schema::new(&[COMMON, include_str!("old.fields")]);

#[cfg(test)]
mod tests {
    #[test]
    fn the_tables_are_sound() {
        assert_eq!([super::CURRENT.faults(), super::OLD.faults()].concat(), [""; 0]);
    }
}
