//! All of the explorer's I/O: effects go in, and messages come back.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, bail};
use kinformer::inspect::{Command, InspectError, List, Query, Snapshot};
use tokio::task::{AbortHandle, JoinSet};

use super::state::effect::{Confirmation, Done, Effect, Message, Sight};
use super::state::prompt::Question;
use crate::cli::{Flags, ForType, Spec, config};
use crate::demo::sandbox;
use crate::learn::{self, Classroom};
use crate::report::{self, Interest};
use crate::session::origin::{LiveServer, Origin};
use crate::session::pod::{Progress, Proposal};
use crate::session::travel::Goal;
use crate::session::{Session, Switch, setup};
use crate::usage::describe;

/// What effects act on. A switch, or a move in a lesson, replaces it.
#[derive(Clone)]
struct Scene {
    session: Arc<Session>,
    classroom: Option<Arc<Classroom>>,
}

/// What a task ends with.
#[derive(Default)]
struct Ended {
    message: Option<Message>,
    next_scene: Option<Scene>,
}

impl From<Message> for Ended {
    fn from(message: Message) -> Self {
        Self { message: Some(message), next_scene: None }
    }
}

pub struct Runner {
    scene: Scene,
    tasks: JoinSet<Ended>,
    /// The last request for each table's rows, by the table's name.
    fetches: BTreeMap<&'static str, AbortHandle>,
    /// What waits for a replay's end.
    ending: Option<AbortHandle>,
}

impl Runner {
    pub fn new(session: Session, classroom: Option<Arc<Classroom>>) -> Self {
        let scene = Scene { session: Arc::new(session), classroom };
        let mut runner = Self { scene, tasks: JoinSet::new(), fetches: BTreeMap::new(), ending: None };
        runner.begin();
        runner
    }

    fn begin(&mut self) {
        let session = self.scene.session.clone();
        if let Some(earlier) = self.ending.take() {
            earlier.abort();
        }
        // Before time runs, so that a short replay cannot end unseen. Its last state stays, to be browsed.
        if session.about.length.is_some() {
            let session = session.clone();
            self.ending = Some(self.spawn(async move {
                session.replayed().await;
                session.about.time.iter().for_each(|time| time.come_to_rest());
                Ended::default()
            }));
        }
        session.start();
        self.spawn(async move { Message::Catalogue(session.type_names().await).into() });
    }

    fn spawn(&mut self, task: impl Future<Output = Ended> + Send + 'static) -> AbortHandle {
        self.tasks.spawn_on(task, &self.scene.session.runtime)
    }

    pub fn run(&mut self, effects: Vec<Effect>) {
        for effect in effects {
            let table = if let Effect::Fetch(table, ..) = effect { Some(table.name) } else { None };
            let task = self.spawn(perform(self.scene.clone(), effect));
            // Only the newest request for a table's rows is of any use.
            if let Some(older) = table.and_then(|table| self.fetches.insert(table, task)) {
                older.abort();
            }
        }
    }

    pub async fn next(&mut self) -> Message {
        while let Some(ended) = self.tasks.join_next().await {
            let ended = ended.unwrap_or_default();
            if let Some(next) = ended.next_scene {
                let old = self.scene.session.clone();
                self.spawn(async move {
                    old.stop().await;
                    Ended::default()
                });
                self.scene = next;
                self.begin();
            }
            if let Some(message) = ended.message {
                return message;
            }
        }
        std::future::pending().await
    }

    /// Ends the recording, and writes the report and the profile if they are wanted.
    pub async fn finish(self, flags: Flags, snapshot: Snapshot, interest: Interest) -> anyhow::Result<()> {
        let session = self.scene.session;
        let recorded = session.finish().await;
        if flags.report.is_some() || flags.profile.is_some() {
            let ending = session.outages().pop().filter(|outage| outage.end.is_none() && session.moment().is_none());
            let snapshot = match ending {
                Some(outage) if session.go_before(&outage).await.is_ok() => session.snapshot().await?,
                _ => snapshot,
            };
            let runtime = session.runtime.clone();
            runtime.spawn(async move { report::write_files(&flags, &session, &snapshot, &interest).await }).await??;
        }
        recorded.map(drop)
    }
}

async fn sight(session: &Session) -> Result<Sight, InspectError> {
    let snapshot = session.snapshot().await?;
    Ok(Sight { timeline: session.timeline(), position: session.position(&snapshot), snapshot })
}

async fn travel(scene: Scene, goal: Goal) -> Ended {
    let outcome = scene.session.travel(goal).await;
    let failure = outcome.as_ref().err().map(describe);
    let next_scene = outcome.ok().flatten().map(|again| Scene { session: Arc::new(again), classroom: None });
    let sight = sight(&next_scene.as_ref().unwrap_or(&scene).session).await;
    Ended { message: Some(Message::Arrived(sight.map(Box::new), failure)), next_scene }
}

async fn perform(scene: Scene, effect: Effect) -> Ended {
    let session = &*scene.session;
    let source = &session.shown();
    let message = match effect {
        Effect::Snapshot(changes) => Message::Snapshot(changes, sight(session).await.map(Box::new)),
        Effect::Fetch(pane, serial, query) => Message::Page(pane, serial, session.page(query).await),
        Effect::Travel(goal) => return travel(scene, goal).await,
        Effect::Read(informer, document) => Message::Text(
            document.clone(),
            source.document(informer, document).await.map_err(|error| error.to_string()),
        ),
        Effect::FollowedPod => Message::FollowedPod(match &scene.classroom {
            Some(classroom) => classroom.trail(session).await.unwrap_or_default(),
            None => Vec::new(),
        }),
        Effect::Namespaces(informers) => {
            let mut names = Vec::new();
            // In turn, since each takes a thread.
            for informer in informers {
                let page = source.page(Query::new(informer, List::Buckets("namespace".into()), usize::MAX)).await;
                names.extend(page.into_iter().flat_map(|page| page.rows).map(|row| row.id));
            }
            Message::Namespaces(names)
        }
        effect => match change(&scene.session, effect).await {
            Ok((done, next_scene)) => return Ended { message: Some(Message::Done(Ok(Box::new(done)))), next_scene },
            Err(error) => Message::Done(Err(describe(&error))),
        },
    };
    message.into()
}

/// Carries out an effect that changes something. It also returns the next scene, if there is to be one.
async fn change(session: &Arc<Session>, effect: Effect) -> anyhow::Result<(Done, Option<Scene>)> {
    let mut done = Done::default();
    let mut next = None;
    match effect {
        Effect::Order(informer, command, show) => {
            // An index is a question, which can be asked of the past too.
            if !matches!(command, Command::AddIndex(_) | Command::DropIndex(_)) {
                only_in_the_present(session)?;
            }
            done.text = session.source.command(informer.clone(), command).await?;
            session.show_the_indexes_of_now().await?;
            done.informer = show.is_some().then_some(informer);
            done.show = show;
        }
        Effect::Watch(types, hint) => {
            only_in_the_present(session)?;
            done.is_a_new_type = true;
            let name = session.watch(&types).await.map_err(|error| match hint.is_empty() {
                true => error,
                false => anyhow::anyhow!("there is no command or type \"{types}\"{hint}"),
            })?;
            done.text = format!("watching {name}");
            done.informer = Some(name);
        }
        Effect::StepTime => {
            only_in_the_present(session)?;
            if let Some(time) = &session.about.time {
                time.step(session.step()).await;
            }
        }
        Effect::Unwatch(name) => {
            only_in_the_present(session)?;
            done.text = session.local()?.unwatch(&name).await.map(|()| format!("stopped watching {name}"))?
        }
        Effect::Switch(Switch::Start) if session.about.is_another_program && session.about.length.is_some() => {
            session.travel(Goal::PlayOn).await?;
        }
        Effect::Switch(to) => {
            let (new, missing) = session.switch(to).await?;
            let missing =
                if missing.is_empty() { String::new() } else { format!("; not served here: {}", missing.join(", ")) };
            done.text = format!("now on {} · {}{missing}", new.about.place, new.about.scope);
            next = Some(Scene { session: Arc::new(new), classroom: None });
        }
        Effect::AttachAgain(mut agreed, indexes) => {
            let pod = session.again.as_ref().context("only a pod can be attached to again")?;
            let reader = loop {
                match pod.target.advance(agreed).await? {
                    Progress::Reading(reader) => break reader,
                    Progress::Proposed(proposal) if pod.target.needs_no_question(&proposal) => agreed = Some(proposal),
                    Progress::Proposed(proposal) => {
                        return Ok((Done { needs_a_yes: Some(to_attach(proposal, indexes)), ..done }, None));
                    }
                }
            };
            let new = pod.open(reader, Some(indexes)).await?;
            done.text = format!("now on {}", new.about.place);
            next = Some(Scene { session: Arc::new(new), classroom: None });
        }
        Effect::Snapshot(_)
        | Effect::Fetch(..)
        | Effect::Read(..)
        | Effect::Namespaces(_)
        | Effect::FollowedPod
        | Effect::Travel(_) => {}
        Effect::Record(Some(path)) => {
            session.record(&path).await?;
            done.text = format!("recording to {}; :record off ends it", path.display());
        }
        Effect::Record(None) => {
            session.finish().await?.then_some(()).context("no recording is being made")?;
            done.text = "ended the recording".to_owned();
        }
        Effect::Report { path, replace, snapshot, interest } => {
            match config::save(&path, &report::render(session, &snapshot, &interest).await, replace)? {
                true => done.text = format!("wrote {}", path.display()),
                false => {
                    done.needs_a_yes =
                        Some(to_replace(path.clone(), Effect::Report { path, replace: true, snapshot, interest }))
                }
            }
        }
        Effect::Profile { path, replace, content } => match config::save(&path, &content, replace)? {
            true => done.text = format!("wrote {0}; open it with go tool pprof {0}", path.display()),
            false => {
                done.needs_a_yes = Some(to_replace(path.clone(), Effect::Profile { path, replace: true, content }))
            }
        },
        Effect::Lesson(place) => {
            let (new, classroom) = learn::play(place).await?;
            done.place = Some(place);
            next = Some(Scene { session: Arc::new(new), classroom: Some(classroom) });
        }
        Effect::Simulate { resource, selected, line } => {
            only_in_the_present(session)?;
            let Some(Origin::Server(LiveServer { simulator: Some(server), .. })) =
                session.local().ok().map(|local| &local.origin)
            else {
                bail!("only the demo and the lessons can be changed; the explorer never changes a cluster's objects");
            };
            done.text = sandbox::act(server, &resource, selected.as_deref(), &line)?;
            // Where time stands still, the change gets a moment to arrive.
            if let Some(time) = session.about.time.as_ref().filter(|time| time.is_paused()) {
                time.step(std::time::Duration::from_millis(1)).await;
            }
        }
        Effect::Save { path, replace, theme, ascii } => {
            let config = setup::as_config(&session.local()?.setup, &session.source.snapshot().await?, &theme, ascii)?;
            match config::save(&path, &config, replace)? {
                true => done.text = format!("saved {}", path.display()),
                false => {
                    done.needs_a_yes =
                        Some(to_replace(path.clone(), Effect::Save { path, replace: true, theme, ascii }))
                }
            }
        }
    }
    done.about = next.as_ref().map(|scene| scene.session.about.clone());
    let current = next.as_ref().map_or(session, |scene| &scene.session).clone();
    // A report or a recording is also made of a program that has ended.
    done.sight = current.runtime.clone().spawn(async move { sight(&current).await }).await?.ok();
    tracing::info!("{}", done.text);
    Ok((done, next))
}

fn to_replace(path: PathBuf, effect: Effect) -> Confirmation {
    let question = Question { words: "exists. Replace it?", declined: "not saved" };
    Confirmation { question, subject: path.display().to_string(), lines: Vec::new(), effect }
}

fn to_attach(proposal: Box<Proposal>, indexes: Vec<ForType<Spec>>) -> Confirmation {
    let question = Question { words: proposal.question(), declined: "not attached" };
    Confirmation {
        question,
        subject: String::new(),
        lines: proposal.lines.clone(),
        effect: Effect::AttachAgain(Some(proposal), indexes),
    }
}

fn only_in_the_present(session: &Session) -> anyhow::Result<()> {
    if session.moment().is_some() {
        bail!("this is the past, which cannot be changed; = returns to the present");
    }
    Ok(())
}
