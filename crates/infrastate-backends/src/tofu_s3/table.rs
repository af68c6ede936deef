//! The items that the clients keep in DynamoDB: a lock, and a digest of the state.

use std::sync::Arc;

use infrastate_model::Lock;
use infrastate_storage::{Error, ErrorKind, Holder, Key, Result};
use serde_json::{Value, json};

use super::bucket::Bucket;
use super::lock_file::{ATTEMPTS, holder_in, locked};
use crate::remote::api::Reply;
use crate::remote::aws::refusal;

#[derive(Debug)]
pub(super) struct Table {
    pub(super) bucket: Arc<Bucket>,
    pub(super) name: String,
}

impl Table {
    pub(super) fn lock_item(&self, object: &str) -> String {
        format!("{}/{object}", self.bucket.name)
    }

    fn digest_item(&self, object: &str) -> String {
        format!("{}-md5", self.lock_item(object))
    }

    pub(super) async fn holder(&self, object: &str) -> Result<Option<Holder>> {
        Ok(self.get(&self.lock_item(object), "Info").await?.map(holder_in))
    }

    pub(super) async fn acquire(&self, key: &Key, object: &str, lock: &Lock) -> Result<()> {
        let id = self.lock_item(object);
        for _ in 0..ATTEMPTS {
            if self.create(&id, "Info", &lock.to_json()).await? {
                return Ok(());
            }
            if let Some(holder) = self.holder(object).await? {
                return Err(locked(key, holder, &self.place(&id)));
            }
        }
        Err(Error::new(ErrorKind::Unavailable, "others keep taking and releasing the lock"))
    }

    pub(super) async fn release(&self, key: &Key, object: &str, lock_id: &str) -> Result<bool> {
        let id = self.lock_item(object);
        let Some(info) = self.get(&id, "Info").await? else { return Ok(false) };
        let holder = holder_in(&info);
        if !holder.has_id(lock_id) {
            return Err(locked(key, holder, &self.place(&id)));
        }
        let or_absent = if info.is_empty() { " OR attribute_not_exists(Info)" } else { "" };
        let request = json!({
            "Key": {"LockID": {"S": id}},
            "ConditionExpression": format!("Info = :info{or_absent}"),
            "ExpressionAttributeValues": {":info": {"S": info}},
        });
        Ok(self.call("DeleteItem", request).await?.is_some())
    }

    pub(super) async fn digest(&self, object: &str) -> Result<Option<String>> {
        Ok(self.get(&self.digest_item(object), "Digest").await?.filter(|it| !it.is_empty()))
    }

    pub(super) async fn clear_digest(&self, object: &str) -> Result<()> {
        let request = json!({"Key": {"LockID": {"S": self.digest_item(object)}}});
        self.call("DeleteItem", request).await.map(drop)
    }

    /// Sets a digest that was cleared. If another writer has set one since, neither is known to be
    /// right, so there is then none.
    pub(super) async fn set_digest(&self, object: &str, digest: &str) -> Result<()> {
        match self.create(&self.digest_item(object), "Digest", digest).await? {
            true => Ok(()),
            false => self.clear_digest(object).await,
        }
    }

    pub(super) fn place_of_digest(&self, object: &str) -> String {
        self.place(&self.digest_item(object))
    }

    fn place(&self, id: &str) -> String {
        format!("the item {id} of the table {}", self.name)
    }

    /// The text of the item's `field`, which is empty if it has none.
    async fn get(&self, id: &str, field: &str) -> Result<Option<String>> {
        let request = json!({"Key": {"LockID": {"S": id}}, "ConsistentRead": true});
        let Some(reply) = self.call("GetItem", request).await? else { return Ok(None) };
        let answer: Value = reply.json()?;
        Ok(answer.get("Item").map(|item| item[field]["S"].as_str().unwrap_or_default().to_owned()))
    }

    async fn create(&self, id: &str, field: &str, text: &str) -> Result<bool> {
        let request = json!({
            "Item": {"LockID": {"S": id}, field: {"S": text}},
            "ConditionExpression": "attribute_not_exists(LockID)",
        });
        Ok(self.call("PutItem", request).await?.is_some())
    }

    /// `None` if the request's condition does not hold.
    async fn call(&self, action: &str, mut request: Value) -> Result<Option<Reply>> {
        request["TableName"] = self.name.as_str().into();
        let target = format!("DynamoDB_20120810.{action}");
        let reply = self.bucket.aws.call_json("dynamodb", &target, &request, action != "GetItem");
        let reply = reply.await?;
        if reply.is_success() || refusal::code(&reply) == "ConditionalCheckFailedException" {
            return Ok(Some(reply).filter(Reply::is_success));
        }
        let cause = refusal(&reply, &format!("dynamodb:{action}"));
        Err(Error::new(cause.kind(), format!("cannot use the table {}", self.name))
            .with_source(cause))
    }
}

/// `lock` as the clients would write it again after reading it. OpenTofu deletes an item only if
/// that is its text, so it could not force a lock with another field, or a time in another spelling.
pub(super) fn as_the_clients_spell_it(lock: &Lock, path: String) -> Lock {
    let plain = Lock::new(lock.operation()).with_id(lock.id()).with_info(lock.info());
    let plain = plain.with_who(lock.who()).with_version(lock.version()).with_path(path);
    lock.created().into_iter().fold(plain, Lock::with_created)
}
