//! Which user is at the other end of a loopback connection. Only Linux tells, in its tables of sockets.

use std::net::{IpAddr, SocketAddr};

const TABLES: [&str; 2] = ["/proc/net/tcp", "/proc/net/tcp6"];
/// A table that changes while it is read can leave a socket out.
const TRIES: usize = 3;

/// Whether this system says who owns a socket.
pub(super) fn can_be_known() -> bool {
    std::fs::File::open(TABLES[0]).is_ok()
}

/// Whether the socket at `peer` that is connected to `ours` belongs to our own user or to root. It reads files.
pub(super) fn is_trusted(peer: SocketAddr, ours: SocketAddr) -> bool {
    let mut tables = (0..TRIES).flat_map(|_| TABLES).filter_map(|path| std::fs::read_to_string(path).ok());
    tables.find_map(|table| owner(&table, peer, ours)).is_some_and(|user| user == 0 || Some(user) == own_user())
}

#[cfg(unix)]
fn own_user() -> Option<u32> {
    Some(nix::unistd::geteuid().as_raw())
}

#[cfg(not(unix))]
fn own_user() -> Option<u32> {
    None
}

fn owner(table: &str, peer: SocketAddr, ours: SocketAddr) -> Option<u32> {
    let wanted = [peer, ours].map(|address| Some((address.ip().to_canonical(), address.port())));
    table.lines().find_map(|line| {
        let fields: Vec<&str> = line.split_whitespace().collect();
        let [_, local, remote, _, _, _, _, user, _, inode, ..] = fields[..] else { return None };
        // A socket that its program has closed has no inode, and is listed as root's whoever had it.
        ([local, remote].map(address) == wanted && inode != "0").then(|| user.parse().ok())?
    })
}

/// The kernel prints an address as 32-bit words in the machine's byte order, and then the port.
fn address(text: &str) -> Option<(IpAddr, u16)> {
    let (words, port) = text.split_once(':')?;
    let word = |at: usize| Some(u32::from_str_radix(words.get(at..at + 8)?, 16).ok()?.to_ne_bytes());
    let bytes = (0..words.len()).step_by(8).map(word).collect::<Option<Vec<_>>>()?.concat();
    let ip = <[u8; 4]>::try_from(&bytes[..]).map(IpAddr::from).or(<[u8; 16]>::try_from(&bytes[..]).map(IpAddr::from));
    Some((ip.ok()?.to_canonical(), u16::from_str_radix(port, 16).ok()?))
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn a_peer_is_known_until_it_closes_its_socket() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let ours = listener.local_addr().unwrap();
        let client = TcpStream::connect(ours).unwrap();
        let (_accepted, peer) = listener.accept().unwrap();
        assert!(is_trusted(peer, ours));
        drop(client);
        assert!(!is_trusted(peer, ours), "a closed socket is listed as root's");
    }

    #[test]
    #[cfg(target_endian = "little")]
    fn a_client_with_an_ipv6_socket_can_reach_an_ipv4_port() {
        let mapped = "0000000000000000FFFF00000100007F";
        let table = format!("0: {mapped}:C000 {mapped}:1B9E 01 00000000:00000000 00:00000000 00000000 1000 0 4242 1");
        assert_eq!(owner(&table, "127.0.0.1:49152".parse().unwrap(), "127.0.0.1:7070".parse().unwrap()), Some(1000));
    }
}
