//! Why no connection could be made.

/// Why no client could be made. No message holds a credential.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConnectError {
    /// There is no kubeconfig, and this is no pod.
    #[error("{0}")]
    NoConfig(String),
    /// The kubeconfig is unreadable or incomplete.
    #[error("{0}")]
    Config(String),
    /// Credentials could not be had.
    #[error("{0}")]
    Credentials(String),
}
