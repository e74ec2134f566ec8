//! One informer's objects and indexes, as lists.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use kinformer_go_informers::answers::{Bucket, CacheEntry, CacheWeight, CachedObject, Version};
use kinformer_go_informers::{Question, ReadError, Reader};
use parking_lot::{Mutex, MutexGuard};

use super::chore::{Chore, off_the_runtime};
use super::mirror::Mirror;
use super::objects::Objects;
use super::rows::RowCache;
use crate::inspect::analysis::columns::{self, Column};
use crate::inspect::analysis::listing::{self, ObjectPages};
use crate::inspect::analysis::ordering::{Items, Orderings, Work};
use crate::inspect::analysis::verify::Versions;
use crate::inspect::analysis::{memory, terms};
use crate::inspect::api::InspectErrorKind::{Invalid, NotFound};
use crate::inspect::api::search::{Search, fuzzy};
use crate::inspect::api::words::plural;
use crate::inspect::api::{InformerSnapshot, InspectError, List, Page, Query, Row};
use crate::object::{Object, Scope};
use crate::sources::flight::{FlightRecorder, Sight, Tape};
use crate::store::{Index, IndexStats};

/// Of a larger cache, the recorder keeps neither keys nor buckets.
const MOST_RECORDED_KEYS: usize = 100_000;
/// A cache that changes is weighed again when its process has grown by this much, or a backlog is no longer short.
const GROWTH: u64 = 8 << 20;
const SHORT_BACKLOG: usize = 100;

/// The JSON is `None` for an object that has just gone.
pub(crate) type KeyAndJson = (Arc<str>, Option<String>);

/// What the last survey said of the cache.
struct Surveyed {
    scope: Scope,
    objects: usize,
    own_indexes: Vec<String>,
    version: String,
    longest_backlog: usize,
    /// What ages are counted to.
    date: SystemTime,
}

impl Surveyed {
    fn of(informer: &InformerSnapshot, date: SystemTime) -> Self {
        let own_indexes = informer.store.indexes.iter().map(|index| index.name.clone()).collect();
        let (scope, version) = (informer.scope.clone(), informer.reflector.version.clone());
        let longest_backlog = informer.listeners.iter().map(|listener| listener.backlog).max().unwrap_or(0);
        Self { scope, objects: informer.store.objects, own_indexes, version, longest_backlog, date }
    }
}

/// How things stood when a cache was last weighed.
struct Weighed {
    objects: usize,
    longest_backlog: usize,
    version: String,
    /// Of the whole process.
    resident: u64,
}

pub(super) struct GoCache {
    pub id: u64,
    objects: Objects,
    surveyed: Mutex<Surveyed>,

    /// None in a moment of the past.
    recorder: Option<FlightRecorder>,
    /// The version and the size that it had when its keys and buckets were last recorded.
    recorded: Mutex<Option<(String, usize)>>,
    weighed: Mutex<Option<Weighed>>,
    mirror: Arc<Mirror>,
    orderings: Orderings,
    /// It moves on when the orderings are to be made again.
    generation: Mutex<u64>,
    rows: Arc<RowCache>,
    mirrored_pages: ObjectPages,
    ordering: Chore,
    listing: Chore,
    weighing: Chore,
    mirroring: Chore,
    reweighing: Chore,
    recording: Chore,
}

impl GoCache {
    pub fn new(
        reader: Arc<dyn Reader>,
        recorder: Option<FlightRecorder>,
        informer: &InformerSnapshot,
        id: u64,
        date: SystemTime,
    ) -> Self {
        let seconds = Duration::from_secs_f64;
        Self {
            id,
            objects: Objects::new(reader, informer.name.clone()),
            surveyed: Mutex::new(Surveyed::of(informer, date)),

            recorder,
            recorded: Mutex::default(),
            weighed: Mutex::default(),
            mirror: Arc::default(),
            orderings: Orderings::default(),
            generation: Mutex::default(),
            rows: Arc::default(),
            mirrored_pages: ObjectPages::default(),
            ordering: Chore::new(60, seconds(0.2), seconds(10.0)),
            listing: Chore::new(90, seconds(0.1), seconds(12.0)),
            weighing: Chore::new(1000, seconds(2.0), seconds(60.0)),
            mirroring: Chore::new(60, seconds(0.2), seconds(10.0)),
            reweighing: Chore::new(100, seconds(1.0), seconds(10.0)),
            recording: Chore::new(1000, seconds(1.0), seconds(30.0)),
        }
    }

    /// With the rows and the objects that a live cache has read.
    pub fn inheriting(self, live: Option<&Self>) -> Self {
        match live {
            Some(live) => Self { rows: live.rows.clone(), mirror: live.mirror.clone(), ..self },
            None => self,
        }
    }

    /// Takes in what a survey says of it.
    pub fn note(&self, informer: &InformerSnapshot, date: SystemTime) {
        *self.surveyed.lock() = Surveyed::of(informer, date);
    }

    fn name(&self) -> &str {
        &self.objects.informer
    }

    /// A weight must not stand for a whole rest if the cache was still filling, or if it may be why the process grows.
    pub fn weigh_if_due(&self, resident: u64) -> Option<CacheWeight> {
        let now = {
            let Surveyed { objects, longest_backlog, version, .. } = &*self.surveyed.lock();
            Weighed { objects: *objects, longest_backlog: *longest_backlog, version: version.clone(), resident }
        };
        let is_outdated = self.weighed.lock().as_ref().is_some_and(|then| {
            let may_be_the_growth = now.version != then.version && resident >= then.resident + GROWTH;
            let has_a_new_backlog = now.longest_backlog > 2 * then.longest_backlog + SHORT_BACKLOG;
            now.objects.abs_diff(then.objects) > then.objects / 4
                || ((may_be_the_growth || has_a_new_backlog) && self.reweighing.is_due())
        });
        (self.weighing.is_due() || is_outdated).then_some(())?;
        let (reader, ask) = (&*self.objects.reader, || self.objects.ask(|informer| Question::Weight { informer }));
        let weight: CacheWeight = self.weighing.run(reader, || self.reweighing.run(reader, ask)).ok()?;
        *self.weighed.lock() = Some(Weighed { objects: weight.objects, ..now });
        Some(weight)
    }

    /// Reads the keys and the buckets for the recorder, if the cache has changed.
    fn record_if_due(&self) {
        let (state, indexes) = {
            let surveyed = self.surveyed.lock();
            (Some((surveyed.version.clone(), surveyed.objects)), surveyed.own_indexes.clone())
        };
        let is_small_enough = state.as_ref().is_some_and(|(_, objects)| *objects <= MOST_RECORDED_KEYS);
        if !self.recording.is_due() || *self.recorded.lock() == state {
            return;
        } else if !is_small_enough {
            return self.recorder.iter().for_each(|recorder| recorder.tape().forget(self.name()));
        }
        self.recording.run(&*self.objects.reader, || {
            if self.read_keys().is_ok() {
                *self.recorded.lock() = state;
                indexes.iter().for_each(|index| drop(self.buckets(index)));
            }
        });
    }

    /// The recorder, unless the cache is too large for its keys to be kept.
    fn tape(&self) -> Option<MutexGuard<'_, Tape>> {
        let is_small_enough = self.surveyed.lock().objects <= MOST_RECORDED_KEYS;
        self.recorder.as_ref().filter(|_| is_small_enough).map(FlightRecorder::tape)
    }

    fn read_keys(&self) -> Result<Arc<[CacheEntry]>, ReadError> {
        let entries = self.objects.read_keys()?;
        self.tape().iter_mut().for_each(|tape| tape.keys(self.name(), entries.iter().map(|entry| &entry.key)));
        Ok(entries)
    }

    /// Keeps the recording and the added indexes current, and drops what nobody looks at.
    pub fn keep_up(&self) {
        self.record_if_due();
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
            None => Ok(self.listing.run(&*self.objects.reader, || self.read_keys())?),
        }
    }

    fn catch_up(&self, goes_on: impl Fn(f64) -> bool) -> Result<(), InspectError> {
        match &self.recorder {
            Some(_) => Ok(self.mirror.catch_up(&self.objects, &self.read_keys()?, goes_on)?),
            None if self.has_its_objects() => Ok(()),
            None => Err(NotFound.error("That needs every object, but a recording has only a few.")),
        }
    }

    /// In the past, it has them only if they were copied while the program ran.
    fn has_its_objects(&self) -> bool {
        self.recorder.is_some() || self.mirror.is_whole()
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

    /// The recorder keeps what this gives.
    pub fn json(&self, key: &str) -> Result<String, InspectError> {
        let read = || -> Result<Option<String>, InspectError> {
            let object = self.objects.read(&[(key.into(), None)]).next().transpose()?;
            let Some(CachedObject::Json(_, json)) = object else { return Ok(None) };
            let sight = || Sight::Object { informer: self.name().to_owned(), key: key.into(), json: json.clone() };
            self.recorder.iter().for_each(|recorder| recorder.tape().sight(sight()));
            Ok(Some(json))
        };
        let copied = || self.mirror.store.get(key).filter(|_| self.recorder.is_none()).map(|object| object.json());
        if let Some(json) = read()?.or_else(copied) {
            return Ok(json);
        }
        // The key may be newer than the last reading of the keys.
        let why = match (self.read_keys()?.iter().any(|entry| *entry.key == *key), &self.recorder) {
            (true, Some(_)) => "cannot be read",
            (true, None) => {
                "was in the cache, but its body is not kept: it had not been opened, and no finding named it"
            }
            (false, _) => "is not in the cache",
        };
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
            List::Memory => {
                self.catch_up(|done| {
                    work.show_if_due(done, || Items::Rows(Vec::new()));
                    is_wanted(done)
                })?;
                return Ok(Items::Rows(self.memory_rows()));
            }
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
                    let note = format!(
                        "{} could not be searched: deleted meanwhile, or changing too quickly",
                        plural(unread, "object")
                    );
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
        let needs_objects = query.sort.is_some() || query.filter.starts_with("-l");
        if !needs_objects && (search.is_empty() || !(self.has_its_objects() || search.excludes())) {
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
        let sizes = || all.iter().map(|bucket| (bucket.value.clone(), bucket.size)).collect();
        self.tape().iter_mut().for_each(|tape| tape.buckets(self.name(), index, &sizes()));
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
        // The keys themselves tell what is in a namespace.
        if let Some(mut tape) = self.tape().filter(|_| index != "namespace" && !self.is_added(index)) {
            let [informer, index, value] = [self.name(), index, value].map(str::to_owned);
            tape.sight(Sight::Bucket { informer, index, value, keys: keys.clone() });
        }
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
