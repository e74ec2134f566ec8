//! The reader of a pod. It asks an agent, starts another when the connection is cut, and says why when the pod is gone.

use super::account::Account;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use kinformer_agent::Greeting;
use kinformer_go_informers::{Answer, Question, ReadError, Reader, Reply, Timestamp};
use parking_lot::Mutex;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::exec::{Connection, start_agent};
use super::link::{LOST, Link, Outbox};
use super::site::Site;
use crate::sources::go::errors::cause;
use crate::support::debug_as_handle;

const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(5);
/// A pod's status tells of an end some seconds after it. It is asked for this often, and this many times.
const STATUS_POLL: Duration = Duration::from_millis(500);
const STATUS_TRIES: usize = 120;
/// After this many, the end is told without its reason. The container may have outlived the process.
const PATIENT_TRIES: usize = 40;
/// An agent that fails by itself this often, each time within a short life, is not started again.
const MOST_CRASHES: usize = 3;
const SHORT_LIFE: Duration = Duration::from_secs(120);
/// How far an agent's clock may be ahead of the time since it was connected.
const CLOCK_LEAD: Duration = Duration::from_secs(60);

/// The agent ends when the last clone is dropped.
#[derive(Clone)]
pub struct PodReader {
    shared: Arc<Shared>,
    _task: Arc<AbortOnDropHandle<()>>,
}

debug_as_handle!(PodReader, pod: |own| &own.shared.site.pod);

struct Shared {
    site: Site,
    account: Arc<Account>,
    started: Instant,
    state: Mutex<State>,
    /// Cancelled when the process is known to have exited.
    exited: CancellationToken,
}

struct State {
    /// Or why there is none.
    agent: Result<Agent, ReadError>,
    /// No survey has been told yet that the agent is another one, which knows nothing of the earlier surveys.
    has_a_gap: bool,
    /// Our replies' clock, which goes on from one agent to the next.
    last_survey: Duration,
    pid: Option<u32>,
    /// How the process has ended, as far as the agent can tell.
    ending: Option<String>,
}

#[derive(Clone)]
struct Agent {
    link: Arc<Link>,
    connected: Instant,
    /// What our replies' clock read then.
    offset: Duration,
}

impl PodReader {
    pub(super) fn new(site: Site, connection: Connection) -> Self {
        let agent = Err(ReadError::Disconnected(LOST.to_owned()));
        let state = Mutex::new(State { agent, has_a_gap: false, last_survey: Duration::ZERO, pid: None, ending: None });
        let shared = Arc::new(Shared {
            account: Account::of(&site.api, &site.target),
            site,
            started: Instant::now(),
            state,
            exited: CancellationToken::new(),
        });
        let first = shared.connect(connection);
        let task = tokio::spawn(shared.clone().stay_connected(first));
        Self { shared, _task: Arc::new(AbortOnDropHandle::new(task)) }
    }

    /// Such as `shop/my-operator-x7k2p`, with the container if the pod has several.
    pub fn place(&self) -> String {
        let Site { target, target_container, .. } = &self.shared.site;
        if target.containers().count() > 1 { format!("{target} ({target_container})") } else { target.to_string() }
    }
}

impl Reader for PodReader {
    fn ask(&self, question: &Question) -> Reply {
        self.shared.ask(question).unwrap_or_else(|error| {
            let elapsed = self.shared.state.lock().last_survey;
            Reply { at: Timestamp { elapsed, date: SystemTime::now() }, answer: Err(error) }
        })
    }

    fn round_trip(&self) -> Duration {
        self.shared.state.lock().agent.as_ref().map_or(Duration::ZERO, |agent| agent.link.round_trip())
    }
}

impl Shared {
    fn ask(&self, question: &Question) -> Result<Reply, ReadError> {
        let is_a_survey = *question == Question::Survey;
        let agent = {
            let mut state = self.state.lock();
            let agent = state.agent.clone();
            if is_a_survey && std::mem::take(&mut state.has_a_gap) {
                return Err(agent.err().unwrap_or_else(|| reconnecting(LOST)));
            }
            agent?
        };
        let mut reply = agent.link.ask(question)?;
        if let Ok(Answer::Survey(survey)) = &mut reply.answer {
            self.account.explain(survey);
        }
        let mut state = self.state.lock();
        let on_our_clock = agent.offset + reply.at.elapsed.min(agent.connected.elapsed() + CLOCK_LEAD);
        reply.at.elapsed = on_our_clock.max(state.last_survey);
        if is_a_survey {
            state.last_survey = reply.at.elapsed;
        }
        let ending = match &reply.answer {
            Err(error @ ReadError::Exited { .. }) => cause(error),
            Err(ReadError::NoSuchProcess) => self.has_exited(),
            Ok(Answer::Survey(survey)) if *state.pid.get_or_insert(survey.program.pid) != survey.program.pid => {
                format!("{} has been started again", survey.program.name)
            }
            _ => return Ok(reply),
        };
        // It is not the last word yet, as the pod's status may tell more.
        let error = ReadError::Disconnected(format!("{ending}; asking its pod why"));
        (state.agent, state.ending) = (Err(error.clone()), Some(ending));
        self.exited.cancel();
        Err(error)
    }

    fn has_exited(&self) -> String {
        format!("the controller in the container {} has exited", self.site.target_container)
    }

    fn connect(&self, connection: Connection) -> (Arc<Link>, Outbox, Connection) {
        let (link, outbox) = Link::new(connection.pipes.round_trip);
        let link = Arc::new(link);
        let mut state = self.state.lock();
        let offset = self.started.elapsed().max(state.last_survey);
        state.agent = Ok(Agent { link: link.clone(), connected: Instant::now(), offset });
        (link, outbox, connection)
    }

    fn fail(&self, error: ReadError) {
        let mut state = self.state.lock();
        state.agent = Err(error);
        state.has_a_gap = true;
    }

    async fn stay_connected(self: Arc<Self>, first: (Arc<Link>, Outbox, Connection)) {
        let mut next = Some(first);
        let mut crashes = 0;
        while let Some((link, outbox, mut connection)) = next.take() {
            let connected = Instant::now();
            let broken = self.exited.run_until_cancelled(link.carry(outbox, &mut connection.pipes)).await;
            let Some(error) = broken.filter(|_| !self.exited.is_cancelled()) else {
                link.close();
                break;
            };
            self.fail(reconnecting(LOST));
            link.close();
            let last_words = connection.last_words().await;
            drop(connection);
            tracing::warn!("{LOST}: {}", last_words.as_ref().unwrap_or(&error.to_string()));
            if let Some(words) = last_words {
                crashes = if connected.elapsed() < SHORT_LIFE { crashes + 1 } else { 1 };
                if crashes == MOST_CRASHES {
                    let advice = "Exit code 137 can mean that the pod is out of memory, which --via node avoids";
                    self.fail(ReadError::Ended(format!("the agent keeps failing: {words}. {advice}")));
                    break;
                }
                self.fail(reconnecting(&format!("the agent has ended ({words})")));
            }
            next = self.reconnect().await.map(|connection| self.connect(connection));
        }
        for tries in 0..STATUS_TRIES {
            if let Some(why) = self.site.why_the_target_is_gone().await {
                return self.fail(ReadError::Ended(why));
            }
            let ending = self.state.lock().ending.clone().filter(|_| tries == PATIENT_TRIES);
            ending.into_iter().for_each(|ending| self.fail(ReadError::Ended(ending)));
            sleep(STATUS_POLL).await;
        }
    }

    /// None if that is of no use any more, and then the state says why.
    async fn reconnect(&self) -> Option<Connection> {
        let mut pause = FIRST_RETRY;
        let ending = loop {
            sleep(pause).await;
            pause = (pause * 2).min(LONGEST_RETRY);
            let (of_the_target, of_ours) = tokio::join!(self.site.why_the_target_is_gone(), self.site.why_it_is_gone());
            if let Some(why) = of_the_target.or(of_ours) {
                break why;
            }
            match start_agent(&self.site).await {
                Ok((Greeting::Ready, connection)) => return Some(connection),
                Ok(_) => break self.has_exited(),
                Err(error) => self.fail(reconnecting(&format!("{LOST} ({error})"))),
            }
        };
        self.fail(ReadError::Ended(ending));
        None
    }
}

fn reconnecting(why: &str) -> ReadError {
    ReadError::Disconnected(format!("{why}; reconnecting"))
}
