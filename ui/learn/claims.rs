//! Holding a lesson's claims against the pipeline that it has played on.

use std::sync::Arc;

use anyhow::{Error, Result};
use kinformer::inspect::{Cell, List, Query};
use serde_json::{Value, json};

use super::action::unknown;
use super::{Classroom, Lesson, LessonPosition, Step, play};
use crate::session::Session;

fn places(lesson: &'static Lesson) -> impl Iterator<Item = LessonPosition> {
    (0..lesson.steps.len()).map(move |step| LessonPosition { lesson, step })
}

/// Plays every action once, so that a learner meets no broken step.
pub async fn rehearse(lesson: &'static Lesson) -> Result<()> {
    let ends_a_world = |place: &LessonPosition| place.next().step().is_none_or(|next| next.fresh.is_some());
    for place in places(lesson).filter(ends_a_world) {
        play(place).await?;
    }
    Ok(())
}

/// Plays every step as a learner would meet it.
pub async fn wrong_claims(lesson: &'static Lesson) -> Result<Vec<Error>> {
    let mut wrong = Vec::new();
    for (place, step) in places(lesson).zip(&lesson.steps) {
        let (session, classroom) = play(place).await?;
        let state = session.runtime.clone().spawn(state(session, classroom)).await??;
        for (path, claimed) in &step.claims {
            let problem = match look_up(&state, path) {
                Ok(found) if agrees(found, claimed) => continue,
                Ok(found) if path == "findings" && items(found) == items(claimed) => continue,
                Ok(Value::Object(parts)) => {
                    let parts = Vec::from_iter(parts.keys().map(|part| format!("{path}.{part}")));
                    format!("{path} has several figures; claim one of {}", parts.join(", "))
                }
                Ok(found) => format!("{path} is {found}, and not {claimed}"),
                Err(problem) if claimed.is_null() => format!("{problem}; a value with a comma needs quotes"),
                Err(problem) => problem,
            };
            wrong.push(lesson.mistake_in(place.step, &["claims", path], problem));
        }
        wrong.extend(missing_row(&state, step).map(|problem| lesson.mistake_in(place.step, &["view"], problem)));
    }
    Ok(wrong)
}

/// A step that selects a row claims that it is there.
fn missing_row(state: &Value, step: &Step) -> Option<String> {
    let (view, row) = step.view_and_row();
    let rows = state[view].as_object().filter(|_| !row.is_empty())?;
    let names: Vec<&str> = rows.keys().map(String::as_str).collect();
    (!names.contains(&row)).then(|| unknown("row", row, &names))
}

/// YAML makes a number of a version such as 104, and `0` is not written `0.0`.
fn agrees(found: &Value, claimed: &Value) -> bool {
    match (found, claimed) {
        (Value::Number(found), Value::Number(claimed)) => found.as_f64() == claimed.as_f64(),
        (Value::String(found), Value::Number(claimed)) => *found == claimed.to_string(),
        (Value::String(_), Value::Array(claimed)) => *found == listed(claimed.iter().map(text)),
        _ => found == claimed,
    }
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// The items of a list, or of a text with commas, in no order.
fn items(value: &Value) -> Vec<String> {
    let mut items: Vec<String> = match value {
        Value::Array(items) => items.iter().map(text).collect(),
        other => text(other).split(',').map(|item| item.trim().to_owned()).collect(),
    };
    items.sort();
    items
}

/// A name can have dots itself, as an index's often does.
fn look_up<'a>(state: &'a Value, path: &str) -> Result<&'a Value, String> {
    let members = state.as_object().into_iter().flatten();
    let names: Vec<&str> = members.map(|(name, _)| name.as_str()).collect();
    if names.contains(&path) {
        return Ok(&state[path]);
    }
    let ways = names.iter().filter_map(|name| Some((*name, path.strip_prefix(name)?.strip_prefix('.')?)));
    match ways.max_by_key(|(name, _)| name.len()) {
        Some((name, rest)) => look_up(&state[name], rest),
        None => Err(unknown("figure", path.split('.').next().unwrap_or(path), &names)),
    }
}

/// The snapshot of the pods, with lists by name, and what only the server and the handler know.
async fn state(session: Session, classroom: Arc<Classroom>) -> Result<Value> {
    let snapshot = session.source.snapshot().await?;
    let mut state = json!(snapshot.informers.first());
    state["listeners"] = by_name(&state["listeners"]);
    state["indexes"] = by_name(&state["store"]["indexes"]);
    state["controllers"] = by_name(&json!(snapshot.controllers));

    let manager = snapshot.managers.first();
    let phases = manager.iter().flat_map(|manager| &manager.phases).map(|phase| phase.name.to_string());
    state["phases"] = Vec::from_iter(phases).join(" ").into();
    state["leading"] = json!(manager.and_then(|manager| manager.leading));
    state["findings"] = listed(snapshot.findings.iter().map(|finding| finding.id.clone()));
    state["waiting"] = rows(&session, List::Queue).await;
    state["buckets"] = json!({});
    for index in snapshot.informers.iter().flat_map(|pods| &pods.store.indexes) {
        state["buckets"][&index.name] = rows(&session, List::Buckets(index.name.clone())).await;
    }
    state["trail"] = listed(classroom.trail(&session).await?.into_iter().map(|(_, words)| words));

    let notes = classroom.notes.lock();
    state["heard"] = listed(notes.heard.iter().cloned());
    state["answer"] = json!(notes.answer);
    let mut requests = classroom.server.requests();
    requests.retain(|url| url.starts_with("GET") && url.contains("/pods?") && !is_a_check(url));
    let watches = requests.iter().filter(|url| url.contains("watch=true")).count();
    state["watches"] = watches.into();
    state["lists"] = (requests.len() - watches).into();
    Ok(state)
}

fn by_name(list: &Value) -> Value {
    let named = list.as_array().into_iter().flatten().filter_map(|one| Some((one["name"].as_str()?, one.clone())));
    Value::from_iter(named)
}

fn listed(items: impl Iterator<Item = String>) -> Value {
    Vec::from_iter(items).join(", ").into()
}

/// The first two cells of each row, or null once the informer has been stopped.
async fn rows(session: &Session, list: List) -> Value {
    let word = |cell: &Cell| match cell {
        Cell::Text(text) | Cell::Status(text, _) => text.trim_start_matches("shop/").to_owned(),
        Cell::Count(count) => count.to_string(),
        other => format!("{other:?}"),
    };
    let Ok(page) = session.source.page(Query::new("pods", list, 1000)).await else { return Value::Null };
    listed(page.rows.iter().map(|row| Vec::from_iter(row.cells.iter().take(2).map(word)).join(" ")))
}

/// Whether a request checks for a restored server, and so is no list of the type. It asks for one name, or for a page
/// at an exact version.
fn is_a_check(url: &str) -> bool {
    let has_a_version = url.contains("resourceVersion=") && !url.contains("resourceVersion=0");
    url.contains("metadata.name") || (has_a_version && url.contains("limit="))
}
