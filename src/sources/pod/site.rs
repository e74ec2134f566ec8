//! The container in which agents run, and the pod that they read.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::api::Api;
use super::object::{ContainerState, Pod, path_of};
use crate::inspect::api::InspectError;
use crate::inspect::api::InspectErrorKind::Unavailable;

/// Long enough to pull a small image.
const START_PATIENCE: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_millis(200);

#[derive(Clone)]
pub(super) struct Site {
    pub api: Api,
    /// As it was when the agent was first started.
    pub target: Pod,
    pub target_container: String,
    /// The pod of the agent's container, which is the target's own unless it is one on the node.
    pub namespace: String,
    pub pod: String,
    pub container: String,
}

impl Site {
    pub async fn wait_until_running(&self) -> Result<(), InspectError> {
        let deadline = Instant::now() + START_PATIENCE;
        let name = &self.container;
        loop {
            let pod = self.api.get(&path_of(&self.namespace, &self.pod)).await;
            let pod = Pod(pod.map_err(|error| error.during(&format!("while waiting for the container {name}")))?);
            let problem = match (pod.failure(), pod.state_of(name)) {
                (Some(failure), _) => format!("the pod {pod} {failure}"),
                (_, ContainerState::Running) => return Ok(()),
                (_, ContainerState::Starting(_)) if Instant::now() < deadline => {
                    sleep(POLL).await;
                    continue;
                }
                (_, ContainerState::Starting(_)) => format!(
                    "the container {name} has not started in {} s. See `kubectl describe pod -n {} {}`",
                    START_PATIENCE.as_secs(),
                    self.namespace,
                    self.pod
                ),
                (_, ContainerState::CannotPull(why)) => format!(
                    "the node cannot pull the image of the container {name} ({why}). Name a busybox that it can \
                     pull, with --image"
                ),
                (_, ContainerState::CannotStart(why) | ContainerState::CrashLoop(why) | ContainerState::Ended(why)) => {
                    let of_the_image = format!(
                        "the container {name} does not run: {why}. Its image needs sh and a /tmp that can \
                         be written, as busybox has; --image names another"
                    );
                    self.why_the_target_is_gone().await.unwrap_or(of_the_image)
                }
            };
            return Err(Unavailable.error(problem));
        }
    }

    /// None if it still runs, or if the server does not answer.
    pub async fn why_the_target_is_gone(&self) -> Option<String> {
        match self.api.get(&self.target.path()).await {
            Ok(now) => Pod(now).why_gone_since(&self.target, &self.target_container),
            Err(error) => error.is_not_found().then(|| format!("the pod {} was deleted", self.target)),
        }
    }

    /// The same for the agent's own container.
    pub async fn why_it_is_gone(&self) -> Option<String> {
        match self.api.get(&path_of(&self.namespace, &self.pod)).await {
            Ok(now) => match Pod(now).state_of(&self.container) {
                ContainerState::Ended(how) => {
                    Some(format!("the agent's container {} has ended with {how}", self.container))
                }
                _ => None,
            },
            Err(error) => error.is_not_found().then(|| format!("the agent's pod {} was deleted", self.pod)),
        }
    }
}
