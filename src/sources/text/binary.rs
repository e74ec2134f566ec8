//! A goroutine profile in pprof's binary form.

use std::collections::HashMap;

use prost::Message;

use super::profile::{Profile, Stack};
use crate::sources::pprof::{File, Function, Line, Location};
use kinformer_go_informers::Call;

/// More than any Go runtime records of one stack.
const MOST_CALLS: usize = 1024;
const LONGEST_NAME: usize = 1024;

/// None if the bytes are no profile at all.
pub(super) fn parse(bytes: &[u8]) -> Option<Result<Profile, String>> {
    let file = File::decode(bytes).ok()?;
    let text = |at: u64| file.strings.get(at as usize).map(|text| &text[..text.floor_char_boundary(LONGEST_NAME)]);
    let kind = text(file.kinds.first()?.name)?;
    if kind != "goroutine" {
        return Some(Err(format!("it is a profile of {kind}; save /debug/pprof/goroutine")));
    }
    let functions: HashMap<u64, &Function> = file.functions.iter().map(|function| (function.id, function)).collect();
    let locations: HashMap<u64, &Location> = file.locations.iter().map(|location| (location.id, location)).collect();
    let call = |line: &Line| {
        let function = functions.get(&line.function)?;
        Some(Call {
            function: without_type_arguments(text(function.name)?),
            file: text(function.file)?.to_owned(),
            line: line.line,
        })
    };
    let mut profile = Profile::default();
    for sample in &file.samples {
        let lines = sample.locations.iter().filter_map(|id| locations.get(id)).flat_map(|location| &location.lines);
        let mut calls: Vec<Call> = lines.take(MOST_CALLS).filter_map(call).collect();
        let is_parked = calls.first().is_some_and(|call| call.function == "runtime.gopark");
        // The text form leaves these out.
        calls.drain(..calls.iter().take_while(|call| call.function.starts_with("runtime.")).count());
        let count = sample.values.first().map_or(1, |count| *count as usize);
        let stack = Stack { count, is_parked, calls, ..Stack::default() };
        profile.add(&Stack { is_cut: super::is_at_the_depth_limit(&stack), ..stack });
    }
    Some(if functions.is_empty() { Err("its profile has no function names".to_owned()) } else { Ok(profile) })
}

/// As a dump prints the name.
fn without_type_arguments(name: &str) -> String {
    match name.find('[').zip(name.rfind(']')).filter(|(open, close)| open < close) {
        Some((open, close)) => format!("{}[...]{}", &name[..open], &name[close + 1..]),
        None => name.to_owned(),
    }
}
