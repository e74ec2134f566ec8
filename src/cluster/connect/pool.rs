//! The connections to one server: HTTP/2 with pings where it offers that, and HTTP/1.1 elsewhere.
//!
//! hyper's own pool keeps one HTTP/2 connection, on which a request past the server's limit waits for another to end.
//! Watches hardly ever end, so this one opens more connections.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use http::header::{ACCEPT_ENCODING, UPGRADE};
use http::request::Parts;
use http::{HeaderValue, Method, Request, Response, Uri};
use http_body_util::BodyExt;
use http_body_util::combinators::BoxBody;
use hyper::client::conn::http2;
use hyper::rt::{Read, Write};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::Connection;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::Body;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::Instant;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceExt};

use super::fast_link::{self, MayBeLarge};
use crate::support::error::{Underlying, error_with_source};

/// A frozen connection is given up after the two together.
const PING_AFTER: Duration = Duration::from_secs(5);
const PING_PATIENCE: Duration = Duration::from_secs(7);
/// For the server's settings, which it sends at once.
const SETTINGS_PATIENCE: Duration = Duration::from_secs(10);
/// A request that fails later than this has met an outage, of which its sender has to hear.
const RETRY_WITHIN: Duration = Duration::from_secs(1);
const MOST_STREAMS: usize = 100;
/// What the server may send ahead on one stream. The connection has room for all, so an unread one stalls no other.
const STREAM_WINDOW: u32 = 2 << 20;
const CONNECTION_WINDOW: u32 = STREAM_WINDOW * (MOST_STREAMS as u32 + 1);
const LARGEST_FRAME: u32 = 256 << 10;

pub(super) type HttpResponse = Response<BoxBody<Bytes, BoxError>>;
/// Sends a request whose URI is absolute.
pub(super) type Wire = BoxCloneSyncService<Request<Body>, HttpResponse, BoxError>;
/// Opens a connection, through any proxy and TLS.
pub(super) type Dialer<Io> = BoxCloneSyncService<Uri, Io, BoxError>;

struct Pool<Io> {
    /// It offers both protocols.
    dialer: Dialer<Io>,
    http1: Client<Dialer<Io>, Body>,
    tries_http2: AtomicBool,
    state: Arc<Mutex<State>>,
    plain_lists: Arc<Semaphore>,
}

#[derive(Default)]
struct State {
    lanes: Vec<Lane>,
    /// How long the last connection took to open.
    dial_time: Duration,
    /// When a plain list last came too slowly.
    failed_trial: Option<Instant>,
    /// Requests that find no room all wait for this one new connection.
    opening: Option<Shared<BoxFuture<'static, Result<bool, NotOpened>>>>,
}

/// One HTTP/2 connection. Each request holds a clone until its answer has been read or dropped.
#[derive(Clone)]
struct Lane {
    sender: http2::SendRequest<Body>,
    most_streams: Arc<usize>,
}

#[derive(Clone, Debug)]
struct NotOpened {
    message: &'static str,
    underlying: Underlying,
}

error_with_source!(NotOpened);

/// `either` offers HTTP/2 too, unless there is none, and `http1` does not.
pub(super) fn wire<Io>(either: Option<Dialer<Io>>, http1: Dialer<Io>) -> Wire
where
    Io: Read + Write + Connection + Unpin + Send + 'static,
{
    let pool = Arc::new(Pool {
        tries_http2: either.is_some().into(),
        dialer: either.unwrap_or_else(|| http1.clone()),
        http1: Client::builder(TokioExecutor::new()).pool_timer(TokioTimer::new()).build(http1),
        state: Arc::default(),
        plain_lists: Arc::new(Semaphore::new(fast_link::MOST_AT_ONCE)),
    });
    Wire::new(tower::service_fn(move |request| pool.clone().send(request)))
}

impl<Io: Read + Write + Connection + Unpin + Send + 'static> Pool<Io> {
    async fn send(self: Arc<Self>, request: Request<Body>) -> Result<HttpResponse, BoxError> {
        let (head, body) = request.into_parts();
        // Only HTTP/1.1 can turn into a WebSocket, as for exec.
        let lane = if head.headers.contains_key(UPGRADE) { None } else { self.lane(&head.uri).await? };
        let Some(lane) = lane else { return self.send_over_http1(Request::from_parts(head, body)).await };
        if let Some(answer) = self.try_a_plain_list(&head).await {
            return Ok(answer);
        }
        let spare = body.try_clone();
        let sent = Instant::now();
        let error = match self.send_on(lane, Request::from_parts(head.clone(), body)).await {
            Ok(answer) => return Ok(answer),
            Err(error) => error,
        };
        // The server may just have retired the connection. What never left, or only reads, can be sent again.
        let is_repeatable = error.is_canceled() || head.method == Method::GET;
        let spare = spare.filter(|_| is_repeatable && sent.elapsed() < RETRY_WITHIN);
        let Some(body) = spare else { return Err(error.into()) };
        let lane = self.lane(&head.uri).await?.ok_or(error)?;
        Ok(self.send_on(lane, Request::from_parts(head, body)).await?)
    }

    async fn send_over_http1(&self, request: Request<Body>) -> Result<HttpResponse, BoxError> {
        Ok(self.http1.request(request).await?.map(|body| body.map_err(Into::into).boxed()))
    }

    /// None if the request is to be sent in the usual way, which then also reports any failure.
    async fn try_a_plain_list(&self, head: &Parts) -> Option<HttpResponse> {
        head.extensions.get::<MayBeLarge>()?;
        let is_worth_it = |state: &State| {
            state.dial_time < fast_link::LONGEST_DIAL
                && state.failed_trial.is_none_or(|at| at.elapsed() > fast_link::BETWEEN_TRIALS)
        };
        let turn = is_worth_it(&self.state.lock()).then(|| self.plain_lists.clone().try_acquire_owned().ok())??;
        let mut request = Request::from_parts(head.clone(), Body::empty());
        request.headers_mut().insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        // Without pings, a frozen link looks like a slow server. Over HTTP/2, the two can be told apart.
        let answer = match tokio::time::timeout(fast_link::LONGEST_SILENCE, self.send_over_http1(request)).await {
            Ok(Ok(answer)) => fast_link::if_fast(answer, turn).await,
            _ => None,
        };
        if answer.is_none() {
            self.state.lock().failed_trial = Some(Instant::now());
        }
        answer
    }

    async fn send_on(&self, mut lane: Lane, request: Request<Body>) -> Result<HttpResponse, hyper::Error> {
        let answer = lane.sender.send_request(request).await;
        if answer.is_err() {
            self.state.lock().lanes.retain(|other| !Arc::ptr_eq(&other.most_streams, &lane.most_streams));
        }
        let hold_the_lane = move |frame| {
            let _ = &lane.most_streams;
            frame
        };
        Ok(answer?.map(|body| body.map_frame(hold_the_lane).map_err(Into::into).boxed()))
    }

    /// A connection with room for one more request; none if the server has no HTTP/2.
    async fn lane(&self, uri: &Uri) -> Result<Option<Lane>, NotOpened> {
        while self.tries_http2.load(Relaxed) {
            let opening = {
                let mut state = self.state.lock();
                state.lanes.retain(|lane| !lane.sender.is_closed());
                let has_room = |lane: &&Lane| Arc::strong_count(&lane.most_streams) <= *lane.most_streams;
                if let Some(lane) = state.lanes.iter().find(has_room) {
                    return Ok(Some(lane.clone()));
                }
                state.opening.get_or_insert_with(|| self.open_another(uri.clone()).shared()).clone()
            };
            self.tries_http2.store(opening.await?, Relaxed);
        }
        Ok(None)
    }

    /// It goes on if its requests are abandoned, and says whether the server has HTTP/2.
    fn open_another(&self, uri: Uri) -> BoxFuture<'static, Result<bool, NotOpened>> {
        let dialer = self.dialer.clone();
        let state = self.state.clone();
        let task = tokio::spawn(async move {
            let began = Instant::now();
            let opened = open(dialer, uri).await;
            let mut state = state.lock();
            state.dial_time = began.elapsed();
            state.opening = None;
            let lane = opened?;
            state.lanes.extend(lane.clone());
            Ok(lane.is_some())
        });
        let not_opened = |error: BoxError| NotOpened { message: "cannot connect", underlying: Underlying::new(error) };
        async move { task.await.unwrap_or_else(|error| Err(error.into())).map_err(not_opened) }.boxed()
    }
}

async fn open<Io>(dialer: Dialer<Io>, uri: Uri) -> Result<Option<Lane>, BoxError>
where
    Io: Read + Write + Connection + Unpin + Send + 'static,
{
    let io = dialer.oneshot(uri).await?;
    if !io.connected().is_negotiated_h2() {
        return Ok(None);
    }
    let mut settings = http2::Builder::new(TokioExecutor::new());
    settings.timer(TokioTimer::new()).keep_alive_interval(PING_AFTER).keep_alive_timeout(PING_PATIENCE);
    settings.initial_stream_window_size(STREAM_WINDOW).initial_connection_window_size(CONNECTION_WINDOW);
    settings.max_frame_size(LARGEST_FRAME).initial_max_send_streams(0);
    let (sender, mut connection) = settings.handshake(io).await?;
    // hyper has no way to wait for the server's limit.
    let deadline = Instant::now() + SETTINGS_PATIENCE;
    while connection.current_max_send_streams() == 0 {
        let has_ended = tokio::time::timeout(Duration::from_millis(1), &mut connection).await.is_ok();
        if has_ended || Instant::now() > deadline {
            return Err("the server takes no requests on a new connection".into());
        }
    }
    let most_streams = Arc::new(connection.current_max_send_streams().min(MOST_STREAMS));
    tokio::spawn(connection);
    Ok(Some(Lane { sender, most_streams }))
}
