//! Checking a server's certificate. The TLS library does that, with a little help where Go takes more than it does.

use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::{
    AlgorithmIdentifier, CertificateDer, InvalidSignature, ServerName, SignatureVerificationAlgorithm, UnixTime,
};
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use tower::BoxError;

/// The identifier of the extension `basicConstraints`, and the start of its content where it says `CA:TRUE`.
const BASIC_CONSTRAINTS: [u8; 5] = [0x06, 0x03, 0x55, 0x1d, 0x13];
const TRUE: [u8; 3] = [0x01, 0x01, 0xff];

#[derive(Debug)]
pub(super) struct Verifier {
    usual: Arc<WebPkiServerVerifier>,
    roots: Arc<RootCertStore>,
    trusted: Vec<Vec<u8>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub fn new(trusted: Vec<Vec<u8>>, provider: &CryptoProvider) -> Result<Self, BoxError> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted.iter().map(|der| der.as_slice().into()));
        let roots = Arc::new(roots);

        let usual = WebPkiServerVerifier::builder_with_provider(roots.clone(), provider.clone().into()).build()?;
        Ok(Self { usual, roots, trusted, algorithms: provider.signature_verification_algorithms })
    }

    /// The library refuses a server whose certificate says `CA:TRUE`, before it has looked at the chain. So it gets a
    /// copy that says `CA:FALSE`, and makes all its checks on that, but for the signature, which is of the original.
    fn check_an_authoritys(&self, own: &[u8], chain: &[CertificateDer<'_>], now: UnixTime) -> Result<(), Error> {
        let copy = as_an_ordinary_one(own).ok_or(CertificateError::BadEncoding)?;
        let algorithms: Vec<_> =
            self.algorithms.all.iter().map(|inner| OnTheOriginal { inner: *inner, own, copy: &copy }).collect();
        let algorithms: Vec<&dyn SignatureVerificationAlgorithm> = algorithms.iter().map(|one| one as _).collect();
        let der = CertificateDer::from(&copy[..]);
        let certificate = webpki::EndEntityCert::try_from(&der).map_err(|_| CertificateError::BadEncoding)?;
        let usage = webpki::KeyUsage::server_auth();
        match certificate.verify_for_usage(&algorithms, &self.roots.roots, chain, now, usage, None, None) {
            Ok(_) => Ok(()),
            Err(webpki::Error::UnknownIssuer) => Err(CertificateError::UnknownIssuer.into()),
            Err(webpki::Error::InvalidSignatureForPublicKey) => Err(CertificateError::BadSignature.into()),
            Err(error) => Err(CertificateError::Other(rustls::OtherError(Arc::new(error))).into()),
        }
    }
}

fn position(of: &[u8], within: &[u8]) -> Option<usize> {
    within.windows(of.len().max(1)).position(|bytes| bytes == of)
}

fn as_an_ordinary_one(certificate: &[u8]) -> Option<Vec<u8>> {
    let mut at = position(&BASIC_CONSTRAINTS, certificate)? + BASIC_CONSTRAINTS.len();
    // Whether it is critical, and then the heads of an octet string and of a sequence.
    at += if certificate.get(at) == Some(&TRUE[0]) { TRUE.len() + 4 } else { 4 };
    let mut copy = certificate.to_vec();
    let flag = copy.get_mut(at..at + TRUE.len()).filter(|flag| **flag == TRUE)?;
    flag[2] = 0;
    Some(copy)
}

/// Checks a signature over a part of the copy against the same part of the original.
#[derive(Debug)]
struct OnTheOriginal<'a> {
    inner: &'static dyn SignatureVerificationAlgorithm,
    own: &'a [u8],
    copy: &'a [u8],
}

impl SignatureVerificationAlgorithm for OnTheOriginal<'_> {
    fn verify_signature(&self, key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), InvalidSignature> {
        let signed = position(message, self.copy).map_or(message, |at| &self.own[at..at + message.len()]);
        self.inner.verify_signature(key, signed, signature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        self.inner.public_key_alg_id()
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.inner.signature_alg_id()
    }
}

fn is_an_authoritys(error: &Error) -> bool {
    let Error::InvalidCertificate(CertificateError::Other(other)) = error else { return false };
    matches!(other.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity))
}

/// What is wrong with a server's TLS, in plain words.
pub(crate) fn explain(error: &Error) -> Option<String> {
    use CertificateError::*;
    let date = |time: &UnixTime| k8s_openapi::jiff::Timestamp::from_second(time.as_secs() as i64).unwrap_or_default();
    let problem = match error {
        Error::InvalidMessage(_) => return Some("the server does not speak TLS; is its address http://?".to_owned()),
        Error::AlertReceived(alert) => {
            return Some(format!(
                "the server ended the TLS handshake ({alert:?}); it may want another client certificate"
            ));
        }
        Error::InvalidCertificate(problem) => problem,
        _ => return None,
    };
    let words = match problem {
        UnknownIssuer => "is signed by an unknown authority; check certificate-authority in the kubeconfig".to_owned(),
        BadSignature => "has a signature that does not hold: it is from another authority of the same name, or an RSA \
            key has under 2,048 bits"
            .to_owned(),
        ExpiredContext { not_after, .. } => format!("expired at {}", date(not_after)),
        NotValidYetContext { not_before, .. } => format!("is not valid before {}; check the clock", date(not_before)),
        NotValidForNameContext { expected, presented } => {
            let bare = |name: &String| name.split(['(', ')']).nth(1).unwrap_or(name).trim_matches('"').to_owned();
            let names = presented.iter().map(bare).collect::<Vec<_>>().join(", ");
            let names = if names.is_empty() { "no name" } else { &names };
            format!(
                "is not for the name {}, but for {names}; tls-server-name can say which to expect",
                expected.to_str()
            )
        }
        InvalidPurpose | InvalidPurposeContext { .. } => "is not meant for a server".to_owned(),
        UnsupportedSignatureAlgorithmContext { .. } | UnsupportedSignatureAlgorithmForPublicKeyContext { .. } => {
            "is signed in a way that is not supported, such as with SHA-1".to_owned()
        }
        other => format!("is not valid: {other}"),
    };
    Some(format!("the server's certificate {words}"))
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
        let of_the_chain = match self.usual.verify_server_cert(own, chain, name, ocsp, now) {
            Err(error) if is_an_authoritys(&error) => self.check_an_authoritys(own, chain, now),
            verdict => verdict.map(drop),
        };
        match of_the_chain {
            // One that is itself trusted needs no issuer. Its dates and its purpose have been checked by now.
            Err(Error::InvalidCertificate(CertificateError::UnknownIssuer)) if self.trusted.contains(&own.to_vec()) => {
            }
            verdict => verdict?,
        }
        rustls::client::verify_server_name(&own.try_into()?, name).map(|()| ServerCertVerified::assertion())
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
