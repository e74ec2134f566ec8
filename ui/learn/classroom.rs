//! Playing a lesson's script. Every place is reached by playing from the start, so a learner can break nothing.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result};
use clap::Parser;
use k8s_openapi::api::core::v1::Pod;
use kinformer::controller::{Controller, Descriptor, LeaderElection, Manager, Outcome};
use kinformer::inspect::{Cell, Command, List, Query, Row, Tone};
use kinformer::sim::Simulator;
use kinformer::{Clock, Event, Factory, Predicate};
use parking_lot::Mutex;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::{LESSONS, Place, Stage};
use crate::cli::{Cli, Speed};
use crate::demo::sandbox;
use crate::session::origin::{Origin, Server};
use crate::session::setup::Setup;
use crate::session::time::Time;
use crate::session::{About, Session, SourceKind};

const PODS: [(&str, &str); 3] = [("web-1", "web"), ("web-2", "web"), ("db-1", "db")];
/// The listener that every lesson has.
const HANDLER: &str = "handler";

pub struct Classroom {
    pub place: Place,
    pub(super) server: Simulator,
    /// What the handler has heard in this step.
    pub(super) heard: Mutex<Vec<Event>>,
    /// What it last heard of the pod that is followed.
    followed: Mutex<Option<String>>,
    signal: CancellationToken,
}

/// What each stage knows of the pod that is followed.
pub type Trail = Vec<(Stage, String)>;

/// Plays a lesson up to a place.
pub async fn play(place: Place) -> Result<(Session, Arc<Classroom>)> {
    let time = Arc::new(Time::new(Speed(1.0))?);
    time.runtime.clone().spawn(run(place, time)).await?
}

async fn run(place: Place, time: Arc<Time>) -> Result<(Session, Arc<Classroom>)> {
    let steps = &place.lesson().steps;
    // Free play needs a pipeline that is still running.
    let running = steps.iter().take_while(|step| !step.script.iter().any(|line| line == "signal")).count();
    let steps = &steps[..if place.is_free() { running } else { place.step + 1 }];
    let steps = &steps[steps.iter().rposition(|step| step.fresh.is_some()).unwrap_or(0)..];

    let clock = Clock::starting_at(UNIX_EPOCH + Duration::from_secs(1_798_200_000));
    let server = Simulator::with_clock(clock.clone());
    for (name, app) in PODS {
        let pod = json!({"metadata": {"labels": {"app": app}}, "spec": {"containers": [{"name": app}]}, "status": {"phase": "Running", "containerStatuses": [{"name": app, "ready": true}]}});
        server.put("pods", &format!("shop/{name}"), pod)?;
    }
    let classroom = Arc::new(Classroom {
        place,
        server: server.clone(),
        heard: Mutex::default(),
        followed: Mutex::default(),
        signal: CancellationToken::new(),
    });
    let flags = Cli::try_parse_from(
        ["", "-n", "shop"].into_iter().chain(steps[0].fresh.iter().flat_map(|flags| flags.split_whitespace())),
    )?
    .flags;
    let setup = Setup::new(&flags, &["pods".to_owned()], Default::default())?;
    let title = format!("{} of {}: {}", place.lesson + 1, LESSONS.len(), place.lesson().title);
    let about = About {
        kind: SourceKind::Lesson,
        place: title,
        time: Some(time.clone()),
        scripted: !place.is_free(),
        ..About::default()
    };
    let mut session = Session::at(Origin::Server(Server::simulated(server, clock).await?), about, setup).await?;
    session.about.scope.clear();

    let noted = classroom.clone();
    session.local()?.factory.informers()[0].listen(HANDLER, move |event| {
        noted.hear(event);
        std::future::ready(())
    });
    for step in steps {
        classroom.heard.lock().clear();
        for line in &step.script {
            classroom
                .perform(&session, &time, line)
                .await
                .with_context(|| format!("in the lesson's line \"{line}\""))?;
            time.step(Duration::from_millis(1)).await;
        }
    }
    Ok((session, classroom))
}

impl Classroom {
    fn hear(&self, event: Event) {
        if event.key().name() == self.place.lesson().follow {
            let gone = matches!(event, Event::Delete { .. });
            *self.followed.lock() =
                Some(if gone { "gone".to_owned() } else { format!("v{}", event.object().resource_version()) });
        }
        let mut heard = self.heard.lock();
        heard.truncate(999);
        heard.push(event);
    }

    async fn perform(&self, session: &Session, time: &Time, line: &str) -> Result<()> {
        let (verb, rest) = line.split_once(' ').unwrap_or((line, ""));
        let factory = &session.local()?.factory;
        let argument = rest.to_owned();
        let command = match verb {
            "handler" => Command::SetHandler(argument),
            "unhandler" => Command::RemoveHandler(argument),
            "index" => Command::AddIndex(argument),
            "pause" | "resume" => Command::PauseQueue(verb == "pause"),
            "step" => Command::StepQueue,
            "resync" => Command::SetResync(HANDLER.to_owned(), kinformer::parse_duration(rest)?),
            _ => {
                match (verb, rest.split_once(' ')) {
                    ("start", _) => factory.start(),
                    ("wait", _) => time.step(kinformer::parse_duration(rest)?).await,
                    ("manage", _) => self.manage(factory),
                    ("elsewhere", _) => _ = sandbox::act(&self.server, "configmaps", None, "create")?,
                    ("signal", _) => self.signal.cancel(),
                    ("app", Some((name, app))) => {
                        self.server.put(
                            "pods",
                            &format!("shop/{name}"),
                            json!({"metadata": {"labels": {"app": Some(app).filter(|app| *app != "-")}}}),
                        )?;
                    }
                    _ => _ = sandbox::act(&self.server, "pods", None, line)?,
                }
                return Ok(());
            }
        };
        Ok(session.source.command("pods".to_owned(), command).await.map(drop)?)
    }

    /// A real manager, with one controller whose reconcile takes a second.
    fn manage(&self, factory: &Factory) {
        let descriptor = Descriptor::new("pods", |factory| {
            Ok(Controller::of(&factory.informer_with::<Pod>(factory.options().namespace("shop")), Predicate::always())
                .reconcile(|_| async {
                    tokio::time::sleep(Duration::from_secs(1)).await;
                    Ok(Outcome::Done)
                }))
        });
        let manager = Manager::new(factory).register(descriptor).start_jitter(Duration::ZERO);
        let manager = manager.leader_election(LeaderElection::new("shop", "lesson").identity("this replica"));
        tokio::spawn(manager.run_until(self.signal.clone().cancelled_owned()));
    }

    pub async fn trail(&self, session: &Session) -> Result<Trail> {
        let key = format!("shop/{}", self.place.lesson().follow);
        let version = |object: Option<kinformer::Object>| {
            object.map_or_else(|| "-".to_owned(), |object| format!("v{}", object.resource_version()))
        };
        let served = self.server.objects("pods")?.into_iter().find(|pod| **pod.key() == key);
        let cached = session.local()?.factory.informers().first().and_then(|pods| pods.lister().get(&key));
        let waiting = async |list| {
            let rows =
                session.source.page(Query::new("pods", list, 1000)).await.map(|page| page.rows).unwrap_or_default();
            // Of the deltas that are about no one object, only a list has this tone.
            let is_a_list = |row: &Row| row.key.is_none() && matches!(&row.cells[0], Cell::Status(_, Tone::Warning));
            rows.iter().filter(|row| row.key.as_ref() == Some(&key) || is_a_list(row)).count()
        };
        let queued = Some(waiting(List::Queue).await)
            .filter(|deltas| *deltas > 0)
            .map_or_else(|| "-".to_owned(), |deltas| format!("×{deltas}"));
        let heard = self.followed.lock().clone().unwrap_or_else(|| "-".to_owned());
        let mut trail = vec![
            (Stage::Server, format!("server {}", version(served))),
            (Stage::Reflector, "reflector".to_owned()),
            (Stage::Queue, format!("queue {queued}")),
            (Stage::Cache, format!("cache {}", version(cached))),
            (Stage::Listeners, format!("handler {heard}")),
        ];
        if !session.source.snapshot().await?.controllers.is_empty() {
            trail.remove(1);
            trail.push((Stage::Workqueue, format!("workqueue ×{}", waiting(List::Workqueue("pods".to_owned())).await)));
        }
        Ok(trail)
    }
}
