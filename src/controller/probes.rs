//! `/healthz` and `/readyz`, for the kubelet's probes.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::Full;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use super::stats::{ManagerStats, PhaseKind};
use crate::informer::Factory;
use crate::support::clients::serve_each;

/// A connection carries one request, and ends after this whatever the client does.
const LIFETIME: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(super) struct Probes {
    pub factory: Factory,
    pub stats: Arc<Mutex<ManagerStats>>,
}

impl Probes {
    /// Until the handle is dropped.
    pub async fn serve(self, address: &str) -> io::Result<AbortOnDropHandle<()>> {
        let listener = TcpListener::bind(address).await?;
        let serve = move |(stream, _)| {
            let probes = self.clone();
            let service = hyper::service::service_fn(move |request| {
                std::future::ready(Ok::<_, Infallible>(probes.answer(&request)))
            });
            hyper::server::conn::http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service)
        };
        Ok(AbortOnDropHandle::new(tokio::spawn(async move { serve_each(|| listener.accept(), LIFETIME, serve).await })))
    }

    fn answer<B>(&self, request: &Request<B>) -> Response<Full<Bytes>> {
        let (status, words) = match request.uri().path() {
            "/healthz" => self.why_not_alive().map_or((200, "ok".to_owned()), |why| (503, why)),
            "/readyz" => {
                self.why_not_alive().or_else(|| self.why_not_ready()).map_or((200, "ok".to_owned()), |why| (503, why))
            }
            _ => (404, "there are only /healthz and /readyz".to_owned()),
        };
        Response::builder().status(status).body(format!("{words}\n").into()).unwrap_or_default()
    }

    fn phase(&self) -> Option<PhaseKind> {
        self.stats.lock().phases.last().map(|phase| phase.name)
    }

    /// Only what a restart would cure. An outage of the API server is not.
    fn why_not_alive(&self) -> Option<String> {
        (self.phase() == Some(PhaseKind::Run)
            && !self.stats.lock().enabled.is_empty()
            && self.factory.informers().is_empty())
        .then(|| "the informers have been shut down under the running controllers".to_owned())
    }

    fn why_not_ready(&self) -> Option<String> {
        let informers = self.factory.informers();
        let unsynced: Vec<&str> = informers.iter().filter(|one| !one.has_synced()).map(|one| one.name()).collect();
        match self.phase()? {
            // A rolling update waits for the new replica to be ready, before it ends the one that has the lease.
            PhaseKind::Elect => None,
            PhaseKind::Sync | PhaseKind::Run if !unsynced.is_empty() => {
                Some(format!("not synced: {}", unsynced.join(", ")))
            }
            PhaseKind::Run => None,
            phase => Some(format!("the manager is in the phase {phase}")),
        }
    }
}
