//! A client certificate and its key.

use std::sync::Arc;

use aws_lc_rs::signature::{ECDSA_P521_SHA512_ASN1_SIGNING, EcdsaKeyPair, KeyPair};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, SubjectPublicKeyInfoDer, alg_id};
use rustls::sign::{CertifiedKey, Signer, SigningKey, public_key_to_spki};
use rustls::{Error, SignatureAlgorithm, SignatureScheme};
use tower::BoxError;

const UNUSABLE_KEY: &str = "client-key is not an RSA key of 2,048 to 4,096 bits, an ECDSA key on P-256, P-384 or P-521, \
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
    forms.into_iter().find_map(|form| provider.key_provider.load_private_key(form).ok()).or_else(|| {
        let key = EcdsaKeyPair::from_private_key_der(&ECDSA_P521_SHA512_ASN1_SIGNING, der).ok()?;
        Some(Arc::new(P521(Arc::new(key))))
    })
}

/// A key on the one curve of Go's that ring lacks.
#[derive(Clone, Debug)]
struct P521(Arc<EcdsaKeyPair>);

impl SigningKey for P521 {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        offered.contains(&self.scheme()).then(|| Box::new(self.clone()) as _)
    }

    fn public_key(&self) -> Option<SubjectPublicKeyInfoDer<'_>> {
        Some(public_key_to_spki(&alg_id::ECDSA_P521, self.0.public_key()))
    }

    fn algorithm(&self) -> SignatureAlgorithm {
        SignatureAlgorithm::ECDSA
    }
}

impl Signer for P521 {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, Error> {
        let signature = self.0.sign(&aws_lc_rs::rand::SystemRandom::new(), message);
        Ok(signature.map_err(|_| Error::General("cannot sign with the client key".to_owned()))?.as_ref().to_vec())
    }

    fn scheme(&self) -> SignatureScheme {
        SignatureScheme::ECDSA_NISTP521_SHA512
    }
}
