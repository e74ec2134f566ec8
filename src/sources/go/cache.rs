//! One informer's objects and indexes, as lists.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use kinformer_go_informers::answers::{Bucket, CacheEntry, CacheWeight, CachedObject, Version};
use kinformer_go_informers::{Question, Reader};
use parking_lot::Mutex;

use super::chore::{Chore, off_the_runtime};
use super::mirror::Mirror;
use super::objects::Objects;
use super::rows::RowCache;
use crate::inspect::analysis::columns::{self, Column};
use crate::inspect::analysis::listing::{self, ObjectPages};
use crate::inspect::analysis::ordering::{Items, Orderings, Work};
use crate::inspect::analysis::verify::Versions;
use crate::inspect::analysis::{memory, terms, yaml};
use crate::inspect::api::InspectErrorKind::{Invalid, NotFound};
use crate::inspect::api::search::{Search, fuzzy};
use crate::inspect::api::words::plural;
use crate::inspect::api::{InformerSnapshot, InspectError, List, Page, Query, Row};
use crate::object::{Object, Scope};
use crate::store::{Index, IndexStats};

/// The JSON is `None` for an object that has just gone.
pub(crate) type KeyAndJson = (Arc<str>, Option<String>);

/// What the last survey said of the cache.
struct Surveyed {
    scope: Scope,
    objects: usize,
    own_indexes: Vec<String>,
    /// What ages are counted to.
    date: SystemTime,
}

impl Surveyed {
    fn of(informer: &InformerSnapshot, date: SystemTime) -> Self {
        let own_indexes = informer.store.indexes.iter().map(|index| index.name.clone()).collect();
        Self { scope: informer.scope.clone(), objects: informer.store.objects, own_indexes, date }
    }
}

pub(super) struct GoCache {
    pub id: u64,
    objects: Objects,
    surveyed: Mutex<Surveyed>,

    /// How many objects it had when it was last weighed.
    weighed_objects: Mutex<Option<usize>>,
    mirror: Mirror,
    orderings: Orderings,
    /// It moves on when the orderings are to be made again.
    generation: Mutex<u64>,
    rows: RowCache,
    mirrored_pages: ObjectPages,
    ordering: Chore,
    listing: Chore,
    weighing: Chore,
    mirroring: Chore,
}

impl GoCache {
    pub fn new(reader: Arc<dyn Reader>, informer: &InformerSnapshot, id: u64, date: SystemTime) -> Self {
        let seconds = Duration::from_secs_f64;
        Self {
            id,
            objects: Objects::new(reader, informer.name.clone()),
            surveyed: Mutex::new(Surveyed::of(informer, date)),

            weighed_objects: Mutex::default(),
            mirror: Mirror::default(),
            orderings: Orderings::default(),
            generation: Mutex::default(),
            rows: RowCache::default(),
            mirrored_pages: ObjectPages::default(),
            ordering: Chore::new(60, seconds(0.2), seconds(10.0)),
            listing: Chore::new(50, seconds(0.1), seconds(8.0)),
            weighing: Chore::new(1000, seconds(2.0), seconds(60.0)),
            mirroring: Chore::new(60, seconds(0.2), seconds(10.0)),
        }
    }

    /// Takes in what a survey says of it.
    pub fn note(&self, informer: &InformerSnapshot, date: SystemTime) {
        *self.surveyed.lock() = Surveyed::of(informer, date);
    }

    fn name(&self) -> &str {
        &self.objects.informer
    }

    /// A weight that was taken while the cache was still filling must not stand for a whole rest.
    pub fn weigh_if_due(&self) -> Option<CacheWeight> {
        let objects = self.surveyed.lock().objects;
        let has_outgrown_it = self.weighed_objects.lock().is_some_and(|then| objects.abs_diff(then) > then / 4);
        (self.weighing.is_due() || has_outgrown_it).then_some(())?;
        let weight: CacheWeight = self
            .weighing
            .run(&*self.objects.reader, || self.objects.ask(|informer| Question::Weight { informer }))
            .ok()?;
        *self.weighed_objects.lock() = Some(weight.objects);
        Some(weight)
    }

    /// Keeps the added indexes current, and drops what nobody looks at.
    pub fn keep_up(&self) {
        if self.mirroring.is_due() && !self.added_indexes().is_empty() {
            // If the cache moves too much to be read now, the next time will do.
            self.mirroring.run(&*self.objects.reader, || self.catch_up(|_| true)).ok();
        }
        self.orderings.drop_unused();
    }

    pub fn added_indexes(&self) -> Vec<IndexStats> {
        // Every store of ours begins with the index of namespaces.
        let added = self.mirror.store.stats().indexes.into_iter().skip(1);
        added.map(|index| IndexStats { is_added: true, ..index }).collect()
    }

    fn is_added(&self, index: &str) -> bool {
        self.added_indexes().iter().any(|added| added.name == index)
    }

    pub fn add_index(&self, index: Index) -> Result<String, InspectError> {
        if self.surveyed.lock().own_indexes.iter().any(|name| name == index.name()) {
            return Err(Invalid.error(format!("the program has its own index {}", index.name())));
        }
        let done =
            format!("computed the index {} over a copy of {}; the program is unchanged", index.name(), self.name());
        self.mirroring.run(&*self.objects.reader, || self.catch_up(|_| true))?;
        self.mirror.store.add_index(index)?;
        Ok(done)
    }

    pub fn drop_index(&self, name: &str) -> Result<String, InspectError> {
        let dropped = self.mirror.store.drop_index_or_spec(name);
        dropped.map_err(|error| {
            NotFound.error(format!("only an index that was added here can be dropped, not {name}")).because(error)
        })?;
        Ok(format!("dropped the index {name} from {}", self.name()))
    }

    /// Typing a filter makes many orderings, and they can share one reading of the keys.
    pub fn current_keys(&self) -> Result<Arc<[CacheEntry]>, InspectError> {
        match self.objects.known_keys().filter(|_| !self.listing.is_due()) {
            Some(keys) => Ok(keys),
            None => Ok(self.listing.run(&*self.objects.reader, || self.objects.read_keys())?),
        }
    }

    fn catch_up(&self, goes_on: impl Fn(f64) -> bool) -> Result<(), InspectError> {
        Ok(self.mirror.catch_up(&self.objects, &self.objects.read_keys()?, goes_on)?)
    }

    /// Each object's version. An entry that changes while it is read is left out.
    pub fn versions(&self) -> Result<Versions, InspectError> {
        let all: Vec<Version> = self.objects.ask(|informer| Question::Versions { informer })?;
        Ok(all.into_iter().map(|object| (object.key.as_str().into(), object.version.into())).collect())
    }

    pub fn objects_after(&self, after: Option<&str>, most: usize) -> Result<Vec<KeyAndJson>, InspectError> {
        let entries = self.current_keys()?;
        let start = entries.partition_point(|entry| Some(&*entry.key) <= after);
        let keys: Vec<_> = entries[start..].iter().take(most).map(|entry| (entry.key.clone(), None)).collect();
        let json = |object| if let CachedObject::Json(_, json) = object { Some(json) } else { None };
        keys.iter().zip(self.objects.read(&keys)).map(|((key, _), object)| Ok((key.clone(), json(object?)))).collect()
    }

    pub fn yaml(&self, key: &str) -> Result<String, InspectError> {
        let read = || -> Result<Option<String>, InspectError> {
            let object = self.objects.read(&[(key.into(), None)]).next().transpose()?;
            Ok(if let Some(CachedObject::Json(_, json)) = object { Some(yaml::yaml(json)) } else { None })
        };
        if let Some(yaml) = read()? {
            return Ok(yaml);
        }
        // The key may be newer than the last reading of the keys.
        let is_there = self.objects.read_keys()?.iter().any(|entry| *entry.key == *key);
        let why = if is_there { "cannot be read" } else { "is not in the cache" };
        read()?.ok_or_else(|| NotFound.error(format!("{key} {why}")))
    }

    pub async fn page(self: Arc<Self>, query: Query) -> Result<Page, InspectError> {
        let generation = {
            let mut generation = self.generation.lock();
            *generation += u64::from(self.ordering.claim());
            *generation
        };
        let cache = self.clone();
        let asked = query.clone();
        let make = move |work: &Work| cache.ordering.run(&*cache.objects.reader, || cache.order(&asked, work));
        let ordering = self.orderings.get(&query, generation, &self.mirror.store, make).await?;
        off_the_runtime(move || {
            let page = match &ordering.items {
                Items::Keys(keys) => {
                    self.rows.page(&self.objects, keys, &self.columns(), &query.window, self.date())?
                }
                Items::Objects(objects) => {
                    self.mirrored_pages.page(objects, &query.window, &self.columns(), self.date(), Object::clone)
                }
                Items::Buckets(buckets) => listing::bucket_page(buckets, &query),
                Items::Rows(rows) if query.list == List::Memory => query.window.page_of(&memory::COLUMNS, rows),
                Items::Rows(rows) => query.window.page_of(&listing::LABEL_COLUMNS, rows),
            };
            Ok(ordering.annotate(page, &query))
        })
        .await
    }

    fn order(&self, query: &Query, work: &Work) -> Result<Items, InspectError> {
        let is_wanted = |_| !work.cancel.is_cancelled();
        let keys = match &query.list {
            List::Buckets(index) => {
                return Ok(Items::Buckets(listing::order_buckets(self.buckets(index)?, &query.filter, work)));
            }
            List::Memory => return self.catch_up(is_wanted).map(|()| Items::Rows(self.memory_rows())),
            List::LabelKeys => {
                self.catch_up(is_wanted)?;
                let rows = listing::label_keys(&self.mirror.store.scan(), &self.added_indexes());
                return Ok(Items::Rows(fuzzy(rows, &query.filter, |row| &row.id)));
            }
            List::Where(terms) => {
                self.catch_up_showing(&[], work)?;
                let scope = self.surveyed.lock().scope.clone();
                let objects = terms::select(&self.mirror.store, &scope, terms, work)?;
                let unread = self.mirror.lacks(&self.objects.known_keys().unwrap_or_default());
                if unread > 0 {
                    let note = format!("{} went or kept changing, and could not be searched", plural(unread, "object"));
                    work.remarks.lock().note = Some(note);
                }
                return self.order_objects(objects, query, work);
            }
            List::Bucket(index, value) => self.keys_in(index, value)?,
            _ => self.current_keys()?.iter().map(|entry| entry.key.clone()).collect(),
        };
        let search = Search::new(if query.in_columns { &query.filter } else { "" });
        let named = match search.is_empty() {
            true => fuzzy(work.live(keys.clone()), &query.filter, |key| key),
            false => keys.iter().filter(|key| !search.excludes() && search.matches(&[key])).cloned().collect(),
        };
        if query.sort.is_none() && search.is_empty() && !query.filter.starts_with("-l") {
            return Ok(Items::Keys(named));
        } else if query.sort.is_none() && !query.in_columns {
            self.catch_up(is_wanted)?;
        } else {
            self.catch_up_showing(&named, work)?;
        }
        self.order_objects(keys.iter().filter_map(|key| self.mirror.store.get(key)).collect(), query, work)
    }

    /// The first copy of a large cache takes seconds, in which these keys are shown.
    fn catch_up_showing(&self, keys: &[Arc<str>], work: &Work) -> Result<(), InspectError> {
        self.catch_up(|done| {
            work.show_if_due(done, || Items::Keys(keys.to_vec()));
            !work.cancel.is_cancelled()
        })
    }

    fn order_objects(&self, objects: Vec<Object>, query: &Query, work: &Work) -> Result<Items, InspectError> {
        listing::order_objects(objects, query, &self.columns(), self.date(), work).map(Items::Objects)
    }

    fn buckets(&self, index: &str) -> Result<Vec<listing::Bucket>, InspectError> {
        if self.is_added(index) {
            return Ok(self.mirror.store.buckets(index)?);
        }
        let all: Vec<Bucket> = self.objects.ask(|informer| Question::Buckets { informer, index: index.to_owned() })?;
        Ok(all.into_iter().map(|bucket| (bucket.value.into(), bucket.size)).collect())
    }

    fn keys_in(&self, index: &str, value: &str) -> Result<Vec<Arc<str>>, InspectError> {
        let mut keys: Vec<Arc<str>> = if self.is_added(index) {
            self.mirror.store.keys_by_index(index, value)?.iter().map(|key| Arc::from(&**key)).collect()
        } else {
            // The reader gives only the objects of keys that it has listed.
            self.current_keys()?;
            self.objects.ask(|informer| Question::Bucket {
                informer,
                index: index.to_owned(),
                value: value.to_owned(),
            })?
        };
        keys.sort_unstable();
        keys.dedup();
        Ok(keys)
    }

    /// Our own compression says nothing of the program, and its heap is weighed as it is.
    fn memory_rows(&self) -> Vec<Row> {
        let scope = self.surveyed.lock().scope.clone();
        let mut rows = memory::rows(&self.mirror.store, &scope);
        rows.retain(|row| row.id != "total:held" && !row.id.starts_with("held saved") && !row.id.starts_with("in Go"));
        rows
    }

    fn columns(&self) -> Vec<Column> {
        columns::columns(&self.surveyed.lock().scope, true)
    }

    fn date(&self) -> SystemTime {
        self.surveyed.lock().date
    }
}
