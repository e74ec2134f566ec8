//! From a kubeconfig, or a pod's identity, to a client.

mod client;
mod credentials;
mod error;
mod exec;
mod fast_link;
mod fetched;
mod identity;
mod kubeconfig;
mod kuberc;
mod notice;
mod pool;
mod proxy;
mod redirect;
pub(crate) mod transport;
mod verifier;

use std::path::PathBuf;

use http::Uri;

use crate::support::debug_as_handle;
use crate::support::error::error_chain;
use client::Recipe;
use credentials::Credentials;
pub use error::ConnectError;
use identity::Identity;
use kubeconfig::{Entry, Kubeconfig};
use notice::NoticeSink;
use transport::{Transport, certificates};

pub use notice::ConnectionNotice;

pub(super) use client::{IsRetriedByItsSender, MayBeCompressed};
pub(super) use fast_link::MayBeLarge;
pub(super) use verifier::explain as explain_tls;

/// Connects as kubectl would. A pod's own identity is used only where there is no kubeconfig at all.
///
/// As client-go does, the client sends a request again, up to 10 times, if it gets 429 or 5xx with `Retry-After`. An
/// informer's requests are left to the informer, so that each of their failures shows. After a 401, the client fetches
/// its credentials again. It speaks HTTP/2 with pings where the server offers that, unless `DISABLE_HTTP2` is set.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Connector {
    kubeconfig: Option<PathBuf>,
    context: Option<String>,
    user: Option<String>,
    groups: Vec<String>,
    interactive: bool,
    notices: NoticeSink,
}

/// A client, and where it leads.
#[derive(Clone)]
#[non_exhaustive]
pub struct Connection {
    /// The client. Its default namespace is the context's.
    pub client: kube::Client,
    /// The context's name, or `in-cluster`.
    pub context: String,
    /// Every context of the kubeconfig.
    pub contexts: Vec<String>,
    /// The server's address.
    pub server: String,
}

debug_as_handle!(Connection, context: |own| &own.context, server: |own| &own.server);

impl Connector {
    /// With the usual kubeconfig and its current context.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads this file alone.
    pub fn kubeconfig(self, path: impl Into<PathBuf>) -> Self {
        Self { kubeconfig: Some(path.into()), ..self }
    }

    /// Uses this context.
    pub fn context(self, name: impl Into<String>) -> Self {
        Self { context: Some(name.into()), ..self }
    }

    /// Acts as another user, with these groups.
    pub fn impersonate(self, user: impl Into<String>, groups: Vec<String>) -> Self {
        Self { user: Some(user.into()), groups, ..self }
    }

    /// Lets an exec plugin use the terminal during [`connect`](Self::connect). Its later runs never do.
    pub fn interactive(self, interactive: bool) -> Self {
        Self { interactive, ..self }
    }

    /// Hears what the server and an exec plugin have to say to the user, which otherwise goes to the log.
    pub fn on_notice(self, hear: impl Fn(ConnectionNotice) + Send + Sync + 'static) -> Self {
        Self { notices: NoticeSink::to(hear), ..self }
    }

    /// Reads the configuration and gets the first credentials. It does not call the server.
    pub async fn connect(&self) -> Result<Connection, ConnectError> {
        let kubeconfig = Kubeconfig::load(self.kubeconfig.as_deref())?;
        let (context, mut recipe) = match kubeconfig.files.is_empty() {
            true => self.in_cluster()?,
            false => self.by_context(&kubeconfig)?,
        };
        let config = &mut recipe.transport.config;
        if let Some(user) = &self.user {
            config.auth_info.impersonate = Some(user.clone());
        }
        if !self.groups.is_empty() {
            config.auth_info.impersonate_groups = Some(self.groups.clone());
        }

        let server = proxy::without_password(&config.cluster_url);
        let client = recipe.into_client(self.interactive, self.notices.clone()).await?;
        Ok(Connection { client, context, contexts: kubeconfig.contexts.into_keys().collect(), server })
    }

    fn in_cluster(&self) -> Result<(String, Recipe), ConnectError> {
        if self.context.is_some() || std::env::var_os("KUBERNETES_SERVICE_HOST").is_none() {
            return Err(ConnectError::NoConfig("there is no kubeconfig in KUBECONFIG or ~/.kube/config".to_owned()));
        }
        let mut config = kube::Config::incluster().map_err(|error| {
            ConnectError::NoConfig(format!("there is no kubeconfig, and no pod identity: {}", error_chain(&error)))
        })?;
        config.default_namespace = namespace_of_the_pod(&config);
        config.proxy_url = proxy::choose(None, &config.cluster_url)
            .map_err(|problem| ConnectError::Config(format!("the environment: {problem}")))?;
        let token = config.auth_info.token_file.take().unwrap_or_default();
        let authority_file = config.root_cert_file.take();
        let recipe =
            Recipe { authority_file, ..recipe(config, None, Credentials::TokenFile(token.into(), None.into())) };
        Ok(("in-cluster".to_owned(), recipe))
    }

    fn by_context(&self, kubeconfig: &Kubeconfig) -> Result<(String, Recipe), ConnectError> {
        let (name, context) = kubeconfig.context(self.context.as_deref())?;
        let cluster = context.text("cluster").unwrap_or_default();
        let missing = || context.fault(format!("there is no cluster \"{cluster}\""));
        let cluster = kubeconfig.clusters.get(&cluster).ok_or_else(missing)?;
        // kubectl goes on without credentials where the user is missing.
        let user = kubeconfig.users.get(&context.text("user").unwrap_or_default()).cloned().unwrap_or_default();

        let authority = cluster.data("certificate-authority")?;
        let certificate = user.data("client-certificate")?;
        let key = user.data("client-key")?;
        let insecure = cluster.flag("insecure-skip-tls-verify");
        let mut config = kube::Config::new(server(cluster, insecure || authority.is_some() || certificate.is_some())?);
        let of_the_pod = || kube::Config::incluster().ok().map(|pod| namespace_of_the_pod(&pod));
        config.default_namespace = context.text("namespace").or_else(of_the_pod).unwrap_or(config.default_namespace);
        config.disable_compression = cluster.flag("disable-compression");
        config.accept_invalid_certs = insecure;
        config.tls_server_name = cluster.text("tls-server-name");
        config.proxy_url =
            proxy::choose(cluster.text("proxy-url"), &config.cluster_url).map_err(|e| cluster.fault(e))?;
        config.auth_info.impersonate = user.text("as");
        config.auth_info.impersonate_uid = user.text("as-uid");
        config.auth_info.impersonate_groups = Some(user.texts("as-groups"));
        config.auth_info.impersonate_user_extra = serde_json::from_value(user.value["as-user-extra"].clone()).ok();
        if let Some(pem) = &authority {
            let none = || cluster.fault("certificate-authority holds no PEM certificate");
            config.root_cert = Some(Some(certificates(pem)).filter(|all| !all.is_empty()).ok_or_else(none)?);
        }
        // kubectl sends no credentials over plain HTTP.
        if config.cluster_url.scheme_str() == Some("http") {
            return Ok((name, recipe(config, None, Credentials::None)));
        }
        let credentials = Credentials::of(&user, cluster, authority.as_deref(), certificate.is_some())?;
        if certificate.is_some() && key.is_none() {
            return Err(user.fault("client-certificate needs a client-key"));
        }
        let identity = certificate.zip(key).map(|(certificate, key)| Identity { certificate, key });
        let files = user.file_of("client-certificate").zip(user.file_of("client-key")).map(Into::into);
        let authority_file = cluster.file_of("certificate-authority");
        Ok((name, Recipe { authority_file, certificate_and_key_files: files, ..recipe(config, identity, credentials) }))
    }
}

fn recipe(config: kube::Config, identity: Option<Identity>, credentials: Credentials) -> Recipe {
    let offers_http2 = std::env::var_os("DISABLE_HTTP2").is_none_or(|value| value.is_empty());
    let transport = Transport { config, identity, offers_http2 };
    Recipe { transport, credentials, authority_file: None, certificate_and_key_files: None }
}

fn namespace_of_the_pod(in_cluster: &kube::Config) -> String {
    let named = std::env::var("POD_NAMESPACE").ok().filter(|name| !name.is_empty());
    named.unwrap_or_else(|| in_cluster.default_namespace.trim().to_owned())
}

fn server(cluster: &Entry, has_tls: bool) -> Result<Uri, ConnectError> {
    let server = cluster.text("server").ok_or_else(|| cluster.fault("it has no server"))?;
    let scheme = if server.contains("://") {
        ""
    } else if has_tls {
        "https://"
    } else {
        "http://"
    };
    let url = format!("{scheme}{server}").parse::<Uri>().ok();
    url.filter(|url| matches!(url.scheme_str(), Some("http" | "https")))
        .ok_or_else(|| cluster.fault("server is not an http or https URL"))
}
