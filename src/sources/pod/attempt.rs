//! The way from a workload's name to an agent that reads it, with as few additions to the cluster as can be.

use kinformer_agent::{Denial, Greeting, UserIds};
use kinformer_go_informers::ReadError;
use serde_json::Value;

use super::api::{Api, ApiError};
use super::exec::start_agent;
use super::manifests::{self, Privileges};
use super::memory::{self, MemoryRisk};
use super::node::NodeFacts;
use super::object::{ContainerState, Pod, items, text};
use super::plan::{Plan, Step};
use super::reader::PodReader;
use super::rights::{self, Right, TO_ADD_A_CONTAINER, TO_RUN_A_POD, TO_RUN_AN_AGENT, on_pods};
use super::site::Site;
use super::workload::{Workload, is_a_name};
use super::{containers, leader, node_pod};
use crate::inspect::api::InspectError;
use crate::inspect::api::InspectErrorKind::{Forbidden, Invalid, Unavailable, Unsupported};
use crate::sources::go::errors::{SUPPORTED, verdicts};
use crate::support::debug_as_handle;

/// What an agent says is outside input, so it must not have us add containers without end.
const MOST_DENIALS: usize = 2;
const ONLY_GO: &str =
    "Only a Go program can be read this way. For a Rust one on this library, forward its port, and attach to that";

/// What the user has said beside the workload's name.
#[derive(Clone, Debug)]
pub struct PodChoices {
    pub namespace: String,
    pub container: Option<String>,
    pub image: String,
    pub via_node: bool,
    /// What the user calls this program, for the commands in messages.
    pub program: &'static str,
}

/// What has come of a plan.
#[derive(Debug)]
pub enum Outcome {
    Reading(PodReader),
    /// It did not work, but has shown what may. The next plan says why.
    PlanAgain,
}

pub struct Attempt {
    api: Api,
    choices: PodChoices,
    pod: Pod,
    node: NodeFacts,
    /// The containers that are still to be tried, the likeliest first. It is never empty.
    targets: Vec<String>,
    /// Why each of the others is not the controller.
    passed_over: Vec<String>,
    /// Whether one of them may have a Go controller all the same, which could not be read.
    has_met_go: bool,
    /// Our containers that were not allowed to read the first of the targets, and why the last one was not.
    denied: Vec<(String, Privileges)>,
    denial: Option<Denial>,
    /// What the next plan starts by saying.
    news: Option<String>,
}

debug_as_handle!(Attempt, choices: |own| &own.choices, targets: |own| &own.targets);

impl Attempt {
    /// Finds the pod and its container. It writes nothing.
    pub async fn new(client: kube::Client, workload: &Workload, choices: PodChoices) -> Result<Self, InspectError> {
        let (api, namespace) = (Api(client), &choices.namespace);
        if !is_a_name(namespace) {
            return Err(
                Invalid.error(format!("{workload} is in one namespace, and \"{namespace}\" is not the name of one"))
            );
        }
        let mut pods = match workload.pods(&api, namespace).await {
            Err(error) if error.kind() == Forbidden => {
                return Err(lacking_rights(&api, workload, &choices).await.unwrap_or(error));
            }
            pods => pods?,
        };
        let (at, news) = leader::choose(&api, workload, &pods).await;
        let pod = pods.swap_remove(at);
        let targets = containers::candidates(&pod, choices.container.as_deref())?;
        let node = NodeFacts::of(&api, &pod).await?;
        let (passed_over, denied) = Default::default();
        Ok(Self { api, choices, pod, node, targets, passed_over, has_met_go: false, denied, denial: None, news })
    }

    /// Checks the rights, and asks the server what it would admit. It writes nothing.
    pub async fn plan(&mut self) -> Result<Plan, InspectError> {
        let mut plan = if self.choices.via_node { self.plan_a_pod().await? } else { self.plan_a_container().await? };
        plan.lines.splice(..0, self.news.take());
        plan.lines.extend(self.node.doubt.clone());
        Ok(plan)
    }

    async fn plan_a_container(&self) -> Result<Plan, InspectError> {
        let (pod, target) = (&self.pod, &self.targets[0]);
        if pod.static_uid().is_some() {
            return Err(self
                .no_container_will_do(&format!("{pod} is a static pod, which takes no ephemeral containers"))
                .await);
        }
        let reusable = self.reusable();
        let rights = [&TO_RUN_AN_AGENT[..], if reusable.is_some() { &[] } else { &TO_ADD_A_CONTAINER }].concat();
        let (missing, memory) = tokio::join!(
            rights::missing(&self.api, pod.namespace(), pod.name(), &rights),
            memory::risk(&self.api, pod)
        );
        if !missing.is_empty() {
            return Err(self.no_container_will_do(&rights::in_words(&missing, pod.namespace())).await);
        }
        let mut plan = match reusable {
            Some(container) => Plan::to_reuse(pod, target, container),
            None => self.first_admitted().await?,
        };
        match memory {
            Some(MemoryRisk::Near(warning)) => plan.warn(warning),
            Some(MemoryRisk::Unknown(note)) => plan.lines.push(note),
            None => {}
        }
        Ok(plan)
    }

    /// One of ours that runs, or that still tries to with the same image, and that is not known to be of no use.
    fn reusable(&self) -> Option<&Value> {
        manifests::ours_beside(&self.pod, &self.targets[0]).find(|one| {
            let may_run = match self.pod.state_of(text(&one["name"])) {
                ContainerState::Running => true,
                ContainerState::Starting(_) | ContainerState::CannotPull(_) => one["image"] == *self.choices.image,
                _ => false,
            };
            let is_denied = self.denied.iter().any(|(name, _)| one["name"] == **name);
            may_run && !is_denied && (self.denial.is_none() || self.ways().contains(&manifests::privileges_of(one)))
        })
    }

    /// The privileges that may still work. Whether the same user's will is not known beforehand, and a container that
    /// fails stays in the pod, so the tracer's come first.
    fn ways(&self) -> Vec<Privileges> {
        let target = &self.targets[0];
        let same_user = match self.denial {
            Some(Denial::OtherUser(ids)) => Some(ids),
            Some(Denial::Yama(3..)) => return Vec::new(),
            Some(_) => None,
            None => Some(containers::likely_ids(&self.pod, target, self.earlier_ids())),
        };
        let all = [Privileges::Tracer].into_iter().chain(same_user.map(Privileges::SameUser));
        all.filter(|way| self.denied.iter().all(|(_, tried)| tried != way)).collect()
    }

    fn earlier_ids(&self) -> Option<UserIds> {
        let target = &self.targets[0];
        let last = manifests::ours_beside(&self.pod, target).find(|one| one["targetContainerName"] == **target)?;
        if let Privileges::SameUser(ids) = manifests::privileges_of(last) { Some(ids) } else { None }
    }

    async fn first_admitted(&self) -> Result<Plan, InspectError> {
        let (pod, target) = (&self.pod, &self.targets[0]);
        let mut refusal = None;
        for way in self.ways() {
            let container = manifests::ephemeral_container(pod, target, &self.choices.image, way);
            match self.add_container(&container, "?dryRun=All").await {
                Ok(Pod(admitted)) => {
                    let admitted =
                        items(&admitted["spec"]["ephemeralContainers"]).find(|one| one["name"] == container["name"]);
                    let mut plan =
                        Plan::to_add_a_container(pod, target, container.clone(), admitted.unwrap_or(&container));
                    // After a denial for being another user, the agent has seen that Yama is off.
                    let yama = self.node.yama_warning().filter(|_| way != Privileges::Tracer && self.denial.is_none());
                    yama.into_iter().for_each(|warning| plan.warn(warning));
                    return Ok(plan);
                }
                Err(error) if error.is_a_refusal() => refusal = Some((way, error)),
                Err(error) => return Err(error.during("the dry run has failed")),
            }
        }
        let reasons = [
            self.denial.map(|denial| why_denied(denial, target)),
            refusal.map(|(way, error)| match way {
                Privileges::Tracer => format!("admission refuses one with SYS_PTRACE, which would read it ({error})"),
                Privileges::SameUser(_) => format!("admission refuses the container ({error})"),
            }),
        ];
        let reasons: Vec<String> = reasons.into_iter().flatten().collect();
        Err(self.no_container_will_do(&format!("no ephemeral container can read it: {}", reasons.join(", and "))).await)
    }

    async fn add_container(&self, container: &Value, query: &str) -> Result<Pod, ApiError> {
        let path = format!("{}/ephemeralcontainers{query}", self.pod.path());
        self.api.patch(&path, &manifests::patch_that_adds(&self.pod, container)).await.map(Pod)
    }

    /// Offers a pod on the node if that would be admitted, and else the metrics.
    async fn no_container_will_do(&self, why: &str) -> InspectError {
        let next = match node_pod::plan(&self.api, &self.pod, &self.choices.image, false).await {
            _ if self.denial == Some(Denial::Yama(3)) => self.metrics_route(),
            Ok(_) => "Add --via node, to read it from a short-lived pod on its node".to_owned(),
            Err(why) => format!("--via node would not work either: {why}. {}", self.metrics_route()),
        };
        Forbidden.error(format!("{why}. {next}"))
    }

    async fn plan_a_pod(&self) -> Result<Plan, InspectError> {
        let plan = node_pod::plan(&self.api, &self.pod, &self.choices.image, self.denial.is_some()).await;
        let denial = self.denial.map(|denial| why_denied(denial, &self.targets[0]) + ", and ").unwrap_or_default();
        plan.map_err(|why| Forbidden.error(format!("{denial}{why}. {}", self.metrics_route())))
    }

    fn metrics_route(&self) -> String {
        rights::metrics_route(
            self.choices.program,
            self.pod.namespace(),
            &format!("pod/{}", self.pod.name()),
            Some(&self.pod),
        )
    }

    /// Writes to the cluster, so it is only for a plan that the user has agreed to.
    pub async fn carry_out(&mut self, plan: Plan) -> Result<Outcome, InspectError> {
        // The user may have thought for long.
        let now = Pod(self.api.get(&self.pod.path()).await.map_err(|error| error.during("nothing was added"))?);
        if let Some(why) = now.why_gone_since(&self.pod, &self.targets[0]) {
            return Err(Unavailable.error(format!("meanwhile, {why}. Nothing was added; try again")));
        }
        self.pod = now;
        let mut site = Site {
            api: self.api.clone(),
            target: self.pod.clone(),
            target_container: self.targets[0].clone(),
            namespace: self.pod.namespace().to_owned(),
            pod: self.pod.name().to_owned(),
            container: String::new(),
        };

        match &plan.step {
            Step::Reuse(name) if matches!(self.pod.state_of(name), ContainerState::Ended(_)) => {
                self.news = Some(format!("The container {name} has ended meanwhile."));
                return Ok(Outcome::PlanAgain);
            }
            Step::Reuse(name) => site.container.clone_from(name),
            Step::AddContainer(container) => {
                let Pod(added) = self
                    .add_container(container, "")
                    .await
                    .map_err(|error| error.during("cannot add the container"))?;
                self.pod.0["spec"] = added["spec"].clone();
                site.container = text(&container["name"]).to_owned();
            }
            Step::AddPod(manifest) => {
                site.namespace = text(&manifest["metadata"]["namespace"]).to_owned();
                site.pod = text(&manifest["metadata"]["name"]).to_owned();
                site.container = site.pod.clone();
                let created = self.api.post(&format!("/api/v1/namespaces/{}/pods", site.namespace), manifest).await;
                created.map_err(|error| error.during("cannot create the pod"))?;
            }
        }
        site.wait_until_running().await?;
        self.look_for_the_controller(site).await
    }

    async fn look_for_the_controller(&mut self, mut site: Site) -> Result<Outcome, InspectError> {
        loop {
            let why = match start_agent(&site).await? {
                (Greeting::Ready, connection) => return Ok(Outcome::Reading(PodReader::new(site, connection))),
                (Greeting::Denied(denial), _) => return self.learn_from(denial, &site),
                (Greeting::NoProcess, _) => match site.why_the_target_is_gone().await {
                    Some(why) => return Err(Unavailable.error(why)),
                    None => {
                        self.has_met_go = true;
                        "the agent sees no process, as happens in a sandbox such as gVisor".to_owned()
                    }
                },
                (Greeting::Unfit(candidates), _) => {
                    self.has_met_go |=
                        candidates.iter().any(|one| !matches!(one.refusal, Some(ReadError::NotGo { .. })));
                    verdicts(&candidates)
                }
            };
            self.passed_over.push(format!("in the container {}, {why}", site.target_container));
            if self.targets.len() == 1 {
                return Err(self.no_controller());
            }
            self.targets.remove(0);
            (self.denied, self.denial) = (Vec::new(), None);
            if !self.choices.via_node && !self.pod.shares_processes() {
                self.news = Some(format!("In the container {}, {why}. Trying the next one.", site.target_container));
                return Ok(Outcome::PlanAgain);
            }
            site.target_container = self.targets[0].clone();
        }
    }

    fn learn_from(&mut self, denial: Denial, site: &Site) -> Result<Outcome, InspectError> {
        let why = why_denied(denial, &site.target_container);
        if self.choices.via_node && denial == Denial::SecurityModule && self.denial.replace(denial).is_none() {
            self.news = Some(format!("The pod {} may not read it: {why}. A privileged one may.", site.pod));
            return Ok(Outcome::PlanAgain);
        }
        let used = items(&self.pod.spec()["ephemeralContainers"]).find(|one| one["name"] == *site.container);
        let Some(used) = used.filter(|_| self.denied.len() < MOST_DENIALS) else {
            return Err(Forbidden.error(format!("{why}. {}", self.metrics_route())));
        };
        self.denied.push((site.container.clone(), manifests::privileges_of(used)));
        self.denial = Some(denial);
        self.news = Some(format!("The container {} may not read it: {why}.", site.container));
        Ok(Outcome::PlanAgain)
    }

    fn no_controller(&self) -> InspectError {
        let names: Vec<&str> = self.pod.containers().map(|one| text(&one["name"])).collect();
        let next = match () {
            () if self.has_met_go => format!("{SUPPORTED} can be read. {}", self.metrics_route()),
            () if names.len() > self.passed_over.len() => format!("--container picks another of {}", names.join(", ")),
            () => ONLY_GO.to_owned(),
        };
        Unsupported.error(format!(
            "the pod {} has no controller to read: {}. {next}",
            self.pod,
            self.passed_over.join("; ")
        ))
    }
}

fn why_denied(denial: Denial, container: &str) -> String {
    match denial {
        Denial::Yama(3..) => "the node's Yama setting (ptrace_scope 3) lets no process read another".to_owned(),
        Denial::Yama(scope) => {
            format!("the node's Yama setting (ptrace_scope {scope}) lets no user read their own processes")
        }
        Denial::Capabilities => {
            format!("the program in {container} has capabilities that the agent lacks, as file capabilities give")
        }
        Denial::Undumpable => format!("the program in {container} is not dumpable, so its own user may not read it"),
        Denial::OtherUser(UserIds { uid, gid }) => {
            format!("the program in {container} runs as user {uid} and group {gid}")
        }
        Denial::SecurityModule => format!("AppArmor, SELinux or a sandbox keeps the agent from reading {container}"),
    }
}

/// For a user who may not even look at the workload: all that they lack, so that they need to ask only once.
async fn lacking_rights(api: &Api, workload: &Workload, choices: &PodChoices) -> Option<InspectError> {
    let to_find = [Right { verb: "get", group: "apps", resource: workload.plural }, on_pods("list", "pods")];
    let to_add: &[Right] = if choices.via_node { &TO_RUN_A_POD } else { &TO_ADD_A_CONTAINER };
    let all = [if workload.is_a_pod() { &[] } else { &to_find[..] }, &TO_RUN_AN_AGENT, to_add].concat();
    let missing = Some(rights::missing(api, &choices.namespace, "", &all).await).filter(|all| !all.is_empty())?;
    let route = rights::metrics_route(choices.program, &choices.namespace, &workload.to_string(), None);
    Some(Forbidden.error(format!("{}. {route}", rights::in_words(&missing, &choices.namespace))))
}
