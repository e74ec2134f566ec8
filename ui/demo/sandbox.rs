//! What the user, or a lesson, can do to a simulated server.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use kinformer::sim::{Fault, Simulator};
use kinformer::{Object, did_you_mean};
use serde_json::{Value, json};

pub const STORM_SECONDS: usize = 10;

pub const ACTIONS: [(&str, &str); 10] = [
    ("create", "Create an object like the selected one, or with this key"),
    ("change", "Change the selected object's labels"),
    ("spec", "Change the selected object's spec, which raises its generation"),
    ("status", "Change the selected object's status"),
    ("delete", "Delete the selected object"),
    ("storm", "Update objects 200 times a second, or at this rate, for 10 s"),
    ("drop", "Cut every watch"),
    ("freeze", "Let every watch go silent"),
    ("expire", "Expire every watch's version"),
    ("bookmark", "Send a bookmark on every watch"),
];

/// Carries out `ACTION [KEY]` on a type, and says what it did. Without a key it takes `selected`, or the first object.
pub fn act(server: &Simulator, resource: &str, selected: Option<&str>, line: &str) -> Result<String> {
    let (action, argument) =
        line.trim().split_once(' ').map_or((line.trim(), None), |(action, rest)| (action, Some(rest.trim())));
    let all = server.objects(resource)?;
    let find = |key: &str| all.iter().find(|object| **object.key() == *key || object.name() == key);
    let like = selected.and_then(find).or(all.first());
    let object = || match argument {
        Some(key) => find(key).with_context(|| format!("the server has no {key} among its {resource}")),
        None => like.with_context(|| format!("there are no {resource}; try :sim create")),
    };
    let fault = |fault, words: &str| Ok((server.inject(fault), words.to_owned()).1);
    match action {
        "create" => create(server, resource, like, argument, &all),
        "change" | "spec" | "status" => {
            let key = object()?.key();
            let mark = object()?.resource_version();
            let patch = match action {
                "change" => json!({"metadata": {"labels": {"changed": mark}}}),
                "spec" => json!({"spec": {"activeDeadlineSeconds": mark.parse::<u64>()?}}),
                _ => json!({"status": {"message": mark}}),
            };
            Ok(server.put_as("you", resource, key, patch).map(|_| format!("changed {key}"))?)
        }
        "delete" => Ok(server
            .delete(resource, object()?.key())
            .map(|_| object().map(|gone| format!("deleted {}", gone.key())))??),
        "storm" => {
            let rate = argument.map_or(Some(200), |rate| rate.parse().ok().filter(|rate| (1..=5000).contains(rate)));
            let rate: usize = rate.context("expected 1 to 5000 updates a second")?;
            tokio::spawn(storm(server.clone(), resource.to_owned(), rate));
            Ok(format!("a storm of {rate} updates a second hits {resource} for {STORM_SECONDS} s"))
        }
        "drop" => fault(Fault::Cut, "cut every watch; each resumes from its last version"),
        "freeze" => {
            fault(Fault::Freeze, "every watch is silent, which shows only at its deadline, within 65 s; try :verify")
        }
        "expire" => fault(Fault::Expire, "every version has expired; each type lists again"),
        "bookmark" => Ok((server.bookmark(), "sent a bookmark on every watch".to_owned()).1),
        _ => bail!("there is no action \"{action}\"{}", did_you_mean(action, ACTIONS.map(|(name, _)| name))),
    }
}

fn create(
    server: &Simulator,
    resource: &str,
    like: Option<&Object>,
    key: Option<&str>,
    all: &[Object],
) -> Result<String> {
    let is_free = |name: &String| all.iter().all(|object| object.name() != name);
    let name = key
        .map_or_else(|| (1..).map(|number| format!("mine-{number}")).find(is_free).unwrap_or_default(), str::to_owned);
    let namespace = like.map_or(Some("shop"), Object::namespace).filter(|_| !name.contains('/'));
    let key = kinformer::Key::new(namespace, &name);
    if all.iter().any(|object| *object.key() == key) {
        bail!("{key} exists already");
    }
    let mut body = like.map_or(Ok(json!({})), |like| like.decode().map(|body| Value::clone(&body)))?;
    body["metadata"] = json!({"labels": body["metadata"]["labels"]});
    Ok(server.put_as("you", resource, &key, body).map(|_| format!("created {key}"))?)
}

async fn storm(server: Simulator, resource: String, rate: usize) {
    for tick in 0..20 * STORM_SECONDS {
        let all = server.objects(&resource).unwrap_or_default();
        for at in rate * tick / 20..rate * (tick + 1) / 20 {
            let Some(object) = at.checked_rem(all.len()).map(|at| &all[at]) else { return };
            let _ =
                server.put_as("storm", &resource, object.key(), json!({"status": {"message": format!("gust {at}")}}));
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}
