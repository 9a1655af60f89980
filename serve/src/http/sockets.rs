//! Asks the system for room for many connections.

use std::net::TcpListener;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

const SEND_BUFFER_BYTES: usize = 128 << 10;

/// Where the system refuses one of these, the server still works.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub fn prepare_for_connections(listener: &TcpListener, client_timeout: Duration) {
    // A full queue is more connections than the usual 1,024 files.
    let files = getrlimit(Resource::Nofile);
    let _ = setrlimit(
        Resource::Nofile,
        Rlimit {
            current: files.maximum,
            ..files
        },
    );
    // A burst must reach us and get its 429s, not wait in the kernel's retries.
    let _ = rustix::net::listen(listener, 4096);
    // What a client does not read stays in the kernel, which counts it against the container too.
    let _ = rustix::net::sockopt::set_socket_send_buffer_size(listener, SEND_BUFFER_BYTES);
    // Connections inherit this, and are closed when their client stops reading.
    #[cfg(target_os = "linux")]
    let _ = rustix::net::sockopt::set_tcp_user_timeout(listener, client_timeout.as_millis() as u32);
}
