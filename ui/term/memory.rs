//! A Go program's memory over time, as lines of text for the explorer, a dump and a report.

use std::time::Duration;

use kinformer::inspect::{MemoryPart, MemoryPoint, Snapshot};

use super::text::{self, bytes, percent, sparkline, time};

/// The room that the columns before the chart take.
const COLUMNS: usize = 38;

/// None if the source is no Go program whose memory is read.
pub fn account(snapshot: &Snapshot, room: usize) -> Option<Vec<String>> {
    let memory = snapshot.process.as_ref()?.memory.as_ref()?;
    // Every row covers the same time, so that the changes add up.
    let history = &memory.history[memory.history.iter().position(|point| point.weights.is_some()).unwrap_or(0)..];
    let (first, now) = (history.first()?, history.last()?);
    let limit = match memory.limit {
        Some(limit) => format!("{} of its limit of {}", percent(now.resident as f64 / limit as f64), bytes(limit)),
        None => "and no limit was found".to_owned(),
    };
    let live = memory.live_heap.map(|live| format!(" The last garbage collection found {} in use.", bytes(live)));
    let mut lines =
        text::wrap(&format!("{} are resident, {limit}.{}", bytes(now.resident), live.unwrap_or_default()), room);

    let peak = history.iter().map(|point| point.resident).max()?;
    // Far below the limit, every line would be flat.
    let top = memory.limit.filter(|limit| (peak..=4 * peak).contains(limit)).unwrap_or(peak);
    let span = now.at.saturating_sub(first.at);
    lines.push(format!(
        "{:16} {:>9} {:>10}  THE LAST {}, UP TO {}",
        "",
        "NOW",
        "CHANGE",
        time(Duration::from_secs(span.as_secs().max(1))),
        bytes(top)
    ));
    let row = |name: &str, figure: &dyn Fn(&MemoryPoint) -> Option<u64>| {
        let Some((size, earlier)) = figure(now).zip(history.iter().find_map(figure)) else {
            return format!("{name:16} {:>9} {:>10}", "?", "?");
        };
        let change = format!("{}{}", if size < earlier { "-" } else { "+" }, bytes(size.abs_diff(earlier)));
        let cells = room.saturating_sub(COLUMNS + 1).clamp(1, 80);
        let at_cell = |cell: usize| {
            let at = first.at + span.mul_f64((cell + 1) as f64 / cells as f64);
            history.iter().rfind(|point| point.at <= at).and_then(figure)
        };
        // A part that is a hundredth of the top is drawn as nothing. The top itself is only there to set the scale.
        let heights: Vec<u64> =
            (0..cells).map(|cell| at_cell(cell).unwrap_or(0).min(top) / (top / 100).max(1)).chain([100]).collect();
        let bars = sparkline(&heights, cells + 1);
        let chart: String = bars.chars().zip(0..cells).map(|(bar, cell)| at_cell(cell).map_or(' ', |_| bar)).collect();
        format!("{name:16} {:>9} {change:>10}  {chart}", bytes(size))
    };
    lines.push(row("resident", &|point| Some(point.resident)));
    let parts = MemoryPart::WEIGHED.into_iter().chain([MemoryPart::Rest]);
    lines.extend(parts.map(|part| row(part.name(), &|point| point.of(part))));

    let finding = snapshot.findings.iter().find(|finding| finding.id == "memory-growing");
    let verdict = match finding {
        Some(finding) => finding.message.clone(),
        None if now.weights.is_none() && memory.weighed < 1.0 => format!("Weighing the caches: {} done.", percent(memory.weighed)),
        None => "No steady growth was found. The parts are estimates. The rest is the program's own data, garbage, free pages and its code.".to_owned(),
    };
    lines.extend(text::wrap(&verdict, room));
    Some(lines)
}
