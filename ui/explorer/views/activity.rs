//! The Activity view: which keys and fields change, and who writes them.

use kinformer::inspect::{Capability, InformerSnapshot, List, Stage};
use ratatui::layout::Constraint::{Fill, Length, Percentage};
use ratatui::layout::Rect;

use crate::explorer::draw::canvas::{Canvas, columns, facts, rows, spans};
use crate::explorer::draw::sidebar::title;
use crate::explorer::state::App;
use crate::explorer::state::view::KeyContext::OwnView;
use crate::explorer::state::view::{Explanation, Rows, Table, View, bind};
use crate::explorer::update::actions::{self};
use crate::explorer::update::keys::has_informer;
use crate::term::phrases;
use crate::term::text::percent;
use crate::term::theme::Role;

pub static VIEW: View = View {
    keys: &[bind(OwnView, "H", "history", "Show the selected key's recent changes", |app, _| {
        actions::show_history(app)
    })
    .hinted_if(has_informer)],
    stages: &[Stage::Server],
    ..View::new(
        "Activity",
        "Which objects and fields change most, and who writes them",
        &[&HOT_KEYS, &PATHS, &MANAGERS],
    )
};

static HOT_KEYS: Table = Table {
    follows: true,
    open: Some(actions::show_history),
    ..Table::new("hot keys", Rows::List(|_| Some(List::HotKeys)), explain)
};
static PATHS: Table = Table { follows: true, ..Table::new("paths", Rows::List(|_| Some(List::ChangedPaths)), explain) };
static MANAGERS: Table =
    Table { follows: true, ..Table::new("managers", Rows::List(|_| Some(List::Managers)), explain) };

fn explain(_: &App) -> Explanation {
    Explanation {
        title: "Activity",
        what: "Who changes what, over the last minute. Paths and writers come from comparing a sample of the \
            updates. The budget is the longest that a handler may take and still keep up.",
        now: None,
        in_go: "GenerationChangedPredicate drops what is not spec",
    }
}

pub fn draw(canvas: &mut Canvas<'_>, area: Rect) {
    canvas.of_selected_type(area, 0, activity);
}

fn activity(canvas: &mut Canvas<'_>, area: Rect, informer: &InformerSnapshot) {
    const QUIET: &str = "No update in the last minute.";
    let Some(updates) = &informer.updates else {
        let why = if canvas.app.has(Capability::Events) {
            "This type is not being watched in the cluster. If --cluster covers it, Findings (8) says why.".to_owned()
        } else {
            canvas.app.snapshot.capabilities.gaps(Capability::Events).join(" ")
        };
        return canvas.nothing_to_show(area, &format!("Unknown. {why}"));
    };
    let mix = phrases::mix(informer);
    let room = area.width.saturating_sub(4);
    let budget =
        informer.budget.map_or_else(|| "no limit, as there were no events".to_owned(), |budget| budget.to_string());
    let lines = [
        facts("updates", Role::Text, if mix.is_empty() { "none" } else { &mix }, room),
        facts("budget", Role::Text, &budget, room),
    ]
    .concat();
    let [summary, keys, bottom] = rows(area, [Length(lines.len() as u16 + 2), Fill(1), Percentage(36)]);
    let span = if informer.sees_cluster { "the cluster's last minute" } else { "the last minute" };
    let inner = canvas.frame(summary, title(informer, "why so many events?"), spans![Muted: span], false);
    canvas.lines(inner, lines);
    canvas.table(keys, &HOT_KEYS, spans![Strong: "Hot keys"], QUIET);
    let sampled = Some(updates.sampled).filter(|share| *share < 1.0);
    let sampled = sampled.map(|share| format!(" · {} sampled", percent(share))).unwrap_or_default();
    let [paths, managers] = columns(bottom, [Fill(6), Fill(5)]);
    canvas.table(paths, &PATHS, spans![Strong: "Changed paths", Muted: sampled], QUIET);
    canvas.table(managers, &MANAGERS, spans![Strong: "Written by", Muted: sampled], QUIET);
}
