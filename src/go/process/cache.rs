//! One informer's objects and indexes, as lists.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;

use super::chore::Chore;
use super::lines::with_tries;
use super::mirror::Mirror;
use super::off_the_runtime;
use super::rows::Rows;
use super::slots::{STEPS, Slots};
use crate::go::informers::{GoStore, Handle, Holding};
use crate::go::objects;
use crate::go::runtime::{Place, Program};
use crate::inspect::analysis::columns::{self, Column};
use crate::inspect::analysis::listing::{self, ObjectPages};
use crate::inspect::analysis::ordering::{Items, Orderings, Work};
use crate::inspect::analysis::verify::Versions;
use crate::inspect::analysis::{memory, terms, yaml};
use crate::inspect::api::InspectErrorKind::{Forbidden, Invalid, NotFound};
use crate::inspect::api::search::{Search, fuzzy};
use crate::inspect::api::{InformerSnapshot, InspectError, List, Page, Query, Row};
use crate::object::Object;
use crate::store::{Index, IndexStats};

/// What takes a walk over the whole cache to know.
struct Measures {
    objects: usize,
    heap_bytes: u64,
    /// By index.
    coverage: HashMap<String, f64>,
}

pub(super) struct Cache {
    pub name: String,
    program: Arc<Program>,
    store: Place,
    holding: Mutex<Holding>,
    slots: Mutex<Arc<Slots>>,
    mirror: Mirror,
    measures: Mutex<Option<Measures>>,
    orderings: Orderings,
    /// It moves on when the orderings are to be made again.
    generation: Mutex<u64>,
    rows: Rows,
    mirrored_pages: ObjectPages,
    ordering: Chore,
    listing: Chore,
    measuring: Chore,
    mirroring: Chore,
}

impl Cache {
    pub fn new(program: Arc<Program>, handle: &Handle) -> Self {
        let seconds = Duration::from_secs_f64;
        Self {
            name: handle.name.clone(),
            program,
            store: handle.store.clone(),
            holding: Mutex::default(),
            slots: Mutex::default(),
            mirror: Mirror::default(),
            measures: Mutex::default(),
            orderings: Orderings::default(),
            generation: Mutex::default(),
            rows: Rows::default(),
            mirrored_pages: ObjectPages::default(),
            ordering: Chore::new(60, seconds(0.2), seconds(10.0)),
            listing: Chore::new(50, seconds(0.1), seconds(8.0)),
            measuring: Chore::new(300, seconds(2.0), seconds(60.0)),
            mirroring: Chore::new(60, seconds(0.2), seconds(10.0)),
        }
    }

    /// Another informer can come to lie where one that has stopped was.
    pub fn is_for(&self, handle: &Handle) -> bool {
        self.name == handle.name
    }

    pub fn describe_as(&self, holding: &Holding) {
        self.holding.lock().clone_from(holding);
    }

    /// Does the chores that are due.
    pub fn keep_up(&self) {
        if self.measuring.is_due() || self.has_outgrown_its_measures() {
            let measures = self.measuring.run(|| self.measure());
            let mut known = self.measures.lock();
            *known = measures.or(known.take());
        }
        if self.mirroring.is_due() && !self.added_indexes().is_empty() {
            // If the cache moves too much to be read now, the next time will do.
            self.mirroring.run(|| self.catch_up(|_| true)).ok();
        }
        self.orderings.drop_unused();
    }

    /// Measures that were taken while the cache was still filling must not stand for a whole rest.
    fn has_outgrown_its_measures(&self) -> bool {
        let reading = self.program.reading(STEPS);
        let now = GoStore(reading.value(&self.store)).items().and_then(|items| items.length());
        let then = self.measures.lock().as_ref().map(|measures| measures.objects);
        now.zip(then).is_some_and(|(now, then)| now.abs_diff(then) > then / 4)
    }

    fn measure(&self) -> Option<Measures> {
        let reading = self.program.reading(STEPS);
        let store = GoStore(reading.value(&self.store));
        let objects = store.items()?.length()?;
        let coverage = |(name, _): (String, usize)| store.coverage(&name).map(|share| (name, share));
        let coverage = store.indexes()?.into_iter().map(coverage).collect::<Option<_>>()?;
        Some(Measures { objects, coverage, heap_bytes: store.weight()? })
    }

    /// Adds the estimate of its heap to a look at it.
    pub fn weigh(&self, informer: &mut InformerSnapshot) {
        if let Some(go) = &mut informer.go {
            go.heap_bytes = self.measures.lock().as_ref().map(|measures| measures.heap_bytes);
        }
    }

    /// Adds what is known of the whole cache to a look at it.
    pub fn complete(&self, informer: &mut InformerSnapshot) {
        let Some(go) = &mut informer.go else { return };
        let store = &mut informer.store;
        let measures = self.measures.lock();
        let share = |index: &IndexStats| measures.as_ref()?.coverage.get(&index.name).copied();
        let is_measured = store.indexes.iter().all(|index| share(index).is_some());
        go.heap_bytes = measures.as_ref().filter(|_| is_measured).map(|measures| measures.heap_bytes);
        for index in &mut store.indexes {
            index.covered = (share(index).unwrap_or(0.0) * store.objects as f64).round() as usize;
        }
        let added = self.added_indexes();
        go.added_indexes = added.iter().map(|index| index.name.clone()).collect();
        store.indexes.extend(added);
    }

    fn added_indexes(&self) -> Vec<IndexStats> {
        // Every store of ours begins with the index of namespaces.
        self.mirror.store.stats().indexes.into_iter().skip(1).collect()
    }

    fn is_added(&self, index: &str) -> bool {
        self.added_indexes().iter().any(|added| added.name == index)
    }

    pub fn add_index(&self, index: Index) -> Result<String, InspectError> {
        let reading = self.program.reading(STEPS);
        let own = GoStore(reading.value(&self.store)).indexes().unwrap_or_default();
        if own.iter().any(|(name, _)| name == index.name()) {
            return Err(Invalid.error(format!("the program has its own index {}", index.name())));
        }
        let done =
            format!("computed the index {} over a copy of {}; the program is unchanged", index.name(), self.name);
        self.mirroring.run(|| self.catch_up(|_| true))?;
        self.mirror.store.add_index(index)?;
        Ok(done)
    }

    pub fn drop_index(&self, name: &str) -> Result<String, InspectError> {
        let dropped = self.mirror.store.drop_index_or_spec(name);
        dropped.map_err(|error| {
            NotFound.error(format!("only an index that was added here can be dropped, not {name}")).because(error)
        })?;
        Ok(format!("dropped the index {name} from {}", self.name))
    }

    fn read_slots(&self) -> Result<Arc<Slots>, InspectError> {
        let slots = Arc::new(with_tries(|| Slots::read(&self.program, &self.store))?);
        *self.slots.lock() = slots.clone();
        Ok(slots)
    }

    /// The slots as last read, unless the map has moved them.
    fn slots(&self) -> Result<Arc<Slots>, InspectError> {
        let known = self.slots.lock().clone();
        if known.still_hold(&self.program.reading(STEPS), &self.store) { Ok(known) } else { self.read_slots() }
    }

    fn catch_up(&self, goes_on: impl Fn(f64) -> bool) -> Result<(), InspectError> {
        let holding = self.holding.lock().clone();
        self.mirror.catch_up(&self.program, &*self.read_slots()?, &holding, goes_on);
        Ok(())
    }

    /// Each object's version. An entry that changes while it is read is left out.
    pub fn versions(&self) -> Result<Versions, InspectError> {
        with_tries(|| {
            let reading = self.program.reading(STEPS);
            let entries = GoStore(reading.value(&self.store)).items()?.entries()?;
            let identities = entries.iter().filter_map(|(_, object)| objects::identity(object));
            Some(identities.map(|identity| (identity.key.as_str().into(), identity.version.into())).collect())
        })
    }

    pub fn has_everything(&self) -> bool {
        self.holding.lock().has_everything
    }

    pub fn yaml(&self, key: &str) -> Result<String, InspectError> {
        let holding = self.holding.lock().clone();
        let read = |slots: &Slots| slots.json(&self.program, slots.find(key)?, &holding);
        if let Some((_, json)) = read(&*self.slots()?) {
            return Ok(yaml::yaml(json));
        }
        let slots = self.read_slots()?;
        let why = if slots.find(key).is_some() { "cannot be read" } else { "is not in the cache" };
        read(&slots).map(|(_, json)| yaml::yaml(json)).ok_or_else(|| NotFound.error(format!("{key} {why}")))
    }

    pub async fn page(self: Arc<Self>, query: Query) -> Result<Page, InspectError> {
        let generation = {
            let mut generation = self.generation.lock();
            *generation += u64::from(self.ordering.claim());
            *generation
        };
        let cache = self.clone();
        let asked = query.clone();
        let make = move |work: &Work| cache.ordering.run(|| cache.order(&asked, work));
        let ordering = self.orderings.get(&query, generation, &self.mirror.store, make).await?;
        off_the_runtime(move || {
            let page = match &ordering.items {
                Items::Keys(keys) => {
                    let holding = self.holding.lock().clone();
                    self.rows.page(&self.program, &*self.slots()?, &holding, keys, &query.window)
                }
                Items::Objects(objects) => {
                    self.mirrored_pages.page(objects, &query.window, &self.columns(), SystemTime::now(), Object::clone)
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
                let scope = self.holding.lock().scope.clone();
                return self.order_objects(terms::select(&self.mirror.store, &scope, terms, work)?, query, work);
            }
            List::Bucket(index, value) => self.keys_in(index, value)?,
            _ => self.current_slots()?.all.iter().map(|slot| slot.key.clone()).collect(),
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
        listing::order_objects(objects, query, &self.columns(), SystemTime::now(), work).map(Items::Objects)
    }

    /// Typing a filter makes many orderings, and they can share one reading of the keys.
    fn current_slots(&self) -> Result<Arc<Slots>, InspectError> {
        if self.listing.is_due() { self.listing.run(|| self.read_slots()) } else { self.slots() }
    }

    fn buckets(&self, index: &str) -> Result<Vec<listing::Bucket>, InspectError> {
        if self.is_added(index) {
            return Ok(self.mirror.store.buckets(index)?);
        }
        self.may_show_values(index)?;
        with_tries(|| {
            let reading = self.program.reading(STEPS);
            let all = GoStore(reading.value(&self.store)).buckets(index)?;
            all.into_iter().map(|(value, keys)| Some((value.into(), keys.length()?))).collect()
        })
    }

    fn keys_in(&self, index: &str, value: &str) -> Result<Vec<Arc<str>>, InspectError> {
        let mut keys: Vec<Arc<str>> = if self.is_added(index) {
            self.mirror.store.keys_by_index(index, value)?.iter().map(|key| Arc::from(&**key)).collect()
        } else {
            self.may_show_values(index)?;
            self.current_slots()?;
            let read = || {
                let reading = self.program.reading(STEPS);
                let all = GoStore(reading.value(&self.store)).buckets(index)?;
                let bucket = all.iter().find(|(other, _)| other == value);
                bucket.map_or(Some(Vec::new()), |(_, keys)| GoStore::keys_in(keys))
            };
            with_tries(read)?.into_iter().filter(|key| !key.is_empty()).map(Arc::from).collect()
        };
        keys.sort_unstable();
        keys.dedup();
        Ok(keys)
    }

    fn may_show_values(&self, index: &str) -> Result<(), InspectError> {
        if index != "namespace" && self.holding.lock().may_be_secret() {
            return Err(Forbidden.error("these bucket values are withheld, since they may come from Secrets' data"));
        }
        Ok(())
    }

    /// Our own compression says nothing of the program, and its heap is weighed as it is.
    fn memory_rows(&self) -> Vec<Row> {
        let scope = self.holding.lock().scope.clone();
        let mut rows = memory::rows(&self.mirror.store, &scope);
        rows.retain(|row| row.id != "total:held" && !row.id.starts_with("held saved") && !row.id.starts_with("in Go"));
        rows
    }

    fn columns(&self) -> Vec<Column> {
        columns::columns(&self.holding.lock().scope, true)
    }
}
