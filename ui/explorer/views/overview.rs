//! The Overview: all types ranked, and who writes them.

use kinformer::inspect::{Capability, Cell, InformerSnapshot, List, Tone};
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Rect;

use crate::explorer::draw::canvas::{Canvas, rows, spans};
use crate::explorer::state::effect::Effect;
use crate::explorer::state::pager::{Pager, Syntax};
use crate::explorer::state::sheet::Sheet;
use crate::explorer::state::view::KeyContext::OwnView;
use crate::explorer::state::view::{Effects, Explanation, Press, Rows, Table, View, bind};
use crate::explorer::state::{App, Overlay};
use crate::explorer::update::actions::{self, done};
use crate::session::overview;
use crate::term::text::{count, plural, sparkline};

pub const TITLE: &str = "Overview";

pub static VIEW: View = View {
    keys: &[
        bind(OwnView, "enter", "watch in full", "On a cluster, look at the type, and watch it in full", |app, _| {
            actions::open(app)
        })
        .hinted_if(is_partial),
        bind(OwnView, "s", "rank", "Rank by the next column", |app, _| actions::sort(app, false)),
        bind(OwnView, "f", "", "Name the forbidden types", show_forbidden),
    ],
    opens_first: has_many_types,
    has_tab: has_many_types,
    ..View::new(TITLE, "A controller's health, or a cluster's types and who writes them", &[&TYPES, &WRITERS])
};

pub static TYPES: Table = Table {
    open: Some(open),
    follows: true,
    spans_types: true,
    picks_type: true,
    ..Table::new("types", Rows::Snapshot(sheet), explain)
};

pub static WRITERS: Table = Table {
    open: Some(|_| done()),
    follows: true,
    spans_types: true,
    ..Table::new("writers", Rows::List(|_| Some(List::Managers)), explain)
};

const TREND: usize = 20;

fn has_many_types(app: &App) -> bool {
    app.about.has_all_types || overview::has_many_types(&app.snapshot)
}

fn is_partial(app: &App) -> bool {
    app.about.has_all_types && !app.is_in_the_past() && app.informer().is_some_and(|one| one.scope.metadata_only)
}

fn open(app: &mut App) -> Effects {
    match app.informer().filter(|_| app.row(&TYPES).is_some()) {
        Some(informer) if is_partial(app) => {
            let resource = &informer.scope.resource;
            // With its version and group, the name fits no other type.
            let name = format!("{}.{}.{}", resource.plural, resource.version, resource.group);
            return Ok(vec![Effect::Watch(name, String::new())]);
        }
        Some(_) => app.follow(app.views[0], String::new()),
        None => {}
    }
    done()
}

fn show_forbidden(app: &mut App, _: Press) -> Effects {
    let names = overview::forbidden(&app.about, &app.snapshot);
    let text = if names.is_empty() { "No type is forbidden.".to_owned() } else { names.join("\n") };
    app.overlays.push(Overlay::Pager(Pager { syntax: Syntax::Plain, ..Pager::prose("Forbidden types", &text) }));
    done()
}

fn sheet(app: &App) -> Sheet {
    let row = |informer: &InformerSnapshot| {
        let mut row = overview::row(&app.snapshot, informer);
        let is_busy = overview::events(informer).is_some_and(|events| events > 0);
        let history = informer.reflector.events.history.rchunks(60 / TREND).rev();
        let trend = is_busy.then(|| sparkline(&history.map(|part| part.iter().sum()).collect::<Vec<_>>(), TREND));
        row.cells.push(Cell::Status(trend.unwrap_or_default(), Tone::Notice));
        row
    };
    let columns = overview::columns(&app.snapshot).into_iter().chain([""]).collect();
    Sheet { columns, rows: overview::ranked(&app.snapshot).into_iter().map(row).collect() }
}

fn explain(_: &App) -> Explanation {
    Explanation {
        title: "Overview",
        what: "Every type, by its watch events in the last minute. BYTES is the JSON of what is held, which is the \
            metadata alone where no more is watched. HEAP is an estimate for a Go cache. Writers come from the managedFields \
            of a sample of the updates.",
        now: None,
        in_go: "metadatainformer",
    }
}

pub fn draw(canvas: &mut Canvas<'_>, area: Rect) {
    let app = canvas.app;
    let informers = &app.snapshot.informers;
    let forbidden = overview::forbidden(&app.about, &app.snapshot);
    if informers.is_empty() && forbidden.is_empty() {
        return canvas.no_type(area);
    }
    let writers = (app.pane(&WRITERS).page.total.clamp(1, 100) as u16 + 3).min(area.height / 3);
    let [types, refused, writers] = rows(area, [Fill(1), Length(u16::from(!forbidden.is_empty())), Length(writers)]);
    let ranked: Vec<&InformerSnapshot> = informers.iter().filter(|one| !forbidden.contains(&one.name)).collect();
    let objects: usize = ranked.iter().map(|one| one.store.objects).sum();
    let events = ranked.iter().map(|one| overview::events(one)).sum::<Option<u64>>();
    let events = events.map(|events| format!(" · {} in the last minute", plural(events, "event"))).unwrap_or_default();
    let heading =
        spans![Strong: plural(ranked.len(), "type"), Text: format!(" · {}{events}", plural(objects, "object"))];
    canvas.table(types, &TYPES, heading, "Every type is forbidden.");
    let hint = if app.is_attached() { Vec::new() } else { spans![Accent: "  f", Muted: " all "] };
    let rest = canvas.right(refused, hint);
    canvas
        .line(rest, spans![Warning: format!("  {} forbidden: ", count(forbidden.len())), Muted: forbidden.join(", ")]);

    let unknown = app
        .lacks(Capability::Events)
        .then(|| format!("Unknown. {}", app.snapshot.capabilities.gaps(Capability::Events).join(" ")));
    let none = unknown.as_deref().unwrap_or("No update in the last minute.");
    canvas.table(writers, &WRITERS, spans![Strong: "Writers", Muted: " · of updates, from a sample"], none);
}
