//! Other processes that read or write this one's memory, as MPI's single-copy transports do.
//!
//! Their accesses fault in the kernel, where an ordinary user cannot catch them. So the peer, which has the same hooks,
//! sends the addresses to the owner's socket. The owner gives that memory back to the host, and hangs up.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::time::Duration;
use std::{fs, process};

use rustix::net::sockopt::socket_peercred;

use super::addresses;
use super::server;

/// As many addresses as one system call can name.
const LONGEST_REQUEST: u64 = 8 * libc::UIO_MAXIOV as u64;
const PATIENCE: Duration = Duration::from_secs(10);

/// From now on, calls `give_back` with each paged address that a process of this user, or of root, is about to use.
pub fn listen(give_back: impl Fn(u64) + Send + 'static) -> io::Result<()> {
    let listener = UnixListener::bind_addr(&socket_of(process::id())?)?;
    server::spawn("hipskip-peers", move || {
        while let Ok((peer, _)) = listener.accept() {
            // A peer that is not served finds out from its system call.
            let _ = answer(&peer, &give_back);
        }
    })
}

fn answer(peer: &UnixStream, give_back: &dyn Fn(u64)) -> io::Result<()> {
    let user = socket_peercred(peer)?.uid;
    if !user.is_root() && user != rustix::process::geteuid() {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    peer.set_read_timeout(Some(PATIENCE))?;
    let mut request = Vec::new();
    peer.take(LONGEST_REQUEST).read_to_end(&mut request)?;
    for &address in request.as_chunks().0 {
        let address = u64::from_ne_bytes(address);
        if addresses::contains(address) {
            give_back(address);
        }
    }
    Ok(())
}

/// Returns once none of these addresses is paged in the process `owner`. It fails if that has no paged memory.
pub fn ask(owner: u32, addresses: impl Iterator<Item = u64>) -> io::Result<()> {
    let mut socket = UnixStream::connect_addr(&socket_of(owner)?)?;
    // Anyone can take the name.
    if socket_peercred(&socket)?.pid.as_raw_pid().cast_unsigned() != owner {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    socket.write_all(&addresses.flat_map(u64::to_ne_bytes).collect::<Vec<u8>>())?;
    socket.shutdown(Shutdown::Write)?;
    socket.read_to_end(&mut Vec::new()).map(drop)
}

/// Containers may share their sockets' names and not their processes' numbers.
fn socket_of(process: u32) -> io::Result<SocketAddr> {
    let namespace = fs::metadata("/proc/self/ns/pid").map_or(0, |namespace| namespace.ino());
    SocketAddr::from_abstract_name(format!("hipskip-paging-{namespace}-{process}"))
}

#[cfg(test)]
mod tests {
    use super::super::testing::Array;
    use super::*;

    #[test]
    fn only_the_memory_that_a_peer_names_goes_back() {
        let named: &Array = Box::leak(Box::new(Array::new()));
        let other = Array::new();
        assert!(ask(process::id(), [named.address()].into_iter()).is_err());
        listen(|_| named.give_back()).unwrap();
        ask(process::id(), [8, named.address() + 100, named.address()].into_iter()).unwrap();
        assert!(!addresses::contains(named.address()));
        assert!(addresses::contains(other.address()));
    }
}
