//! The service under a client. It adds credentials, renews them, retries when asked to, follows redirects, and passes warnings on.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use http::header::{ACCEPT_ENCODING, AUTHORIZATION, RETRY_AFTER, USER_AGENT};
use http::request::Parts;
use http::{HeaderValue, Request, StatusCode};
use kube::client::{Body, ConfigExt};
use tokio::sync::Mutex;
use tokio::time::Instant;
use tower::{BoxError, ServiceExt};

use super::credentials::{Credentials, REREAD};
use super::fetched::Fetched;
use super::identity::Identity;
use super::notice::{NoticeSink, Warnings};
use super::pool::{HttpResponse, Wire};
use super::transport::{Transport, certificates, unusable};
use super::{ConnectError, redirect};
use crate::support::text_file::read_text_file;

/// Requests that fail together cause one fetch, not one each.
const FETCH_PAUSE: Duration = Duration::from_secs(1);
/// As in client-go.
const MOST_RETRIES: usize = 10;

/// Marks a request whose answer its sender can unpack, if nothing beneath tries to.
#[derive(Clone, Copy)]
pub(crate) struct MayBeCompressed;

/// Marks a request whose sender retries it, and reports each failure.
#[derive(Clone, Copy)]
pub(crate) struct IsRetriedByItsSender;

/// All that a client is made from.
pub(super) struct Recipe {
    pub transport: Transport,
    pub credentials: Credentials,
    /// Files that can be replaced while it runs, and so are read again.
    pub authority_file: Option<PathBuf>,
    pub certificate_and_key_files: Option<[PathBuf; 2]>,
}

/// Connections and a header that go together.
struct Grant {
    transport: Transport,
    wire: Wire,
    header: Option<HeaderValue>,
    fetched: Fetched,
    files_read: Instant,
    /// A connection has failed, which a new authority or certificate on disk may cure.
    has_failed: AtomicBool,
}

struct Client {
    recipe: Recipe,
    notices: NoticeSink,
    warnings: Warnings,
    /// The last fetch, and when it ended.
    last: Mutex<(Result<Arc<Grant>, ConnectError>, Instant)>,
}

impl Recipe {
    pub async fn into_client(self, interactive: bool, notices: NoticeSink) -> Result<kube::Client, ConnectError> {
        let fetched = self.credentials.fetch(interactive, &notices).await.map_err(ConnectError::Credentials)?;
        let last = Mutex::new((Ok(self.grant(fetched, None)?), Instant::now() - FETCH_PAUSE));
        let config = self.transport.config.clone();
        let client = Arc::new(Client { recipe: self, notices, warnings: Warnings::default(), last });
        let impersonation = config.extra_headers_layer().map_err(|error| unusable(error.into()))?;
        let layers = tower::ServiceBuilder::new().layer(config.base_uri_layer()).layer(impersonation);
        Ok(kube::Client::new(layers.service_fn(move |request| client.clone().send(request)), config.default_namespace))
    }

    fn is_renewable(&self) -> bool {
        self.certificate_and_key_files.is_some()
            || matches!(self.credentials, Credentials::TokenFile(..) | Credentials::IdToken(_) | Credentials::Exec(_))
    }

    /// It keeps the connections of the grant `before`, unless the certificates have changed.
    fn grant(&self, fetched: Fetched, before: Option<&Grant>) -> Result<Arc<Grant>, ConnectError> {
        let unfit = |_| ConnectError::Credentials("the token has a character that HTTP does not allow".to_owned());
        let mut header = fetched.header.clone().map(HeaderValue::try_from).transpose().map_err(unfit)?;
        header.iter_mut().for_each(|header| header.set_sensitive(true));
        let mut transport = self.with_todays_files();
        transport.identity = fetched.identity.clone().or(transport.identity);
        let is_same = |before: &&Grant| {
            before.transport.identity == transport.identity
                && before.transport.config.root_cert == transport.config.root_cert
        };
        let wire = before.filter(is_same).map_or_else(|| transport.wire(), |before| Ok(before.wire.clone()))?;
        Ok(Arc::new(Grant { transport, wire, header, fetched, files_read: Instant::now(), has_failed: false.into() }))
    }

    fn should_read_the_files(&self, grant: &Grant) -> bool {
        let has_files = self.authority_file.is_some() || self.certificate_and_key_files.is_some();
        has_files && grant.files_read.elapsed() >= if grant.has_failed.load(Relaxed) { FETCH_PAUSE } else { REREAD }
    }

    /// A file that cannot be read at the moment counts as it was at the start.
    fn with_todays_files(&self) -> Transport {
        let mut transport = self.transport.clone();
        let read = |path: &PathBuf| read_text_file(path).ok().map(String::into_bytes);
        let authorities = self.authority_file.as_ref().and_then(read).map(|pem| certificates(&pem));
        transport.config.root_cert = authorities.filter(|all| !all.is_empty()).or(transport.config.root_cert);
        if let Some([Some(certificate), Some(key)]) =
            self.certificate_and_key_files.as_ref().map(|files| files.each_ref().map(read))
        {
            transport.identity = Some(Identity { certificate, key });
        }
        transport
    }
}

impl Client {
    /// The grant to use, which is a new one if the last has expired or is the one that was `refused`.
    async fn current(&self, refused: Option<&Arc<Grant>>) -> Result<Arc<Grant>, ConnectError> {
        let mut last = self.last.lock().await;
        let (grant, fetched_at) = &mut *last;
        let is_usable = grant.as_ref().is_ok_and(|grant| {
            grant.fetched.expires.is_none_or(|at| at > SystemTime::now())
                && refused.is_none_or(|bad| !Arc::ptr_eq(bad, grant))
        });
        if !is_usable && fetched_at.elapsed() >= FETCH_PAUSE {
            let fetched = self.recipe.credentials.fetch(false, &self.notices).await.map_err(ConnectError::Credentials);
            *grant = fetched.and_then(|fetched| self.recipe.grant(fetched, grant.as_deref().ok()));
            *fetched_at = Instant::now();
        } else if let Ok(before) = grant
            && self.recipe.should_read_the_files(before)
        {
            // The token stays, so that a plugin is not run again just for a file.
            *before = self.recipe.grant(before.fetched.clone(), Some(before))?;
        }
        grant.clone()
    }

    /// In a task of its own, so that a sign-in goes on when the request that began it has been given up.
    async fn renewed(self: &Arc<Self>, refused: Option<Arc<Grant>>) -> Result<Arc<Grant>, BoxError> {
        let client = self.clone();
        Ok(tokio::spawn(async move { client.current(refused.as_ref()).await }).await??)
    }

    async fn send(self: Arc<Self>, request: Request<Body>) -> Result<HttpResponse, BoxError> {
        let (head, mut body) = request.into_parts();
        let mut retries = if head.extensions.get::<IsRetriedByItsSender>().is_some() { 0 } else { MOST_RETRIES };
        loop {
            let spare = body.try_clone().filter(|_| retries > 0);
            let answer = self.send_once(head.clone(), body).await?;
            let Some((pause, spare)) = requested_pause(&answer).zip(spare) else { return Ok(answer) };
            drop(answer);
            tokio::time::sleep(pause).await;
            (body, retries) = (spare, retries - 1);
        }
    }

    /// With its redirects.
    async fn send_once(self: &Arc<Self>, mut head: Parts, mut body: Body) -> Result<HttpResponse, BoxError> {
        head.headers.entry(USER_AGENT).or_insert(HeaderValue::from_static(crate::cluster::USER_AGENT));
        if head.extensions.get::<MayBeCompressed>().is_some() {
            let encoding = if self.recipe.transport.config.disable_compression { "identity" } else { "gzip" };
            head.headers.insert(ACCEPT_ENCODING, HeaderValue::from_static(encoding));
        }
        // A stranger must not send us back with credentials to a path of its choice.
        let mut has_left = false;
        for _ in 0..redirect::MOST {
            let spare = body.try_clone();
            let answer = if has_left {
                self.ask_a_stranger(&head, body).await?
            } else {
                self.ask_the_server(&head, body).await?
            };
            self.warnings.tell_new(answer.headers(), &self.notices);
            let Some((next, spare)) = redirect::next(&head, answer.status(), answer.headers()).zip(spare) else {
                return Ok(answer);
            };
            has_left |= !redirect::is_same_origin(&next, &head.uri);
            head.uri = next;
            body = spare;
        }
        Err(format!("the server redirects more than {} times", redirect::MOST).into())
    }

    async fn ask_the_server(self: &Arc<Self>, head: &Parts, body: Body) -> Result<HttpResponse, BoxError> {
        let attempt = |grant: &Grant, body| {
            let mut request = Request::from_parts(head.clone(), body);
            request.headers_mut().extend(grant.header.clone().map(|header| (AUTHORIZATION, header)));
            grant.wire.clone().oneshot(request)
        };
        let grant = self.renewed(None).await?;
        let spare = body.try_clone();
        let answer = attempt(&grant, body).await.inspect_err(|_| grant.has_failed.store(true, Relaxed))?;
        if answer.status() == StatusCode::UNAUTHORIZED && self.recipe.is_renewable() {
            let renewed = self.renewed(Some(grant.clone())).await?;
            if let Some(body) = spare.filter(|_| !Arc::ptr_eq(&renewed, &grant)) {
                return attempt(&renewed, body).await;
            }
        }
        Ok(answer)
    }

    /// With no token, no client certificate and no impersonation.
    async fn ask_a_stranger(&self, head: &Parts, body: Body) -> Result<HttpResponse, BoxError> {
        let mut request = Request::from_parts(head.clone(), body);
        *request.headers_mut() = redirect::harmless(&head.headers);
        let wire = Transport { identity: None, offers_http2: false, ..self.recipe.transport.clone() }.wire()?;
        wire.oneshot(request).await
    }
}

/// With 429 or 5xx, `Retry-After` says that the request was not carried out, and when to send it again.
fn requested_pause(answer: &HttpResponse) -> Option<Duration> {
    let is_temporary = answer.status() == StatusCode::TOO_MANY_REQUESTS || answer.status().is_server_error();
    let seconds = answer.headers().get(RETRY_AFTER).filter(|_| is_temporary)?.to_str().ok()?.parse().ok()?;
    Some(Duration::from_secs(seconds))
}
