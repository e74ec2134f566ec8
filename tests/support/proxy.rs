//! A loopback proxy in front of one loopback port. It can cut, freeze, delay and slow its connections.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// With pieces of 16 KiB, it is like a TCP window of 1 MiB.
const MOST_PIECES_ON_THE_WAY: usize = 64;

#[derive(Clone, Copy)]
pub enum Protocol {
    Plain,
    Connect,
    Socks5,
}

#[derive(Default)]
pub struct Proxy {
    pub port: u16,
    /// What each client said before its tunnel opened.
    pub greetings: Mutex<Vec<String>>,
    /// In each direction.
    pub delay_ms: AtomicU64,
    /// Of all connections together; 0 for no limit.
    pub bytes_per_second: AtomicU64,
    /// A connection is cut once it has carried this much in one direction; 0 for never.
    pub cut_after_bytes: AtomicU64,
    pub bytes_carried: AtomicU64,
    /// When the link has carried all that it was given.
    free_at: Mutex<Option<Instant>>,
    streams: Mutex<Vec<TcpStream>>,
    opened: AtomicUsize,
    /// Connections below this number swallow everything.
    frozen: AtomicUsize,
}

impl Proxy {
    /// Whatever host a client names, it gets `target` on loopback.
    pub fn start(host: &str, protocol: Protocol, target: u16) -> io::Result<Arc<Self>> {
        let listener = TcpListener::bind((host, 0))?;
        let proxy = Arc::new(Self { port: listener.local_addr()?.port(), ..Self::default() });
        let weak = Arc::downgrade(&proxy);
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Some(proxy) = weak.upgrade() else { return };
                std::thread::spawn(move || proxy.serve(client, protocol, ([127, 0, 0, 1], target).into()));
            }
        });
        Ok(proxy)
    }

    pub fn cut(&self) {
        self.streams.lock().unwrap().drain(..).for_each(|stream| _ = stream.shutdown(Shutdown::Both));
    }

    pub fn freeze(&self) {
        self.frozen.store(self.opened.load(SeqCst), SeqCst);
    }

    fn serve(&self, mut client: TcpStream, protocol: Protocol, target: SocketAddr) -> io::Result<()> {
        let mut greeting = Vec::new();
        let mut exchange = |reply: &dyn Fn(&[u8]) -> &'static [u8]| {
            let mut buffer = [0; 2048];
            let read = client.read(&mut buffer)?;
            greeting.extend_from_slice(&buffer[..read]);
            client.write_all(reply(&buffer[..read])).map(|()| reply(&buffer[..read]))
        };
        match protocol {
            Protocol::Plain => {}
            Protocol::Connect => _ = exchange(&|_| b"HTTP/1.1 200 OK\r\n\r\n")?,
            Protocol::Socks5 => {
                if exchange(&|offer| if offer[2..].contains(&2) { &[5, 2] } else { &[5, 0] })? == [5, 2] {
                    exchange(&|_| &[1, 0])?;
                }
                exchange(&|_| &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
            }
        }
        self.greetings.lock().unwrap().push(String::from_utf8_lossy(&greeting).into_owned());
        let server = TcpStream::connect(target)?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        let number = self.opened.fetch_add(1, SeqCst);
        self.streams.lock().unwrap().extend([client.try_clone()?, server.try_clone()?]);
        std::thread::scope(|scope| {
            scope.spawn(|| self.pump(number, &client, &server));
            self.pump(number, &server, &client);
        });
        Ok(())
    }

    fn wait_for_the_link(&self, bytes: usize) {
        self.bytes_carried.fetch_add(bytes as u64, SeqCst);
        let speed @ 1.. = self.bytes_per_second.load(SeqCst) else { return };
        let mut free_at = self.free_at.lock().unwrap();
        // A sleep that overshoots a little does not slow the link.
        let earliest = Instant::now() - Duration::from_millis(5);
        let done = free_at.unwrap_or(earliest).max(earliest) + Duration::from_secs_f64(bytes as f64 / speed as f64);
        *free_at = Some(done);
        drop(free_at);
        std::thread::sleep(done.saturating_duration_since(Instant::now()));
    }

    /// Each piece arrives after the delay, however many are on their way.
    fn pump(&self, number: usize, mut from: &TcpStream, mut to: &TcpStream) {
        let is_frozen = move || number < self.frozen.load(SeqCst);
        let (send, on_the_way) = std::sync::mpsc::sync_channel::<(Instant, Vec<u8>)>(MOST_PIECES_ON_THE_WAY);
        let deliver = move || {
            for (due, piece) in on_the_way {
                std::thread::sleep(due.saturating_duration_since(Instant::now()));
                if !is_frozen() && to.write_all(&piece).is_err() {
                    break;
                }
            }
            if !is_frozen() {
                let _ = to.shutdown(Shutdown::Both);
            }
        };
        std::thread::scope(move |scope| {
            scope.spawn(deliver);
            let mut buffer = [0; 16384];
            let mut carried = 0;
            while let Ok(read @ 1..) = from.read(&mut buffer) {
                carried += read as u64;
                if (1..carried).contains(&self.cut_after_bytes.load(SeqCst)) {
                    break;
                }
                self.wait_for_the_link(read);
                let due = Instant::now() + Duration::from_millis(self.delay_ms.load(SeqCst));
                if send.send((due, buffer[..read].to_vec())).is_err() {
                    break;
                }
            }
        });
    }
}

/// An HTTP server on loopback. `answer` gets each request's head and writes the whole reply.
pub fn mock(answer: impl Fn(&str, &mut TcpStream) -> io::Result<()> + Send + Sync + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let answer = Arc::new(answer);
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let answer = answer.clone();
            std::thread::spawn(move || {
                let mut head = [0; 8192];
                let read = client.read(&mut head)?;
                answer(&String::from_utf8_lossy(&head[..read]), &mut client)
            });
        }
    });
    url
}

pub fn reply(client: &mut TcpStream, code: u16, body: impl ToString) -> io::Result<()> {
    client.write_all(format!("HTTP/1.1 {code} X\r\nConnection: close\r\n\r\n{}", body.to_string()).as_bytes())
}

/// Says nothing until the client gives up.
pub fn hang(client: &mut TcpStream) -> io::Result<()> {
    io::copy(client, &mut io::sink()).map(drop)
}
