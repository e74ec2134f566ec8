//! The lists and watches of several namespaces, answered as one.
//!
//! Each namespace has its own requests, so rights in those alone are enough. Each also has its own version to resume
//! from, since one watch can be ahead of another. When one answer ends or fails, all do.

use std::sync::Arc;

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use parking_lot::Mutex;
use serde::Deserialize;

use super::failure::{Failure, FailureKind};
use super::frames::{Frame, Frames, ListWatch, Request, Verb};

#[derive(Clone)]
pub(super) struct Namespaces(Arc<[Namespace]>);

struct Namespace {
    name: String,
    server: Box<dyn ListWatch>,
    /// Of the last frame that was passed on.
    version: Mutex<String>,
}

impl Namespaces {
    pub fn new(all: impl Iterator<Item = (String, Box<dyn ListWatch>)>) -> Self {
        Self(all.map(|(name, server)| Namespace { name, server, version: Mutex::default() }).collect())
    }

    /// Every page of each namespace in turn, as one page.
    fn list(self, request: Request) -> Frames {
        let frames = async_stream::try_stream! {
            let mut last_version = String::new();
            for namespace in self.0.iter() {
                let mut answer = namespace.server.open(&namespace.own(&request));
                loop {
                    let cut = || Err(Failure::new(FailureKind::Cut, "the answer ended in the middle"));
                    match answer.next().await.unwrap_or_else(cut)? {
                        Frame::PageEnd { next: None, version, .. } => {
                            namespace.reach(&version);
                            last_version = version;
                            break;
                        }
                        Frame::PageEnd { next: page, .. } => {
                            let limit = if let Request::List { limit, .. } = request { limit } else { None };
                            answer = namespace.server.open(&Request::List { version: None, limit, page });
                        }
                        frame => yield frame,
                    }
                }
            }
            yield Frame::PageEnd { version: last_version, next: None, remaining: None };
        };
        frames.boxed()
    }

    /// The frames of all watches as they come. It is open, and a streaming list is complete, once all of them are.
    fn watch(self, request: Request) -> Frames {
        let frames = async_stream::try_stream! {
            let mut answers = stream::select_all((0..self.0.len()).map(|at| self.numbered_frames(at, &request)));
            let mut unopened = self.0.len();
            let mut is_listed = vec![request.verb() == Verb::Watch; self.0.len()];
            while let Some((at, Some(frame))) = answers.next().await {
                let frame = frame?;
                is_listed[at] |= matches!(frame, Frame::Bookmark { ends_list: true, .. });
                // The objects of a streaming list come in no order, so their versions are none to resume from.
                if is_listed[at] {
                    self.0[at].pass(&frame);
                }
                match frame {
                    Frame::Opened if unopened > 1 => unopened -= 1,
                    Frame::Bookmark { ends_list: true, .. } if is_listed.contains(&false) => {}
                    frame => yield frame,
                }
            }
        };
        frames.boxed()
    }

    /// One namespace's frames with its position, and then `None` for their end.
    fn numbered_frames(
        &self,
        at: usize,
        request: &Request,
    ) -> BoxStream<'static, (usize, Option<Result<Frame, Failure>>)> {
        let namespace = &self.0[at];
        let frames = namespace.server.open(&namespace.own(request));
        frames.map(Some).chain(stream::iter([None])).map(move |frame| (at, frame)).boxed()
    }
}

impl ListWatch for Namespaces {
    fn open(&self, request: &Request) -> Frames {
        match request {
            Request::List { .. } | Request::PatientList => self.clone().list(request.clone()),
            Request::Stream { .. } | Request::Watch { .. } => self.clone().watch(request.clone()),
        }
    }
}

impl Namespace {
    /// The request, with this namespace's own version and history.
    fn own(&self, request: &Request) -> Request {
        let mut request = request.clone();
        if let Request::List { version: Some(version), .. }
        | Request::Stream { version: Some(version), .. }
        | Request::Watch { version, .. } = &mut request
            && !self.version.lock().is_empty()
        {
            version.clone_from(&self.version.lock());
        }
        if let Request::Watch { history: Some(history), .. } = &mut request {
            history.landmarks.retain(|landmark| landmark.key.namespace() == Some(&self.name));
            history.fingerprint.iter_mut().for_each(|fingerprint| fingerprint.keep_only(&self.name));
        }
        request
    }

    fn pass(&self, frame: &Frame) {
        match frame {
            Frame::Bookmark { version, .. } => self.reach(version),
            Frame::Event(_, json) => self.reach(&version_of(json).unwrap_or_default()),
            Frame::Opened | Frame::Item(_) | Frame::PageEnd { .. } => {}
        }
    }

    fn reach(&self, version: &str) {
        if !version.is_empty() {
            version.clone_into(&mut self.version.lock());
        }
    }
}

fn version_of(json: &[u8]) -> Option<String> {
    #[derive(Deserialize)]
    struct Object {
        metadata: Metadata,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Metadata {
        resource_version: String,
    }
    serde_json::from_slice(json).ok().map(|object: Object| object.metadata.resource_version)
}
