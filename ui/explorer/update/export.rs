//! Taking things away: to the clipboard, into a report, a profile or into a recording.

use anyhow::{Context, bail};

use super::actions::done;
use crate::cli::config;
use crate::explorer::state::App;
use crate::explorer::state::effect::Effect;
use crate::explorer::state::view::{Effects, Press, Table};
use crate::report::{self, Exhibit, Interest};
use crate::term::cells;
use crate::term::text::{self, bytes, escape, plural};
use crate::term::theme::Role;

/// In base64 this is what tmux takes at most. Many terminals take less.
const LARGEST_COPY: usize = 750 << 10;
/// Of a text on show, a report has this many lines.
const MOST_LINES: usize = 400;

pub fn copy(app: &mut App, _: Press) -> Effects {
    let table = app.active();
    let (what, text) = match (app.pager(), (table.copy)(app)) {
        (Some(pager), _) if pager.lines.is_empty() => bail!("there is no text to copy"),
        (Some(pager), _) => (plural(pager.lines.len(), "line"), pager.lines.join("\n") + "\n"),
        (None, Some(whole)) => ("the row in full".to_owned(), whole),
        (None, None) => {
            let texts = cells::texts(app.row(table).context("select a row first")?);
            let texts: Vec<_> = texts.iter().map(|text| escape(text.trim())).collect();
            ("the row".to_owned(), texts.join("\t").trim_end().to_owned())
        }
    };
    if text.len() > LARGEST_COPY {
        bail!("that is {}, and terminals copy at most {}", bytes(text.len()), bytes(LARGEST_COPY));
    }
    app.tell(Role::Good, format!("sent {what} to the terminal's clipboard"));
    app.clipboard = Some(text);
    done()
}

pub fn report(app: &mut App, path: &str) -> Effects {
    let path = match path {
        "" => text::zoned(app.snapshot.date).strftime("kinformer-%Y%m%d-%H%M%S.md").to_string().into(),
        path => config::expand(path),
    };
    Ok(vec![Effect::Report { path, replace: false, snapshot: Box::new(app.snapshot.clone()), interest: interest(app) }])
}

pub fn profile(app: &mut App, path: &str) -> Effects {
    Ok(vec![Effect::Profile { path: config::expand(path), replace: false, content: report::profile(&app.snapshot)? }])
}

/// What is on show, for a report.
pub fn interest(app: &App) -> Interest {
    let exhibit = |table: &Table| {
        let pane = app.pane(table);
        let title =
            if table.spans_types { table.name.to_owned() } else { format!("{} · {}", app.selected, table.name) };
        Exhibit::Table { title, filter: pane.filter.clone(), page: Box::new(pane.page.clone()) }
    };
    let on_show = match app.pager().filter(|pager| !pager.is_help()) {
        Some(pager) => {
            let mut lines: Vec<String> = pager.lines.iter().take(MOST_LINES).cloned().collect();
            let more = pager.lines.len() - lines.len();
            lines.extend((more > 0).then(|| format!("… and {}", plural(more, "more line"))));
            vec![Exhibit::Text { title: pager.title.clone(), lines }]
        }
        None => {
            // The ranking, the findings and the answer to terms have sections of their own.
            let is_repeated = |table: &Table| {
                let is_whole = app.pane(table).filter.is_empty() && app.pane(table).sort.is_none();
                let has_terms = matches!(app.list(table), Some(kinformer::inspect::List::Where(_)));
                (is_whole && (table.spans_types || has_terms)) || (table.copy)(app).is_some()
            };
            let tables = app.visible().into_iter().filter(|table| !app.pane(table).page.rows.is_empty());
            tables.filter(|table| !is_repeated(table)).map(exhibit).collect()
        }
    };
    Interest { terms: app.terms.clone(), selected: app.informer().map(|informer| informer.name.clone()), on_show }
}

pub fn record(_: &mut App, path: &str) -> Effects {
    Ok(vec![Effect::Record((path != "off").then(|| config::expand(path)))])
}
