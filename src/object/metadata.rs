//! The metadata that is read without a decode, packed into one string.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::num::NonZeroU64;
use std::time::{Duration, SystemTime};

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::raw::Text;

/// One owner reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Owner<'a> {
    /// The owner's group and version, such as `apps/v1`.
    pub api_version: &'a str,
    /// The owner's kind.
    pub kind: &'a str,
    /// The owner's name.
    pub name: &'a str,
    /// The owner's UID.
    pub uid: &'a str,
    /// Whether this owner is the managing controller.
    pub controller: bool,
}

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
    labels: Option<BTreeMap<Text<'a>, Option<Text<'a>>>>,
    annotations: Option<&'a RawValue>,
    owner_references: Option<Vec<Reference<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Reference<'a> {
    #[serde(borrow)]
    api_version: Cow<'a, str>,
    #[serde(borrow)]
    kind: Cow<'a, str>,
    #[serde(borrow)]
    name: Cow<'a, str>,
    #[serde(borrow)]
    uid: Cow<'a, str>,
    controller: Option<bool>,
}

/// The parts of `text` are the version, the UID, two for each label, and five for each owner.
pub(super) struct Metadata {
    text: Box<str>,
    ends: Box<[u32]>,
    labels: u32,
    created: Option<u32>,
    pub terminating: bool,
    pub generation: Option<i64>,
    /// A hash of the annotations, if there are any.
    pub annotations: Option<NonZeroU64>,
}

const FIRST_LABEL: usize = 2;
const OWNER_PARTS: usize = 5;

impl Metadata {
    pub fn pack(fields: &Fields<'_>) -> Self {
        fn or_empty<'a>(text: &'a Option<Text<'_>>) -> &'a str {
            text.as_deref().unwrap_or_default()
        }
        let mut parts: Vec<&str> = Vec::with_capacity(32);
        parts.extend([or_empty(&fields.resource_version), or_empty(&fields.uid)]);
        parts.extend(fields.labels.iter().flatten().flat_map(|(key, value)| [&**key, or_empty(value)]));
        let labels = (parts.len() - FIRST_LABEL) / 2;
        for owner in fields.owner_references.iter().flatten() {
            let controller = if owner.controller == Some(true) { "c" } else { "" };
            parts.extend([&*owner.api_version, &owner.kind, &owner.name, &owner.uid, controller]);
        }
        let mut end = 0;
        let ends = parts.iter().map(|part| {
            end += part.len() as u32;
            end
        });
        let created =
            fields.creation_timestamp.as_deref().and_then(|text| text.parse::<k8s_openapi::jiff::Timestamp>().ok());
        Self {
            ends: ends.collect(),
            text: parts.concat().into(),
            labels: labels as u32,
            created: created.and_then(|time| time.as_second().try_into().ok()),
            terminating: fields.deletion_timestamp.is_some(),
            generation: fields.generation,
            annotations: fields.annotations.map(RawValue::get).filter(|json| *json != "{}").map(|json| {
                let mut hasher = DefaultHasher::new();
                json.hash(&mut hasher);
                NonZeroU64::MIN | hasher.finish()
            }),
        }
    }

    fn part(&self, at: usize) -> &str {
        let start = at.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.text[start as usize..self.ends[at] as usize]
    }

    pub fn resource_version(&self) -> &str {
        self.part(0)
    }

    pub fn uid(&self) -> &str {
        self.part(1)
    }

    pub fn created(&self) -> Option<SystemTime> {
        self.created.map(|seconds| SystemTime::UNIX_EPOCH + Duration::from_secs(seconds.into()))
    }

    fn first_owner(&self) -> usize {
        FIRST_LABEL + 2 * self.labels as usize
    }

    pub fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        (FIRST_LABEL..self.first_owner()).step_by(2).map(|at| (self.part(at), self.part(at + 1)))
    }

    pub fn owners(&self) -> impl Iterator<Item = Owner<'_>> {
        (self.first_owner()..self.ends.len()).step_by(OWNER_PARTS).map(|at| Owner {
            api_version: self.part(at),
            kind: self.part(at + 1),
            name: self.part(at + 2),
            uid: self.part(at + 3),
            controller: !self.part(at + 4).is_empty(),
        })
    }

    pub fn heap_bytes(&self) -> usize {
        self.text.len() + size_of_val(&*self.ends)
    }
}
