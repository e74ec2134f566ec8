//! Makes the requests that the machine plans, and hands their answers to the intake.

use std::time::Duration;

use futures::FutureExt;

use super::absence::Absence;
use super::machine::{Machine, Plan};
use crate::cluster::{Failure, FailureKind, ListWatch, Request};
use crate::intake::{Answer, FrameEffect, Intake, Reason};

/// Frames that are read before other tasks get a turn.
const TURN: u32 = 32;

pub(crate) struct Reflector {
    pub server: Box<dyn ListWatch>,
    pub machine: Machine,
    pub intake: Intake,
}

impl Reflector {
    pub async fn run(mut self) {
        let mut plan = self.machine.start();
        let mut absence = Absence::new();
        loop {
            if !plan.wait.is_zero() {
                self.intake.back_off(Some(self.now() + plan.wait));
                self.intake.clock().sleep(plan.wait).await;
            }
            self.intake.wait_for_room().await;
            self.check_in(&mut absence);
            if let Request::Watch { history, .. } = &mut plan.request {
                *history = self.machine.history_to_check();
                history.iter_mut().for_each(|history| self.intake.fill_in(history));
            }
            self.intake.begin(plan.request.verb(), plan.reason);

            let outcome = self.read(&plan.request, &mut absence).await;
            self.check_in(&mut absence);
            plan = match outcome {
                Ok(Some(next)) => next,
                Ok(None) => self.ended(None),
                Err(failure) => self.ended(Some(failure)),
            };
        }
    }

    /// Reads one answer. At the end of a page it returns the next plan; `None` means that the server closed it.
    async fn read(&mut self, request: &Request, absence: &mut Absence) -> Result<Option<Plan>, Failure> {
        let mut answer = Answer::new(self.server.open(request));
        let asked = self.now();
        loop {
            for _ in 0..TURN {
                self.wait_for_server(&mut answer, request, asked, absence).await?;
                match self.intake.take(&mut answer).await? {
                    None => return Ok(None),
                    Some(FrameEffect::Nothing) => {}
                    Some(FrameEffect::Accepted) => self.machine.accepted(),
                    Some(FrameEffect::Advanced(version)) => self.machine.advanced(&version),
                    Some(FrameEffect::Streamed(version)) => self.machine.listed(self.now(), version),
                    Some(FrameEffect::MorePages(token)) => return Ok(Some(self.machine.continued(token))),
                    Some(FrameEffect::Listed(version)) => {
                        self.machine.listed(self.now(), version);
                        return Ok(Some(self.machine.watch(self.now(), Duration::ZERO, Reason::Listed)));
                    }
                }
                if self.intake.is_watching() {
                    self.intake.wait_for_room().await;
                }
            }
            self.check_in(absence);
            tokio::task::yield_now().await;
        }
    }

    async fn wait_for_server(
        &mut self,
        answer: &mut Answer,
        request: &Request,
        asked: Duration,
        absence: &mut Absence,
    ) -> Result<(), Failure> {
        if answer.heard().now_or_never().is_some() {
            return Ok(());
        }
        // The silence counts from now, because the time spent waiting for the queue is not the server's.
        let now = self.now();
        let patience = self.machine.deadline(request, asked, now) - now;
        let clock = self.intake.clock().clone();
        let keep_checking_in = async {
            loop {
                self.check_in(absence);
                tokio::time::sleep(Absence::next_check(clock.now())).await;
            }
        };
        let heard = tokio::select! {
            biased;
            heard = clock.timeout(patience, answer.heard()) => heard,
            never = keep_checking_in => never,
        };
        heard.ok_or_else(|| Failure::new(FailureKind::Silent, format!("nothing came for {} s", patience.as_secs())))
    }

    fn check_in(&mut self, absence: &mut Absence) {
        if absence.check() {
            self.machine.was_absent();
        }
    }

    fn ended(&mut self, failure: Option<Failure>) -> Plan {
        let plan = self.machine.ended(self.now(), failure.as_ref());
        self.intake.end(failure);
        plan
    }

    fn now(&self) -> Duration {
        self.intake.clock().now()
    }
}
