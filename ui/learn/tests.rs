//! Every lesson is played, and every claim is checked.

use kinformer::inspect::{Cell, List, Query};
use serde_json::{Value, json};

use super::*;
use crate::session::Session;

/// The snapshot of the pods, with lists by name, and what only the server and the handler know.
async fn state(session: Session, classroom: std::sync::Arc<Classroom>) -> Value {
    let snapshot = session.source.snapshot().await.unwrap();
    let by_name = |list: &Value| {
        Value::from_iter(
            list.as_array().into_iter().flatten().map(|one| (one["name"].as_str().unwrap().to_owned(), one.clone())),
        )
    };
    let rows = async |list, cells| {
        let page = session.source.page(Query::new("pods", list, 100)).await.unwrap_or_default();
        let word = |cell: &Cell| match cell {
            Cell::Text(text) | Cell::Status(text, _) => text.trim_start_matches("shop/").to_owned(),
            Cell::Count(count) => count.to_string(),
            other => format!("{other:?}"),
        };
        page.rows
            .iter()
            .map(|row| row.cells.iter().take(cells).map(word).collect::<Vec<_>>().join(" "))
            .collect::<Vec<_>>()
            .join(", ")
    };
    let mut state = json!(snapshot.informers.first());
    for (name, value) in [
        ("listeners", by_name(&state["listeners"])),
        ("indexes", by_name(&state["store"]["indexes"])),
        ("controller", json!(snapshot.controllers.first())),
        (
            "phases",
            json!(
                snapshot
                    .managers
                    .iter()
                    .flat_map(|m| &m.phases)
                    .map(|phase| &*phase.name)
                    .collect::<Vec<_>>()
                    .join(" ")
            ),
        ),
        ("leading", json!(snapshot.managers.first().map(|manager| manager.leading))),
        ("waiting", rows(List::Queue, 2).await.into()),
        ("buckets", rows(List::Buckets("label:app".into()), 2).await.into()),
        (
            "trail",
            json!(
                classroom
                    .trail(&session)
                    .await
                    .unwrap()
                    .into_iter()
                    .map(|(_, words)| words)
                    .collect::<Vec<_>>()
                    .join(", ")
            ),
        ),
    ] {
        state[name] = value;
    }
    let heard = classroom
        .heard
        .lock()
        .iter()
        .map(|event| format!("{} {}", format!("{event:?}").split(' ').next().unwrap(), event.key().name()))
        .collect::<Vec<_>>();
    let mut requests = classroom.server.requests();
    // The check of the server's version asks for one name, and is no list of the type.
    requests.retain(|url| !url.contains("metadata.name"));
    let count =
        |watch| requests.iter().filter(|url| url.contains("/pods?") && url.contains("watch=true") == watch).count();
    state["heard"] = heard.join(", ").into();
    state["lists"] = count(false).into();
    state["watches"] = count(true).into();
    state
}

#[tokio::test]
async fn every_claim_holds() {
    let mut wrong = Vec::new();
    for (lesson, file) in LESSONS.iter().enumerate() {
        assert!(file.steps.iter().any(|step| step.ask.is_some()), "{}", file.name);
        for (at, step) in file.steps.iter().enumerate() {
            let (session, classroom) = play(Place { lesson, step: at }).await.unwrap();
            let state = session.runtime.clone().spawn(state(session, classroom)).await.unwrap();
            assert!(
                !step.claims.is_empty()
                    && step.ask.as_ref().is_none_or(|ask| ('a'..).take(ask.choices.len()).any(|c| c == ask.right))
            );
            for (path, claimed) in &step.claims {
                let found = state.pointer(&format!("/{}", path.replace('.', "/")));
                wrong.extend(
                    (found != Some(claimed))
                        .then(|| format!("{} step {}: {path} is {}, not {claimed}", file.name, at + 1, json!(found))),
                );
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
