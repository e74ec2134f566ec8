//! All of the explorer's I/O: effects go in, and messages come back.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use crossterm::event::Event;
use kinformer::inspect::{Command, Document, List, Page, Query, Snapshot};
use tokio::task::{AbortHandle, JoinSet};

use super::app::View;
use super::pane::PaneId;
use super::view::Layout;
use crate::demo::sandbox;
use crate::origin::{Origin, Server};
use crate::session::{About, Session, Switch};
use crate::{config, learn};

pub enum Effect {
    Snapshot,
    Fetch(PaneId, u64, Query),
    Read(String, Document),
    /// A command for an informer, and the view and row to show if it works.
    Order(String, Command, Option<(View, String)>),
    /// Types, and what to add to the message if there is no such type.
    Watch(String, String),
    Unwatch(String),
    Switch(Switch),
    StepTime,
    Lesson(learn::Place),
    Trail,
    Simulate {
        resource: String,
        selected: Option<String>,
        line: String,
    },
    Save {
        path: PathBuf,
        replace: bool,
        theme: String,
        ascii: bool,
    },
    /// Looks up the namespaces that these informers hold, to complete `:ns` with.
    Namespaces(Vec<String>),
}

pub enum Message {
    Input(Event),
    Tick,
    Suspend,
    Drawn(Layout),
    Snapshot(Result<Box<Snapshot>, String>),
    Page(PaneId, u64, Result<Page, String>),
    Text(Document, Result<String, String>),
    Done(Result<Box<Done>, String>),
    Catalogue(Vec<String>),
    Trail(learn::Trail),
    Namespaces(Vec<String>),
}

/// A command that worked.
#[derive(Default)]
pub struct Done {
    pub text: String,
    /// The state after it.
    pub snapshot: Snapshot,
    pub informer: Option<String>,
    pub show: Option<(View, String)>,
    /// After a switch.
    pub about: Option<About>,
    /// A file that was not saved, because it exists.
    pub exists: Option<PathBuf>,
    session: Option<Session>,
}

impl Effect {
    /// Whether it is answered with a snapshot or with [`Done`].
    pub fn is_awaited(&self) -> bool {
        !matches!(self, Self::Fetch(..) | Self::Read(..) | Self::Namespaces(_))
    }
}

pub struct Runner {
    session: Arc<Session>,
    tasks: JoinSet<Option<Message>>,
    fetches: BTreeMap<PaneId, AbortHandle>,
    /// What waits for a replay's end.
    ending: Option<AbortHandle>,
}

impl Runner {
    pub fn new(session: Session) -> Self {
        let mut runner =
            Self { session: Arc::new(session), tasks: JoinSet::new(), fetches: BTreeMap::new(), ending: None };
        runner.begin();
        runner
    }

    fn begin(&mut self) {
        let session = self.session.clone();
        session.start();
        self.spawn(async move { Some(Message::Catalogue(session.type_names().await)) });
        let session = self.session.clone();
        self.ending.take().iter().for_each(AbortHandle::abort);
        // The state at the end stays as it was, to be browsed.
        self.ending = session.about.length.map(|_| {
            self.spawn(async move {
                session.replayed().await;
                session.about.time.iter().for_each(|time| time.come_to_rest());
                None
            })
        });
    }

    fn spawn(&mut self, task: impl Future<Output = Option<Message>> + Send + 'static) -> AbortHandle {
        self.tasks.spawn_on(task, &self.session.runtime)
    }

    pub fn run(&mut self, effects: Vec<Effect>) {
        for effect in effects {
            let pane = if let Effect::Fetch(pane, ..) = effect { Some(pane) } else { None };
            let session = self.session.clone();
            let task = self.spawn(async move { Some(perform(&session, effect).await) });
            // The newest request wins.
            if let Some(older) = pane.and_then(|pane| self.fetches.insert(pane, task)) {
                older.abort();
            }
        }
    }

    pub async fn next(&mut self) -> Message {
        loop {
            let Some(ended) = self.tasks.join_next().await else { return std::future::pending().await };
            let Ok(Some(mut message)) = ended else { continue };
            if let Message::Done(Ok(done)) = &mut message
                && let Some(session) = done.session.take()
            {
                let runtime = self.session.runtime.clone();
                let old = std::mem::replace(&mut self.session, Arc::new(session));
                self.tasks.spawn_on(
                    async move {
                        old.stop().await;
                        None
                    },
                    &runtime,
                );
                self.begin();
            }
            return message;
        }
    }

    pub async fn finish(self) -> anyhow::Result<()> {
        let session = self.session.clone();
        self.session.runtime.spawn(async move { session.finish() }).await?
    }
}

async fn perform(session: &Session, effect: Effect) -> Message {
    let source = &session.source;
    match effect {
        Effect::Snapshot => Message::Snapshot(source.snapshot().await.map(Box::new).map_err(|error| error.to_string())),
        Effect::Fetch(pane, serial, query) => {
            Message::Page(pane, serial, source.page(query).await.map_err(|e| e.to_string()))
        }
        Effect::Read(informer, document) => Message::Text(
            document.clone(),
            source.document(informer, document).await.map_err(|error| error.to_string()),
        ),
        Effect::Trail => Message::Trail(match &session.about.lesson {
            Some(classroom) => classroom.trail(session).await.unwrap_or_default(),
            None => Vec::new(),
        }),
        Effect::Namespaces(informers) => {
            let pages = informers
                .into_iter()
                .map(|name| source.page(Query::new(name, List::Buckets("namespace".into()), 1000)));
            let pages = futures::future::join_all(pages).await.into_iter().flatten();
            Message::Namespaces(pages.flat_map(|page| page.rows).map(|row| row.id).collect())
        }
        change => {
            Message::Done(self::change(session, change).await.map(Box::new).map_err(|error| format!("{error:#}")))
        }
    }
}

async fn change(session: &Session, effect: Effect) -> anyhow::Result<Done> {
    let mut done = Done::default();
    match effect {
        Effect::Order(informer, command, show) => {
            done.text = session.source.command(informer.clone(), command).await?;
            (done.informer, done.show) = (show.is_some().then_some(informer), show);
        }
        Effect::Watch(types, hint) => {
            let name = session.watch(&types).await.map_err(|error| match hint.is_empty() {
                true => error,
                false => anyhow::anyhow!("there is no command or type \"{types}\"{hint}"),
            })?;
            (done.text, done.informer) = (format!("watching {name}"), Some(name));
        }
        Effect::StepTime => {
            if let Some(time) = &session.about.time {
                time.step(session.step()).await;
            }
        }
        Effect::Unwatch(name) => {
            done.text = session.unwatch(&name).await.map(|()| format!("stopped watching {name}"))?
        }
        Effect::Switch(to) => {
            let (new, missing) = session.switch(to).await?;
            let missing =
                if missing.is_empty() { String::new() } else { format!("; not served here: {}", missing.join(", ")) };
            done.text = format!("now on {} · {}{missing}", new.about.place, new.about.scope);
            (done.about, done.session) = (Some(new.about.clone()), Some(new));
        }
        Effect::Snapshot | Effect::Fetch(..) | Effect::Read(..) | Effect::Namespaces(_) | Effect::Trail => {}
        Effect::Lesson(place) => {
            let new = learn::play(place).await?;
            (done.about, done.session) = (Some(new.about.clone()), Some(new));
        }
        Effect::Simulate { resource, selected, line } => {
            let Some(Origin::Server(Server { simulator: Some(server), .. })) =
                session.local().ok().map(|local| &local.origin)
            else {
                anyhow::bail!("only the demo and the lessons can be changed; the explorer never writes to a cluster");
            };
            done.text = sandbox::act(server, &resource, selected.as_deref(), &line)?;
            // Where time stands still, the change gets a moment to arrive.
            if let Some(time) = session.about.time.as_ref().filter(|time| time.pace().1) {
                time.step(std::time::Duration::from_millis(1)).await;
            }
        }
        Effect::Save { path, replace, theme, ascii } => {
            match config::save(&path, &config::describe(&session.source.snapshot().await?, &theme, ascii)?, replace)? {
                true => done.text = format!("saved {}", path.display()),
                false => done.exists = Some(path),
            }
        }
    }
    let Session { source, runtime, .. } = done.session.as_ref().unwrap_or(session);
    let source = source.clone();
    done.snapshot = runtime.spawn(async move { source.snapshot().await }).await??;
    tracing::info!("{}", done.text);
    Ok(done)
}
