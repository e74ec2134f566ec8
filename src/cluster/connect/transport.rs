//! The connection under a client: TCP, a proxy, and TLS.
//!
//! kube's own has no HTTP/2, and refuses certificates, keys and proxies that kubectl takes.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use http::{HeaderValue, Uri};
use hyper::rt::{Read, Write};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connection, HttpConnector};
use kube::client::ConfigExt;
use rustls::ClientConfig;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::sign::SingleCertAndKey;
use tower::{BoxError, Layer, Service, ServiceExt};

use super::ConnectError;
use super::identity::Identity;
use super::pool::{self, Dialer, Wire};
use super::verifier::Verifier;
use crate::support::error::error_chain;

const TCP_PATIENCE: Duration = Duration::from_secs(10);
/// For TCP, a proxy's greeting and the TLS handshake together.
const DIAL_PATIENCE: Duration = Duration::from_secs(15);

/// All that a client is made from, but for its token.
#[derive(Clone)]
pub(crate) struct Transport {
    pub config: kube::Config,
    pub identity: Option<Identity>,
    pub offers_http2: bool,
}

/// The DER of each certificate in a PEM bundle.
pub(crate) fn certificates(pem: &[u8]) -> Vec<Vec<u8>> {
    CertificateDer::pem_slice_iter(pem).flatten().map(|der| der.to_vec()).collect()
}

pub(super) fn unusable(error: BoxError) -> ConnectError {
    ConnectError::Config(format!("cannot set up the connection: {}", error_chain(&*error)))
}

impl Transport {
    /// A client with no credentials but the identity.
    pub fn client(&self) -> Result<kube::Client, ConnectError> {
        Ok(kube::Client::new(self.config.base_uri_layer().layer(self.wire()?), &self.config.default_namespace))
    }

    pub(super) fn wire(&self) -> Result<Wire, ConnectError> {
        self.through_any_proxy().map_err(unusable)
    }

    fn through_any_proxy(&self) -> Result<Wire, BoxError> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(TCP_PATIENCE));
        tcp.set_keepalive(Some(Duration::from_secs(30)));
        let Some(proxy) = self.config.proxy_url.clone() else { return self.over(tcp) };
        let decode = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
        let login = proxy.authority().and_then(|authority| authority.as_str().rsplit_once('@'));
        let login = login.map(|(login, _)| login.split_once(':').unwrap_or((login, "")));
        let login = login.map(|(user, password)| (decode(user), decode(password)));
        if proxy.scheme_str().is_some_and(|scheme| scheme.starts_with("socks5")) {
            return self.over(login.into_iter().fold(SocksV5::new(proxy, tcp), |socks, (u, p)| socks.with_auth(u, p)));
        }
        // As in kubectl, an https proxy is checked against the cluster's authority.
        let to_proxy = HttpsConnector::from((tcp, self.tls()?));
        let mut tunnel = Tunnel::new(super::proxy::without_password(&proxy).parse::<Uri>()?, to_proxy);
        if let Some((user, password)) = login {
            let encoded = base64::prelude::BASE64_STANDARD.encode(format!("{user}:{password}"));
            tunnel = tunnel.with_auth(HeaderValue::try_from(format!("Basic {encoded}"))?);
        }
        self.over(tunnel)
    }

    fn over<C>(&self, connector: C) -> Result<Wire, BoxError>
    where
        C: Service<Uri, Error: Into<BoxError>, Future: Send> + Clone + Send + Sync + 'static,
        C::Response: Read + Write + Connection + Unpin + Send,
    {
        let tls = self.tls()?;
        let server_name = self.config.tls_server_name.clone().map(TryInto::try_into).transpose()?;
        let dialer = |offers_http2: bool| {
            let mut builder = HttpsConnectorBuilder::new().with_tls_config(tls.clone()).https_or_http();
            if let Some(name) = server_name.clone() {
                builder = builder.with_server_name_resolver(FixedServerNameResolver::new(name));
            }
            let secured = match offers_http2 {
                true => builder.enable_all_versions().wrap_connector(connector.clone()),
                false => builder.enable_http1().wrap_connector(connector.clone()),
            };
            Dialer::new(tower::service_fn(move |uri| {
                let dialing = tokio::time::timeout(DIAL_PATIENCE, secured.clone().oneshot(uri));
                async { dialing.await.map_err(|_| format!("no TLS handshake in {} s", DIAL_PATIENCE.as_secs()))? }
            }))
        };
        let offers_http2 = self.offers_http2 && self.config.cluster_url.scheme_str() == Some("https");
        Ok(pool::wire(offers_http2.then(|| dialer(true)), dialer(false)))
    }

    fn tls(&self) -> Result<ClientConfig, BoxError> {
        let mut config = self.config.clone();
        if config.accept_invalid_certs || config.cluster_url.scheme_str() == Some("http") {
            config.root_cert.get_or_insert_default();
        }
        // As kube does. If the program also has ring, rustls cannot choose by itself. A choice that was made stays.
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        let mut tls = config.rustls_client_config()?;
        let provider = tls.crypto_provider().clone();
        if let Some(trusted) = config.root_cert.filter(|all| !all.is_empty() && !config.accept_invalid_certs) {
            tls.dangerous().set_certificate_verifier(Arc::new(Verifier::new(trusted, &provider)?));
        }
        if let Some(identity) = &self.identity {
            tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity.load(&provider)?));
        }
        Ok(tls)
    }
}
