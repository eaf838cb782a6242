//! A real llama-server on loopback, for opt-in tests.
//!
//! `GREENROOM_TEST_LLAMA` is the folder that holds `llama-server`, `GREENROOM_TEST_GGUF` a model, and
//! `GREENROOM_TEST_TEMPLATE` a chat template that renders tools. SmolLM2-135M-Instruct is enough.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use super::{Lab, wait_for};

pub struct Llama {
    pub url: String,
    server: Child,
}

#[track_caller]
pub fn needed(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("set {variable}"))
}

impl Llama {
    /// With this message, the agent of [`Llama::agent`] calls `bash` with `touch hello.txt`.
    pub const GOAL: &str = "Create a file hello.txt with touch.";

    /// Starts the server, and points the lab's `anthropic`, `openai` and `openai-chat` at it.
    pub fn start(lab: &mut Lab) -> Self {
        let address = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap();
        let server = Command::new(format!("{}/llama-server", needed("GREENROOM_TEST_LLAMA")))
            .args([
                "-m",
                &needed("GREENROOM_TEST_GGUF"),
                "--host",
                "127.0.0.1",
                "--port",
                &address.port().to_string(),
            ])
            .args([
                "-c", "4096", "-np", "1", "-t", "1", "-n", "40", "--temp", "0", "--jinja",
            ])
            .args(["--chat-template-file", &needed("GREENROOM_TEST_TEMPLATE")])
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let llama = Self {
            url: format!("http://{address}"),
            server,
        };
        let health = || {
            let (mut stream, mut answer) = (TcpStream::connect(address)?, String::new());
            stream.write_all(
                b"GET /health HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\r\n",
            )?;
            stream.read_to_string(&mut answer).map(|_| answer)
        };
        wait_for(|| health().is_ok_and(|answer| answer.starts_with("HTTP/1.1 200")));
        lab.env
            .insert("ANTHROPIC_BASE_URL".to_owned(), llama.url.clone());
        lab.env
            .insert("OPENAI_BASE_URL".to_owned(), format!("{}/v1", llama.url));
        llama
    }

    /// An agent whose one tool is `bash`. So small a model calls it only after examples, given as turns of its template.
    pub fn agent(lab: &Lab, name: &str, keys: &str) {
        let examples = [
            ("List the files with ls.", "ls"),
            ("Create a file notes.md with touch.", "touch notes.md"),
            ("Create a folder src with mkdir.", "mkdir src"),
            ("Use touch to create a.txt", "touch a.txt"),
            (
                "Create an empty file named b.log using `touch`.",
                "touch b.log",
            ),
        ];
        let turns = examples.map(|(message, command)| {
            let call = format!(r#"{{"name": "bash", "arguments": {{"command": "{command}"}}}}"#);
            format!("<|im_start|>user\n{message}<|im_end|>\n<|im_start|>assistant\n<tool_call>\n{call}\n</tool_call><|im_end|>\n")
        });
        let prompt = format!(
            "You run shell commands with the bash tool.<|im_end|>\n{}<|im_start|>system\nAnswer with one tool call.",
            turns.concat()
        );
        lab.write(
            format!(".greenroom/agents/{name}.md"),
            format!("---\nname: {name}\ndescription: Runs commands\ntools: [bash]\n{keys}\n---\n\n{prompt}\n"),
        );
    }
}

impl Drop for Llama {
    fn drop(&mut self) {
        _ = self.server.kill();
        _ = self.server.wait();
    }
}
