//! Servers that speak streamable HTTP.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use super::*;

/// The tool `forget` ends the session, as a restart would. Requests in an ended session get the status `forgotten`.
struct Server {
    forgotten: u16,
    session: u32,
    calls: u32,
}

impl Server {
    fn start(lab: &Lab, forgotten: u16) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/mcp", listener.local_addr().unwrap());
        serve(
            lab,
            json!({"web": {"url": url, "headers": {"X-Team": "shop"}}}),
        );
        let mut server = Self {
            forgotten,
            session: 0,
            calls: 0,
        };
        std::thread::spawn(move || {
            listener
                .incoming()
                .flatten()
                .for_each(|stream| _ = server.serve(stream))
        });
    }

    fn serve(&mut self, mut stream: TcpStream) -> std::io::Result<()> {
        let mut reader = BufReader::new(stream.try_clone()?);
        let head: Vec<_> = reader
            .by_ref()
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty())
            .collect();
        let header = |name: &str| {
            head.iter()
                .find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
        };
        let mut body =
            vec![0; header("content-length").map_or(0, |length| length.parse().unwrap())];
        reader.read_exact(&mut body)?;
        let request: Value = serde_json::from_slice(&body).unwrap_or_default();
        let answer = |result: Value| {
            (
                200,
                json!({"jsonrpc": "2.0", "id": request["id"], "result": result}).to_string(),
            )
        };
        let refuse = |status, message| {
            (status, json!({"jsonrpc": "2.0", "id": null, "error": {"code": -32000, "message": message}}).to_string())
        };
        let tools = ["count", "forget", "refuse"]
            .map(|name| json!({"name": name, "inputSchema": {"type": "object"}}));
        let (status, body) = match (
            request["method"].as_str(),
            request["params"]["name"].as_str(),
        ) {
            (None, _) => (405, String::new()),
            _ if header("x-team") != Some("shop") => refuse(403, "not of the team"),
            (Some("initialize"), _) => answer(
                json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "web", "version": "1"}}),
            ),
            _ if header("mcp-session-id") != Some(&self.session.to_string()) => {
                refuse(self.forgotten, "No valid session ID provided")
            }
            (Some("tools/list"), _) => answer(json!({"tools": tools})),
            (_, Some("refuse")) => refuse(400, "not today"),
            (_, Some(name)) => {
                (self.calls, self.session) =
                    (self.calls + 1, self.session + u32::from(name == "forget"));
                answer(
                    json!({"content": [{"type": "text", "text": format!("call {}", self.calls)}]}),
                )
            }
            _ => (202, String::new()),
        };
        let headers = format!(
            "content-type: application/json\r\nmcp-session-id: {}\r\nconnection: close",
            self.session
        );
        write!(
            stream,
            "HTTP/1.1 {status} So\r\n{headers}\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        )
    }
}

#[test]
fn a_server_that_has_lost_its_session_is_greeted_anew_and_gets_each_call_once() {
    for status in [404, 400] {
        let lab = Lab::new();
        Server::start(&lab, status);
        let (_, results) = run(
            &lab,
            &["mcp__web__forget", "mcp__web__count"].map(|name| (name, json!({}))),
        );
        assert_eq!(results, ["call 1", "call 2"], "{status}");
    }
}

#[test]
fn a_refusal_that_names_no_request_fails_its_call_with_the_servers_words() {
    let lab = Lab::new();
    Server::start(&lab, 404);
    let (_, results) = run(
        &lab,
        &["mcp__web__refuse", "mcp__web__count"].map(|name| (name, json!({}))),
    );
    assert!(
        results[0].contains("not today") && results[1] == "call 1",
        "{results:?}"
    );
}
