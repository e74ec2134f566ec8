//! HTTP to a target, in bounded time and memory.

use std::path::PathBuf;
use std::time::Duration;

use bytes::Bytes;
use http::header::{AUTHORIZATION, HOST};
use http::{HeaderValue, Method, Request, Response, StatusCode, Uri};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use kube::client::Body;
use tower::BoxError;

use crate::cluster::connect::transport::{Transport, certificates};
use crate::inspect::api::InspectError;
use crate::inspect::api::InspectErrorKind::{Forbidden, Invalid, Unavailable};
use crate::inspect::remote::protocol::{HEADER, VERSION};
use crate::support::error::{find_cause, root_cause};
use crate::support::text_file::read_text_file;

pub const LARGEST: usize = 64 << 20;
pub const PATIENCE: Duration = Duration::from_secs(5);

/// How a target is checked, and how we prove ourselves to it.
#[derive(Clone, Debug, Default)]
pub struct Trust {
    pub authority: Option<PathBuf>,
    pub insecure: bool,
    pub token_file: Option<PathBuf>,
}

#[derive(Clone)]
pub struct Endpoint {
    route: Route,
    /// Its scheme, host and port, or its socket.
    origin: String,
    /// The path under which the routes are.
    pub base: String,
    pub metrics: String,
    /// It is read for each request, since a pod's token is replaced.
    token_file: Option<PathBuf>,
}

#[derive(Clone)]
enum Route {
    Tcp(kube::Client),
    Unix(PathBuf),
}

pub struct EndpointAnswer {
    pub status: StatusCode,
    pub protocol: Option<String>,
    pub body: Bytes,
}

pub fn is_socket(path: &str) -> bool {
    #[cfg(unix)]
    return std::fs::metadata(path).is_ok_and(|file| std::os::unix::fs::FileTypeExt::is_socket(&file.file_type()));
    #[cfg(not(unix))]
    false
}

impl Endpoint {
    pub fn new(target: &str, options: &Trust) -> Result<Self, InspectError> {
        let token_file = options.token_file.clone();
        if let Some(path) = target.strip_prefix("unix:").or(is_socket(target).then_some(target)) {
            return Ok(Self {
                route: Route::Unix(path.into()),
                origin: path.to_owned(),
                base: String::new(),
                metrics: "/metrics".to_owned(),
                token_file,
            });
        }
        let scheme = if options.insecure || options.authority.is_some() { "https" } else { "http" };
        let url = match target {
            _ if target.contains("://") => target.to_owned(),
            _ if target.starts_with(':') => format!("{scheme}://localhost{target}"),
            _ => format!("{scheme}://{target}"),
        };
        let url = url.parse::<Uri>().ok().filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
        let url = url.filter(|url| target.contains("://") || url.port().is_some());
        let url = url.ok_or_else(|| {
            Invalid.error(
                "there is no such file or socket, and it is no http URL or HOST:PORT, nor a workload \
                 such as deploy/NAME",
            )
        })?;
        let origin_text =
            format!("{}://{}", url.scheme_str().unwrap_or(scheme), url.authority().map_or("", |a| a.as_str()));
        let origin = Uri::builder()
            .scheme(url.scheme_str().unwrap_or(scheme))
            .authority(url.authority().map_or("", |a| a.as_str()));
        let mut config = kube::Config::new(origin.path_and_query("/").build().map_err(|error| Invalid.wrap(error))?);
        config.accept_invalid_certs = options.insecure;
        if let Some(path) = &options.authority {
            let pem = read(path)?;
            let found = Some(certificates(pem.as_bytes())).filter(|all| !all.is_empty());
            config.root_cert =
                Some(found.ok_or_else(|| Invalid.error(format!("{} holds no PEM certificate", path.display())))?);
        }
        let client =
            Transport { config, identity: None, offers_http2: false }.client().map_err(|error| Invalid.wrap(error))?;
        let path = url.path().trim_end_matches('/');
        let base = path.split("/debug/pprof").next().unwrap_or_default().trim_end_matches("/metrics").to_owned();
        let metrics = if path.ends_with("metrics") { path.to_owned() } else { format!("{base}/metrics") };
        Ok(Self { route: Route::Tcp(client), origin: origin_text, base, metrics, token_file })
    }

    /// Where the profiles at `address` may be, the likeliest first. Go serves them in plain HTTP even where the metrics
    /// have TLS. The token is for this endpoint alone.
    pub fn of_profiles(&self, address: &str, options: &Trust) -> Result<Vec<Self>, InspectError> {
        let mut all = vec![Self::new(address, options)?];
        let is_guessed = !address.contains("://") && all[0].origin.starts_with("https://");
        if is_guessed && all[0].origin != self.origin {
            all.insert(0, Self::new(address, &Trust::default())?);
        }
        for other in all.iter_mut().filter(|other| other.origin != self.origin) {
            other.token_file = None;
        }
        Ok(all)
    }

    pub async fn send(
        &self,
        path: &str,
        body: Option<Vec<u8>>,
        patience: Duration,
    ) -> Result<EndpointAnswer, InspectError> {
        let mut request = Request::builder().method(if body.is_some() { Method::POST } else { Method::GET }).uri(path);
        if let Some(file) = &self.token_file {
            let token = read(file)?;
            let value = HeaderValue::try_from(format!("Bearer {}", token.trim()));
            request = request.header(
                AUTHORIZATION,
                value.map_err(|_| Invalid.error(format!("{} holds more than a token", file.display())))?,
            );
        }
        let exchange = async {
            let request = request.header(HEADER, VERSION).body(Body::from(body.unwrap_or_default()))?;
            match &self.route {
                Route::Tcp(client) => collect(client.send(request).await?).await,
                Route::Unix(path) => over_socket(path, request).await,
            }
        };
        let answer = tokio::time::timeout(patience, exchange)
            .await
            .map_err(|_| Unavailable.error(format!("no whole answer in {} s", patience.as_secs())))?;
        answer.map_err(explain)
    }

    /// A page of text, or what came in its place.
    pub async fn text(&self, path: &str) -> Result<String, InspectError> {
        let EndpointAnswer { status, body, .. } = self.send(path, None, PATIENCE).await?;
        let text = String::from_utf8_lossy(&body);
        let path = path.split('?').next().unwrap_or(path);
        match status.as_u16() {
            401 | 403 => {
                Err(Forbidden
                    .error(format!("{path} answers {status}; give a token that may read it with --token-file")))
            }
            // Go says this in its fixed answer to plain HTTP on a TLS port, and in no other way.
            400 if text.contains("HTTPS") => Err(Invalid.error("it speaks HTTPS; start the target with https://")),
            200 if text.trim_start().starts_with('<') => Err(Unavailable.error(format!("{path} is an HTML page"))),
            200 => Ok(text.into_owned()),
            _ => Err(Unavailable.error(format!("{path} answers {status}"))),
        }
    }
}

fn read(path: &std::path::Path) -> Result<String, InspectError> {
    read_text_file(path).map_err(|error| Invalid.wrap(error).during(&format!("cannot read {}", path.display())))
}

/// Why an exchange failed, with the cure if there is one.
fn explain(error: BoxError) -> InspectError {
    let cause = root_cause(&*error);
    let message = if error.is::<LengthLimitError>() {
        format!("its answer is larger than the limit of {} MiB", LARGEST >> 20)
    } else if let Some(rustls::Error::InvalidCertificate(_)) = find_cause(&*error) {
        format!("{cause}; name its authority with --certificate-authority")
    } else {
        cause
    };
    Unavailable.error(message).because(error)
}

async fn collect(response: Response<impl http_body::Body<Error: Into<BoxError>>>) -> Result<EndpointAnswer, BoxError> {
    let (head, body) = response.into_parts();
    let protocol = head.headers.get(HEADER).map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned());
    Ok(EndpointAnswer { status: head.status, protocol, body: Limited::new(body, LARGEST).collect().await?.to_bytes() })
}

#[cfg(unix)]
async fn over_socket(path: &std::path::Path, mut request: Request<Body>) -> Result<EndpointAnswer, BoxError> {
    let stream = hyper_util::rt::TokioIo::new(tokio::net::UnixStream::connect(path).await?);
    let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await?;
    let _connection = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(connection));
    request.headers_mut().insert(HOST, HeaderValue::from_static("localhost"));
    collect(sender.send_request(request).await?).await
}

#[cfg(not(unix))]
async fn over_socket(_: &std::path::Path, _: Request<Body>) -> Result<EndpointAnswer, BoxError> {
    Err("this system has no Unix sockets".into())
}
