//! A git server on loopback, behind a self-signed certificate.
//!
//! It speaks git's smart HTTP protocol by passing each request to `git upload-pack`. Any path
//! serves the same repository, except that one with `/private` in it demands a login.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::{env, thread};

use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

pub struct Server {
    /// The URL, without a path.
    pub address: String,
    /// The certificate, as PEM.
    pub certificate: String,
}

/// Serves `repository` on a thread that lives as long as the test process.
pub fn serve(repository: PathBuf) -> Server {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let key = PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into());
    let config = tls_config(identity.cert.der().clone(), key);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("https://{}", listener.local_addr().unwrap());

    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let connection = ServerConnection::new(config.clone()).unwrap();
            let mut stream = StreamOwned::new(connection, socket);
            // Errors are expected here, since one test has git reject the certificate.
            _ = handle_request(&mut stream, &repository);
            stream.conn.send_close_notify();
            _ = stream.flush();
        }
    });
    Server {
        address,
        certificate: identity.cert.pem(),
    }
}

fn tls_config(
    certificate: CertificateDer<'static>,
    key: PrivateKeyDer<'static>,
) -> Arc<ServerConfig> {
    #[expect(
        deprecated,
        reason = "it is the provider that the product is built with"
    )]
    let provider = rustls::crypto::ring::default_provider();
    let config = ServerConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate], key)
        .unwrap();
    Arc::new(config)
}

struct Request {
    /// The first line, such as `GET /org/repo/info/refs HTTP/1.1`.
    line: String,
    body: Vec<u8>,
}

fn handle_request(stream: &mut (impl Read + Write), repository: &Path) -> io::Result<()> {
    let request = read_request(stream)?;
    if request.line.contains("/private") {
        return respond(stream, "401 Unauthorized", "www-authenticate: Basic", b"");
    }
    if request.line.starts_with("GET") {
        let mut body = b"001e# service=git-upload-pack\n0000".to_vec();
        body.extend(upload_pack(
            repository,
            &["--advertise-refs"],
            &request.body,
        )?);
        let header = "content-type: application/x-git-upload-pack-advertisement";
        return respond(stream, "200 OK", header, &body);
    }
    let body = upload_pack(repository, &[], &request.body)?;
    let header = "content-type: application/x-git-upload-pack-result";
    respond(stream, "200 OK", header, &body)
}

fn read_request(stream: &mut impl Read) -> io::Result<Request> {
    let mut reader = BufReader::new(stream);
    let mut lines = reader.by_ref().lines();
    let line = lines.next().ok_or(io::ErrorKind::UnexpectedEof)??;
    let mut body_length = 0;
    for header in lines {
        let header = header?.to_lowercase();
        if header.is_empty() {
            break;
        }
        if let Some(length) = header.strip_prefix("content-length: ") {
            body_length = length.parse().unwrap();
        }
    }
    let mut body = vec![0; body_length];
    reader.read_exact(&mut body)?;
    Ok(Request { line, body })
}

fn upload_pack(repository: &Path, flags: &[&str], input: &[u8]) -> io::Result<Vec<u8>> {
    let mut child = Command::new("git")
        .args(["upload-pack", "--stateless-rpc"])
        .args(flags)
        .arg(repository)
        .env_clear()
        .env("PATH", env::var("PATH").unwrap())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    // git exits without reading if the repository is gone.
    _ = child.stdin.take().unwrap().write_all(input);
    Ok(child.wait_with_output()?.stdout)
}

fn respond(stream: &mut impl Write, status: &str, header: &str, body: &[u8]) -> io::Result<()> {
    write!(
        stream,
        "HTTP/1.1 {status}\r\n{header}\r\nconnection: close\r\n"
    )?;
    write!(stream, "content-length: {}\r\n\r\n", body.len())?;
    stream.write_all(body)
}
