//! The objects of the `gcs` backend, in place: `tofu+gcs://bucket`.
//!
//! A project is the `prefix` of a backend block, and `.` stands for none.

mod bucket;
mod config;
mod listing;
mod lock_file;
mod objects;

use async_trait::async_trait;
use bytes::Bytes;
use http::Method;
use infrastate_model::Lock;
use infrastate_storage::in_place::{Candidates, Claim, KeptVersion, Layout, Stored};
use infrastate_storage::{
    Capabilities, Capability, ErrorKind, Holder, Key, Limits, ListOptions, Result,
};

use self::bucket::{Bucket, generation_in, is_absent, refusal};
pub(crate) use self::config::Config;
use self::objects::Objects;
use crate::remote::api::{Call, Reply};
use crate::remote::customer_key::CustomerKey;

#[derive(Debug)]
struct TofuGcs {
    bucket: Bucket,
    objects: Objects,
    customer_key: Option<CustomerKey>,
    kms_key: Option<String>,
    limits: Limits,
}

impl TofuGcs {
    /// A state has the customer's key, and a lock has not.
    fn with_key(&self, call: Call) -> Call {
        self.customer_key.iter().fold(call, |call, key| key.add_to(call, "x-goog"))
    }

    fn download(&self, key: &Key) -> Result<Call> {
        let call = self.bucket.download(&self.objects.state(key)?)?;
        Ok(self.with_key(call).limit(self.limits.document_size()))
    }
}

fn stored(reply: Reply) -> Result<Option<Stored>> {
    if is_absent(&reply) {
        return Ok(None);
    }
    if !reply.is_success() {
        return Err(refusal(&reply));
    }
    let (generation, time) = (generation_in(&reply)?, reply.time("last-modified"));
    Ok(Some(Stored::new(reply.body).with_tag(generation).with_time(time)))
}

#[async_trait]
impl Layout for TofuGcs {
    type LockHandle = ();

    fn capabilities(&self) -> Capabilities {
        use Capability::{
            AtomicPreconditions, DurableLocks, List, LockHolder, Locks, NativeHistory, Write,
        };
        [List, Write, LockHolder, Locks, DurableLocks, AtomicPreconditions, NativeHistory]
            .into_iter()
            .collect()
    }

    fn check_names(&self, key: &Key) -> Result<()> {
        self.objects.state(key).map(drop)
    }

    async fn load(&self, key: &Key, _: Option<Claim<'_, ()>>) -> Result<Option<Stored>> {
        stored(self.bucket.send(self.download(key)?).await?)
    }

    /// No condition can name the lock's object, so the state's own generation is the fence.
    async fn replace(
        &self,
        key: &Key,
        old: Option<&Stored>,
        bytes: Option<Bytes>,
        _: Option<Claim<'_, ()>>,
    ) -> Result<bool> {
        let (name, is_removal) = (self.objects.state(key)?, bytes.is_none());
        let call = match bytes {
            Some(bytes) => {
                let call = self.with_key(self.bucket.upload(&name, bytes));
                self.kms_key.iter().fold(call, |call, name| call.query("kmsKeyName", name))
            }
            None => Call::change(Method::DELETE, self.bucket.object(&name)?),
        };
        let generation = old.and_then(Stored::tag).unwrap_or("0");
        let reply = self.bucket.send(call.query("ifGenerationMatch", generation)).await?;
        match reply.status() {
            200..300 => Ok(true),
            412 => Ok(false),
            _ if is_removal && is_absent(&reply) => Ok(false),
            _ => Err(refusal(&reply)),
        }
    }

    async fn acquire(&self, key: &Key, lock: &Lock) -> Result<()> {
        self.create_lock_file(key, lock).await
    }

    async fn release(&self, key: &Key, lock_id: &str, _: Option<()>) -> Result<bool> {
        self.delete_lock_file(key, lock_id).await
    }

    async fn holder(&self, key: &Key) -> Result<Option<Holder>> {
        Ok(self.read_lock_file(key).await?.map(|(holder, _)| holder))
    }

    fn discover(&self, options: &ListOptions) -> Candidates<'_> {
        self.search(options.project())
    }

    async fn versions(&self, key: &Key) -> Result<Vec<KeptVersion>> {
        self.generations(&self.objects.state(key)?).await
    }

    async fn load_version(
        &self,
        key: &Key,
        version: &KeptVersion,
        start: Option<u64>,
    ) -> Result<Option<Stored>> {
        let call = self.download(key)?.query("generation", version.id());
        let range = start.map(|length| format!("bytes=0-{}", length.saturating_sub(1)));
        let call = range.iter().fold(call, |call, range| call.header("range", range));
        let reply = self.bucket.send(call).await?;
        if reply.status() == 400 {
            let advice = "this generation may have another encryption_key, or none";
            return Err(reply.error_of(ErrorKind::Damaged, advice));
        }
        stored(reply)
    }
}
