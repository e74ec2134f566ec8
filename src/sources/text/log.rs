//! Finding goroutine dumps (`debug=2`, SIGQUIT), profiles (`debug=1`) and client-go's traces in any text.

use crate::inspect::api::waits::Crash;
use std::collections::{HashMap, HashSet};

use super::profile::{Profile, Stack};
use super::shapes::{self, Shape};
use super::traces::Traces;
use crate::inspect::api::words::plural;
use kinformer_go_informers::Call;

/// A log's own mark on the empty line between two stacks is one line of other text. More is a break in the dump.
const BREAK: usize = 2;
/// Between the message of a crash and its stack.
const MOST_LINES_OF_A_CRASH: usize = 8;

/// All that a text holds.
#[derive(Default)]
pub(super) struct ParsedText {
    /// Oldest first.
    pub profiles: Vec<Profile>,
    pub traces: Traces,
    pub has_traces: bool,
    pub crash: Option<Crash>,
    pub notes: Vec<String>,
}

/// The dump or the profile that is being read.
#[derive(Default)]
struct Sample {
    profile: Profile,
    ids: HashSet<u64>,
    /// What a profile's heading says.
    total: Option<usize>,
    /// A profile's stacks, each with its innermost address. They are judged together.
    groups: Vec<(String, Stack)>,
    /// Whether it has more than running goroutines, as the trace of a panic has not.
    has_waiting: bool,
}

#[derive(Default)]
struct TextParser {
    log: ParsedText,
    sample: Sample,
    /// The stack of a dump that is being read.
    stack: Option<Stack>,
    /// A function whose place has not come yet.
    function: Option<String>,
    /// The lines of other text since the last one of a stack.
    other_lines: usize,
    cut_stacks: usize,
    /// The functions that are in no goroutine's stack.
    loose_frames: usize,
    lone_traces: Vec<Profile>,
    /// What the runtime has said of a crash, until the first stack after that.
    crash: Option<String>,
}

impl ParsedText {
    /// It adds to `traces`.
    pub fn parse(text: &str, traces: Traces) -> Self {
        let mut parser = TextParser { log: Self { traces, ..Self::default() }, ..TextParser::default() };
        for line in super::lines(text) {
            parser.take_line(&shapes::unescaped(line));
        }
        parser.finish()
    }
}

impl TextParser {
    fn take_line(&mut self, line: &str) {
        let mut is_other = !line.trim().is_empty();
        for shape in line.split('\n').filter_map(shapes::of) {
            self.take(shape);
            self.other_lines = 0;
            is_other = false;
        }
        self.other_lines += usize::from(is_other);
        self.crash.take_if(|_| self.other_lines > MOST_LINES_OF_A_CRASH && self.stack.is_none());
    }

    fn take(&mut self, shape: Shape<'_>) {
        match shape {
            Shape::Goroutine { id, state } => self.begin_stack(id, state),
            Shape::Function(name) if self.stack.is_some() => self.function = Some(name.to_owned()),
            Shape::Function(_) => {
                self.loose_frames += usize::from(self.log.profiles.is_empty() && self.sample.ids.is_empty())
            }
            Shape::Place { file, line } => {
                if let Some((stack, function)) = self.stack.as_mut().zip(self.function.take()) {
                    stack.calls.push(Call { function, file: file.to_owned(), line });
                }
            }
            Shape::Creator => self.end_stack(true),
            Shape::Crash(message) => {
                self.end_sample();
                self.crash.get_or_insert_with(|| message.to_owned());
            }
            Shape::Profile { total } => {
                self.end_sample();
                self.sample.total = Some(total);
            }
            Shape::Group { count, address } => {
                self.sample.groups.push((address.to_owned(), Stack { count, ..Stack::default() }));
            }
            Shape::Frame { function, file, line } => {
                if let Some((_, stack)) = self.sample.groups.last_mut() {
                    stack.calls.push(Call { function: function.to_owned(), file: file.to_owned(), line });
                }
            }
            Shape::Trace { name, fields, millis } => {
                self.log.traces.take(name, fields, millis);
                self.log.has_traces = true;
            }
        }
    }

    fn begin_stack(&mut self, id: u64, state: &str) {
        self.end_stack(false);
        // A dump begins with the goroutine that makes it, or with a thread's own stack, which has the id 0.
        let is_running = id == 0 || state.starts_with("running");
        let follows_a_break = self.other_lines >= BREAK && (is_running || !self.sample.has_waiting);
        if follows_a_break || !self.sample.groups.is_empty() || (id != 0 && self.sample.ids.contains(&id)) {
            self.end_sample();
        }
        self.sample.ids.insert(id);
        self.sample.has_waiting |= !is_running;
        self.stack = (id != 0).then(|| Stack { count: 1, state: state.to_owned(), ..Stack::default() });
    }

    fn end_stack(&mut self, has_a_creator: bool) {
        let Some(mut stack) = self.stack.take() else { return };
        // The first goroutine has no creator.
        let is_the_first =
            stack.calls.iter().any(|call| ["main.main", "runtime.main", "runtime.goexit"].contains(&&*call.function));
        stack.is_cut = !has_a_creator && !is_the_first;
        self.cut_stacks += usize::from(stack.is_cut);
        // A place that is cut off leaves its function.
        stack.calls.extend(self.function.take().map(|function| Call { function, file: "?".to_owned(), line: 0 }));
        // Code that recovers from a panic often logs it in the same form, with a stack that shows the logging.
        let is_recovered = ["logPanic", "debug.Stack"]
            .iter()
            .any(|part| stack.calls.first().is_some_and(|call| call.function.contains(part)));
        if let Some(message) = self.crash.take().filter(|_| !is_recovered) {
            self.log.crash = Some(Crash { message, stack: stack.describe() });
        }
        self.sample.profile.add(&stack);
    }

    fn end_sample(&mut self) {
        self.end_stack(false);
        let Sample { mut profile, total, groups, has_waiting, .. } = std::mem::take(&mut self.sample);
        let is_a_profile = groups.iter().any(|(_, stack)| !stack.calls.is_empty());
        if is_a_profile {
            self.log.notes.extend(add_groups(&mut profile, groups, total));
        }
        if is_a_profile || has_waiting {
            self.log.profiles.push(profile);
        } else if profile.goroutines > 0 {
            self.lone_traces.push(profile);
        }
    }

    fn finish(mut self) -> ParsedText {
        self.end_sample();
        let notes = &mut self.log.notes;
        if !self.lone_traces.is_empty() {
            let traces = plural(self.lone_traces.len(), "trace");
            if self.log.profiles.is_empty() {
                notes.push(format!("There is no whole dump, only {traces} of a running goroutine, as a panic prints. SIGQUIT prints all."));
                self.log.profiles = self.lone_traces;
            } else {
                notes.push(format!(
                    "Beside the dumps, {traces} of a running goroutine, as a panic prints, did not count."
                ));
            }
        }
        if self.loose_frames > 0 && !self.log.profiles.is_empty() {
            notes.push("The first dump's start is cut off, so goroutines may be missing.".to_owned());
        }
        if self.cut_stacks > 0 {
            notes.push(format!(
                "The dump is cut off in {}, so goroutines may be missing.",
                plural(self.cut_stacks, "stack")
            ));
        }
        self.log
    }
}

/// Adds the stacks of a text profile, and says so if some are missing.
fn add_groups(profile: &mut Profile, groups: Vec<(String, Stack)>, total: Option<usize>) -> Option<String> {
    // Most goroutines are parked, so the commonest innermost address means that.
    let mut addresses = HashMap::<&str, usize>::new();
    for (address, _) in &groups {
        *addresses.entry(address).or_default() += 1;
    }
    let parked =
        addresses.into_iter().max_by_key(|(address, count)| (*count, *address)).map(|(address, _)| address.to_owned());
    let found = groups.iter().fold(0, |sum: usize, (_, stack)| sum.saturating_add(stack.count));
    let last = groups.len() - 1;
    for (at, (address, stack)) in groups.into_iter().enumerate() {
        let is_cut = super::is_at_the_depth_limit(&stack) || (at == last && total > Some(found));
        profile.add(&Stack { is_parked: Some(address) == parked, is_cut, ..stack });
    }
    match total {
        Some(total) if total <= found => None,
        Some(total) => Some(format!("The profile is cut off: it has {found} of its {total} goroutines.")),
        None => Some("The profile's start is cut off, so goroutines may be missing.".to_owned()),
    }
}
