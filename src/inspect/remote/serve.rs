//! Serving an inspector to another process.

use std::convert::Infallible;
use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_TYPE, HOST, ORIGIN};
use http::{HeaderMap, Method, Request, Response};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper_util::rt::{TokioIo, TokioTimer};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio_util::task::AbortOnDropHandle;

use super::prometheus;
use super::protocol::{Addressed, HEADER, ROOT, VERSION};
use super::socket::{Client, Socket};
use crate::informer::Factory;
use crate::inspect::api::{Capabilities, Command, Document, InspectError, Query, Snapshot, Source};
use crate::inspect::local::{Access, Inspector};
use crate::support::clients::serve_each;
use crate::support::debug_as_handle;

const LARGEST_REQUEST: usize = 64 << 10;
const MOST_ROWS: usize = 1000;
const REQUEST_PATIENCE: Duration = Duration::from_secs(5);
/// A connection carries one request, and ends after this whatever the client does.
const LIFETIME: Duration = Duration::from_secs(60);

/// Lets `kinformer-tui attach` look at this program, and offers `/metrics` in Prometheus' form.
///
/// ```
/// # #[tokio::main] async fn main() -> std::io::Result<()> {
/// # let factory = kinformer::Factory::new(kinformer::sim::Simulator::new().client());
/// let _inspect = kinformer::inspect::Server::new(&factory).token("sesame").serve("127.0.0.1:0")?;
/// # Ok(()) }
/// ```
///
/// By default it is read-only, and withholds object bodies. It never gives Secret values.
#[must_use]
pub struct Server {
    factory: Factory,
    access: Access,
    token: Option<String>,
}

/// A [`Server`] that runs until this is dropped.
#[must_use = "the server stops when this is dropped"]
pub struct Serving {
    address: String,
    _task: AbortOnDropHandle<()>,
}

impl Serving {
    /// What to attach to.
    pub fn address(&self) -> &str {
        &self.address
    }
}

impl Server {
    /// For this factory's informers and controllers, also those that are made later.
    pub fn new(factory: &Factory) -> Self {
        Self {
            factory: factory.clone(),
            access: Access { bodies: false, secrets: false, commands: false, programs: false },
            token: None,
        }
    }

    /// Lets clients read objects, and whatever is made from their bodies.
    pub fn allow_bodies(mut self, allow: bool) -> Self {
        self.access.bodies = allow;
        self
    }

    /// Lets clients pause stages, resync, and add indexes and models, though none that runs a program.
    pub fn allow_commands(mut self, allow: bool) -> Self {
        self.access.commands = allow;
        self
    }

    /// Requires this bearer token, and in return allows any address. It travels in the clear.
    pub fn token(self, token: impl Into<String>) -> Self {
        Self { token: Some(token.into().trim().to_owned()).filter(|token| !token.is_empty()), ..self }
    }

    /// Listens on `unix:PATH` or on a loopback `HOST:PORT`. Without a token, only this user and root get an answer. Only
    /// Linux says who connects to a port, so on other systems a port needs a token.
    pub fn serve(self, address: &str) -> io::Result<Serving> {
        let runtime = self.factory.runtime();
        let _inside = runtime.enter();
        let named = |error: io::Error| io::Error::new(error.kind(), format!("cannot serve on {address}: {error}"));
        let (socket, address) = Socket::bind(address, self.token.is_some()).map_err(named)?;
        let shared =
            Arc::new(Service { inspector: Inspector::with_access(&self.factory, self.access), token: self.token });
        Ok(Serving { address, _task: AbortOnDropHandle::new(runtime.spawn(accept(socket, shared))) })
    }
}

/// What every connection needs.
struct Service {
    inspector: Inspector,
    token: Option<String>,
}

async fn accept(socket: Socket, shared: Arc<Service>) {
    serve_each(|| socket.accept(), LIFETIME, |client| converse(client, shared.clone())).await;
}

async fn converse(client: Client, shared: Arc<Service>) -> hyper::Result<()> {
    let is_admitted = shared.token.is_some() || client.is_trusted().await;
    let service = hyper::service::service_fn(|request| answer(&shared, is_admitted, request));
    let mut builder = hyper::server::conn::http1::Builder::new();
    builder
        .keep_alive(false)
        .max_buf_size(LARGEST_REQUEST)
        .timer(TokioTimer::new())
        .header_read_timeout(REQUEST_PATIENCE);
    builder.serve_connection(TokioIo::new(client.stream), service).await
}

/// An HTTP status, and the reason in words.
type Refusal = (u16, String);

async fn answer(
    service: &Service,
    is_admitted: bool,
    request: Request<Incoming>,
) -> Result<Response<Full<Bytes>>, Infallible> {
    let is_metrics = request.uri().path() == "/metrics";
    let answer = async {
        if !is_admitted {
            return Err((403, "without a token, it answers only to its own user and to root".to_owned()));
        }
        admit(request.headers(), service.token.as_deref(), is_metrics)?;
        route(&service.inspector, request).await
    };
    let (code, body) =
        answer.await.map_or_else(|(code, error)| (code, json!({"error": error}).to_string()), |body| (200, body));
    let form = if is_metrics && code == 200 { "text/plain; version=0.0.4" } else { "application/json" };
    let response = Response::builder().status(code).header(HEADER, VERSION).header(CONTENT_TYPE, form);
    Ok(response.header("x-content-type-options", "nosniff").body(body.into()).unwrap_or_default())
}

fn admit(headers: &HeaderMap, token: Option<&str>, is_metrics: bool) -> Result<(), Refusal> {
    let text = |name: &str| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let host = text(HOST.as_str()).parse::<http::uri::Authority>().ok();
    let host = host.as_ref().map_or("", |authority| authority.host()).trim_matches(['[', ']']);
    // A page can point a name of its own at loopback, but then sends that name.
    let is_local = host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
    let given = text(AUTHORIZATION.as_str()).strip_prefix("Bearer ").unwrap_or_default();
    let (code, why) = match token {
        _ if headers.contains_key(ORIGIN) || headers.contains_key("sec-fetch-site") => {
            (403, "it does not answer browsers")
        }
        Some(token) if !bool::from(subtle::ConstantTimeEq::ct_eq(token.as_bytes(), given.as_bytes())) => {
            (401, "it needs the right token")
        }
        None if !is_local => (403, "without a token, it answers only to localhost"),
        _ if !is_metrics && text(HEADER) != VERSION => (400, "it needs the header Kinformer-Protocol: 1"),
        _ => return Ok(()),
    };
    Err((code, why.to_owned()))
}

async fn route(inspector: &Inspector, request: Request<Incoming>) -> Result<String, Refusal> {
    fn encode(answer: Result<impl Serialize, InspectError>) -> Result<String, Refusal> {
        serde_json::to_string(&answer.map_err(|error| (422, error.to_string()))?)
            .map_err(|error| (500, error.to_string()))
    }
    let (head, body) = request.into_parts();
    match (head.method, head.uri.path().strip_prefix(ROOT)) {
        (Method::GET, None) if head.uri.path() == "/metrics" => Ok(prometheus::page(inspector)),
        (Method::GET, Some("snapshot")) => {
            // The rest of its capabilities is the same for every program, and the client knows it.
            let snapshot = inspector.take_snapshot();
            encode(Ok(Snapshot { capabilities: Capabilities::new(snapshot.capabilities.takes_commands), ..snapshot }))
        }
        (Method::POST, Some("page")) => {
            let mut query: Query = read(body).await?;
            query.window.rows = query.window.rows.min(MOST_ROWS);
            query.filter.truncate(query.filter.floor_char_boundary(1000));
            encode(inspector.page(query).await)
        }
        (Method::POST, Some("document")) => {
            let Addressed::<Document> { informer, request } = read(body).await?;
            encode(inspector.document(informer, request).await)
        }
        (Method::POST, Some("command")) => {
            let Addressed::<Command> { informer, request } = read(body).await?;
            encode(inspector.command(informer, request).await)
        }
        _ => Err((404, "there is no such route".to_owned())),
    }
}

async fn read<T: DeserializeOwned>(body: Incoming) -> Result<T, Refusal> {
    let body = tokio::time::timeout(REQUEST_PATIENCE, Limited::new(body, LARGEST_REQUEST).collect())
        .await
        .ok()
        .and_then(Result::ok);
    let body = body.ok_or_else(|| (413, "a request has 5 s and 64 KiB".to_owned()))?;
    serde_json::from_slice(&body.to_bytes())
        .map_err(|error| (400, format!("this program does not know the request: {error}")))
}

debug_as_handle!(Server, access: |own| &own.access);
debug_as_handle!(Serving, address: |own| &own.address);
