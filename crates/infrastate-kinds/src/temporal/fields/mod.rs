//! The real fields of each kind.

use crate::define::Schema;

const COMMON: &str = include_str!("common.fields");

pub(crate) static CURRENT: Schema = Schema::new(&[COMMON]);
pub(crate) static OLD: Schema = Schema::new(&[COMMON, include_str!("old.fields")]);

#[cfg(test)]
mod tests {
    use crate::define::Definition;
    use crate::manifest::Kind;
    use crate::temporal::*;

    fn differences<K: Kind + Definition>() -> Vec<String> {
        let file = format!("temporal/crds/latest/temporal.io_{}s.yaml", K::KIND.to_lowercase());
        K::schema().differences_from_upstream(K::KIND, &file)
    }

    #[test]
    fn the_tables_are_sound() {
        assert_eq!([super::CURRENT.faults(), super::OLD.faults()].concat(), [""; 0]);
    }

    #[test]
    #[ignore = "needs the controller's CRDs"]
    fn the_tables_match_the_upstream_crds() {
        assert_eq!(differences::<WorkerDeployment>(), [""; 0]);
        assert_eq!(differences::<Connection>(), [""; 0]);
        assert_eq!(differences::<WorkerResourceTemplate>(), [""; 0]);
        assert_eq!(differences::<TemporalConnection>(), [""; 0]);
        // Up to controller 1.5, the old kind took any number of steps.
        assert_eq!(
            differences::<TemporalWorkerDeployment>(),
            ["TemporalWorkerDeployment.spec.rollout.steps: maxItems is 20, and null in the table"]
        );
    }
}
