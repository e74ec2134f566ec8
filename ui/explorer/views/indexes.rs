//! The Indexes view: a type's indexes, the selected one's buckets, and the selected bucket's objects.

use anyhow::Context;
use kinformer::inspect::{Capability, Cell, Command as Order, IndexStats, InformerSnapshot, List, Row, Stage, Tone};
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Rect;

use crate::cli::{ForType, Spec};
use crate::explorer::draw::canvas::{Canvas, columns, rows, spans};
use crate::explorer::draw::sidebar::title;
use crate::explorer::state::cells::quiet;
use crate::explorer::state::effect::Effect;
use crate::explorer::state::pane::Pane;
use crate::explorer::state::sheet::Sheet;
use crate::explorer::state::view::KeyContext::{OwnView, Views, Yaml};
use crate::explorer::state::view::{Effects, Explanation, Popup, Press, Rows, Table, View, bind, command};
use crate::explorer::state::{App, Overlay};
use crate::explorer::update::actions::{self, ask, done};
use crate::explorer::update::commands::target;
use crate::explorer::update::keys::{has_informer, takes_commands};
use crate::term::phrases;
use crate::term::text::{self, percent, plural};
use crate::term::theme::Role;

pub static VIEW: View = View {
    keys: &[
        bind(OwnView, "a", "add", "Add an index on a label, an annotation, a field or the owner", |app, _| {
            ask(app, "index ")
        })
        .hinted_if(can_index),
        bind(OwnView, "d", "remove", "Remove the selected index, after asking", remove).hinted_if(can_index).ranked(5),
        bind(Views, "i", "index", "Pick a label key to index", pick_label)
            .hinted_if(|app| can_index(app) && !app.is_on_the_overview())
            .ranked(4),
        bind(Yaml, "i", "index field", "In YAML, index the field under the cursor", index_field).hinted_if(can_index),
    ],
    commands: &[
        command("index", "SPEC", "Add an index: KEY, annotation:KEY, field:PATH, owner", index).offering(specs),
        command("unindex", "[SPEC]", "Remove an index", unindex).offering(indexes),
    ],
    stages: &[Stage::Index],
    ..View::new("Indexes", "Each index, its buckets, and their objects", &[&INDEXES, &BUCKETS, &BUCKET])
};

static INDEXES: Table = Table { open: Some(actions::descend), ..Table::new("indexes", Rows::Snapshot(sheet), explain) };

static BUCKETS: Table = Table {
    open: Some(actions::descend),
    ..Table::new("buckets", Rows::List(|app| app.row_id(&INDEXES).map(List::Buckets)), explain)
};

static BUCKET: Table = Table {
    ..Table::new("bucket", Rows::List(|app| Some(List::Bucket(app.row_id(&INDEXES)?, app.row_id(&BUCKETS)?))), explain)
};

static LABELS: Table =
    Table { open: Some(index_label), ..Table::new("labels", Rows::List(|_| Some(List::LabelKeys)), explain) };

static LABEL_PICKER: Popup = Popup {
    table: &LABELS,
    title: |informer| (format!("Index {informer} by a label"), ""),
    empty: "These objects have no labels. Try :index field:PATH",
    picks: true,
    above: |_, _| None,
    title_above: "",
};

/// The frame, and the two other columns of the table of indexes.
const BESIDE_A_NAME: usize = 26;

fn can_index(app: &App) -> bool {
    has_informer(app) && (takes_commands(app) || app.has(Capability::AddedIndexes) || app.is_in_the_past())
}

fn pick_label(app: &mut App, _: Press) -> Effects {
    *app.pane_mut(&LABELS) = Pane::default();
    app.overlays.push(Overlay::Popup(&LABEL_PICKER));
    actions::ask_for_filter(app)
}

/// Indexes the picked label or, if none matches, the key that was typed.
fn index_label(app: &mut App) -> Effects {
    let key = app.row_id(&LABELS).unwrap_or_else(|| app.pane(&LABELS).filter.clone());
    app.overlays.pop();
    if key.is_empty() { done() } else { show_or_add(app, format!("label:{key}")) }
}

fn index_field(app: &mut App, _: Press) -> Effects {
    let spec = app.pager().and_then(|pager| pager.spec_at_cursor());
    show_or_add(app, spec.context("move the cursor to a line with a value, with j and k")?)
}

fn show_or_add(app: &mut App, spec: String) -> Effects {
    if app.informer().is_some_and(|informer| informer.store.indexes.iter().any(|index| index.name == spec)) {
        app.reveal(&VIEW, spec);
        return done();
    }
    index(app, &spec)
}

fn specs(_: &App) -> Vec<String> {
    let fields = ["field:spec.nodeName", "field:status.phase", "field:spec.containers[*].image"];
    ["label:", "annotation:", "field:", "owner"].into_iter().chain(fields).map(str::to_owned).collect()
}

fn indexes(app: &App) -> Vec<String> {
    let all = app.informer().into_iter().flat_map(|informer| &informer.store.indexes).enumerate();
    // The first is the index by namespace, which stays.
    let can_be_dropped = |(at, index): &(usize, &IndexStats)| index.is_added || (takes_commands(app) && *at > 0);
    all.filter(can_be_dropped).map(|(_, index)| index.name.clone()).collect()
}

fn index(app: &mut App, spec: &str) -> Effects {
    let ForType { resource, value: Spec(spec) } = spec.parse()?;
    let informer = target(app, resource.as_deref())?;
    Ok(vec![Effect::Order(informer, Order::AddIndex(spec.clone()), Some((&VIEW, spec)))])
}

fn remove(app: &mut App, _: Press) -> Effects {
    let subject = format!("The index {}", app.row_id(&INDEXES).context("there is no index")?);
    let effects = unindex(app, "")?;
    actions::confirm_removal(app, &subject, effects)
}

fn unindex(app: &mut App, spec: &str) -> Effects {
    let selected = app.row(&INDEXES).filter(|_| app.view == &VIEW).map(|row| row.id.clone());
    let (resource, name) = match spec {
        "" => (None, selected.context("name the index, as in :unindex label:app")?),
        spec => spec.parse().map(|ForType { resource, value }: ForType<String>| (resource, value))?,
    };
    Ok(vec![Effect::Order(target(app, resource.as_deref())?, Order::DropIndex(name), None)])
}

fn sheet(app: &App) -> Sheet {
    let store = app.informer().map(|informer| &informer.store);
    let rows = store.into_iter().flat_map(|store| store.indexes.iter().map(|index| index_row(index, store.objects)));
    Sheet { columns: vec!["INDEX", "BUCKETS", "COVERS"], rows: rows.collect() }
}

fn index_row(index: &IndexStats, objects: usize) -> Row {
    let covers = match index.filling {
        Some(done) => Cell::Status(format!("filling {}", percent(done)), Tone::Warning),
        None if index.failures > Some(0) => {
            Cell::Status(format!("{} failed", phrases::known_count(index.failures)), Tone::Bad)
        }
        None => index.covered.map_or_else(|| quiet("?"), |covered| Cell::Share(covered as f64 / objects.max(1) as f64)),
    };
    let name = if index.is_added {
        Cell::Status(format!("{} (added)", index.name), Tone::Notice)
    } else {
        Cell::Text(index.name.clone())
    };
    Row::new(&index.name, vec![name, Cell::Count(index.buckets as u64), covers])
}

fn explain(app: &App) -> Explanation {
    let now = app.informer().and_then(|InformerSnapshot { name, store, .. }| {
        let index = store.indexes.iter().find(|index| Some(&index.name) == app.row_id(&INDEXES).as_ref())?;
        let share = percent(index.covered? as f64 / store.objects.max(1) as f64);
        Some(format!("{} puts {share} of the {name} into {}.", index.name, plural(index.buckets, "bucket")))
    });
    Explanation {
        title: "Index",
        what: "A function from an object to some values, with a bucket of objects for each value. It turns a scan \
            of the cache into one lookup. COVERS is the share of objects that are in any bucket.",
        now,
        in_go: "Indexers, ByIndex",
    }
}

pub fn draw(canvas: &mut Canvas<'_>, area: Rect) {
    canvas.of_selected_type(area, 0, tables);
}

fn tables(canvas: &mut Canvas<'_>, area: Rect, informer: &InformerSnapshot) {
    let height = (informer.store.indexes.len() as u16 + 3).max(area.height / 2).min(area.height * 2 / 3);
    let [top, objects] = rows(area, [Length(height), Fill(1)]);
    let longest = informer.store.indexes.iter().map(|index| text::width(&index.name)).max().unwrap_or(0);
    let wanted = (longest + BESIDE_A_NAME).min(usize::from(area.width).saturating_sub(40)) as u16;
    let [indexes, buckets] = columns(top, [Length(wanted.max(area.width * 2 / 5).max(40)), Fill(1)]);
    canvas.table(
        indexes,
        &INDEXES,
        title(informer, "indexes"),
        "The program has no index on this type. Press i to add one here.",
    );
    let selected = |table| canvas.app.row_id(table);
    let index = informer.store.indexes.iter().find(|index| Some(&index.name) == selected(&INDEXES).as_ref());
    let mut heading = spans![Strong: "Buckets", Text: format!(" · {}", index.map_or("", |index| &index.name))];
    let is_ours = index.is_some_and(|index| index.is_added);
    heading.extend(is_ours.then(|| (Role::Muted, " · computed here, not in the program".to_owned())));
    heading
        .extend(index.and_then(|index| index.failure.as_ref()).map(|why| (Role::Bad, format!(" · failed on {why}"))));
    let advice = match index.and_then(phrases::field_meant) {
        Some(spec) => format!("A field is written {spec}"),
        None if informer.scope.metadata_only => "Only their metadata is cached.".to_owned(),
        None => "Press i for the labels that they have.".to_owned(),
    };
    canvas.table(buckets, &BUCKETS, heading, &format!("No object has a value for this index. {advice}"));
    let bucket = selected(&BUCKETS).map(|value| format!(" · {}", if value.is_empty() { "(empty)" } else { &value }));
    canvas.table(
        objects,
        &BUCKET,
        spans![Strong: "Objects", Text: bucket.unwrap_or_default()],
        "No bucket is selected.",
    );
}
