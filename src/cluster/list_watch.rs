//! List and watch over a `kube::Client`.

use futures::StreamExt;

use super::client::{Cluster, JSON, METADATA_LIST};
use super::frames::{Frame, Frames, ListWatch, Request, Verb};
use super::namespaces::Namespaces;
use super::wire::AnswerDecoder;
use super::{paging, rollback};
use crate::object::Scope;

/// One scope of a cluster.
#[derive(Clone)]
struct Collection {
    cluster: Cluster,
    scope: Scope,
}

impl Cluster {
    pub fn collection(&self, scope: Scope) -> Box<dyn ListWatch> {
        if scope.namespaces().len() < 2 {
            return Box::new(Collection { cluster: self.clone(), scope });
        }
        let one = |name: &str| {
            (name.to_owned(), self.collection(Scope { namespace: Some(name.to_owned()), ..scope.clone() }))
        };
        Box::new(Namespaces::new(scope.namespaces().into_iter().map(one)))
    }
}

fn url(scope: &Scope, request: &Request) -> String {
    let mut query = form_urlencoded::Serializer::new(String::new());
    let mut add = |name, value: Option<&str>| {
        value.filter(|value| !value.is_empty()).map(|value| query.append_pair(name, value));
    };
    add("labelSelector", Some(&scope.labels));
    add("fieldSelector", Some(&scope.fields));
    match request {
        Request::List { version, limit, page } => {
            add("resourceVersion", version.as_deref());
            add("limit", limit.map(|limit| limit.to_string()).as_deref());
            add("continue", page.as_deref());
        }
        Request::Stream { version, .. } => {
            add("resourceVersion", version.as_deref());
            add("resourceVersionMatch", Some("NotOlderThan"));
            add("sendInitialEvents", Some("true"));
        }
        Request::Watch { version, .. } => add("resourceVersion", Some(version)),
        Request::PatientList => {}
    }
    if let Request::Stream { timeout, .. } | Request::Watch { timeout, .. } = request {
        add("watch", Some("true"));
        add("allowWatchBookmarks", Some("true"));
        add("timeoutSeconds", Some(&timeout.as_secs().to_string()));
    }
    format!("{}?{}", scope.resource.path(scope.namespace.as_deref()), query.finish())
}

impl ListWatch for Collection {
    fn open(&self, request: &Request) -> Frames {
        if *request == Request::PatientList {
            return paging::list(self.clone());
        }
        let Self { cluster, scope } = self.clone();
        let url = url(&scope, request);
        let request = request.clone();
        let is_list = request.verb() == Verb::List;
        let accept = match (self.scope.metadata_only, is_list) {
            (false, _) => JSON,
            (true, true) => METADATA_LIST,
            (true, false) => "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json",
        };
        let frames = async_stream::try_stream! {
            let mut pieces = match is_list && !scope.metadata_only {
                true => cluster.send_for_a_large_list(&url).await?,
                false => cluster.send(&url, accept, request.verb()).await?,
            };
            if let Request::Watch { version, history: Some(history), .. } = &request {
                let metadata = Self { cluster: cluster.clone(), scope: Scope { metadata_only: true, ..scope.clone() } };
                rollback::check(&cluster, &scope, &metadata, version, history).await?;
            }
            yield Frame::Opened;
            let mut decoder = if is_list { AnswerDecoder::for_list() } else { AnswerDecoder::default() };
            while let Some(piece) = pieces.next().await {
                decoder.feed(&piece?);
                while let Some(frame) = decoder.next()? {
                    yield frame;
                }
            }
            if let Some(frame) = decoder.finish()? {
                yield frame;
            }
        };
        frames.boxed()
    }
}
