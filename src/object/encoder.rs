//! From the server's JSON to an [`Object`].

use std::borrow::Cow;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::compressor::Compressor;
use super::decodes::{Recent, Ticket};
use super::key::Key;
use super::metadata::{Head, Metadata};
use super::outline::outline;
use super::relations::KnownRelations;
use super::transform::Transform;
use super::{Inner, Object, raw, secret};

/// Why some JSON cannot be cached. No message quotes the object, which may be a Secret.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ObjectError {
    /// It is not JSON.
    #[error("unreadable JSON: {0}")]
    Unreadable(String),
    /// It is JSON, but has no name, or metadata of the wrong shape.
    #[error("an object with {0}")]
    Invalid(String),
    /// The transform failed on it.
    #[error("the transform failed on {0}: {1}")]
    Transform(Key, String),
}

/// Makes the objects of one type, which then share dictionaries and recent decodes.
#[derive(Default)]
pub(crate) struct Encoder {
    /// The `kind` and `apiVersion` members, for the items of a list, which have neither.
    type_members: Option<String>,
    is_of_secrets: bool,
    /// It is set once an object with a Secret inside has passed, and stays set.
    pub has_met_a_secret: Arc<AtomicBool>,
    transforms: Vec<Transform>,
    compressor: Compressor,
    relations: KnownRelations,
    /// Without it, each object keeps its own decoded copy.
    recent: Option<Arc<Recent>>,
}

impl Encoder {
    pub fn new(api_version: &str, kind: &str, transforms: Vec<Transform>, keep_decoded: bool) -> Self {
        let quoted = |text| serde_json::Value::from(text).to_string();
        let type_members = Some(format!("\"kind\":{},\"apiVersion\":{}", quoted(kind), quoted(api_version)));
        let recent = (!keep_decoded).then(Arc::default);
        Self { type_members, is_of_secrets: kind == "Secret", transforms, recent, ..Self::default() }
    }

    pub fn encode(&mut self, json: &[u8]) -> Result<Object, ObjectError> {
        self.encode_or_reuse(json, |_| None)
    }

    /// Where `known` gives an object with the very same JSON, it is returned, so that a relist makes no second copy.
    pub fn encode_or_reuse(
        &mut self,
        json: &[u8],
        known: impl FnOnce(&Key) -> Option<Object>,
    ) -> Result<Object, ObjectError> {
        let json = json.trim_ascii();
        let short = outline(json);
        let (head, key) = read_head(json, short.as_deref())?;
        let json: Cow<'_, [u8]> = match &self.type_members {
            Some(members) if head.kind.is_none() && head.api_version.is_none() => {
                [b"{", members.as_bytes(), b",", &json[1..]].concat().into()
            }
            _ => json.into(),
        };
        if self.transforms.iter().all(|transform| transform.applies_to.is_some_and(|applies_to| !applies_to(&json))) {
            return Ok(self.finish(known(&key), key, &head, &json));
        }
        let text = String::from_utf8_lossy(&json).into_owned();
        let changed = self.transforms.iter().try_fold(text, |text, transform| transform.apply(text));
        let changed = changed.map_err(|problem| ObjectError::Transform(key, problem))?;
        let short = outline(changed.as_bytes());
        let (head, key) = read_head(changed.as_bytes(), short.as_deref())?;
        Ok(self.finish(known(&key), key, &head, changed.as_bytes()))
    }

    /// An object that has only the name and the version of this one, and has passed no transform. It stands in a
    /// delete whose body cannot be cached.
    pub fn identity_of(json: &[u8]) -> Option<Object> {
        let json = String::from_utf8_lossy(json);
        let metadata = raw::member(&json, "metadata")?;
        let field = |name| raw::member(metadata, name).and_then(|value| serde_json::from_str::<String>(value).ok());
        let metadata = ["namespace", "name", "resourceVersion"].map(|name| (name, field(name)));
        Object::new(&serde_json::json!({"metadata": serde_json::Value::from_iter(metadata)})).ok()
    }

    fn finish(&mut self, known: Option<Object>, key: Key, head: &Head<'_>, json: &[u8]) -> Object {
        if let Some(same) = known.filter(|known| known.json_len() == json.len() && known.inner.body.bytes() == json) {
            return same;
        }
        if !self.has_met_a_secret.load(SeqCst) && secret::is_inside(json) {
            self.has_met_a_secret.store(true, SeqCst);
        }
        let metadata = Metadata::pack(&head.metadata, &mut self.relations);
        let is_secret = head.kind.map_or(self.is_of_secrets, |kind| kind.get() == "\"Secret\"");
        let true_len = if is_secret { secret::true_len(&String::from_utf8_lossy(json)) } else { json.len() };
        let true_len = true_len.try_into().unwrap_or(u32::MAX);
        let body = self.compressor.compress(json, true_len, metadata.owners().next().map(|owner| owner.uid));
        let decodes = match &self.recent {
            Some(recent) => Ticket::Shared { recent: recent.clone(), last: Default::default() },
            None => Ticket::Kept(Box::default()),
        };
        Object { inner: Arc::new(Inner { key, metadata, body, decodes }), kind: PhantomData }
    }
}

/// What is wrong with an outline is looked for again in the whole text, so that the message is about that.
fn read_head<'a>(json: &'a [u8], outline: Option<&'a [u8]>) -> Result<(Head<'a>, Key), ObjectError> {
    match outline.map(parse_head) {
        Some(Ok(read)) => Ok(read),
        _ => parse_head(json),
    }
}

fn parse_head(json: &[u8]) -> Result<(Head<'_>, Key), ObjectError> {
    if !json.starts_with(b"{") {
        return Err(ObjectError::Invalid("no fields".to_owned()));
    }
    let head: Head<'_> = serde_json::from_slice(json).map_err(|error| match error.is_data() {
        true => ObjectError::Invalid(format!("malformed metadata, at byte {}", error.column())),
        false => ObjectError::Unreadable(error.to_string()),
    })?;
    let name = head.metadata.name.as_deref().filter(|name| !name.is_empty());
    let name = name.ok_or_else(|| ObjectError::Invalid("no name".to_owned()))?;
    let key = Key::new(head.metadata.namespace.as_deref(), name);
    Ok((head, key))
}
