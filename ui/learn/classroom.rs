//! Playing a lesson's script. Every place is reached by playing from the start, so a learner can break nothing.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Result, anyhow, ensure};
use kinformer::inspect::{Cell, Command, List, Query, Row, Tone};
use kinformer::sim::Simulator;
use kinformer::{Clock, Event, Key, Object};
use parking_lot::Mutex;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::action::unknown;
use super::action::{HANDLER, StepAction};
use super::lesson::PODS;
use super::reconcilers::Surroundings;
use super::{DiagramStage, LessonPosition};
use crate::cli::{Flags, Queue, Speed};
use crate::demo::sandbox;
use crate::session::origin::{LiveServer, Origin};
use crate::session::setup::Setup;
use crate::session::time::Time;
use crate::session::{Session, SourceInfo, SourceKind};
use crate::usage::{self, Usage};
use crate::yaml::Checked;

/// Free play goes on for ever, so the notes have a limit.
const MOST_HEARD: usize = 1000;

pub struct Classroom {
    pub place: LessonPosition,
    pub(super) server: Simulator,
    pub(super) notes: Mutex<Observations>,
    signal: CancellationToken,
}

#[derive(Default)]
pub(super) struct Observations {
    /// What the handler has heard in this step.
    pub heard: Vec<String>,
    /// The HTTP status of this step's last `update`.
    pub answer: Option<u16>,
    /// What the handler last heard of the pod that is followed.
    followed: Option<String>,
}

/// What each stage knows of the pod that is followed.
pub type FollowedPod = Vec<(DiagramStage, String)>;

/// Plays a lesson up to a place.
pub async fn play(place: LessonPosition) -> Result<(Session, Arc<Classroom>)> {
    let time = Arc::new(Time::new(Speed(1.0))?);
    time.runtime.clone().spawn(run(place, time)).await?
}

async fn run(place: LessonPosition, time: Arc<Time>) -> Result<(Session, Arc<Classroom>)> {
    let lesson = place.lesson;
    let last = place.step.min(lesson.steps.len() - 1);
    let first = lesson.steps[..=last].iter().rposition(|step| step.fresh.is_some()).unwrap_or(0);
    let (session, classroom) = new_world(place, lesson.steps[first].fresh, &time).await?;
    for at in first..=last {
        classroom.begin_step();
        for (line, Checked(action)) in lesson.steps[at].script.iter().enumerate() {
            // Free play needs a pipeline that is still running.
            if place.is_free() && matches!(action, StepAction::Signal) {
                return Ok((session, classroom));
            }
            if let Err(error) = classroom.perform(&session, &time, action).await {
                let mistake = lesson.mistake_in(at, &["do", &line.to_string()], usage::describe(&error));
                return Err(Usage::from(mistake).into());
            }
            time.step(Duration::from_millis(1)).await;
        }
    }
    Ok((session, classroom))
}

/// A simulator with three pods, and an informer that has not started. The user's flags have no part in it.
async fn new_world(place: LessonPosition, queue: Option<Queue>, time: &Arc<Time>) -> Result<(Session, Arc<Classroom>)> {
    let clock = Clock::starting_at(UNIX_EPOCH + Duration::from_secs(1_798_200_000));
    let server = Simulator::with_clock(clock.clone());
    for (name, app) in PODS {
        let pod = json!({
            "metadata": {"labels": {"app": app}},
            "spec": {"containers": [{"name": app}]},
            "status": {"phase": "Running", "containerStatuses": [{"name": app, "ready": true, "state": {"running": {}}}]},
        });
        server.put("pods", &key(name), pod)?;
    }
    let classroom = Arc::new(Classroom {
        place,
        server: server.clone(),
        notes: Mutex::default(),
        signal: CancellationToken::new(),
    });

    let flags = Flags { namespace: Some("shop".to_owned()), queue, ..Flags::default() };
    let setup = Setup::new(&flags, &["pods".to_owned()], Default::default())?;
    let about = SourceInfo {
        kind: SourceKind::Lesson,
        place: place.title(),
        time: Some(time.clone()),
        scripted: !place.is_free(),
        ..SourceInfo::default()
    };
    let mut session = Session::at(Origin::Server(LiveServer::simulated(server, clock).await?), about, setup).await?;
    session.about.scope.clear();

    let noted = classroom.clone();
    session.local()?.factory.informers()[0].listen(HANDLER, move |event| {
        noted.hear(&event);
        std::future::ready(())
    });
    Ok((session, classroom))
}

fn key(pod: &str) -> Key {
    Key::new(Some("shop"), pod)
}

fn version(object: Option<&Object>) -> String {
    object.map_or_else(|| "-".to_owned(), |object| format!("v{}", object.resource_version()))
}

impl Classroom {
    fn begin_step(&self) {
        let mut notes = self.notes.lock();
        notes.heard.clear();
        notes.answer = None;
    }

    fn hear(&self, event: &Event) {
        let mut notes = self.notes.lock();
        let name = event.key().name();
        if name == self.place.lesson.followed() {
            let is_gone = matches!(event, Event::Delete { .. });
            notes.followed = Some(if is_gone { "gone".to_owned() } else { version(Some(event.object())) });
        }
        if notes.heard.len() < MOST_HEARD {
            let described = format!("{event:?}");
            notes.heard.push(format!("{} {name}", described.split(' ').next().unwrap_or_default()));
        }
    }

    /// The key of a pod that the server has now.
    fn existing(&self, pod: &str) -> Result<Key> {
        let all = self.server.objects("pods")?;
        let names: Vec<&str> = all.iter().map(Object::name).collect();
        ensure!(names.contains(&pod), unknown("pod", pod, &names));
        Ok(key(pod))
    }

    async fn perform(&self, session: &Session, time: &Time, action: &StepAction) -> Result<()> {
        let factory = &session.local()?.factory;
        let followed = key(self.place.lesson.followed());
        let around = Surroundings { factory: factory.clone(), server: self.server.clone(), followed };
        let order = async |command| session.source.command("pods".to_owned(), command).await.map(drop);
        let act = |line: &str| sandbox::act(&self.server, "pods", None, line).map(drop);
        match action {
            StepAction::Start => factory.start(),
            StepAction::Wait(duration) => time.step(*duration).await,
            StepAction::Inspect(command) => order(command.clone()).await?,
            StepAction::Handler(model) => order(Command::SetHandler(model.to_string())).await?,
            StepAction::Create(pod) => act(&format!("create {pod}"))?,
            StepAction::OnPod { verb, pod } => act(&format!("{verb} {}", self.existing(pod)?))?,
            StepAction::OnWatches(verb) => act(verb)?,
            StepAction::Label { pod, key, value } => {
                let patch = json!({"metadata": {"labels": {key: value}}});
                self.server.put_as("kubectl", "pods", &self.existing(pod)?, patch)?;
            }
            StepAction::Update(pod) => {
                let answer = match around.update(&self.existing(pod)?, "updated", "yes").await {
                    Ok(()) => 200,
                    Err(error) => match error.downcast_ref() {
                        Some(kube::Error::Api(status)) => status.code,
                        _ => return Err(anyhow!(error)),
                    },
                };
                self.notes.lock().answer = Some(answer);
            }
            StepAction::Storm(rate) => act(&format!("storm {rate}"))?,
            StepAction::Elsewhere => _ = sandbox::act(&self.server, "configmaps", None, "create")?,
            StepAction::Run { name, reconciler, filter } => {
                let manager = around.manager(name, reconciler.clone(), filter.clone());
                tokio::spawn(manager.run_until(self.signal.clone().cancelled_owned()));
            }
            StepAction::Signal => self.signal.cancel(),
        }
        Ok(())
    }

    pub async fn trail(&self, session: &Session) -> Result<FollowedPod> {
        let key = key(self.place.lesson.followed());
        let served = self.server.objects("pods")?.into_iter().find(|pod| *pod.key() == key);
        let cached = session.local()?.factory.informers().first().and_then(|pods| pods.lister().get(&key));
        let waiting = async |list| {
            let page = session.source.page(Query::new("pods", list, 1000)).await.unwrap_or_default();
            // Of the deltas that are about no one object, only a list has this tone.
            let is_a_list = |row: &Row| row.key.is_none() && matches!(&row.cells[0], Cell::Status(_, Tone::Warning));
            let more = if page.total > page.rows.len() { "+" } else { "" };
            let is_its_own = |row: &Row| row.key.as_deref() == Some(&*key) && !row.id.starts_with("idle ");
            match page.rows.iter().filter(|row| is_its_own(row) || is_a_list(row)).count() {
                0 if more.is_empty() => "-".to_owned(),
                count => format!("×{count}{more}"),
            }
        };
        let listener = match &self.place.lesson.listener {
            Some(name) => format!("{name}'s backlog {}", waiting(List::Backlog(name.clone())).await),
            None => format!("{HANDLER} {}", self.notes.lock().followed.as_deref().unwrap_or("-")),
        };
        let snapshot = session.source.snapshot().await?;
        // The reflector's version is that of the whole type, so it is shown only in a step about the reflector.
        let is_about_it = self.place.step().is_some_and(|step| step.stage == Some(DiagramStage::Reflector));
        let reflector = match snapshot.informers.first().map(|pods| &pods.reflector.version) {
            Some(version) if is_about_it && !version.is_empty() => format!("reflector at {version}"),
            _ => "reflector".to_owned(),
        };
        let mut trail = vec![
            (DiagramStage::Server, format!("server {}", version(served.as_ref()))),
            (DiagramStage::Reflector, reflector),
            (DiagramStage::Queue, format!("queue {}", waiting(List::Queue).await)),
            (DiagramStage::Cache, format!("cache {}", version(cached.as_ref()))),
            (DiagramStage::Listeners, listener),
        ];
        if let Some(controller) = snapshot.controllers.first() {
            let keys = waiting(List::Workqueue(controller.name.clone())).await;
            trail.remove(1);
            trail.push((DiagramStage::Workqueue, format!("workqueue {keys}")));
        }
        Ok(trail)
    }
}
