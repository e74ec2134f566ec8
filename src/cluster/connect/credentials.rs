//! Credentials that are fetched again when they expire or are refused.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use base64::Engine;
use http::header::{AUTHORIZATION, USER_AGENT};
use http::{HeaderValue, Request, Response, StatusCode};
use kube::client::Body;
use tokio::sync::Mutex;
use tower::BoxError;

use super::ConnectError;
use super::exec::Plugin;
use super::kubeconfig::{Entry, decode_base64};
use super::transport::Transport;
use crate::support::text_file::read_text_file;

/// How long a token file's content is used. Kubelets replace it long before it expires.
const REREAD: Duration = Duration::from_secs(60);
/// Requests that fail together cause one fetch, not one each.
const FETCH_PAUSE: Duration = Duration::from_secs(1);

pub(super) enum Credentials {
    None,
    Header(String),
    /// A file, and the token to use where it cannot be read.
    TokenFile(PathBuf, Option<String>),
    IdToken(String),
    Exec(Plugin),
}

/// What one fetch gave.
#[derive(Default)]
pub(super) struct Fetched {
    pub token: Option<String>,
    /// A certificate and its key, in PEM.
    pub identity: Option<(String, String)>,
    pub expires: Option<SystemTime>,
}

/// A transport and a header that go together.
struct Grant {
    client: kube::Client,
    header: Option<HeaderValue>,
    expires: Option<SystemTime>,
}

struct Authenticator {
    credentials: Credentials,
    transport: Transport,
    /// The last fetch, and when it ended.
    last: Mutex<(Result<Arc<Grant>, ConnectError>, tokio::time::Instant)>,
}

impl Credentials {
    pub fn of(
        user: &Entry,
        cluster: &Entry,
        authority: Option<&[u8]>,
        has_identity: bool,
    ) -> Result<Self, ConnectError> {
        Ok(if let Some(path) = user.path("tokenFile") {
            Self::TokenFile(path, user.text("token"))
        } else if let Some(token) = user.text("token") {
            Self::Header(format!("Bearer {}", token.trim()))
        } else if let Some(name) = user.text("username") {
            let pair = format!("{name}:{}", user.text("password").unwrap_or_default());
            Self::Header(format!("Basic {}", base64::prelude::BASE64_STANDARD.encode(pair)))
        } else if let Some(provider) = user.part("auth-provider") {
            let name = provider.text("name").unwrap_or_default();
            if name != "oidc" {
                return Err(
                    user.fault(format!("the auth-provider \"{name}\" is gone from kubectl too; use its exec plugin"))
                );
            }
            Self::IdToken(provider.part("config").and_then(|config| config.text("id-token")).unwrap_or_default())
        } else if let Some(exec) = user.part("exec").filter(|_| !has_identity) {
            Self::Exec(Plugin::new(&exec, cluster, authority)?)
        } else {
            Self::None
        })
    }

    pub async fn into_client(self, transport: Transport, interactive: bool) -> Result<kube::Client, ConnectError> {
        let first = self.grant(&transport, interactive).await?;
        let namespace = transport.config.default_namespace.clone();
        let last = Mutex::new((Ok(first), tokio::time::Instant::now() - FETCH_PAUSE));
        let authenticator = Arc::new(Authenticator { credentials: self, transport, last });
        let service = tower::service_fn(move |request| authenticator.clone().send(request));
        Ok(kube::Client::new(service, namespace))
    }

    async fn fetch(&self, interactive: bool) -> Result<Fetched, String> {
        match self {
            Self::None | Self::Header(_) => Ok(Fetched::default()),
            Self::TokenFile(path, fallback) => {
                let token = read_text_file(path).or_else(|error| fallback.clone().ok_or(error));
                let token = token.map_err(|error| format!("cannot read the token file {}: {error}", path.display()))?;
                Ok(Fetched { token: Some(token), identity: None, expires: Some(SystemTime::now() + REREAD) })
            }
            // Refreshing it would rotate the refresh token, and so log kubectl out.
            Self::IdToken(token) => match expiry(token) {
                Some(expires) if expires > SystemTime::now() => {
                    Ok(Fetched { token: Some(token.clone()), identity: None, expires: Some(expires) })
                }
                _ => Err(
                    "the OIDC id-token in the kubeconfig has expired or is missing: run any kubectl command, such as \
                          `kubectl version`, to renew it and start again, or use an exec plugin such as kubelogin"
                        .to_owned(),
                ),
            },
            Self::Exec(plugin) => plugin.run(interactive).await,
        }
    }

    async fn grant(&self, transport: &Transport, interactive: bool) -> Result<Arc<Grant>, ConnectError> {
        let Fetched { token, identity, expires } = self.fetch(interactive).await.map_err(ConnectError::Credentials)?;
        let header = match self {
            Self::Header(header) => Some(header.clone()),
            _ => token.map(|token| format!("Bearer {}", token.trim())),
        };
        let unfit = |_| ConnectError::Credentials("the token has a character that HTTP does not allow".to_owned());
        let mut header = header.map(HeaderValue::try_from).transpose().map_err(unfit)?;
        header.iter_mut().for_each(|header| header.set_sensitive(true));
        let identity =
            identity.map(|(certificate, key)| (certificate.into(), key.into())).or(transport.identity.clone());
        let client = Transport { config: transport.config.clone(), identity }.client()?;
        Ok(Arc::new(Grant { client, header, expires }))
    }
}

/// The `exp` claim of a JSON web token.
fn expiry(token: &str) -> Option<SystemTime> {
    let claims: serde_json::Value = serde_json::from_slice(&decode_base64(token.split('.').nth(1)?)?).ok()?;
    SystemTime::UNIX_EPOCH.checked_add(Duration::try_from_secs_f64(claims["exp"].as_f64()?).ok()?)
}

impl Authenticator {
    /// The grant to use, which is a new one if the last has expired or is the one that was `refused`.
    async fn current(&self, refused: Option<&Arc<Grant>>) -> Result<Arc<Grant>, ConnectError> {
        let mut last = self.last.lock().await;
        let usable = last.0.as_ref().is_ok_and(|grant| {
            grant.expires.is_none_or(|at| at > SystemTime::now()) && refused.is_none_or(|bad| !Arc::ptr_eq(bad, grant))
        });
        if !usable && last.1.elapsed() >= FETCH_PAUSE {
            *last = (self.credentials.grant(&self.transport, false).await, tokio::time::Instant::now());
        }
        last.0.clone()
    }

    async fn send(self: Arc<Self>, request: Request<Body>) -> Result<Response<Body>, BoxError> {
        let (head, body) = request.into_parts();
        let attempt = async |grant: &Grant, body| {
            let mut request = Request::from_parts(head.clone(), body);
            request.headers_mut().extend(grant.header.clone().map(|header| (AUTHORIZATION, header)));
            request.headers_mut().entry(USER_AGENT).or_insert(HeaderValue::from_static(crate::cluster::USER_AGENT));
            grant.client.send(request).await
        };
        let grant = self.current(None).await?;
        let spare = body.try_clone();
        let response = attempt(&grant, body).await?;
        let renewable = matches!(self.credentials, Credentials::TokenFile(..) | Credentials::Exec(_));
        if renewable && response.status() == StatusCode::UNAUTHORIZED {
            let renewed = self.current(Some(&grant)).await?;
            if let Some(body) = spare.filter(|_| !Arc::ptr_eq(&renewed, &grant)) {
                return Ok(attempt(&renewed, body).await?);
            }
        }
        Ok(response)
    }
}
