//! The limits on the replies of an agent or a recording. The agent runs beside a program that may be broken or hostile,
//! and may be so itself.

use std::io;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use kinformer_agent::wire;
use kinformer_go_informers::answers::{CacheWeight, Slice};
use kinformer_go_informers::survey::Survey;
use kinformer_go_informers::{Answer, Question, Reply};

/// Of the JSON of a reply that lists a whole cache, and of any other.
const LARGEST_LIST: usize = 256 << 20;
const LARGEST: usize = 32 << 20;
/// No map or slice that the reader follows is longer.
const MOST_THINGS: usize = 1 << 26;
const MOST_TAKES: usize = 1000;
const MOST_FRAMES: usize = 256;
const LARGEST_SUM: u64 = 1 << 48;
/// As Go's `time.Duration`.
const LONGEST: Duration = Duration::from_nanos(i64::MAX as u64);

pub(crate) fn decode(question: &Question, body: &[u8]) -> io::Result<Reply> {
    use Question::{Bucket, Buckets, Keys, Versions};
    let lists_a_cache = matches!(question, Keys { .. } | Versions { .. } | Buckets { .. } | Bucket { .. });
    let reply: Reply = wire::decode(body, if lists_a_cache { LARGEST_LIST } else { LARGEST })?;
    if is_possible(&reply) { Ok(reply) } else { Err(io::Error::other("it has an impossible number")) }
}

/// Whether sums, rates and dates can be made of its numbers.
pub(crate) fn is_possible(reply: &Reply) -> bool {
    is_a_date(reply.at.date)
        && match &reply.answer {
            Ok(Answer::Survey(survey)) => is_possible_survey(survey),
            Ok(Answer::Weight(weight)) => is_possible_weight(weight),
            Ok(Answer::Buckets(buckets)) => buckets.iter().all(|bucket| bucket.size <= MOST_THINGS),
            Ok(Answer::Items(Slice { total, start, .. }) | Answer::Workqueue(Slice { total, start, .. })) => {
                start <= total && *total <= MOST_THINGS
            }
            Ok(Answer::Keys(_) | Answer::Objects(_) | Answer::Versions(_) | Answer::Bucket(_)) | Err(_) => true,
        }
}

pub(crate) fn is_possible_weight(weight: &CacheWeight) -> bool {
    weight.coverage.values().all(|share| (0.0..=1.0).contains(share))
        && weight.smallest_hashes.len() <= MOST_FRAMES
        && weight.objects <= MOST_THINGS
        && weight.heap_bytes <= LARGEST_SUM
        && weight.index_bytes <= weight.heap_bytes
        && weight.bytes_per_notification <= Some(LARGEST_SUM)
}

fn is_a_date(date: SystemTime) -> bool {
    date.duration_since(UNIX_EPOCH).is_ok_and(|since| since <= LONGEST)
}

fn is_possible_survey(survey: &Survey) -> bool {
    let mut counts = vec![survey.unreadable, survey.goroutines, survey.rate_limited];
    let mut sums = Vec::from_iter(survey.program.resident_bytes);
    let mut periods = Vec::from_iter(survey.program.cpu_limit.map(|limit| limit.throttled));
    periods.push(survey.length);
    periods.extend(survey.sync_waits.iter().map(|wait| wait.length));
    counts.extend(survey.unread_parts.iter().map(|(_, number)| number));
    let mut dates = Vec::from_iter(survey.workqueues.iter().flat_map(|queue| &queue.takes).map(|take| take.at));
    if let Some(memory) = &survey.memory {
        let collections = memory.heap.iter().flat_map(|heap| [heap.last, heap.before_the_last]).flatten();
        dates.extend(collections.clone().map(|collection| collection.ended));
        sums.extend(collections.map(|collection| collection.live).chain([memory.anonymous, memory.stacks]));
        sums.extend(memory.heap.map(|heap| heap.allocated));
        sums.extend(memory.limit.iter().flat_map(|limit| [limit.bytes, limit.used]));
        counts.extend(memory.starters.iter().map(|(_, number)| number));
    }
    for informer in &survey.informers {
        counts.extend([informer.deltas, informer.objects, informer.queue.length, informer.more_listeners]);
        counts.extend(informer.indexes.iter().map(|(_, buckets)| buckets));
        for listener in &informer.listeners {
            counts.extend(listener.backlog.map(|line| line.length));
            sums.extend(listener.unfinished_initial.map(|adds| adds as u64));
            periods.extend(listener.resync_period);
        }
    }
    for queue in &survey.workqueues {
        let lowest = queue.lowest.map(|lowest| lowest.keys);
        counts.extend([queue.found_workers, queue.idle_workers]);
        counts.extend([queue.waiting, queue.delayed, queue.in_work, queue.workers, lowest].into_iter().flatten());
        sums.extend(
            [queue.adds, queue.done, queue.failures.as_ref().map(|failures| failures.sum)].into_iter().flatten(),
        );
    }
    counts.iter().all(|count| *count <= MOST_THINGS + 1)
        && sums.iter().all(|sum| *sum <= LARGEST_SUM)
        && periods.iter().all(|period| *period <= LONGEST)
        && dates.into_iter().all(is_a_date)
        && survey.workqueues.iter().all(|queue| queue.takes.len() <= MOST_TAKES)
        && survey
            .samples
            .iter()
            .flat_map(|(_, samples)| &samples.busy)
            .all(|(stack, _)| stack.addresses.len() <= MOST_FRAMES)
        && survey.code.iter().all(|(_, calls)| calls.len() <= MOST_FRAMES)
}
