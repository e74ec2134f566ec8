//! Single requests to the API server, in plain JSON.

use std::fmt;
use std::time::Duration;

use http::Method;
use http::header::CONTENT_TYPE;
use serde_json::{Value, json};

use crate::inspect::api::InspectError;
use crate::inspect::api::InspectErrorKind::{Forbidden, Unavailable};
use crate::support::error::root_cause;

const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(super) struct Api(pub kube::Client);

#[derive(Debug)]
pub(super) struct ApiError {
    /// None if there was no answer.
    pub code: Option<u16>,
    pub message: String,
}

impl Api {
    pub async fn get(&self, path: &str) -> Result<Value, ApiError> {
        self.send(Method::GET, path, None).await
    }

    pub async fn post(&self, path: &str, body: &Value) -> Result<Value, ApiError> {
        self.send(Method::POST, path, Some(body)).await
    }

    pub async fn patch(&self, path: &str, body: &Value) -> Result<Value, ApiError> {
        self.send(Method::PATCH, path, Some(body)).await
    }

    /// With no grace period.
    pub async fn delete(&self, path: &str) -> Result<Value, ApiError> {
        self.send(Method::DELETE, path, Some(&json!({"gracePeriodSeconds": 0}))).await
    }

    async fn send(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Value, ApiError> {
        let format =
            if method == Method::PATCH { "application/strategic-merge-patch+json" } else { "application/json" };
        let request = http::Request::builder().method(method).uri(path).header(CONTENT_TYPE, format);
        let request = request.body(body.map(Value::to_string).unwrap_or_default().into_bytes());
        within_patience(self.0.request(request.map_err(kube::Error::HttpError)?)).await
    }
}

pub(super) async fn within_patience<T>(call: impl Future<Output = kube::Result<T>>) -> Result<T, ApiError> {
    let silence = |_| ApiError { code: None, message: format!("no answer in {} s", PATIENCE.as_secs()) };
    Ok(tokio::time::timeout(PATIENCE, call).await.map_err(silence)??)
}

impl ApiError {
    pub fn is_not_found(&self) -> bool {
        self.code == Some(404)
    }

    pub fn is_forbidden(&self) -> bool {
        self.code == Some(403)
    }

    /// Whether the server, or its admission, has judged the request and said no.
    pub fn is_a_refusal(&self) -> bool {
        matches!(self.code, Some(400 | 403 | 404 | 422))
    }

    pub fn during(self, attempt: &str) -> InspectError {
        if self.is_forbidden() { Forbidden } else { Unavailable }.error(format!("{attempt}: {self}"))
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self { code: Some(status.code), message: status.message.clone() },
            other => Self { code: None, message: root_cause(&other) },
        }
    }
}

impl fmt::Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
