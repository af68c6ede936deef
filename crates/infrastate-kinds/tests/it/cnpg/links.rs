//! Faults between objects. The verdicts are model-labelled from the source of CloudNativePG 1.30.0.

use infrastate_kinds::cnpg::Links;
use infrastate_kinds::manifest::Document;

use crate::cnpg::fixtures::brief;

/// Each case is objects joined by `+`, `=>`, and the index and path of each warning.
const CASES: &str = "
# A name that matches nothing.
Cluster orders {} + Database a {cluster: {name: orders}} =>
Cluster orders {} + Database a {cluster: {name: ordres}} => 1 spec.cluster.name
Pooler p {cluster: {name: order}} + Cluster orders {} => 0 spec.cluster.name
Cluster orders {} + Database a {cluster: {name: billing}} =>
Database a {cluster: {name: orders}} =>
Cluster x/orders {} + Publication y/a {cluster: {name: orders}} => 1 spec.cluster.name
Cluster x/orders {} + Publication y/a {cluster: {name: ordres}} =>
Cluster x/orders {} + Publication a {cluster: {name: orders}} =>
Cluster orders {} + Publication y/a {cluster: {name: orders}} =>
ObjectStore vault {} + Cluster c {plugins: [{}, {parameters: {barmanObjectName: valut}}]} => 1 spec.plugins[1].parameters.barmanObjectName
ObjectStore vault {} + Cluster c {externalClusters: [{plugin: {parameters: {barmanObjectName: vaults}}}]} => 1 spec.externalClusters[0].plugin.parameters.barmanObjectName
ObjectStore vault {} + Cluster c {plugins: [{parameters: {barmanObjectName: vault}}]} =>
Cluster c {externalClusters: [{name: old}]} + Subscription s {cluster: {name: c}, externalClusterName: old} =>
Cluster c {externalClusters: [{name: old}]} + Subscription s {cluster: {name: c}, externalClusterName: legacy} => 1 spec.externalClusterName
# Catalogs.
ClusterImageCatalog x/images {images: [{major: 17}]} + Cluster y/c {imageCatalogRef: {kind: ClusterImageCatalog, name: images, major: 17}} =>
ImageCatalog images {images: [{major: 17}]} + Cluster c {imageCatalogRef: {kind: ImageCatalog, name: imagse, major: 17}} => 1 spec.imageCatalogRef.name
ImageCatalog images {images: [{major: 17}]} + Cluster c {imageCatalogRef: {kind: ClusterImageCatalog, name: images, major: 17}} => 1 spec.imageCatalogRef.kind
ImageCatalog images {images: [{major: 17}]} + Cluster c {imageCatalogRef: {kind: ImageCatalog, name: images, major: 18}} => 1 spec.imageCatalogRef.major
ImageCatalog images {componentImages: [{key: a}]} + Pooler p {pgbouncer: {imageCatalogRef: {kind: ImageCatalog, name: images, key: b}}} => 1 spec.pgbouncer.imageCatalogRef.key
# Two objects for one thing.
Database a {cluster: {name: c}, name: shop} + Database b {cluster: {name: c}, name: shop} => 1 spec.name
Database a {cluster: {name: c}, name: shop} + Database a {cluster: {name: c}, name: shop} =>
Database a {cluster: {name: c}, name: shop} + Database b {cluster: {name: d}, name: shop} =>
Database x/a {cluster: {name: c}, name: shop} + Database y/b {cluster: {name: c}, name: shop} =>
Database a {cluster: {name: c}, name: shop} + DatabaseRole b {cluster: {name: c}, name: shop} =>
Publication a {cluster: {name: c}, name: p, dbname: x} + Publication b {cluster: {name: c}, name: p, dbname: y} => 1 spec.name
Cluster c {managed: {roles: [{name: app}]}} + DatabaseRole r {cluster: {name: c}, name: app} => 1 spec.name
# Services.
Cluster c {instances: 2, managed: {services: {disabledDefaultServices: [ro]}}} + Pooler p {cluster: {name: c}, type: ro} => 1 spec.type
Cluster c {instances: 2, managed: {services: {disabledDefaultServices: [r]}}} + Pooler p {cluster: {name: c}, type: ro} =>
Cluster c {managed: {services: {disabledDefaultServices: [r]}}} + Pooler p {cluster: {name: c}, type: r} => 1 spec.type
Cluster c {} + Pooler p {cluster: {name: c}, type: ro} => 1 spec.type
Cluster other {} + Pooler other-rw {cluster: {name: c}} => 1 metadata.name
Cluster other {} + Pooler other {cluster: {name: c}} => 1 metadata.name
Cluster c {managed: {services: {additional: [{serviceTemplate: {metadata: {name: p}}}]}}} + Pooler p {cluster: {name: c}} => 1 metadata.name
Cluster d {} + Cluster c {managed: {services: {additional: [{serviceTemplate: {metadata: {name: d-ro}}}]}}} => 1 spec.managed.services.additional[0].serviceTemplate.metadata.name
# Backups.
Cluster c {plugins: [{name: p}]} + ScheduledBackup b {cluster: {name: c}} => 1 spec.cluster.name
Cluster c {plugins: [{name: p}]} + ScheduledBackup b {cluster: {name: c}, method: plugin} =>
Cluster c {backup: {barmanObjectStore: {}}} + Backup b {cluster: {name: c}, method: volumeSnapshot} => 1 spec.method
Cluster c {backup: {volumeSnapshot: {}}} + Backup b {cluster: {name: c}, method: volumeSnapshot} =>
Backup b {method: volumeSnapshot} + Cluster a-name-of-exactly-forty-four-characters-long {bootstrap: {recovery: {backup: {name: b}}}} => 1 metadata.name
";

#[test]
fn each_fault_is_found_in_the_object_that_has_it() {
    for case in CASES.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let (objects, expected) = case.split_once("=>").unwrap();
        let mut links = Links::new();
        objects.split(" + ").for_each(|object| links.add(&brief(object)));
        let warnings = links.warnings();
        let found: Vec<_> = warnings
            .iter()
            .map(|it| format!("{} {}", it.index(), it.diagnostic().path()))
            .collect();
        assert_eq!(found.join(", "), expected.trim(), "{case}");
    }
}

#[test]
fn a_warning_has_its_line_and_goes_with_its_object() {
    let file = format!(
        "kind: Namespace\n---\n{}\n---\napiVersion: postgresql.cnpg.io/v1\nkind: Database\n\
         spec:\n  cluster:\n    name: ordres\n",
        brief("Cluster orders {}")
    );
    let mut links = Links::new();
    Document::read_all(file).unwrap().iter().for_each(|document| links.add_document(document));
    let [warning] = &links.warnings()[..] else { panic!("{:?}", links.warnings()) };
    assert_eq!((warning.index(), warning.line(), warning.name()), (2, Some(9), None));
    assert_eq!(warning.diagnostic().message(), r#"no Cluster here is named "ordres""#);

    links.truncate(2);
    assert_eq!((links.len(), links.warnings()), (2, vec![]));
}
