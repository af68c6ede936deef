//! The lock: an object that is created only if it is absent. Its generation is the clients' ID.

use bytes::Bytes;
use http::Method;
use infrastate_model::Lock;
use infrastate_storage::task::Backoff;
use infrastate_storage::{Error, ErrorKind, Holder, Key, Result};

use super::TofuGcs;
use super::bucket::{generation_in, is_absent, refusal};
use crate::remote::api::Call;

impl TofuGcs {
    pub(super) async fn create_lock_file(&self, key: &Key, lock: &Lock) -> Result<()> {
        let name = self.objects.lock(key)?;
        let lock = lock.clone().with_path(format!("gs://{}/{name}", self.bucket.name));
        let call = self.bucket.upload(&name, Bytes::from(lock.to_json()));
        let (call, mut contention) = (call.query("ifGenerationMatch", "0"), Backoff::contention());
        loop {
            let reply = self.bucket.send(call.clone()).await?;
            match reply.status() {
                200..300 => return Ok(()),
                412 => {}
                _ => return Err(refusal(&reply)),
            }
            if let Some((holder, generation)) = self.read_lock_file(key).await? {
                return Err(locked(key, holder, &generation));
            }
            if !contention.pause().await {
                return Err(Error::new(ErrorKind::Unavailable, "others keep winning the lock"));
            }
        }
    }

    pub(super) async fn delete_lock_file(&self, key: &Key, lock_id: &str) -> Result<bool> {
        let Some((holder, generation)) = self.read_lock_file(key).await? else { return Ok(false) };
        if !holder.has_id(lock_id) {
            return Err(locked(key, holder, &generation));
        }
        let call = Call::change(Method::DELETE, self.bucket.object(&self.objects.lock(key)?)?);
        let reply = self.bucket.send(call.query("ifGenerationMatch", &generation)).await?;
        match reply.status() {
            200..300 => Ok(true),
            404 | 412 => Ok(false),
            _ => Err(refusal(&reply)),
        }
    }

    /// The holder, and the generation of its lock.
    pub(super) async fn read_lock_file(&self, key: &Key) -> Result<Option<(Holder, String)>> {
        let call = self.bucket.download(&self.objects.lock(key)?)?;
        // The range keeps an object of any size from hiding its generation. It leaves room for the
        // path that is added to a lock.
        let range = format!("bytes=0-{}", self.limits.lock_size().saturating_add(2048));
        let mut reply = self.bucket.send(call.clone().header("range", range)).await?;
        // An empty object has no range.
        if reply.status() == 416 {
            reply = self.bucket.send(call).await?;
        }
        if is_absent(&reply) {
            return Ok(None);
        }
        if !reply.is_success() {
            return Err(refusal(&reply));
        }
        let generation = generation_in(&reply)?;
        let holder = Lock::from_bytes(&reply.body).map_or_else(|_| Holder::unknown(), Holder::new);
        Ok(Some((holder.with_store_id(&generation), generation)))
    }
}

fn locked(key: &Key, holder: Holder, generation: &str) -> Error {
    if holder.lock().is_some() {
        return Error::locked(key, holder);
    }
    let advice = format!(
        "the lock's object holds no lock document; if nobody is at work, unlock with the ID \
         {generation}"
    );
    Error::locked(key, holder).with_source(advice)
}
