//! Following a line of things that wait, from survey to survey.
//!
//! The last in line is remembered by its address. Those behind it at the next survey have arrived since.

use crate::survey::WaitingLine;

const MOST_SEARCHED: usize = 200_000;

/// A line's length at the last survey, and the address of its last item.
#[derive(Clone, Copy, Default)]
pub(crate) struct LineEnd(Option<(usize, Option<u64>)>);

impl LineEnd {
    /// `is_quiet` says that nothing can have arrived since the last survey.
    pub fn follow(&mut self, length: usize, is_quiet: bool, address: impl Fn(usize) -> Option<u64>) -> WaitingLine {
        let last = length.checked_sub(1).and_then(&address);
        let stayed = self.0.replace((length, last)).and_then(|(earlier_length, earlier_last)| {
            let mut may_have_stayed = (0..length.min(earlier_length)).rev().take(MOST_SEARCHED);
            let position = earlier_last.and_then(|last| may_have_stayed.find(|at| address(*at) == Some(last)));
            position.map(|position| position + 1).or((is_quiet && length == 0).then_some(0))
        });
        WaitingLine { length, stayed }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn those_that_stayed_are_known_while_the_last_one_is_still_in_line() {
        let mut end = LineEnd::default();
        let mut stayed = |line: std::ops::Range<u64>, is_quiet| {
            end.follow(line.clone().count(), is_quiet, |at| Some(line.start + at as u64)).stayed
        };
        let all = [
            stayed(0..10, false),
            stayed(4..20, false),
            stayed(30..33, false),
            stayed(0..0, false),
            stayed(0..0, true),
        ];
        assert_eq!(all, [None, Some(6), None, None, Some(0)]);
    }
}
