//! The metadata that is read without a decode.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::raw::Text;
use super::relations::{KnownRelations, Labels, Owner, Reference, Relations};

/// What one pass over an object's JSON picks out.
#[derive(Deserialize)]
pub(super) struct Head<'a> {
    #[serde(borrow)]
    pub kind: Option<&'a RawValue>,
    #[serde(rename = "apiVersion")]
    pub api_version: Option<IgnoredAny>,
    #[serde(borrow, default)]
    pub metadata: Fields<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub(super) struct Fields<'a> {
    pub name: Option<Text<'a>>,
    pub namespace: Option<Text<'a>>,
    uid: Option<Text<'a>>,
    resource_version: Option<Text<'a>>,
    generation: Option<i64>,
    creation_timestamp: Option<Text<'a>>,
    deletion_timestamp: Option<IgnoredAny>,
    labels: Option<Labels<'a>>,
    annotations: Option<&'a RawValue>,
    owner_references: Option<Vec<Reference<'a>>>,
}

pub(super) struct Metadata {
    /// The version, and then the UID.
    identity: Box<str>,
    version_len: u32,
    relations: Option<Arc<Relations>>,
    /// The relations count as the memory of the first object that had them.
    is_first_with_relations: bool,
    created: Option<u32>,
    pub terminating: bool,
    /// These two are an `Option<i64>`, which would make every object 16 bytes larger.
    generation: i64,
    has_generation: bool,
    /// A hash of the annotations, if there are any.
    pub annotations: Option<NonZeroU64>,
}

impl Metadata {
    pub fn pack(fields: &Fields<'_>, known: &mut KnownRelations) -> Self {
        let version = fields.resource_version.as_deref().unwrap_or_default();
        let uid = fields.uid.as_deref().unwrap_or_default();
        let relations = known.share(fields.labels.as_ref(), fields.owner_references.as_deref().unwrap_or_default());
        let created =
            fields.creation_timestamp.as_deref().and_then(|text| text.parse::<k8s_openapi::jiff::Timestamp>().ok());
        Self {
            identity: [version, uid].concat().into(),
            version_len: version.len() as u32,
            is_first_with_relations: relations.as_ref().is_some_and(|relations| Arc::strong_count(relations) == 1),
            relations,
            created: created.and_then(|time| time.as_second().try_into().ok()),
            terminating: fields.deletion_timestamp.is_some(),
            generation: fields.generation.unwrap_or_default(),
            has_generation: fields.generation.is_some(),
            annotations: fields.annotations.map(RawValue::get).filter(|json| *json != "{}").map(|json| {
                let mut hasher = DefaultHasher::new();
                json.hash(&mut hasher);
                NonZeroU64::MIN | hasher.finish()
            }),
        }
    }

    pub fn resource_version(&self) -> &str {
        &self.identity[..self.version_len as usize]
    }

    pub fn uid(&self) -> &str {
        &self.identity[self.version_len as usize..]
    }

    pub fn generation(&self) -> Option<i64> {
        self.has_generation.then_some(self.generation)
    }

    pub fn created(&self) -> Option<SystemTime> {
        self.created.map(|seconds| SystemTime::UNIX_EPOCH + Duration::from_secs(seconds.into()))
    }

    pub fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.relations.iter().flat_map(|relations| relations.labels())
    }

    pub fn owners(&self) -> impl Iterator<Item = Owner<'_>> {
        self.relations.iter().flat_map(|relations| relations.owners())
    }

    pub fn heap_bytes(&self) -> usize {
        let own = self.relations.as_ref().filter(|_| self.is_first_with_relations);
        self.identity.len() + own.map_or(0, |relations| relations.held_bytes())
    }
}
