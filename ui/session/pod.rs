//! `attach deploy/NAME`: getting the user's consent for each step towards a pod.

use std::io::{IsTerminal, Write, stderr, stdin};

use anyhow::{Result, bail};
use kinformer::sources::pod::{Attempt, DEFAULT_IMAGE, Outcome, Plan, PodChoices, PodReader, Workload};
use tokio::sync::Mutex;

use super::janitor::Janitor;
use super::source_info::SourceInfo;
use crate::cli::{self, Flags, Reach};
use crate::term::{output, text};
use crate::usage::Usage;

/// The width of the text before a question, which has to fit into a frame of 80 columns.
const WIDTH: usize = 76;

pub struct PodTarget {
    client: kube::Client,
    context: String,
    workload: Workload,
    choices: PodChoices,
    /// Consent was given ahead.
    has_a_yes: bool,
    flags: Flags,
    /// Of the pod that we have created on a node.
    janitor: Mutex<Option<Janitor>>,
}

/// A plan that waits for a yes.
pub struct Proposal {
    attempt: Attempt,
    plan: Plan,
    /// Wrapped, and ready to be shown.
    pub lines: Vec<String>,
}

pub enum Progress {
    Proposed(Box<Proposal>),
    Reading(PodReader),
}

impl Proposal {
    pub fn question(&self) -> &'static str {
        self.plan.question()
    }
}

impl PodTarget {
    pub fn new(client: kube::Client, cluster: &SourceInfo, workload: Workload, reach: &Reach, flags: &Flags) -> Self {
        let namespace = flags.namespace.as_deref().filter(|name| !name.is_empty());
        let choices = PodChoices {
            namespace: namespace.unwrap_or(client.default_namespace()).to_owned(),
            container: reach.container.clone(),
            image: reach.image.as_deref().unwrap_or(DEFAULT_IMAGE).to_owned(),
            via_node: reach.via.is_some(),
            program: cli::name(),
        };
        // The kubeconfig's current context may change while we run.
        let flags = Flags { context: (!cluster.contexts.is_empty()).then(|| cluster.place.clone()), ..flags.clone() };
        let context = cluster.place.clone();
        Self { client, context, workload, choices, has_a_yes: reach.yes, flags, janitor: Mutex::default() }
    }

    /// Starts from the workload's name, or else carries out a proposal that the user has agreed to.
    pub async fn advance(&self, agreed: Option<Box<Proposal>>) -> Result<Progress> {
        let mut attempt = match agreed {
            None => Attempt::new(self.client.clone(), &self.workload, self.choices.clone()).await?,
            Some(proposal) => {
                let Proposal { mut attempt, plan, .. } = *proposal;
                match self.carry_out(&mut attempt, plan).await? {
                    Outcome::Reading(reader) => return Ok(Progress::Reading(reader)),
                    Outcome::PlanAgain => attempt,
                }
            }
        };
        let plan = attempt.plan().await?;
        let lines = laid_out(&plan.lines, &self.context);
        Ok(Progress::Proposed(Box::new(Proposal { attempt, plan, lines })))
    }

    async fn carry_out(&self, attempt: &mut Attempt, plan: Plan) -> Result<Outcome> {
        if let Some(pod) = plan.node_pod() {
            self.clean_up().await;
            *self.janitor.lock().await = Some(Janitor::start(pod, &self.flags)?);
        }
        let outcome = attempt.carry_out(plan).await;
        if outcome.is_err() {
            self.clean_up().await;
        }
        Ok(outcome?)
    }

    /// In the explorer, where a plan is shown only with its question. So one with a warning is always asked about.
    pub fn needs_no_question(&self, proposal: &Proposal) -> bool {
        self.has_a_yes && !proposal.plan.has_a_warning
    }

    /// The whole way, with its questions on the plain terminal.
    pub async fn attach(&self) -> Result<PodReader> {
        let mut agreed = None;
        loop {
            let proposal = match self.advance(agreed).await? {
                Progress::Reading(reader) => return Ok(reader),
                Progress::Proposed(proposal) => proposal,
            };
            proposal.lines.iter().for_each(|line| output::to_stderr(line));
            if !self.has_a_yes {
                require_a_yes(proposal.question()).await?;
            }
            output::to_stderr("Starting the agent...");
            agreed = Some(proposal);
        }
    }

    /// Deletes the pod that we have created, if there is one.
    pub async fn clean_up(&self) {
        if let Some(janitor) = self.janitor.lock().await.take() {
            janitor.delete_now(&self.client).await;
        }
    }
}

/// The indented facts get the context as one more, and an empty line on each side.
fn laid_out(lines: &[String], context: &str) -> Vec<String> {
    let mut laid_out = Vec::new();
    for run in lines.chunk_by(|a, b| a.starts_with(' ') == b.starts_with(' ')) {
        let are_facts = run[0].starts_with(' ');
        laid_out.extend(
            are_facts.then(|| [String::new(), format!("  context  {}", text::escape(context))]).into_iter().flatten(),
        );
        laid_out.extend(run.iter().flat_map(|line| text::wrap(line, WIDTH)));
        laid_out.extend(are_facts.then(String::new));
    }
    laid_out
}

async fn require_a_yes(question: &str) -> Result<()> {
    if !stdin().is_terminal() || !stderr().is_terminal() {
        return Err(Usage(
            "this needs your consent, and there is no terminal to ask on. Add --yes to give it".to_owned(),
        )
        .into());
    }
    // What was typed before the question is no answer to it.
    #[cfg(unix)]
    nix::sys::termios::tcflush(stdin(), nix::sys::termios::FlushArg::TCIFLUSH)?;
    write!(stderr(), "{question} [y/N] ")?;
    let answer = tokio::task::spawn_blocking(|| stdin().lines().next().transpose()).await??;
    if !["y", "yes"].contains(&answer.unwrap_or_default().trim().to_lowercase().as_str()) {
        bail!("the answer was not yes, so this was not done");
    }
    Ok(())
}
