//! Rates and ages for a line of things that wait, which client-go neither counts nor dates.
//!
//! The reader says how many have stayed since the last survey. The others in line have arrived since, and the
//! difference in length says how many have left.

use std::collections::VecDeque;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::rate::UnevenRate;
use crate::support::meter::Flow;
use kinformer_go_informers::survey::WaitingLine;

const MOST_GROUPS: usize = 2048;

/// When those in a line were first seen.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Ages {
    /// A time and a number, from the front of the line.
    groups: VecDeque<(Duration, usize)>,
    /// How many at the front were there before it was first looked at.
    undated: usize,
}

impl Ages {
    /// When the one at this position was first seen, and whether it may have waited for long before that.
    pub fn of(&self, position: usize) -> Option<(Duration, bool)> {
        let mut end = 0;
        let (seen, _) = self.groups.iter().find(|(_, count)| {
            end += count;
            position < end
        })?;
        Some((*seen, position < self.undated))
    }

    fn advance(&mut self, now: Duration, arrived: usize, mut left: usize) {
        self.groups.extend((arrived > 0).then_some((now, arrived)));
        self.undated = self.undated.saturating_sub(left);
        while let Some((_, count)) = self.groups.front_mut().filter(|_| left > 0) {
            let taken = left.min(*count);
            *count -= taken;
            left -= taken;
            self.groups.pop_front_if(|(_, count)| *count == 0);
        }
        // Behind a handler that is stuck for hours, neighbours share a time: the earlier, so that the oldest stays right.
        if self.groups.len() > MOST_GROUPS {
            let pairs = self.groups.make_contiguous().chunks(2);
            self.groups = pairs.map(|pair| (pair[0].0, pair.iter().map(|(_, count)| count).sum())).collect();
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Trail {
    earlier_length: Option<usize>,
    /// In and out, for as long as they have been known without a gap.
    rates: Option<[UnevenRate; 2]>,
    pub ages: Ages,
    /// Whether it is known that none left between the last two looks.
    pub stood_still: bool,
}

impl Trail {
    pub fn look(&mut self, now: Duration, line: WaitingLine) {
        let length = line.length;
        let Some(earlier_length) = self.earlier_length.replace(length) else {
            self.ages.advance(now, length, 0);
            self.ages.undated = length;
            return;
        };
        let stayed = line.stayed.filter(|stayed| *stayed <= length.min(earlier_length));
        let arrived = length - stayed.unwrap_or(0);
        let left = earlier_length - stayed.unwrap_or(0);
        self.ages.advance(now, arrived, left);
        self.stood_still = stayed.is_some() && left == 0;
        match (&mut self.rates, stayed) {
            (rates, None) => *rates = None,
            (Some([coming, going]), _) => {
                coming.add(now, arrived as u64);
                going.add(now, left as u64);
            }
            (rates, _) => *rates = Some([UnevenRate::new(now, 0), UnevenRate::new(now, 0)]),
        }
    }

    /// In and out. Their totals are unknown, since the program has run for longer than we have looked.
    pub fn flows(&mut self, now: Duration) -> [Flow; 2] {
        let flow = |rate: &mut UnevenRate| Flow { total: None, ..rate.flow(now) };
        self.rates.as_mut().map(|rates| rates.each_mut().map(flow)).unwrap_or_default()
    }

    pub fn oldest(&self, now: Duration) -> Option<Duration> {
        self.ages.of(0).map(|(seen, _)| now.saturating_sub(seen))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn look(trail: &mut Trail, second: u64, length: usize, stayed: Option<usize>) -> [Option<f64>; 2] {
        let now = Duration::from_secs(second);
        trail.look(now, WaitingLine { length, stayed });
        trail.flows(now).map(|flow| flow.per_second)
    }

    #[test]
    fn rates_are_known_while_the_last_one_is_still_in_line() {
        let mut trail = Trail::default();
        let rates: Vec<_> =
            (0..6).map(|second| look(&mut trail, second as u64, 10 + 6 * second, Some(6 * second))).collect();
        assert_eq!((rates[1], rates[5]), ([None, None], [Some(10.0), Some(4.0)]));
        assert_eq!(trail.ages.of(0), Some((Duration::from_secs(2), false)));
        assert_eq!(look(&mut trail, 6, 3, None), [None, None]);
        assert_eq!(trail.oldest(Duration::from_secs(6)), Some(Duration::ZERO));
    }
}
