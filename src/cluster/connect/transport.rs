//! The connection under a client: TCP, a proxy, and TLS.
//!
//! kube's own refuses three things that kubectl takes: a version 1 client certificate, a server whose certificate is
//! its own authority, and a SOCKS proxy with a password.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use http::{HeaderValue, Uri};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connect, HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::{Body, ConfigExt};
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, DigitallySignedStruct, Error, SignatureScheme};
use tower::BoxError;

use super::ConnectError;
use crate::support::error::error_chain;

/// All that a client is made from, but for its token.
#[derive(Clone)]
pub(crate) struct Transport {
    pub config: kube::Config,
    /// A client certificate and its key, in PEM.
    pub identity: Option<(Vec<u8>, Vec<u8>)>,
}

/// The DER of each certificate in a PEM bundle.
pub(crate) fn certificates(pem: &[u8]) -> Vec<Vec<u8>> {
    CertificateDer::pem_slice_iter(pem).flatten().map(|der| der.to_vec()).collect()
}

impl Transport {
    pub fn client(&self) -> Result<kube::Client, ConnectError> {
        let unusable = |error: BoxError| format!("cannot set up the connection: {}", error_chain(&*error));
        self.build().map_err(unusable).map_err(ConnectError::Config)
    }

    fn build(&self) -> Result<kube::Client, BoxError> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(Duration::from_secs(10)));
        tcp.set_keepalive(Some(Duration::from_secs(30)));
        let Some(proxy) = self.config.proxy_url.clone() else { return self.over(self.secured(tcp)?) };
        let decode = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
        let login = proxy.authority().and_then(|authority| authority.as_str().rsplit_once('@'));
        let login = login.map(|(login, _)| login.split_once(':').unwrap_or((login, "")));
        let login = login.map(|(user, password)| (decode(user), decode(password)));
        if proxy.scheme_str().is_some_and(|scheme| scheme.starts_with("socks5")) {
            let socks = login.into_iter().fold(SocksV5::new(proxy, tcp), |socks, (u, p)| socks.with_auth(u, p));
            return self.over(self.secured(socks)?);
        }
        // As in kubectl, an https proxy is checked against the cluster's authority.
        let to_proxy = HttpsConnector::from((tcp, self.tls()?));
        let mut tunnel = Tunnel::new(super::proxy::without_password(&proxy).parse::<Uri>()?, to_proxy);
        if let Some((user, password)) = login {
            let encoded = base64::prelude::BASE64_STANDARD.encode(format!("{user}:{password}"));
            tunnel = tunnel.with_auth(HeaderValue::try_from(format!("Basic {encoded}"))?);
        }
        self.over(self.secured(tunnel)?)
    }

    fn secured<C>(&self, connector: C) -> Result<HttpsConnector<C>, BoxError> {
        let mut builder = HttpsConnectorBuilder::new().with_tls_config(self.tls()?).https_or_http();
        if let Some(name) = self.config.tls_server_name.clone() {
            builder = builder.with_server_name_resolver(FixedServerNameResolver::new(name.try_into()?));
        }
        Ok(builder.enable_http1().wrap_connector(connector))
    }

    fn over(&self, connector: impl Connect + Clone + Send + Sync + 'static) -> Result<kube::Client, BoxError> {
        let mut pool = hyper_util::client::legacy::Builder::new(TokioExecutor::new());
        let layers = tower::ServiceBuilder::new().layer(self.config.base_uri_layer());
        let layers = layers.layer(self.config.extra_headers_layer()?);
        let service = layers.service(pool.pool_timer(TokioTimer::new()).build::<_, Body>(connector));
        Ok(kube::Client::new(service, &self.config.default_namespace))
    }

    fn tls(&self) -> Result<ClientConfig, BoxError> {
        let mut config = self.config.clone();
        // A pod's authority is a file that can be replaced. It is read again with the token.
        if let Some(file) = config.root_cert_file.take() {
            config.root_cert = Some(certificates(&std::fs::read(file)?));
        }
        if config.accept_invalid_certs || config.cluster_url.scheme_str() == Some("http") {
            config.root_cert.get_or_insert_default();
        }
        let mut tls = config.rustls_client_config()?;
        let provider = tls.crypto_provider().clone();
        if let Some(trusted) = config.root_cert.filter(|all| !all.is_empty() && !config.accept_invalid_certs) {
            let mut roots = rustls::RootCertStore::empty();
            roots.add_parsable_certificates(trusted.iter().map(|der| der.as_slice().into()));
            let usual = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone()).build()?;
            tls.dangerous().set_certificate_verifier(Arc::new(Verifier { usual, trusted }));
        }
        if let Some((certificate, key)) = &self.identity {
            let chain: Vec<CertificateDer<'_>> = certificates(certificate).into_iter().map(Into::into).collect();
            let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| "client-key holds no unencrypted PEM key")?;
            let pair = CertifiedKey::new(chain, provider.key_provider.load_private_key(key)?);
            match pair.keys_match() {
                Err(Error::NoCertificatesPresented) => return Err("client-certificate holds no PEM certificate".into()),
                Err(Error::InconsistentKeys(_)) => {
                    return Err("client-key does not belong to client-certificate".into());
                }
                _ => tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(pair)),
            }
        }
        Ok(tls)
    }
}

/// The usual checks, except that a server may present a trusted authority's very certificate as its own.
#[derive(Debug)]
struct Verifier {
    usual: Arc<WebPkiServerVerifier>,
    trusted: Vec<Vec<u8>>,
}

/// Whether a certificate was refused only for being an authority's.
fn is_an_authoritys_own(error: &Error) -> bool {
    let Error::InvalidCertificate(rustls::CertificateError::Other(other)) = error else { return false };
    matches!(other.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity))
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.usual.verify_server_cert(own, chain, name, ocsp, now) {
            // webpki has checked the dates by the time that it gives this error.
            Err(error) if is_an_authoritys_own(&error) && self.trusted.contains(&own.to_vec()) => {
                rustls::client::verify_server_name(&own.try_into()?, name).map(|()| ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.usual.verify_tls12_signature(message, own, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.usual.verify_tls13_signature(message, own, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}
