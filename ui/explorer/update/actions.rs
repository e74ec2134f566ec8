//! What the general keys do, and the actions that several views share.

use anyhow::Context;
use kinformer::inspect::{Document, Sort};

use crate::cli::Speed;
use crate::explorer::state::effect::Effect;
use crate::explorer::state::pager::{Pager, Syntax};
use crate::explorer::state::prompt::{Prompt, Purpose, Question};
use crate::explorer::state::view::{Effects, Press};
use crate::explorer::state::{App, Overlay};

use crate::session::travel::Goal;
use crate::term::theme::Role;

/// The columns by which a text scrolls sideways.
const SIDEWAYS: isize = 20;
/// The speeds between which `<` and `>` move.
const SLOWEST: f64 = 1.0 / 64.0;
const FASTEST: f64 = 2048.0;

/// The element `by` places from `current`, around the ends.
pub fn neighbour<T: Clone + PartialEq>(all: &[T], current: &T, by: isize) -> T {
    let at = all.iter().position(|one| one == current).unwrap_or(0) as isize;
    (at + by).checked_rem_euclid(all.len() as isize).map_or(current, |at| &all[at as usize]).clone()
}

/// The outcome of an action that only changes the state.
pub fn done() -> Effects {
    Ok(Vec::new())
}

/// Opens the command prompt with this text.
pub fn ask(app: &mut App, text: &str) -> Effects {
    app.prompt = Some(Prompt::new(Purpose::Command, text));
    done()
}

/// A key never removes anything at once, since it may have been meant for something else: in k9s, `d` describes.
pub fn confirm_removal(app: &mut App, subject: &str, mut effects: Vec<Effect>) -> Effects {
    app.on_yes = effects.pop();
    let question = Question { words: "Remove it?", declined: "not removed" };
    app.prompt = Some(Prompt::new(Purpose::Confirm(question), subject));
    done()
}

pub fn open_prompt(app: &mut App, _: Press) -> Effects {
    ask(app, "")?;
    let filled = app.snapshot.informers.iter().filter(|one| one.store.objects > 0);
    Ok(vec![Effect::Namespaces(filled.map(|one| one.name.clone()).collect())])
}

/// `q` first closes what lies on top; the other keys always quit.
pub fn quit(app: &mut App, press: Press) -> Effects {
    app.quit = press.0 > 0 || app.overlays.pop().is_none();
    done()
}

pub fn suspend(app: &mut App, _: Press) -> Effects {
    app.suspend = true;
    done()
}

pub fn close(app: &mut App, _: Press) -> Effects {
    app.overlays.pop();
    done()
}

pub fn explain(app: &mut App, _: Press) -> Effects {
    app.overlays.push(Overlay::Explanation((app.active().explain)(app)));
    done()
}

pub fn freeze(app: &mut App, _: Press) -> Effects {
    app.frozen = !app.frozen;
    if app.frozen { done() } else { Ok(vec![Effect::Snapshot(app.changes_made)]) }
}

pub fn pause_time(app: &mut App, _: Press) -> Effects {
    let is_at_its_end = app.about.is_another_program && Some(app.position) >= app.about.length;
    if (app.is_in_the_past() || is_at_its_end) && app.about.length.is_some() {
        return Ok(app.travel(Goal::PlayOn));
    } else if let Some(time) = &app.about.time {
        time.set_paused(!time.is_paused());
    }
    done()
}

pub fn change_speed(app: &mut App, press: Press) -> Effects {
    if let Some(time) = &app.about.time {
        let speed = time.speed().0.min(FASTEST / 2.0) * 2f64.powi(press.direction() as i32);
        time.set_speed(Speed(speed.max(SLOWEST)));
    }
    done()
}

pub fn move_by_line(app: &mut App, press: Press) -> Effects {
    app.shift(press.direction());
    done()
}

pub fn move_by_page(app: &mut App, press: Press) -> Effects {
    let height = if app.pager().is_some() { app.layout.pager_height } else { app.layout.rows(app.active()) };
    app.shift(press.direction() * height.max(1) as isize);
    done()
}

pub fn move_to_end(app: &mut App, press: Press) -> Effects {
    app.shift(press.direction() * (isize::MAX / 4));
    done()
}

pub fn next_table(app: &mut App, press: Press) -> Effects {
    app.focus = neighbour(app.view.tables, &app.focus, press.direction());
    done()
}

/// What Enter does in a table whose selection fills the next one.
pub fn descend(app: &mut App) -> Effects {
    next_table(app, Press(0))
}

pub fn next_type(app: &mut App, press: Press) -> Effects {
    app.followed = None;
    if let Some(table) = app.type_picker() {
        app.pane_mut(table).shift(press.direction(), table.follows);
        return done();
    } else if app.is_on_the_overview() {
        app.go(app.views[0]);
    }
    let names: Vec<String> = app.snapshot.informers.iter().map(|informer| informer.name.clone()).collect();
    app.selected = neighbour(&names, &app.selected, press.direction());
    done()
}

pub fn go_to_view(app: &mut App, press: Press) -> Effects {
    if let Some(view) = app.views.get(press.0) {
        app.go(view);
    }
    done()
}

pub fn next_match(app: &mut App, press: Press) -> Effects {
    let height = app.layout.pager_height;
    if let Some(pager) = app.pager_mut() {
        pager.next_match(press.direction(), height);
    }
    done()
}

pub fn scroll_sideways(app: &mut App, press: Press) -> Effects {
    if let Some(pager) = app.pager_mut() {
        pager.left = pager.left.saturating_add_signed(press.direction() * SIDEWAYS);
    }
    done()
}

pub fn sidestep_in_the_flame_graph(app: &mut App, press: Press) -> Effects {
    if let Some(Overlay::Flame(flame)) = app.overlays.last_mut() {
        flame.sidestep(press.direction(), &app.snapshot);
    }
    done()
}

pub fn zoom_in(app: &mut App, _: Press) -> Effects {
    if let Some(Overlay::Flame(flame)) = app.overlays.last_mut() {
        flame.zoomed.clone_from(&flame.selected);
    }
    done()
}

pub fn zoom_out_or_close(app: &mut App, _: Press) -> Effects {
    match app.overlays.last_mut() {
        Some(Overlay::Flame(flame)) if !flame.zoomed.is_empty() => flame.zoomed.clear(),
        _ => drop(app.overlays.pop()),
    }
    done()
}

pub fn ask_for_filter(app: &mut App) -> Effects {
    anyhow::ensure!(!app.shows_a_flame_graph(), "a flame graph has no filter; walk it with the arrow keys");
    let text = if app.pager().is_some() { "" } else { &app.pane(app.active()).filter };
    app.prompt = Some(Prompt::new(Purpose::Filter, text));
    done()
}

/// Undoes the innermost thing: a filter, an overlay, a move to another table or view, and last a move in time.
pub fn back(app: &mut App, press: Press) -> Effects {
    if !app.pane(app.active()).filter.is_empty() {
        app.filter(String::new());
    } else if app.overlays.pop().is_some() {
        return done();
    } else if app.focus != app.view.tables[0] {
        app.focus = neighbour(app.view.tables, &app.focus, -1);
    } else if let Some(view) = app.came_from {
        app.go(view);
    } else {
        return super::travel::to_the_present(app, press);
    }
    done()
}

pub fn open(app: &mut App) -> Effects {
    if app.pager().is_some() { done() } else { app.active().open.unwrap_or(show_yaml)(app) }
}

pub fn show_yaml(app: &mut App) -> Effects {
    show_object(app, "", Syntax::Yaml, Document::Object)
}

pub fn show_history(app: &mut App) -> Effects {
    show_object(app, " · history", Syntax::Diff, Document::History)
}

pub fn show_output(app: &mut App, _: Press) -> Effects {
    let pager = Pager::of("", format!("{} · output", app.about.place), Syntax::Plain, Document::Output);
    // It opens at its end.
    app.overlays.push(Overlay::Pager(Pager { top: usize::MAX, ..pager }));
    done()
}

/// The key of the object that is being read about, or else that of the selected row.
pub fn selected_key(app: &App) -> Option<String> {
    match app.pager().map(|pager| &pager.origin) {
        Some(Some((_, Document::Object(key) | Document::History(key) | Document::Key { key, .. }))) => {
            Some(key.clone())
        }
        Some(_) => None,
        None => app.row(app.active()).and_then(|row| row.key.clone()),
    }
}

/// Shows a text about the selected object. It takes the place of another text about that object.
fn show_object(app: &mut App, suffix: &str, syntax: Syntax, document: fn(String) -> Document) -> Effects {
    let Some(key) = selected_key(app) else {
        app.tell(Role::Muted, "select an object first");
        return done();
    };
    app.overlays.pop_if(|top| matches!(top, Overlay::Pager(_)));
    if let Some(informer) = (app.active().informer)(app) {
        app.selected = informer.to_owned();
    }
    let title = format!("{} · {key}{suffix}", app.selected);
    app.overlays.push(Overlay::Pager(Pager::of(&app.selected, title, syntax, document(key))));
    done()
}

/// Goes through the columns, and then back to the table's own order. With `reverse`, it turns the order round.
pub fn sort(app: &mut App, reverse: bool) -> Effects {
    if app.pager().is_some() {
        return done();
    }
    let table = app.active();
    let pane = app.pane_mut(table);
    // A column without a title has bars, which only repeat a number.
    let after = |column: Option<usize>| {
        (column.map_or(0, |at| at + 1)..pane.page.columns.len()).find(|at| !pane.page.columns[*at].is_empty())
    };
    let sort = match pane.sort {
        Some(sort) if reverse => Some(Sort { descending: !sort.descending, ..sort }),
        // A ranking begins with the largest.
        sort if table.spans_types => {
            after(sort.map(|sort| sort.column)).map(|column| Sort { column, descending: column > 0 })
        }
        Some(sort) => after(Some(sort.column)).map(|column| Sort { column, ..sort }),
        None => after(None).map(|column| Sort { column, descending: reverse }),
    };
    pane.rearrange(pane.filter.clone(), sort);
    done()
}

/// `:sort`. A `-` before the column's title puts the largest first.
pub fn sort_by(app: &mut App, title: &str) -> Effects {
    let pane = app.pane_mut(app.active());
    let wanted = title.trim_start_matches('-');
    let titles = || pane.page.columns.iter().map(String::as_str);
    let column = titles().position(|title| title.eq_ignore_ascii_case(wanted));
    let known = || titles().filter(|title| !title.is_empty()).collect::<Vec<_>>().join(", ");
    let column = column.with_context(|| format!("this table has no column {wanted}; it has {}", known()))?;
    pane.rearrange(pane.filter.clone(), Some(Sort { column, descending: title.starts_with('-') }));
    done()
}

pub fn attach_again(app: &mut App, _: Press) -> Effects {
    Ok(app.attach_again())
}
