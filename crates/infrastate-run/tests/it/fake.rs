//! A runner that does what a test tells it, in a world that remembers what happened.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use infrastate_cty::Value;
use infrastate_model::StateQuery;
use infrastate_run::{
    Change, ChangeKind, Completion, Error, OperationOptions, Operations, Project, Report, Request,
    Result, Runner, StateReader, async_trait,
};
use infrastate_storage::backend::Registry;
use infrastate_storage::{Engine, Key, Kind, MemoryStore, StateStorage, StateStorageExt};
use tokio::sync::Notify;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Mood {
    Fail,
    Panic,
    /// Waits to be cancelled, and says so.
    Hang,
    /// Waits to be cancelled, and claims success.
    HangAndClaim,
    /// Stops only when it is forced.
    Stubborn,
    Slow,
    /// Prints its variables in every way, and fails with them if its argument `fail` is set.
    Chatty,
    /// Finds drift, and writes no state.
    Drifted,
    /// Previews no outputs.
    Vague,
}

#[derive(Default)]
pub(crate) struct Facts {
    pub(crate) moods: BTreeMap<String, Mood>,
    pub(crate) sources: BTreeMap<String, u32>,
    /// Outputs in place of the usual ones.
    pub(crate) outputs: BTreeMap<String, Value>,
    /// The change that a unit plans. The others cannot say.
    plans: BTreeMap<String, Change>,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) deployed: BTreeSet<String>,
    pub(crate) requests: BTreeMap<String, Request>,
    pub(crate) most_at_once: usize,
    calls: Vec<String>,
    at_once: usize,
}

/// Each unit's output `out` is its argument `out`, or else an object of all its variables.
#[derive(Clone)]
pub(crate) struct World {
    pub(crate) storage: Arc<dyn StateStorage>,
    pub(crate) hanging: Arc<Notify>,
    facts: Arc<Mutex<Facts>>,
}

impl World {
    pub(crate) fn new() -> Self {
        let storage = Arc::new(Engine::new(MemoryStore::new()));
        Self { storage, hanging: Arc::default(), facts: Arc::default() }
    }

    pub(crate) async fn deployed(units: &str) -> Self {
        let world = Self::new();
        world.with(units).up(all()).await.unwrap().check().unwrap();
        world.calls();
        world
    }

    pub(crate) fn plan(&self, unit: &str, change: Change) {
        self.facts().plans.insert(unit.to_owned(), change);
    }

    pub(crate) fn facts(&self) -> MutexGuard<'_, Facts> {
        self.facts.lock().unwrap()
    }

    pub(crate) fn set(&self, unit: &str, mood: Mood) {
        self.facts().moods.insert(unit.to_owned(), mood);
    }

    pub(crate) fn calm(&self) {
        self.facts().moods.clear();
    }

    pub(crate) fn set_env(&self, name: &str, value: &str) {
        self.facts().env.insert(name.to_owned(), value.to_owned());
    }

    /// The calls since it was last asked, such as `update a`.
    pub(crate) fn calls(&self) -> Vec<String> {
        std::mem::take(&mut self.facts().calls)
    }

    /// The variables of the last call for `unit`, in clear.
    pub(crate) fn variables(&self, unit: &str) -> String {
        Value::object(self.facts().requests[unit].variables()).to_json().unwrap()
    }

    /// Operations on the project `p`, which has these `units` in flow style.
    pub(crate) fn with(&self, units: &str) -> Operations {
        let builder = Project::builder().with_runner(self.clone());
        let builder = builder.with_runner(StateReader::new(Registry::new()));
        self.on(builder.parse("p.yaml", format!("project: p\nunits: {{{units}}}")).unwrap())
    }

    pub(crate) fn on(&self, project: Project) -> Operations {
        let world = self.clone();
        Operations::new(project, Arc::clone(&self.storage))
            .with_env_lookup(move |name| world.facts().env.get(name).cloned())
            .with_operator("alice")
    }

    pub(crate) async fn up(&self, units: &str) -> String {
        lines(self.with(units).up(all()).await)
    }

    pub(crate) async fn write_state(&self, unit: &str) {
        self.storage.update(&query(unit), |_| Ok(())).await.unwrap();
    }

    pub(crate) async fn has_state(&self, unit: &str) -> bool {
        self.storage.get(&query(unit).into()).await.unwrap().is_some()
    }

    pub(crate) async fn is_locked(&self) -> bool {
        self.storage.holder(&self.with("").lock_key().unwrap()).await.unwrap().is_some()
    }

    async fn act(&self, verb: &str, request: &Request) -> Result<Completion> {
        let unit = request.unit();
        let (mood, output) = {
            let mut facts = self.facts();
            facts.calls.push(format!("{verb} {unit}"));
            facts.requests.insert(unit.to_owned(), request.clone());
            facts.at_once += 1;
            facts.most_at_once = facts.most_at_once.max(facts.at_once);
            (facts.moods.get(unit).copied(), facts.outputs.get(unit).cloned())
        };
        let done = self.behave(mood, request).await;
        self.facts().at_once -= 1;
        done?;
        let output = output.or_else(|| request.args().get("out").cloned());
        let output = output.unwrap_or_else(|| Value::object(request.variables()));
        Ok(match mood {
            Some(Mood::Vague) => Completion::new(),
            Some(Mood::Drifted) => {
                Completion::new().with_changes([Change::new(ChangeKind::Delete, "disk")])
            }
            _ => Completion::new().with_output("out", output),
        })
    }

    async fn behave(&self, mood: Option<Mood>, request: &Request) -> Result<()> {
        if matches!(mood, Some(Mood::Hang | Mood::HangAndClaim | Mood::Stubborn)) {
            self.hanging.notify_one();
            request.cancellation().cancelled().await;
        }
        match mood {
            Some(Mood::Fail) => return Err(Error::failed("out of quota")),
            Some(Mood::Panic) => panic!("a bug in the runner"),
            Some(Mood::Hang) => return Err(Error::cancelled()),
            Some(Mood::Stubborn) => request.cancellation().forced().await,
            Some(Mood::Slow) => tokio::time::sleep(Duration::from_secs(1)).await,
            Some(Mood::Chatty) => {
                let all = Value::object(request.variables()).revealed();
                request.reporter().progress(1, Some(2));
                request.reporter().message(all.to_json()?);
                request.reporter().error(format!("{all:?} {request:?}"));
                if request.read::<Option<bool>>("fail")?.is_some() {
                    return Err(Error::failed(all.to_json()?));
                }
            }
            _ => {}
        }
        Ok(())
    }
}

#[async_trait]
impl Runner for World {
    fn name(&self) -> &str {
        "fake"
    }

    async fn fingerprint(&self, request: &Request) -> Result<String> {
        Ok(format!("{:?}", self.facts().sources.get(request.unit())))
    }

    async fn update(&self, request: &Request) -> Result<Completion> {
        self.facts().deployed.insert(request.unit().to_owned());
        let completion = self.act("update", request).await?;
        request.storage().update(request.state_key().query(), |_| Ok(())).await?;
        Ok(completion.with_resource_hooks(request.args().contains_key("hooks")))
    }

    async fn preview(&self, request: &Request) -> Result<Completion> {
        let planned = self.facts().plans.get(request.unit()).cloned();
        let completion = match request.options().is_brief() {
            true => Completion::new(),
            false => self.act("preview", request).await?,
        };
        Ok(planned.into_iter().fold(completion, |all, change| all.with_changes([change])))
    }

    async fn refresh(&self, request: &Request) -> Result<Completion> {
        self.act("refresh", request).await
    }

    async fn destroy(&self, request: &Request) -> Result<()> {
        self.act("destroy", request).await?;
        self.facts().deployed.remove(request.unit());
        Ok(())
    }
}

/// `a` feeds `b`, which feeds `c`; `z` stands alone.
pub(crate) const CHAIN: &str = "
  a: {fake, args: {out: 1}, outputs: {out: number}},
  b: {fake, inputs: {x: a.out}, outputs: {out: 'object({x=number})'}},
  c: {fake, inputs: {y: b.out.x}},
  z: {fake}";

pub(crate) fn query(unit: &str) -> StateQuery {
    StateQuery::new("p", unit).unwrap()
}

pub(crate) fn record_key(unit: &str) -> Key {
    Key::new(query(unit), Kind::new("infrastate-unit").unwrap())
}

pub(crate) fn all() -> OperationOptions {
    OperationOptions::new().with_concurrency(1)
}

pub(crate) fn only(units: &[&str]) -> OperationOptions {
    all().with_only(units.iter().copied())
}

/// The report on one line, without the units that are unchanged.
pub(crate) fn lines(report: Result<Report>) -> String {
    let text = report.unwrap().to_string();
    text.lines().filter(|line| !line.ends_with(": unchanged")).collect::<Vec<_>>().join("; ")
}
