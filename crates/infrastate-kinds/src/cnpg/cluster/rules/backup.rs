//! Object stores, their credentials, and who archives WAL.

use crate::define::{Node, Report};

use super::count;
use crate::cnpg::webhook::is_wal_archiver;

pub(super) fn check(spec: &Node<'_>, report: &mut Report) {
    let store = spec.at("backup.barmanObjectStore");
    if store.is_object() {
        check_credentials(&store, report);
    }
    let of_others = spec.get("externalClusters").items().map(|c| c.get("barmanObjectStore"));
    for store in of_others.chain([store.clone()]).filter(Node::is_object) {
        let message = "is deprecated, and its removal is announced for CloudNativePG 1.31";
        report.warning(&store, message, "move to the Barman Cloud plugin");
    }
    let retention = spec.at("backup.retentionPolicy");
    if retention.is_filled() && !store.is_set() {
        let hint = "set retention where the backups are configured, such as in the plugin";
        report.warning(&retention, "has no effect without `barmanObjectStore`", hint);
    }

    let plugins = spec.get("plugins");
    if plugins.items().filter(is_wal_archiver).count() + usize::from(store.is_set()) > 1 {
        let hint = "keep `isWALArchiver` on one plugin, and then set no `barmanObjectStore`";
        report.error(&plugins, "WAL would have more than one archiver", hint);
    }
}

fn check_credentials(store: &Node<'_>, report: &mut Report) {
    let [s3, azure, google] =
        ["s3Credentials", "azureCredentials", "googleCredentials"].map(|name| store.get(name));
    let given = count([s3.is_set(), azure.is_set(), google.is_set()]);
    if given != 1 {
        report.error(
            store,
            if given == 0 { "has no credentials" } else { "has credentials of several providers" },
            "set exactly one of `s3Credentials`, `azureCredentials` and `googleCredentials`",
        );
    }
    if s3.is_object() {
        check_s3(&s3, report);
    }
    if azure.is_object() {
        check_azure(&azure, report);
    }
    let has_key = google.get("applicationCredentials").is_set();
    if google.is_object() && google.get("gkeEnvironment").is_filled() == has_key {
        let hint = "set either `gkeEnvironment: true` or `applicationCredentials`";
        report.error(&google, ways_to_sign_in(has_key), hint);
    }
}

fn check_s3(s3: &Node<'_>, report: &mut Report) {
    let keys = count([s3.get("accessKeyId").is_set(), s3.get("secretAccessKey").is_set()]);
    let message = match (keys, s3.get("inheritFromIAMRole").is_filled()) {
        (2, false) | (0, true) => return,
        (1, false) => "has half a key pair",
        (_, has_role) => ways_to_sign_in(has_role),
    };
    let hint = "set both `accessKeyId` and `secretAccessKey`, or only `inheritFromIAMRole: true`";
    report.error(s3, message, hint);
}

fn check_azure(azure: &Node<'_>, report: &mut Report) {
    let has = |name| azure.get(name).is_set();
    let is_on = |name| azure.get(name).is_filled();
    let secrets = count([has("storageKey"), has("storageSasToken")]);
    let ways = secrets + count([is_on("inheritFromAzureAD"), is_on("useDefaultAzureCredentials")]);
    if has("connectionString") {
        if ways > 0 || has("storageAccount") {
            let hint = "keep either `connectionString` or the others";
            report.error(azure, "combines `connectionString` with other settings", hint);
        }
    } else if ways != 1 {
        report.error(
            azure,
            ways_to_sign_in(ways > 1),
            "set one of `connectionString`, `storageKey`, `storageSasToken`, `inheritFromAzureAD` \
             and `useDefaultAzureCredentials`",
        );
    } else if secrets == 1 && !has("storageAccount") {
        report.error(azure, "has a key or token but no account", "add `storageAccount`");
    }
}

fn ways_to_sign_in(are_several: bool) -> &'static str {
    if are_several { "has more than one way to sign in" } else { "has no way to sign in" }
}
