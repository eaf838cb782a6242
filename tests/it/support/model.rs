//! A scripted model server on loopback. Like the real services, it answers 400 to a history that they would refuse.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::Value;

pub use super::wire::Request;

pub struct Model {
    pub url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    scripts: Vec<(String, Vec<Answer>)>,
    requests: Vec<Request>,
    violations: Vec<String>,
}

pub type Pieces = Arc<dyn Fn() -> Box<dyn Iterator<Item = String>> + Send + Sync>;

#[derive(Clone)]
pub enum Answer {
    /// Pieces of text, between which the iterator may wait, and then calls.
    Reply(Pieces, Vec<(String, Value)>),
    /// The body of the stream as it is.
    Raw(String),
    /// A status, a message or a whole body in JSON, and header lines.
    Http(u16, String, String),
    Chosen(Arc<dyn Fn(&Request) -> Answer + Send + Sync>),
}

pub fn say(text: &str) -> Answer {
    let text = text.to_owned();
    Answer::stream(move || std::iter::once(text.clone()))
}

pub fn call(tool: &str, arguments: Value) -> Answer {
    calls(&[(tool, arguments)])
}

/// Several calls in one reply.
pub fn calls(made: &[(&str, Value)]) -> Answer {
    Answer::Reply(
        Arc::new(|| Box::new(std::iter::empty())),
        made.iter()
            .map(|(tool, arguments)| ((*tool).to_owned(), arguments.clone()))
            .collect(),
    )
}

impl Answer {
    pub fn stream<I: Iterator<Item = String> + 'static>(
        pieces: impl Fn() -> I + Send + Sync + 'static,
    ) -> Self {
        Self::Reply(Arc::new(move || Box::new(pieces())), Vec::new())
    }

    pub fn chosen(choose: impl Fn(&Request) -> Self + Send + Sync + 'static) -> Self {
        Self::Chosen(Arc::new(choose))
    }
}

impl Model {
    pub fn start() -> Self {
        let (listener, state) = (
            TcpListener::bind("127.0.0.1:0").unwrap(),
            Arc::<Mutex<State>>::default(),
        );
        let model = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            state: state.clone(),
        };
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = state.clone();
                std::thread::spawn(move || serve(stream, &state));
            }
        });
        model
    }

    /// The turns of sessions whose prompt holds `marker`; "" is for all others. Past the last, the reply is "DONE".
    pub fn script(&self, marker: &str, turns: impl IntoIterator<Item = Answer>) {
        self.state
            .lock()
            .unwrap()
            .scripts
            .push((marker.to_owned(), turns.into_iter().collect()));
    }

    /// The requests whose prompt holds `marker`.
    pub fn seen(&self, marker: &str) -> Vec<Request> {
        self.state
            .lock()
            .unwrap()
            .requests
            .iter()
            .filter(|request| request.system.contains(marker))
            .cloned()
            .collect()
    }

    #[track_caller]
    pub fn last(&self, marker: &str) -> Request {
        self.seen(marker).pop().expect("the model was not called")
    }

    pub fn violations(&self) -> Vec<String> {
        self.state.lock().unwrap().violations.clone()
    }
}

fn serve(mut stream: TcpStream, state: &Mutex<State>) -> std::io::Result<()> {
    stream.set_nodelay(true)?;
    let mut reader = BufReader::new(stream.try_clone()?);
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
    let request = Request::read(&head, &body);
    let mut answer = request.as_ref().map_or(
        Answer::Http(404, "not served".to_owned(), String::new()),
        |request| state.lock().unwrap().answer(request),
    );
    while let (Answer::Chosen(choose), Some(request)) = (&answer, &request) {
        answer = choose(request);
    }
    const OPENING: &str =
        "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n";
    match (answer, request) {
        (Answer::Reply(pieces, calls), Some(request)) => {
            stream.write_all(OPENING.as_bytes())?;
            request.reply(pieces(), &calls, &mut |data| {
                stream.write_all(format!("data: {data}\n\n").as_bytes())
            })
        }
        (Answer::Raw(body), _) => write!(stream, "{OPENING}{body}"),
        (Answer::Http(status, message, headers), _) => {
            let body = serde_json::from_str(&message)
                .unwrap_or(serde_json::json!({"error": {"message": message}}));
            write!(
                stream,
                "HTTP/1.1 {status} Failed\r\n{headers}connection: close\r\n\r\n{body}"
            )
        }
        _ => Ok(()),
    }
}

impl State {
    fn answer(&mut self, request: &Request) -> Answer {
        self.requests.push(request.clone());
        if let Some(violation) = request.violation() {
            self.violations.push(violation.clone());
            return Answer::Http(400, violation, String::new());
        }
        let script = self
            .scripts
            .iter()
            .filter(|(marker, _)| request.system.contains(marker))
            .max_by_key(|(marker, _)| marker.len());
        script
            .and_then(|(_, turns)| turns.get(request.turn()))
            .cloned()
            .unwrap_or_else(|| say("DONE"))
    }
}
