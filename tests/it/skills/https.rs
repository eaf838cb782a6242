//! A git server on loopback, behind a certificate made for the test.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

/// Serves `repository` under any path. Returns the server's address and its certificate as PEM.
pub fn serve(repository: PathBuf) -> (String, String) {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    #[expect(
        deprecated,
        reason = "it is the provider that the product is built with"
    )]
    let cryptography = rustls::crypto::ring::default_provider();
    let config = ServerConfig::builder_with_provider(Arc::new(cryptography))
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(
            vec![made.cert.der().clone()],
            PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into()),
        );
    let (config, listener) = (
        Arc::new(config.unwrap()),
        TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    let address = format!("https://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let mut stream =
                StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), socket);
            _ = answer(&mut stream, &repository);
            stream.conn.send_close_notify();
            _ = stream.flush();
        }
    });
    (address, made.cert.pem())
}

/// One request of git's smart protocol.
fn answer(stream: &mut (impl Read + Write), repository: &Path) -> std::io::Result<()> {
    let mut reader = BufReader::new(&mut *stream);
    let head: Vec<_> = reader
        .by_ref()
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let length = head.iter().find_map(|line| {
        line.to_lowercase()
            .strip_prefix("content-length: ")?
            .parse()
            .ok()
    });
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;
    let (kind, opening, flag) = match head.first() {
        None => return Ok(()),
        Some(line) if line.contains("/private") => {
            return write!(
                stream,
                "HTTP/1.1 401 No\r\nwww-authenticate: Basic\r\nconnection: close\r\ncontent-length: 0\r\n\r\n"
            );
        }
        Some(line) if line.starts_with("GET") => (
            "advertisement",
            "001e# service=git-upload-pack\n0000",
            Some("--advertise-refs"),
        ),
        Some(_) => ("result", "", None),
    };
    let mut git = Command::new("git");
    git.args(["upload-pack", "--stateless-rpc"])
        .args(flag)
        .arg(repository);
    git.env_clear().env("PATH", std::env::var("PATH").unwrap());
    let mut child = git
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    _ = child.stdin.take().unwrap().write_all(&body);
    let reply = [opening.as_bytes(), &child.wait_with_output()?.stdout].concat();
    write!(
        stream,
        "HTTP/1.1 200 OK\r\ncontent-type: application/x-git-upload-pack-{kind}\r\n"
    )?;
    write!(
        stream,
        "connection: close\r\ncontent-length: {}\r\n\r\n",
        reply.len()
    )?;
    stream.write_all(&reply)
}
