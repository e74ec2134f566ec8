//! A client certificate and its key.

use std::sync::Arc;

use rustls::Error;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SigningKey};

use tower::BoxError;

const UNUSABLE_KEY: &str = "client-key is not an RSA key of 2,048 to 8,192 bits, an ECDSA key on P-256, P-384 or P-521, \
    or an Ed25519 key";

/// Both are PEM.
#[derive(Clone, PartialEq)]
pub(crate) struct Identity {
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
}

impl Identity {
    pub(super) fn load(&self, provider: &CryptoProvider) -> Result<CertifiedKey, BoxError> {
        let chain = CertificateDer::pem_slice_iter(&self.certificate).flatten().collect();
        let key = PrivateKeyDer::from_pem_slice(&self.key).map_err(|_| "client-key holds no unencrypted PEM key")?;
        let pair = CertifiedKey::new(chain, signing_key(key.secret_der(), provider).ok_or(UNUSABLE_KEY)?);
        match pair.keys_match() {
            Err(Error::NoCertificatesPresented) => Err("client-certificate holds no PEM certificate".into()),
            Err(Error::InconsistentKeys(_)) => Err("client-key does not belong to client-certificate".into()),
            // The library cannot read a version 1 certificate, but the server can.
            _ => Ok(pair),
        }
    }
}

/// As in Go, the key's content counts, and not the label of its PEM block.
fn signing_key(der: &[u8], provider: &CryptoProvider) -> Option<Arc<dyn SigningKey>> {
    let bytes = || der.to_vec();
    let forms = [
        PrivateKeyDer::Pkcs8(bytes().into()),
        PrivateKeyDer::Pkcs1(bytes().into()),
        PrivateKeyDer::Sec1(bytes().into()),
    ];
    forms.into_iter().find_map(|form| provider.key_provider.load_private_key(form).ok())
}
