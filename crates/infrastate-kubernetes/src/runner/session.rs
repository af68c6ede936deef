//! One run's dealings with one cluster.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::pin::pin;
use std::sync::Mutex;
use std::time::Duration;

use futures_util::future::{Either, select};
use infrastate_backends::net::Timeouts;
use infrastate_cty::Value;
use infrastate_kinds::manifest::GoDuration;
use infrastate_kinds::manifest::is_dns_label;
use infrastate_run::{Change, ChangeKind, Error, ErrorKind, Request, Result, Template};
use infrastate_storage::task::{Backoff, blocking};
use serde::Deserialize;
use serde_json::Value as Json;
use tokio::time::Instant;

use super::fields::manager_of;
use super::handover::Neighbours;
use super::ledger::{Entry, Ledger};
use super::manifest::{Address, to_json, uid};
use super::program::Slot;
use super::redactor::{Redactor, refusal_reason};
use super::stamp::{Identity, Stamp};
use super::validation::findings;
use super::versions::Versions;
use crate::api::access::{Choice, Surroundings, from_kubeconfigs};
use crate::api::{Api, encoded, is_transient, set};

#[derive(Deserialize)]
pub(super) struct Settings {
    kubeconfig: Option<PathBuf>,
    context: Option<String>,
    pub(super) namespace: Option<String>,
    pub(super) moved_from: Option<String>,
    timeout: Option<GoDuration>,
    pub(super) wait: Option<bool>,
    validate: Option<bool>,
    pub(super) adopt: Option<bool>,
}

pub(super) struct Session<'a> {
    pub(super) request: &'a Request,
    pub(super) redactor: &'a Redactor,
    pub(super) surroundings: &'a Surroundings,
    pub(super) api: Api,
    pub(super) settings: Settings,
    /// For manifests that name none.
    pub(super) namespace: Value,
    pub(super) timeout: GoDuration,
    pub(super) deadline: Instant,
    /// The resources of each API version that has been asked about.
    pub(super) discovered: Mutex<HashMap<String, Json>>,
    pub(super) versions: Versions,
    pub(super) identity: Identity<'a>,
    pub(super) neighbours: Neighbours,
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
        variables: &BTreeMap<String, Value>,
        surroundings: &'a Surroundings,
        redactor: &'a Redactor,
    ) -> Result<Self> {
        let written = config.get("kubernetes").cloned().unwrap_or_else(Value::empty_object);
        let written = Template::parse(&written)?.evaluate(variables)?;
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
        let (context, usual) = (settings.context.clone(), surroundings.clone());
        let access = blocking(move || {
            let files = file.map_or_else(|| usual.files(context.is_some()), |file| vec![file]);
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
        Ok(Self {
            request,
            redactor,
            surroundings,
            api,
            settings,
            namespace,
            timeout,
            deadline,
            discovered: Mutex::default(),
            versions: Versions::default(),
            identity: Identity::read(request).await?,
            neighbours: Neighbours::default(),
        })
    }

    /// What this run writes on the objects that it applies.
    pub(super) fn stamp(&self) -> Stamp {
        self.identity.stamp(self.unit())
    }

    /// The name that the unit's ledger is stored under. In the preview of a rename it is the old one.
    pub(super) fn unit(&self) -> &str {
        self.request.state_key().query().stack()
    }

    /// Whether an operation on a project has called the runner, and not a program directly.
    pub(super) fn is_in_operation(&self) -> bool {
        !self.request.operation_id().is_empty()
    }

    pub(super) fn say(&self, message: impl AsRef<str>) {
        self.request.reporter().message(self.redactor.hide(message.as_ref()));
    }

    pub(super) fn change(&self, kind: ChangeKind, address: &Address) -> Change {
        Change::new(kind, self.redactor.hide(&address.to_string()))
    }

    /// Sends a request that can be repeated, and rides out a short outage. One that is under way is
    /// given up only if the stop is forced.
    pub(super) async fn ask<T, F: Future<Output = infrastate_storage::Result<T>>>(
        &self,
        mut attempt: impl FnMut() -> F,
    ) -> Result<T> {
        let mut outage = Backoff::outage();
        loop {
            select(pin!(self.api.ready()), pin!(self.request.cancellation().cancelled())).await;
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

    pub(super) fn validates(&self) -> bool {
        self.settings.validate.unwrap_or(true)
    }

    /// Fails with every error in `manifests`, and says their warnings if `warns`.
    pub(super) fn validate(&self, slots: &[&Slot], manifests: &[Value], warns: bool) -> Result<()> {
        let mut errors = Vec::new();
        for (slot, manifest) in slots.iter().zip(manifests) {
            for finding in findings(manifest, self.validates()) {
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

    /// The object as it is afterwards, or the HTTP status and the error of a refusal.
    pub(super) async fn apply(&self, what: Application<'_>) -> Result<Result<Json, (u64, Error)>> {
        let Application { entry, path, live, is_dry_run } = what;
        let mut object =
            to_json(&entry.manifest).map_err(|error| error.with_context(&entry.slot))?;
        let stamp = self.stamp();
        stamp.write(&mut object);
        if let Some(live) = live {
            set(&mut object, &["metadata", "uid"], uid(live));
        }
        // Without force, the second of two units that create one object conflicts on its stamp.
        let manager = live.and_then(manager_of).map_or_else(|| stamp.manager(), str::to_owned);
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
}
