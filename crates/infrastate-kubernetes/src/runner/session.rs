//! One run's dealings with one cluster.

use std::collections::HashMap;
use std::path::PathBuf;
use std::pin::pin;
use std::sync::Mutex;
use std::time::Duration;

use futures_util::future::{Either, select};
use infrastate_backends::internal::Timeouts;
use infrastate_cty::Value;
use infrastate_manifest::GoDuration;
use infrastate_manifest::internal::is_dns_label;
use infrastate_run::{Change, ChangeKind, Error, ErrorKind, Request, Result, Template};
use infrastate_storage::internal::{Backoff, blocking};
use serde::Deserialize;
use serde_json::Value as Json;
use tokio::time::Instant;

use super::ledger::{Entry, Ledger};
use super::manifest::{Address, to_json, uid};
use super::program::Slot;
use super::validation::findings;
use super::veil::{Veil, refusal_reason};
use super::versions::Versions;
use crate::api::access::{Choice, Surroundings, from_kubeconfigs};
use crate::api::{Api, encoded, is_transient, set};

/// The annotation that names an object's unit.
const OWNER: &str = "infrastate/owner";

#[derive(Deserialize)]
pub(super) struct Settings {
    kubeconfig: Option<PathBuf>,
    context: Option<String>,
    timeout: Option<GoDuration>,
    pub(super) wait: Option<bool>,
    validate: Option<bool>,
    adopt: Option<bool>,
}

pub(super) struct Session<'a> {
    pub(super) request: &'a Request,
    pub(super) veil: &'a Veil,
    pub(super) api: Api,
    pub(super) settings: Settings,
    /// For manifests that name none.
    pub(super) namespace: Value,
    pub(super) timeout: GoDuration,
    pub(super) deadline: Instant,
    /// The resources of each API version that has been asked about.
    pub(super) discovered: Mutex<HashMap<String, Json>>,
    pub(super) versions: Versions,
    owner: String,
}

/// What to send, and how.
#[derive(Clone, Copy)]
pub(super) struct Application<'a> {
    pub(super) entry: &'a Entry,
    pub(super) path: &'a str,
    /// The object that is there, which has been found to be the unit's.
    pub(super) live: Option<&'a Json>,
    pub(super) is_dry_run: bool,
}

impl<'a> Session<'a> {
    pub(super) async fn open(
        request: &'a Request,
        config: &Value,
        surroundings: &Surroundings,
        veil: &'a Veil,
    ) -> Result<Self> {
        let written = config.get("kubernetes").cloned().unwrap_or_else(Value::empty_object);
        let written = Template::parse(&written)?.evaluate(&request.variables())?;
        let settings: Settings = written.deserialize_into()?;
        // An input that is null must not lead to whichever cluster is the current one.
        let templates = config.get("kubernetes").into_iter().flat_map(Value::entries);
        let mut given = templates.filter(|(_, value)| !value.is_null());
        if let Some((key, _)) = given.find(|(key, _)| written.get(key).is_none_or(Value::is_null)) {
            return Err(Error::new(ErrorKind::InvalidValue, format!("kubernetes.{key} is null")));
        }
        if settings.context.as_deref() == Some("") {
            return Err(Error::new(ErrorKind::InvalidValue, "kubernetes.context is empty"));
        }

        let file = settings.kubeconfig.as_ref().map(|file| surroundings.expand(file));
        let file = file.map(|file| request.directory().join(file));
        let (context, surroundings) = (settings.context.clone(), surroundings.clone());
        let access = blocking(move || {
            let files =
                file.map_or_else(|| surroundings.files(context.is_some()), |file| vec![file]);
            let choice = Choice { context, ..Choice::default() };
            (!files.is_empty()).then(|| from_kubeconfigs(&files, choice)).transpose()
        });
        let access = access.await.map_err(Error::failed)?.ok_or_else(|| {
            Error::failed(
                "no cluster is named: give kubernetes.kubeconfig or kubernetes.context, or give the \
                 runner a kubeconfig, as $KUBECONFIG does on the command line",
            )
        })?;
        let api = Api::new(access, Timeouts::default()).await.map_err(Error::failed)?;

        let namespace = written.get("namespace").filter(|name| !name.is_null()).cloned();
        let namespace = namespace.unwrap_or_else(|| api.namespace().into());
        if !namespace.as_str().is_some_and(is_dns_label) {
            let message = "kubernetes.namespace is not the name of a namespace";
            return Err(Error::new(ErrorKind::InvalidValue, message));
        }
        let timeout = settings.timeout.clone().unwrap_or(GoDuration::from_secs(600));
        let deadline = Instant::now() + timeout.to_time_delta().to_std().unwrap_or_default();
        let (discovered, versions, owner) = (Mutex::default(), Versions::default(), owner(request));
        Ok(Self {
            request,
            veil,
            api,
            settings,
            namespace,
            timeout,
            deadline,
            discovered,
            versions,
            owner,
        })
    }

    pub(super) fn say(&self, message: impl AsRef<str>) {
        self.request.reporter().message(self.veil.hide(message.as_ref()));
    }

    pub(super) fn change(&self, kind: ChangeKind, address: &Address) -> Change {
        Change::new(kind, self.veil.hide(&address.to_string()))
    }

    /// Sends a request that can be repeated, and rides out a short outage. One that is under way is
    /// given up only if the stop is forced.
    pub(super) async fn ask<T, F: Future<Output = infrastate_storage::Result<T>>>(
        &self,
        mut attempt: impl FnMut() -> F,
    ) -> Result<T> {
        let mut outage = Backoff::outage();
        loop {
            self.request.cancellation().check()?;
            let forced = pin!(self.request.cancellation().forced());
            match select(pin!(attempt()), forced).await {
                Either::Left((Err(error), _)) if is_transient(&error) && outage.pause().await => {}
                Either::Left((result, _)) => return result.map_err(Error::failed),
                Either::Right(_) => return Err(Error::cancelled()),
            }
        }
    }

    /// Sleeps between two looks at the cluster. Returns false once the unit's time is up.
    pub(super) async fn pause(&self, since: Instant, ledger: &Ledger<'_>) -> Result<bool> {
        let now = Instant::now();
        let length =
            (since.elapsed() / 5).clamp(Duration::from_millis(100), Duration::from_secs(2));
        let end = self.deadline.min(now + length);
        let _ = tokio::time::timeout_at(end, self.request.cancellation().cancelled()).await;
        self.request.cancellation().check()?;
        ledger.check_lock()?;
        Ok(now < self.deadline)
    }

    /// Fails with every error in `manifests`, and says their warnings if `warns`.
    pub(super) fn validate(&self, slots: &[&Slot], manifests: &[Value], warns: bool) -> Result<()> {
        let mut errors = Vec::new();
        for (slot, manifest) in slots.iter().zip(manifests) {
            for finding in findings(manifest, self.settings.validate.unwrap_or(true)) {
                let dot = if finding.path.is_empty() { "" } else { "." };
                let line = format!("{slot}{dot}{}: {}", finding.path, finding.message);
                if finding.is_error {
                    errors.push(line);
                } else if warns {
                    self.say(format!("warning: {line}"));
                }
            }
        }
        if errors.is_empty() {
            Ok(())
        } else {
            Err(Error::new(ErrorKind::InvalidValue, errors.join("\n")))
        }
    }

    /// Whether `live` is the unit's: it says so, or it is the very object that `entry` records and
    /// has lost only its annotation.
    pub(super) fn owns(&self, live: &Json, entry: Option<&Entry>) -> bool {
        match live["metadata"]["annotations"][OWNER].as_str() {
            Some(owner) => owner == self.owner,
            None => entry.is_some_and(|entry| entry.uid.as_deref() == Some(uid(live))),
        }
    }

    /// Fails unless the unit may change `live`. Returns whether that brings it into the state.
    pub(super) fn claim(
        &self,
        address: &Address,
        live: &Json,
        ledger: &Ledger<'_>,
    ) -> Result<bool> {
        let entry = ledger.get(address);
        if self.owns(live, entry) {
            return Ok(entry.is_none());
        }
        let whose = match live["metadata"]["annotations"][OWNER].as_str() {
            _ if self.settings.adopt == Some(true) => return Ok(true),
            Some(owner) => format!("belongs to the unit {owner}"),
            None => "was not made by this unit".to_owned(),
        };
        Err(Error::failed(format_args!(
            "{address} exists and {whose}; set kubernetes.adopt to take it over"
        )))
    }

    /// The object as it is afterwards, or the HTTP status and the error of a refusal.
    pub(super) async fn apply(&self, what: Application<'_>) -> Result<Result<Json, (u64, Error)>> {
        let Application { entry, path, live, is_dry_run } = what;
        let mut object =
            to_json(&entry.manifest).map_err(|error| error.with_context(&entry.slot))?;
        set(&mut object, &["metadata", "annotations", OWNER], self.owner.as_str());
        if let Some(live) = live {
            set(&mut object, &["metadata", "uid"], uid(live));
        }
        // Without force, the second of two units that create one object conflicts on its owner.
        let manager = format!("infrastate/{:.117}", self.owner);
        let (manager, force) = (encoded(&manager).to_string(), live.is_some());
        let dry_run = if is_dry_run { "&dryRun=All" } else { "" };
        let url =
            format!("{path}?fieldManager={manager}&fieldValidation=Strict&force={force}{dry_run}");
        let answer = self.ask(|| self.api.apply(&url, &object)).await;
        let answer = answer.map_err(|error| match error.kind() {
            ErrorKind::Cancelled => error,
            _ => error.with_context(&entry.address),
        });
        Ok(answer?.map_err(|status| {
            let (address, reason) = (&entry.address, refusal_reason(&status, &entry.manifest));
            let error = Error::failed(format_args!("the API server refused {address}: {reason}"));
            (status["code"].as_u64().unwrap_or_default(), error)
        }))
    }

    /// Fails if the unit's objects are in another cluster, where they would be lost sight of.
    pub(super) async fn check_cluster(&self, ledger: &mut Ledger<'_>) -> Result<Vec<Change>> {
        let server = self.api.server();
        // Old secrets can linger in a name or a status. A Secret's content is marked whatever it
        // is, and hiding its user name everywhere would help nobody.
        for Entry { address, manifest, .. } in &ledger.entries {
            let metadata = manifest.get("metadata").filter(|_| address.is("", "Secret"));
            self.veil.add(metadata.unwrap_or(manifest));
        }
        let Some(old) = ledger.entries.iter().find(|entry| entry.server != server) else {
            return Ok(Vec::new());
        };
        // One cluster can have several addresses.
        let mut is_same = false;
        for entry in &ledger.entries {
            let found = self.find(&entry.address).await?;
            is_same |= found.is_some_and(|(_, live)| entry.uid.as_deref() == Some(uid(&live)));
        }
        if is_same {
            ledger.entries.iter_mut().for_each(|entry| server.clone_into(&mut entry.server));
            return Ok(Vec::new());
        }
        if self.request.options().deletes_unreachable() {
            let lost = ledger.entries.drain(..);
            return Ok(lost.map(|entry| self.change(ChangeKind::Forget, &entry.address)).collect());
        }
        Err(Error::failed(format_args!(
            "the unit was deployed to {}, and {server} has none of its objects; point it at its \
             cluster and destroy it there first, or ask to drop what is unreachable",
            old.server
        )))
    }
}

/// `PROJECT/UNIT`, with the tenant and the cluster of the state's key if it has them.
fn owner(request: &Request) -> String {
    let query = request.state_key().query();
    let scopes = [("tenant", query.tenant()), ("cluster", query.cluster())].into_iter();
    let scopes = scopes.filter_map(|(key, name)| Some(format!(";{key}={}", encoded(name?))));
    format!("{}/{}{}", encoded(query.project()), encoded(query.stack()), scopes.collect::<String>())
}
