//! A real llama-server on loopback, for opt-in tests. These variables must be set:
//!
//! - `GREENROOM_TEST_LLAMA`: the folder that contains `llama-server`.
//! - `GREENROOM_TEST_GGUF`: a model file. SmolLM2-135M-Instruct is enough.
//! - `GREENROOM_TEST_TEMPLATE`: a chat template that renders tools.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use super::lab::{Lab, wait_for};

/// Messages and the commands that answer them, from which a tiny model learns to call `bash`.
const EXAMPLES: [(&str, &str); 5] = [
    ("List the files with ls.", "ls"),
    ("Create a file notes.md with touch.", "touch notes.md"),
    ("Create a folder src with mkdir.", "mkdir src"),
    ("Use touch to create a.txt", "touch a.txt"),
    (
        "Create an empty file named b.log using `touch`.",
        "touch b.log",
    ),
];

/// A running server, which is killed when this is dropped.
pub struct Llama {
    server: Child,
}

/// Returns the value of an environment variable that an opt-in test cannot run without.
#[track_caller]
pub fn required_env(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("set {variable}"))
}

impl Llama {
    /// The message that makes the agent of [`Llama::agent`] call `bash` with `touch hello.txt`.
    pub const GOAL: &str = "Create a file hello.txt with touch.";

    /// Starts the server, and points the lab's `anthropic`, `openai` and `openai-chat` at it.
    pub fn start(lab: &mut Lab) -> Self {
        let address = unused_address();
        let server = Command::new(format!(
            "{}/llama-server",
            required_env("GREENROOM_TEST_LLAMA")
        ))
        .args(["-m", &required_env("GREENROOM_TEST_GGUF")])
        .args(["--host", "127.0.0.1", "--port", &address.port().to_string()])
        // A small context, one slot, one thread, and short replies without randomness.
        .args(["-c", "4096", "-np", "1", "-t", "1"])
        .args(["-n", "40", "--temp", "0", "--jinja"])
        .args([
            "--chat-template-file",
            &required_env("GREENROOM_TEST_TEMPLATE"),
        ])
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
        let url = format!("http://{address}");
        lab.env.insert("ANTHROPIC_BASE_URL".to_owned(), url.clone());
        lab.env
            .insert("OPENAI_BASE_URL".to_owned(), format!("{url}/v1"));

        let llama = Self { server };
        wait_for(|| is_healthy(address).unwrap_or(false));
        llama
    }

    /// Writes an agent whose only tool is `bash`. A tiny model calls a tool only after examples,
    /// so the instructions contain some, written as turns of its chat template.
    pub fn agent(lab: &Lab, name: &str, keys: &str) {
        let mut prompt = "You run shell commands with the bash tool.<|im_end|>\n".to_owned();
        for (message, command) in EXAMPLES {
            let call = format!(r#"{{"name": "bash", "arguments": {{"command": "{command}"}}}}"#);
            prompt += &format!(
                "<|im_start|>user\n{message}<|im_end|>\n\
                 <|im_start|>assistant\n<tool_call>\n{call}\n</tool_call><|im_end|>\n"
            );
        }
        prompt += "<|im_start|>system\nAnswer with one tool call.";
        let frontmatter = format!("name: {name}\ndescription: Runs commands\ntools: [bash]");
        lab.write(
            format!(".greenroom/agents/{name}.md"),
            format!("---\n{frontmatter}\n{keys}\n---\n\n{prompt}\n"),
        );
    }
}

impl Drop for Llama {
    fn drop(&mut self) {
        _ = self.server.kill();
        _ = self.server.wait();
    }
}

fn unused_address() -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.local_addr().unwrap()
}

fn is_healthy(address: SocketAddr) -> io::Result<bool> {
    let mut stream = TcpStream::connect(address)?;
    stream.write_all(b"GET /health HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\r\n")?;
    let mut response = String::new();
    stream.read_to_string(&mut response)?;
    Ok(response.starts_with("HTTP/1.1 200"))
}
