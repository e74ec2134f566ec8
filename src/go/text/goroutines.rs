//! Finding the listeners in a goroutine profile (`debug=1`) or a dump (`debug=2`, SIGQUIT).

use std::collections::HashMap;

use crate::go::stacks::{Wait, is_closure, is_own};

const MOST_FRAMES: usize = 200;

#[derive(Default)]
struct Stack<'a> {
    count: usize,
    /// In a dump, such as `chan receive, 5 minutes`. In a profile, the innermost address.
    state: &'a str,
    /// Innermost first: the function, and its file and line.
    frames: Vec<(&'a str, &'a str)>,
}

/// A listener that is in its handler.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Busy {
    pub function: String,
    pub waits_on: Option<Wait>,
    /// For how long, which only a dump tells.
    pub minutes: Option<u64>,
    pub stack: Vec<String>,
}

pub(super) struct Profile {
    pub listeners: usize,
    pub busy: Vec<Busy>,
}

/// A line without the timestamp that `kubectl logs --timestamps` puts before it.
fn unstamped(line: &str) -> &str {
    let stamped = line
        .split_once(' ')
        .filter(|(stamp, _)| stamp.len() >= 20 && stamp.as_bytes()[10] == b'T' && stamp.starts_with("20"));
    stamped.map_or(line, |(_, rest)| rest).trim()
}

fn stacks(text: &str) -> Vec<Stack<'_>> {
    let mut all = Vec::<Stack<'_>>::new();
    let mut function = None;
    for line in text.lines().map(unstamped).take(5_000_000) {
        let words: Vec<&str> = line.split_whitespace().take(4).collect();
        let frame = match words[..] {
            [count, "@", first, ..] if count.parse::<usize>().is_ok() => {
                all.push(Stack { count: count.parse().unwrap_or(1), state: first, frames: Vec::new() });
                None
            }
            ["goroutine", _, ..] if line.ends_with("]:") => {
                all.push(Stack {
                    count: 1,
                    state: line.split_once('[').map_or("", |(_, state)| state),
                    frames: Vec::new(),
                });
                None
            }
            ["#", address, name, file] if address.starts_with("0x") => {
                Some((name.rsplit_once('+').map_or(name, |(name, _)| name), file))
            }
            [file, ..] if file.contains(".go:") || file.contains(".s:") => {
                function.take().map(|function| (function, file))
            }
            _ => {
                function = line.rsplit_once('(').filter(|_| line.ends_with(')')).map(|(name, _)| name);
                None
            }
        };
        all.last_mut()
            .filter(|stack| stack.frames.len() < MOST_FRAMES)
            .into_iter()
            .for_each(|stack| stack.frames.extend(frame));
    }
    all
}

impl Profile {
    pub fn parse(text: &str) -> Result<Self, String> {
        let all = stacks(text);
        if all.iter().all(|stack| stack.frames.is_empty()) {
            return Err("its answer is no goroutine profile".to_owned());
        }
        // A profile leaves out the runtime's frames. Most goroutines are parked, so the commonest address means that.
        let mut addresses = HashMap::<&str, usize>::new();
        all.iter()
            .filter(|stack| stack.state.starts_with("0x"))
            .for_each(|stack| *addresses.entry(stack.state).or_default() += 1);
        let parked = addresses.into_iter().max_by_key(|(_, count)| *count).map(|(address, _)| address);
        let mut profile = Self { listeners: 0, busy: Vec::new() };
        for stack in &all {
            let Some(run) = stack.frames.iter().rposition(|(name, _)| name.contains("(*processorListener).run")) else {
                continue;
            };
            profile.listeners = profile.listeners.saturating_add(stack.count);
            profile.busy.extend(busy(stack, &stack.frames[..run], parked == Some(stack.state)));
        }
        Ok(profile)
    }
}

fn busy(stack: &Stack<'_>, frames: &[(&str, &str)], is_parked: bool) -> Option<Busy> {
    let entry = frames
        .iter()
        .rposition(|(name, _)| [".OnAdd", ".OnUpdate", ".OnDelete"].iter().any(|end| name.ends_with(end)))?;
    // A closure often only passes the event on, so a function with a name says more.
    let outermost = |fits: &dyn Fn(&str) -> bool| frames[..=entry].iter().rposition(|(name, _)| fits(name));
    let own = outermost(&is_own);
    let named = own.and_then(|at| at.checked_sub(1).filter(|next| is_closure(frames[at].0) && is_own(frames[*next].0)));
    let handler = named.or(own).unwrap_or(entry.saturating_sub(1));
    let inner = frames[..handler].iter().map(|(name, _)| *name).filter(|name| !is_own(name));
    let clues: Vec<&str> = inner.chain([stack.state]).collect();
    let waits_on = Wait::among(&clues);
    let minutes = stack.state.split(", ").find_map(|part| part.split_once(" minute")?.0.parse().ok());
    let shown =
        frames[..=entry].iter().map(|(name, file)| format!("{name}  {}", file.rsplit('/').next().unwrap_or(file)));
    Some(Busy {
        function: frames[handler].0.trim_end_matches("-fm").to_owned(),
        waits_on: waits_on.or(is_parked.then_some(Wait::Channel)),
        minutes,
        stack: shown.collect(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As up to client-go 0.32, where an idle listener has a `run.func1` frame too; from SIGQUIT, through a log.
    #[test]
    fn an_old_dump_in_a_log() {
        let run = "k8s.io/client-go/tools/cache.(*processorListener).run";
        let frames = |state: &str, names: &[&str]| {
            let frames: String =
                names.iter().map(|name| format!("{name}(0x1, {{0x2, 0x3}})\n\t/src/a.go:7 +0x1d\n")).collect();
            format!("goroutine 9 gp=0xc0 m=nil [{state}]:\n{frames}created by x in goroutine 1\n\t/src/b.go:1\n\n")
        };
        let inner = format!("{run}.func1");
        let handler = "shop/pkg.(*Audit[...]).OnUpdate";
        let text = frames("chan receive", &[&inner, run])
            + &frames("chan send, 12 minutes", &["shop/pkg.write", handler, &inner, run]);
        let log: String = text.lines().map(|line| format!("2026-01-01T00:00:00.0Z {line}\r\n")).collect();
        let profile = Profile::parse(&log).unwrap();
        let busy: Vec<_> = profile.busy.iter().map(|one| (&*one.function, one.waits_on, one.minutes)).collect();
        assert_eq!((profile.listeners, busy), (2, vec![(handler, Some(Wait::Channel), Some(12))]));
    }
}
