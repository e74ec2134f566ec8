//! Where a [`Server`](super::Server) listens.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;

use super::peer;

pub(super) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// A connection that has been accepted.
pub(super) struct Client {
    pub stream: Box<dyn Stream>,
    /// Over TCP, its address and ours. The user at a Unix socket has been checked already.
    addresses: Option<(SocketAddr, SocketAddr)>,
}

impl Client {
    /// Whether it is a program of our own user, or of root.
    pub fn is_trusted(&self) -> impl Future<Output = bool> + use<> {
        let addresses = self.addresses;
        async move {
            let Some((peer, ours)) = addresses else { return true };
            tokio::task::spawn_blocking(move || peer::is_trusted(peer, ours)).await.unwrap_or(false)
        }
    }
}

pub(super) enum Socket {
    Tcp(TcpListener),
    #[cfg(unix)]
    Unix(unix::Private),
}

impl Socket {
    /// The socket, and the address that it got.
    pub fn bind(address: &str, has_token: bool) -> io::Result<(Self, String)> {
        #[cfg(unix)]
        if let Some(path) = address.strip_prefix("unix:") {
            return Ok((Self::Unix(unix::Private::bind(path.as_ref())?), address.to_owned()));
        }
        let addresses: Vec<_> = address.to_socket_addrs()?.collect();
        if !has_token && !addresses.iter().all(|address| address.ip().is_loopback()) {
            return Err(io::Error::new(
                io::ErrorKind::PermissionDenied,
                "an address other than loopback needs a token",
            ));
        }
        if !has_token && !peer::can_be_known() {
            let why =
                "this system does not say which user connects to a port, so a port needs a token; or use unix:PATH";
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, why));
        }
        let listener = std::net::TcpListener::bind(&*addresses)?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?.to_string();
        Ok((Self::Tcp(TcpListener::from_std(listener)?), address))
    }

    pub async fn accept(&self) -> io::Result<Client> {
        match self {
            Self::Tcp(listener) => listener.accept().await.and_then(|(stream, peer)| {
                Ok(Client { addresses: Some((peer, stream.local_addr()?)), stream: Box::new(stream) })
            }),
            #[cfg(unix)]
            Self::Unix(private) => private.accept().await.map(|stream| Client { stream, addresses: None }),
        }
    }
}

#[cfg(unix)]
mod unix {
    use std::io;
    use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
    use std::path::{Path, PathBuf};

    pub struct Private {
        listener: tokio::net::UnixListener,
        path: PathBuf,
        owner: u32,
    }

    impl Private {
        pub fn bind(path: &Path) -> io::Result<Self> {
            let is_socket = path.symlink_metadata().is_ok_and(|file| file.file_type().is_socket());
            let is_dead = |error: io::Error| error.kind() == io::ErrorKind::ConnectionRefused;
            if is_socket && std::os::unix::net::UnixStream::connect(path).is_err_and(is_dead) {
                std::fs::remove_file(path)?;
            }
            let listener = tokio::net::UnixListener::bind(path)?;
            std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o600))?;
            Ok(Self { listener, path: path.to_owned(), owner: path.metadata()?.uid() })
        }

        /// The peer is checked too, since the socket exists a moment before its mode is set.
        pub async fn accept(&self) -> io::Result<Box<dyn super::Stream>> {
            let (stream, _) = self.listener.accept().await?;
            if [0, self.owner].contains(&stream.peer_cred()?.uid()) {
                Ok(Box::new(stream))
            } else {
                Err(io::ErrorKind::PermissionDenied.into())
            }
        }
    }

    impl Drop for Private {
        fn drop(&mut self) {
            let _ = std::fs::remove_file(&self.path);
        }
    }
}
