//! The Cache view: the objects of one type, and where their memory goes.

use anyhow::Context;
use kinformer::inspect::{Command as Order, Document, InformerSnapshot, List, Stage, Term};
use ratatui::layout::Rect;

use crate::explorer::draw::canvas::{Canvas, spans};
use crate::explorer::draw::sidebar::title;
use crate::explorer::state::effect::Effect;
use crate::explorer::state::pager::{Pager, Syntax};
use crate::explorer::state::view::KeyContext::OwnView;
use crate::explorer::state::view::{Effects, Explanation, Popup, Press, Rows, Table, View, bind, command};
use crate::explorer::state::{App, Overlay};
use crate::explorer::update::actions::{self, done};
use crate::explorer::update::commands::target;
use crate::explorer::update::keys::has_informer;
use crate::term::text::{bytes, count, plural};

pub static VIEW: View = View {
    keys: &[
        bind(OwnView, "I", "index it", "Add the index that would answer :where without a scan", index_a_term)
            .hinted_if(|app| scanned_spec(app).is_some()),
        bind(OwnView, "esc", "all", "Clear the filter, and then :where", back).hinted_if(|app| !app.terms.is_empty()),
        bind(OwnView, "s", "sort", "Sort by the next column", |app, _| actions::sort(app, false))
            .hinted_if(has_informer),
        bind(OwnView, "w", "", "Find objects by a label or a field, as :where does", edit_terms),
        bind(OwnView, "m", "memory", "Show where the cache's memory goes", |app, _| memory(app, ""))
            .hinted_if(has_informer),
    ],
    commands: &[
        command("where", "[TERM...]", "List the objects with SPEC=VALUE or SPEC!=VALUE, for any index SPEC", ask_where)
            .offering(specs),
        command("verify", "", "Compare the cache with the server", verify),
        command("memory", "", "Show where the memory of the cache goes, and that of a Go program", memory),
    ],
    stages: &[Stage::Cache],
    opens_first: |app| !app.terms.is_empty(),
    ..View::new("Cache", "The cached objects", &[&OBJECTS])
};

static OBJECTS: Table = Table::new("cache", Rows::List(list), explain);

static MEMORY: Popup = Popup {
    table: &Table::new("memory", Rows::List(|_| Some(List::Memory)), explain_memory),
    title: |informer| (informer.to_owned(), " · where the memory goes"),
    empty: "",
    picks: false,
    above: |app, room| crate::term::memory::account(&app.snapshot, room),
    title_above: "The program's memory",
};

fn list(app: &App) -> Option<List> {
    Some(if app.terms.is_empty() { List::Cache } else { List::Where(app.terms.clone()) })
}

fn terms_in_words(app: &App) -> String {
    app.terms.iter().map(Term::to_string).collect::<Vec<_>>().join(" ")
}

fn specs(app: &App) -> Vec<String> {
    let indexes = app.informer().into_iter().flat_map(|informer| &informer.store.indexes);
    let own = indexes.map(|index| format!("{}=", index.name));
    let usual = ["field:spec.nodeName=", "field:status.phase=", "field:spec.containers[*].image="];
    let mut all: Vec<String> = own.chain(usual.map(str::to_owned)).collect();
    all.sort();
    all.dedup();
    all
}

fn ask_where(app: &mut App, terms: &str) -> Effects {
    app.terms = Term::parse_all(terms)?;
    app.go(&VIEW);
    done()
}

fn edit_terms(app: &mut App, _: Press) -> Effects {
    actions::ask(app, &format!("where {}", terms_in_words(app)))
}

fn back(app: &mut App, press: Press) -> Effects {
    if app.pane(&OBJECTS).filter.is_empty() {
        app.terms.clear();
    }
    actions::back(app, press)
}

/// The first term for which there is no index yet.
fn scanned_spec(app: &App) -> Option<&String> {
    let indexes = &app.informer()?.store.indexes;
    let scans = &app.pane(&OBJECTS).page.lookup.as_ref()?.scans;
    let mut specs = app.terms.iter().map(|term| &term.spec).filter(|spec| scans.contains(spec));
    specs.find(|spec| indexes.iter().all(|index| index.name != **spec))
}

fn index_a_term(app: &mut App, _: Press) -> Effects {
    let spec = scanned_spec(app).context("no term needs an index; ask with :where, as in :where app=web")?;
    Ok(vec![Effect::Order(target(app, None)?, Order::AddIndex(spec.clone()), None)])
}

pub fn verify(app: &mut App, _: &str) -> Effects {
    let name = target(app, None)?;
    let pager =
        Pager::of(&name, format!("{name} · the cache beside the server"), Syntax::Prose, Document::Verification);
    app.overlays.push(Overlay::Pager(pager));
    done()
}

pub fn memory(app: &mut App, _: &str) -> Effects {
    if app.snapshot.process.as_ref().is_none_or(|process| process.memory.is_none()) {
        target(app, None)?;
    }
    app.overlays = vec![Overlay::Popup(&MEMORY)];
    done()
}

pub fn explain(app: &App) -> Explanation {
    let now = app.informer().map(|InformerSnapshot { name, store, .. }| {
        let objects = count(store.objects);
        match (store.held_bytes.zip(store.json_bytes), store.heap_bytes) {
            (Some((held, json)), _) => {
                format!("It holds {objects} {name} in {}; as JSON they are {}.", bytes(held), bytes(json))
            }
            (None, Some(heap)) => format!("The program holds {objects} {name} in about {} of its heap.", bytes(heap)),
            (None, None) => format!("The program holds {objects} {name}."),
        }
    });
    Explanation {
        title: "Cache",
        what: "This process's copy of every object in scope. Code reads it in place of the server, so a read is \
            free and can be a moment behind. It changes before any handler is told.",
        now,
        in_go: "Indexer, and the listers on it",
    }
}

fn explain_memory(_: &App) -> Explanation {
    Explanation {
        title: "Memory",
        what: "JSON is the objects' size on the wire, and held is their size here, compressed. \"in Go\" estimates \
            the live heap of a Go informer; with Go's default collector, the process takes up to twice that.",
        now: None,
        in_go: "SetTransform, and metadata informers",
    }
}

pub fn draw(canvas: &mut Canvas<'_>, area: Rect) {
    canvas.of_selected_type(area, 0, objects);
}

fn objects(canvas: &mut Canvas<'_>, area: Rect, informer: &InformerSnapshot) {
    if !canvas.app.terms.is_empty() {
        let page = &canvas.app.pane(&OBJECTS).page;
        let found = if page.lookup.is_some() { count(page.total) } else { "?".to_owned() };
        let mut heading = title(informer, &format!("{found} of {}", count(informer.store.objects)));
        heading.extend(spans![Muted: " where ", Accent: terms_in_words(canvas.app)]);
        return canvas.table(area, &OBJECTS, heading, "No object matches. w changes the search, and Esc ends it.");
    }

    let advice =
        if informer.scope.namespace.is_some() { "Try :ns all, or :watch another type." } else { "Try another type." };
    let (objects, empty) = match informer.reflector.listed {
        None => (informer.store.objects, "The program's cache is empty.".to_owned()),
        Some(_) if informer.synced => (informer.store.objects, format!("There are no {}. {advice}", informer.scope)),
        Some(listed) => (listed, "Rows show here as the list arrives.".to_owned()),
    };
    let partial = if informer.scope.metadata_only { ", metadata only" } else { "" };
    let heap = informer.store.heap_bytes.map(|size| format!(", about {} of heap", bytes(size))).unwrap_or_default();
    canvas.table(area, &OBJECTS, title(informer, &(plural(objects, "object") + partial + &heap)), &empty);
}
