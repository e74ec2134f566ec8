//! The kinds of credentials, and fetching them.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use base64::Engine;
use parking_lot::Mutex;

use super::ConnectError;
use super::exec::Plugin;
use super::fetched::{Fetched, bearer};
use super::kubeconfig::{Entry, decode_base64};
use super::notice::NoticeSink;
use crate::support::text_file::read_text_file;

/// How long a file's content is used. Tokens and certificates are replaced long before they expire.
pub(super) const REREAD: Duration = Duration::from_secs(60);

const EXPIRED_ID_TOKEN: &str = "the OIDC id-token in the kubeconfig has expired or is missing: run any kubectl command, such \
    as `kubectl version`, to renew it, or use an exec plugin such as kubelogin";

pub(super) enum Credentials {
    None,
    Header(String),
    /// A file, and the token to use while it is empty or cannot be read: its last one, or else the kubeconfig's.
    TokenFile(PathBuf, Mutex<Option<String>>),
    /// The user whose OIDC token it is.
    IdToken(Entry),
    Exec(Plugin),
}

impl Credentials {
    pub fn of(
        user: &Entry,
        cluster: &Entry,
        authority: Option<&[u8]>,
        has_identity: bool,
    ) -> Result<Self, ConnectError> {
        Ok(if let Some(path) = user.path("tokenFile") {
            Self::TokenFile(path, user.text("token").into())
        } else if let Some(token) = user.text("token") {
            Self::Header(bearer(&token))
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
            Self::IdToken(user.clone())
        } else if let Some(exec) = user.part("exec").filter(|_| !has_identity) {
            Self::Exec(Plugin::new(&exec, cluster, authority)?)
        } else {
            Self::None
        })
    }

    pub async fn fetch(&self, interactive: bool, notices: &NoticeSink) -> Result<Fetched, String> {
        match self {
            Self::None => Ok(Fetched::default()),
            Self::Header(header) => Ok(Fetched { header: Some(header.clone()), ..Fetched::default() }),
            Self::TokenFile(path, last) => {
                let token = read_text_file(path).map_err(|error| error.to_string());
                let token = token
                    .and_then(|token| if token.trim().is_empty() { Err("it is empty".to_owned()) } else { Ok(token) });
                let lifetime = if token.is_ok() { REREAD } else { Duration::ZERO };
                let token = token.or_else(|problem| last.lock().clone().ok_or(problem));
                let token =
                    token.map_err(|problem| format!("cannot read the token file {}: {problem}", path.display()))?;
                let header = Some(bearer(last.lock().insert(token)));
                Ok(Fetched { header, identity: None, expires: Some(SystemTime::now() + lifetime) })
            }
            // kubectl renews it in the file. If we did, the refresh token would change, which would log kubectl out.
            Self::IdToken(user) => {
                let user = user.as_it_is_now();
                let token = user.part("auth-provider").and_then(|provider| provider.part("config")?.text("id-token"));
                let token = token.unwrap_or_default();
                let expires = expiry(&token).filter(|expires| *expires > SystemTime::now()).ok_or(EXPIRED_ID_TOKEN)?;
                Ok(Fetched { header: Some(bearer(&token)), identity: None, expires: Some(expires) })
            }
            Self::Exec(plugin) => plugin.run(interactive, notices).await,
        }
    }
}

/// The `exp` claim of a JSON web token.
fn expiry(token: &str) -> Option<SystemTime> {
    let claims: serde_json::Value = serde_json::from_slice(&decode_base64(token.split('.').nth(1)?)?).ok()?;
    SystemTime::UNIX_EPOCH.checked_add(Duration::try_from_secs_f64(claims["exp"].as_f64()?).ok()?)
}
