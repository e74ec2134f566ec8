//! Playing a program's chunks up to a moment.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use kinformer_go_informers::survey::{KeyState, Survey};
use kinformer_go_informers::{Answer, Reply, Timestamp};
use parking_lot::Mutex;

use crate::inspect::api::InspectErrorKind::{NotFound, Other};
use crate::inspect::api::{InspectError, Snapshot};
use crate::record::format::RecordLine;
use crate::sources::flight::Follower;
use crate::sources::flight::contents::Contents;
use crate::sources::flight::entry::{ANSWERS, CHECKPOINTS, Checkpoint, Entry, RELEASE, SurveyEntry, survey_in};
use crate::sources::flight::log::{Chunk, ChunkReader, Log, Place};
use crate::sources::go::Tracker;
use crate::sources::pod::bounds;

/// What the entries up to a moment add up to.
#[derive(Default)]
pub(super) struct State {
    pub tracker: Tracker,
    pub contents: Contents,
    /// The last one. Of a Go program, with the time of its reply.
    pub snapshot: Option<(Arc<Snapshot>, Option<Timestamp>)>,
    last_survey: Option<Survey>,
    /// Whether the tracker has seen no survey yet, so that it needs what the chunk's beginning restates.
    is_fresh: bool,
    restated_keys: BTreeMap<String, Vec<KeyState>>,
    restated_weights: Vec<Entry>,
}

/// It stays where it was last taken, so that going on from there costs little.
pub(super) struct Player {
    pub state: State,
    /// The start of the chunk that it is in.
    chunk: Duration,
    reader: ChunkReader,
    next: Option<RecordLine<Entry>>,
    /// Every line up to this time has been played.
    position: Duration,
    /// The size of the chunk when it was opened, if it is in memory. It may have grown since.
    opened_bytes: usize,
}

/// What a player needs of a chunk.
struct Stop {
    start: Duration,
    place: Place,
    checkpoint: Option<Arc<[u8]>>,
}

impl Player {
    /// `earlier` is used if it is on the way.
    pub fn at(log: &Mutex<Log>, moment: Duration, earlier: Option<Self>) -> Result<Self, InspectError> {
        let stop = |chunk: &Chunk| Stop {
            start: chunk.start,
            place: chunk.place.clone(),
            checkpoint: chunk.checkpoint.clone(),
        };
        let stops: Vec<Stop> = log.lock().chunks.iter().take_while(|chunk| chunk.start <= moment).map(stop).collect();
        let is_in = |player: &Self, stop: &Stop| {
            (player.chunk, player.opened_bytes) == (stop.start, stop.place.bytes_in_memory().len())
                && player.position <= moment
        };
        // Back to the last chunk that can be played without those before it.
        let mut earlier = earlier;
        let mut first = stops.len().checked_sub(1).ok_or_else(|| NotFound.error("that moment is not kept"))?;
        let mut player = loop {
            if let Some(player) = earlier.take_if(|player| is_in(player, &stops[first])) {
                break player;
            }
            // Opening a chunk of a file moves the position of the earlier player's reader.
            earlier = None;
            match stops[first].tracker()? {
                Some(tracker) => break Self::open(&stops[first], State { tracker, ..State::default() })?,
                None if first == 0 => break Self::open(&stops[0], State { is_fresh: true, ..State::default() })?,
                None => first -= 1,
            }
        };
        for stop in &stops[first + 1..] {
            player.play_to(Duration::MAX)?;
            let saved =
                serde_json::to_vec(&player.state.tracker).ok().and_then(|json| zstd::bulk::compress(&json, 1).ok());
            let mut log = log.lock();
            log.chunks
                .iter_mut()
                .filter(|chunk| chunk.start == stop.start)
                .for_each(|chunk| chunk.checkpoint = saved.clone().map(Arc::from));
            drop(log);
            player = Self::open(stop, State { tracker: player.state.tracker, ..State::default() })?;
        }
        player.play_to(moment)?;
        Ok(player)
    }

    fn open(stop: &Stop, state: State) -> Result<Self, InspectError> {
        let mut reader = stop.place.open().map_err(|error| Other.wrap(error))?;
        let next = reader.next(|stream| stream == ANSWERS);
        Ok(Self {
            state,
            chunk: stop.start,
            reader,
            next,
            position: stop.start,
            opened_bytes: stop.place.bytes_in_memory().len(),
        })
    }

    fn play_to(&mut self, moment: Duration) -> Result<(), InspectError> {
        while let Some(line) = self.next.take_if(|line| line.at <= moment) {
            self.state.apply(line.record).ok_or_else(damaged)?;
            self.next = self.reader.next(|stream| stream == ANSWERS);
        }
        self.position = moment;
        if self.next.is_none() && self.reader.has_met_nonsense { Err(damaged()) } else { Ok(()) }
    }
}

fn damaged() -> InspectError {
    Other.error("the recording is damaged before that moment: one of its records is invalid")
}

impl Stop {
    /// The tracker as it was at the chunk's start, if this release can know that without playing earlier chunks.
    fn tracker(&self) -> Result<Option<Tracker>, InspectError> {
        if let Some(saved) = &self.checkpoint {
            return Ok(zstd::decode_all(&**saved).ok().and_then(|json| serde_json::from_slice(&json).ok()));
        }
        let mut reader = self.place.open().map_err(|error| Other.wrap(error))?;
        // It is the second line, if there is one.
        let line = reader
            .next::<serde_json::Value>(|_| true)
            .and_then(|_| reader.next::<Box<serde_json::value::RawValue>>(|_| true));
        let checkpoint = line
            .filter(|line| line.stream == CHECKPOINTS)
            .and_then(|line| serde_json::from_str(line.record.get()).ok());
        let own = checkpoint.filter(|checkpoint: &Checkpoint| checkpoint.release == RELEASE);
        Ok(own.and_then(|checkpoint| serde_json::from_str(checkpoint.tracker.get()).ok()))
    }
}

impl State {
    /// None if the entry cannot be true.
    fn apply(&mut self, entry: Entry) -> Option<()> {
        self.contents.apply(&entry);
        match entry {
            Entry::NewReader => self.tracker = Tracker::default(),
            Entry::Known { code, keys } => {
                self.tracker.take_code(&code);
                self.restated_keys = keys;
            }
            // Before the chunk's first survey, it is one that a tracker which is not fresh has had.
            Entry::Weight { .. } if self.snapshot.is_none() => self.restated_weights.push(entry),
            Entry::Weight { informer, weight } => {
                bounds::is_possible_weight(&weight).then_some(())?;
                self.tracker.take_weight(&informer, weight);
            }
            Entry::Survey(entry) => self.survey(*entry)?,
            Entry::Figures(snapshot) => self.snapshot = Some((snapshot, None)),
            _ => {}
        }
        Some(())
    }

    fn survey(&mut self, entry: SurveyEntry) -> Option<()> {
        let (mut reply, heard): (Reply, _) = entry.into_reply(self.last_survey.as_ref())?;
        (bounds::is_possible(&reply) && self.tracker.can_follow(reply.at)).then_some(())?;
        self.last_survey = survey_in(&reply).cloned();
        let is_fresh = std::mem::take(&mut self.is_fresh);
        if let (Ok(Answer::Survey(survey)), true) = (&mut reply.answer, is_fresh) {
            for queue in &mut survey.workqueues {
                let known = self.restated_keys.remove(&queue.name).unwrap_or_default();
                queue.changed_keys.iter_mut().for_each(|changed| drop(changed.splice(..0, known.clone())));
            }
        }
        let at = reply.at;
        if let Ok(snapshot) = self.tracker.follow(reply, heard, (*self.contents.metrics).clone()) {
            self.contents.keep_to(&snapshot);
            self.snapshot = Some((Arc::new(snapshot), Some(at)));
            std::mem::take(&mut self.restated_weights)
                .into_iter()
                .filter(|_| is_fresh)
                .try_for_each(|weight| self.apply(weight))?;
        }
        Some(())
    }
}
