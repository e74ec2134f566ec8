//! The Cache view: the objects of one type, and where their memory goes.

use kinformer::inspect::{Document, InformerSnapshot, List};
use ratatui::layout::Rect;

use crate::explorer::draw::canvas::Canvas;
use crate::explorer::draw::sidebar::title;
use crate::explorer::state::reader::{Reader, Syntax};
use crate::explorer::state::view::Place::OwnView;
use crate::explorer::state::view::{Explanation, Outcome, Popup, Rows, Table, View, bind, command};
use crate::explorer::state::{App, Overlay};
use crate::explorer::update::actions::{self, done};
use crate::explorer::update::commands::target;
use crate::explorer::update::keys::has_informer;
use crate::term::text::{bytes, count, plural};

pub static VIEW: View = View {
    keys: &[
        bind(OwnView, "s", "sort", "Sort by the next column", |app, _| actions::sort(app, false))
            .hinted_if(has_informer),
        bind(OwnView, "S", "", "Reverse the order", |app, _| actions::sort(app, true)),
        bind(OwnView, "m", "memory", "Show where the cache's memory goes", |app, _| memory(app, ""))
            .hinted_if(has_informer),
    ],
    commands: &[
        command("verify", "", "Compare the cache with the server", verify),
        command("memory", "", "Show where the cache's memory goes", memory),
    ],
    stages: &["cache"],
    ..View::new("Cache", "Cache", &[&OBJECTS])
};

static OBJECTS: Table =
    Table { filters: true, sorts: true, ..Table::new("cache", Rows::List(|_| Some(List::Cache)), explain) };

static MEMORY: Popup = Popup {
    table: &Table::new("memory", Rows::List(|_| Some(List::Memory)), explain_memory),
    title: |informer| (informer.to_owned(), " · where the memory goes"),
    empty: "",
    picks: false,
};

pub fn verify(app: &mut App, _: &str) -> Outcome {
    let name = target(app, None)?;
    let reader =
        Reader::of(&name, format!("{name} · the cache beside the server"), Syntax::Prose, Document::Verification);
    app.overlays.push(Overlay::Reader(reader));
    done()
}

pub fn memory(app: &mut App, _: &str) -> Outcome {
    target(app, None)?;
    app.overlays = vec![Overlay::Popup(&MEMORY)];
    done()
}

pub fn explain(app: &App) -> Explanation {
    let now = app.informer().map(|InformerSnapshot { name, store, go, .. }| {
        if let Some(go) = go {
            let heap = go.heap_bytes.map(|size| format!(" in about {} of its heap", bytes(size)));
            return format!("The program holds {} {name}{}.", count(store.objects), heap.unwrap_or_default());
        }
        format!(
            "It holds {} {name} in {}; as JSON they are {}.",
            count(store.objects),
            bytes(store.held_bytes),
            bytes(store.json_bytes)
        )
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
        what: "JSON is the objects' size on the wire, and held is their size here, compressed. A Go cache takes \
            more than the JSON, so its saving is nearer to the JSON's.",
        now: None,
        in_go: "SetTransform, and metadata informers",
    }
}

pub fn draw(canvas: &mut Canvas<'_>, area: Rect) {
    canvas.of_selected_type(area, 0, objects);
}

fn objects(canvas: &mut Canvas<'_>, area: Rect, informer: &InformerSnapshot) {
    if let Some(go) = &informer.go {
        let heap = go.heap_bytes.map(|size| format!(", about {} of heap", bytes(size))).unwrap_or_default();
        let heading = title(informer, &(plural(informer.store.objects, "object") + &heap));
        return canvas.table(area, &OBJECTS, heading, "The program's cache is empty.");
    }
    let (objects, empty) = match informer.synced {
        true => {
            (informer.store.objects, format!("There are no {}. Try :ns all, or :watch another type.", informer.scope))
        }
        false => (informer.reflector.listed, "Rows show here as the list arrives.".to_owned()),
    };
    canvas.table(area, &OBJECTS, title(informer, &plural(objects, "object")), &empty);
}
