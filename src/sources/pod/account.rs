//! Asking the API server whether the pod's service account may list a type, where memory does not say why a watch fails.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use kinformer_go_informers::survey::{Holding, InformerState, ReflectorActivity, Survey, WatchFailure};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::runtime::Handle;
use tokio::time::Instant;

use super::api::Api;
use super::object::{Pod, items, text};

/// An answer is good for this long.
const FRESH: Duration = Duration::from_secs(30);
const MOST_TYPES: usize = 200;

/// By informer: when it was last asked about, and what the account may not do.
type Answers = HashMap<String, (Instant, Option<String>)>;

pub(super) struct Account {
    api: Api,
    namespace: String,
    name: String,
    runtime: Handle,
    answers: Mutex<Answers>,
}

impl Account {
    pub fn of(api: &Api, pod: &Pod) -> Arc<Self> {
        let name = pod.spec()["serviceAccountName"].as_str().unwrap_or("default").to_owned();
        Arc::new(Self {
            api: api.clone(),
            namespace: pod.namespace().to_owned(),
            name,
            runtime: Handle::current(),
            answers: Mutex::default(),
        })
    }

    /// Fills in the refusals that are known, and asks about the other informers that have no watch and no known error.
    pub fn explain(self: &Arc<Self>, survey: &mut Survey) {
        let mut answers = self.answers.lock();
        answers.retain(|name, _| survey.informers.iter().any(|informer| informer.name == *name));
        let is_watching = |one: &&InformerState| one.reflector == ReflectorActivity::Watching;
        let working = survey.informers.iter().find(is_watching).map(|one| one.holding.clone());
        let unexplained = survey.informers.iter_mut().filter(|one| {
            one.reflector == ReflectorActivity::BackingOff && one.failure.is_none() && one.lists_in_vain == 0
        });
        for informer in unexplained.take(MOST_TYPES) {
            let (asked, refusal) = answers.get(&informer.name).cloned().unzip();
            let refusal = refusal.flatten();
            informer.failure =
                refusal.clone().map(|message| WatchFailure::Status { code: 403, message: Some(message) });
            if asked.is_none_or(|asked| asked.elapsed() >= FRESH) {
                answers.insert(informer.name.clone(), (Instant::now(), refusal));
                let (account, name, holding) = (self.clone(), informer.name.clone(), informer.holding.clone());
                let working = working.clone();
                self.runtime.spawn(async move {
                    let mut refusal = account.refusal(&holding).await;
                    // A program that watches what the account may not watch has other credentials.
                    if let Some(working) = working.filter(|_| refusal.is_some())
                        && account.refusal(&working).await.is_some()
                    {
                        refusal = None;
                    }
                    account.answers.lock().insert(name, (Instant::now(), refusal));
                });
            }
        }
    }

    /// None if the account has the rights, and also if we may not ask.
    async fn refusal(&self, holding: &Holding) -> Option<String> {
        let (group, version) = holding.group_and_version.as_ref()?;
        let namespace = holding.selection.as_ref()?.namespace.as_ref()?;
        let is_a_name = |name: &str| {
            name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte)) && !name.starts_with('.')
        };
        (is_a_name(group) && is_a_name(version)).then_some(())?;
        // The plural that the reader has is only a guess.
        let served = self
            .api
            .get(&if group.is_empty() { format!("/api/{version}") } else { format!("/apis/{group}/{version}") })
            .await
            .ok()?;
        let is_it = |one: &&Value| {
            !text(&one["name"]).contains('/')
                && holding
                    .kind
                    .as_deref()
                    .map_or(one["name"].as_str() == holding.plural.as_deref(), |kind| one["kind"] == kind)
        };
        let resource = text(&items(&served["resources"]).find(is_it)?["name"]);
        let user = format!("system:serviceaccount:{}:{}", self.namespace, self.name);
        let groups =
            ["system:authenticated", "system:serviceaccounts", &format!("system:serviceaccounts:{}", self.namespace)];
        for verb in ["list", "watch"] {
            let attributes = json!({"namespace": namespace, "verb": verb, "group": group, "resource": resource});
            let review = json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": {"user": user, "groups": groups, "resourceAttributes": attributes}});
            if self.api.post("/apis/authorization.k8s.io/v1/subjectaccessreviews", &review).await.ok()?["status"]["allowed"]
                != true
            {
                let place = if namespace.is_empty() {
                    "the whole cluster".to_owned()
                } else {
                    format!("the namespace {namespace}")
                };
                return Some(format!(
                    "the API server says that the pod's service account, {}/{}, may not {verb} {resource} in {place}",
                    self.namespace, self.name
                ));
            }
        }
        None
    }
}
