//! One cache, now or at a moment of the past, as one viewer may see it: its objects, its buckets and its size.

use std::sync::Arc;
use std::time::SystemTime;

use super::access::{Access, require};
use crate::informer::Informer;
use crate::inspect::analysis::columns::{self, Column};
use crate::inspect::analysis::listing::{self, ObjectPages};
use crate::inspect::analysis::ordering::{Items, Orderings, Work};
use crate::inspect::analysis::yaml::yaml;
use crate::inspect::analysis::{memory, terms};
use crate::inspect::api::search::fuzzy;
use crate::inspect::api::{InspectError, InspectErrorKind, List, Page, Query};
use crate::object::{Object, secret};
use crate::store::Lister;

/// The rows of a cache with no more JSON than this are always up to date. Those of a larger one can lag a moment.
const SMALL_BYTES: usize = 256 << 10;

#[derive(Clone)]
pub(super) struct Cache {
    pub informer: Informer,
    pub store: Lister,
    /// Its first list is under way, and what has arrived of that stands in for the store.
    pub is_arriving: bool,
    /// What ages are counted to.
    pub date: SystemTime,
    pub pages: Arc<Pages>,
    pub access: Access,
}

/// What is kept from one page to the next.
#[derive(Default)]
pub(super) struct Pages {
    pub orderings: Orderings,
    objects: ObjectPages,
}

impl Cache {
    /// A page of a list that may be long, and so is filtered and sorted off the runtime.
    pub async fn page(&self, query: &Query) -> Result<Page, InspectError> {
        // Until the sync, the rows are those of the list under way, so its length is part of the generation.
        let arrived = if self.is_arriving { self.informer.read_arriving(<[_]>::len) as u64 + 1 } else { 0 };
        let generation = self.store.generation() ^ (arrived << 40);
        let cache = self.clone();
        let asked = query.clone();
        let make = move |work: &Work| {
            if cache.is_small() {
                work.count_as_cheap();
            }
            cache.order(&asked, work)
        };
        let ordering = self.pages.orderings.get(query, generation, &self.store, make).await?;
        let page = match &ordering.items {
            Items::Objects(objects) => {
                let current = |ordered: &Object| self.store.get(ordered.key()).unwrap_or_else(|| ordered.clone());
                self.pages.objects.page(objects, &query.window, &self.columns(), self.date, current)
            }
            Items::Keys(_) => unreachable!("a local cache is ordered by its objects"),
            Items::Buckets(buckets) => listing::bucket_page(buckets, query),
            Items::Rows(rows) if query.list == List::Memory => query.window.page_of(&memory::COLUMNS, rows),
            Items::Rows(rows) => query.window.page_of(&listing::LABEL_COLUMNS, rows),
        };
        Ok(ordering.annotate(page, query))
    }

    fn is_small(&self) -> bool {
        !self.is_arriving && self.store.stats().json_bytes.is_some_and(|bytes| bytes <= SMALL_BYTES)
    }

    fn order(&self, query: &Query, work: &Work) -> Result<Items, InspectError> {
        let store = &self.store;
        let scope = self.informer.scope();
        let objects = match &query.list {
            List::Buckets(index) => {
                self.may_show_values(index)?;
                return Ok(Items::Buckets(listing::order_buckets(store.buckets(index)?, &query.filter, work)));
            }
            List::Memory => {
                self.access.may_read_bodies()?;
                return Ok(Items::Rows(memory::rows(store, scope)));
            }
            List::LabelKeys => {
                let rows = listing::label_keys(&self.objects(), &store.stats().indexes);
                return Ok(Items::Rows(fuzzy(rows, &query.filter, |row| &row.id)));
            }
            List::Bucket(index, value) => {
                self.may_show_values(index)?;
                store.by_index(index, value)?
            }
            List::Where(_) if self.is_arriving => {
                return Err(InspectErrorKind::Unavailable.error("the cache has not synced, so there is no answer yet"));
            }
            List::Where(all) => {
                let all = terms::resolved(all, store);
                all.iter().try_for_each(|term| self.may_show_values(&term.spec))?;
                terms::select(store, scope, &all, work)?
            }
            _ => self.objects(),
        };
        listing::order_objects(objects, query, &self.columns(), self.date, work).map(Items::Objects)
    }

    fn columns(&self) -> Vec<Column> {
        columns::columns(self.informer.scope(), self.access.bodies)
    }

    fn objects(&self) -> Vec<Object> {
        let cached = self.store.scan();
        if cached.is_empty() && self.is_arriving { self.informer.read_arriving(<[_]>::to_vec) } else { cached }
    }

    /// An index can put any part of a body into its bucket values.
    fn may_show_values(&self, index: &str) -> Result<(), InspectError> {
        let is_of_metadata = index.starts_with("label:") || ["namespace", "owner"].contains(&index);
        let refusal = "these bucket values are withheld, since they come from the objects' bodies; Server::allow_bodies(true) in the program shows them, except for Secrets";
        require(is_of_metadata || (self.access.bodies && !self.access.hides_secrets_of(&self.informer)), refusal)
    }

    /// The object's JSON, as far as it may be seen.
    pub fn json(&self, object: &Object) -> Result<String, InspectError> {
        self.access.may_read_bodies()?;
        let json = object.json();
        Ok(if self.access.secrets {
            json
        } else {
            secret::hide(&json, self.informer.scope().resource.is_secret()).into_owned()
        })
    }

    pub fn yaml(&self, key: &str) -> Result<String, InspectError> {
        let find = |all: &[Object]| all.iter().find(|object| **object.key() == *key).cloned();
        let object = self.store.get(key).or_else(|| self.informer.read_arriving(find).filter(|_| self.is_arriving));
        let object = object.ok_or_else(|| InspectErrorKind::NotFound.error(format!("{key} is not in the cache")))?;
        Ok(yaml(self.json(&object)?))
    }
}
