//! Turns Copilot CLI's request for a permission into a question about a call.
//!
//! One call can ask several times: for each file of a patch, or for a command's address and then
//! for the command. A hook may also have changed it. So the request decides what the card shows.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};

use super::calls::file_of;
use super::messages::PermissionRequested;
use crate::definition::{Builtin, ToolKind, normalize};
use crate::host::event::{HostCall, Question, QuestionId, QuestionKind};
use crate::host::transport::parse;
use crate::tool::FileChange;

pub struct Permission {
    id: String,
    request: Request,
    /// The request as it came, for a kind that greenroom does not know.
    raw: Value,
}

/// The fields of all kinds of request.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Request {
    kind: Kind,
    tool_call_id: Option<String>,
    full_command_text: Option<String>,
    file_name: Option<PathBuf>,
    file_edits: Vec<FileEdit>,
    path: Option<String>,
    url: Option<String>,
    warning: Option<String>,
    hook_message: Option<String>,
    request_sandbox_bypass: bool,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Read,
    Write,
    Url,
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct FileEdit {
    before: Option<FileVersion>,
    after: Option<FileVersion>,
}

#[derive(Deserialize)]
struct FileVersion {
    path: PathBuf,
    content: String,
}

impl Permission {
    pub fn new(requested: PermissionRequested) -> Self {
        Self {
            id: requested.request_id,
            request: parse(&requested.permission_request).unwrap_or_default(),
            raw: requested.permission_request,
        }
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    /// The model's id for the call that asks.
    pub fn call_id(&self) -> Option<&str> {
        self.request.tool_call_id.as_deref()
    }

    /// `known` has the calls that [`Self::call_id`] stands for, if the host has reported it.
    pub fn into_question(self, known: &[HostCall], folder: &Path) -> Question {
        let call = self.call(known, folder);
        let mut also = Vec::new();
        // A file that is moved changes two paths.
        for path in self.changed_paths() {
            if call.kind == ToolKind::Write && file_of(&call, folder).as_deref() != Some(path) {
                let mut other = call.clone();
                other.arguments = json!({"file_path": path.to_string_lossy()});
                also.push(other);
            }
        }
        let kind = QuestionKind::Approval {
            diff: match call.kind {
                ToolKind::Write => self.diff(),
                _ => None,
            },
            reason: self.reason(),
            call,
            also,
        };
        Question {
            id: QuestionId(self.id),
            kind,
        }
    }

    fn call(&self, known: &[HostCall], folder: &Path) -> HostCall {
        let request = &self.request;
        let file = request.file_name.as_ref();
        let file = file.map(|name| normalize(&folder.join(name)));
        let mut calls = known.iter();
        // A file that is moved is named by its new path, and its call by the old one.
        let mut paths = self.changed_paths();
        paths.extend(file.as_deref());
        let matching =
            calls.find(|call| file_of(call, folder).is_some_and(|own| paths.contains(&&*own)));
        let Some(mut call) = matching.or(known.first()).cloned() else {
            return self.unreported_call();
        };
        if let Some(arguments) = call.arguments.as_object_mut() {
            if let Some(command) = &request.full_command_text {
                arguments.insert("command".into(), command.as_str().into());
            }
            if let Some(file) = file
                && call.kind == ToolKind::Write
            {
                arguments.insert("file_path".into(), file.to_string_lossy().into());
            }
        }
        call
    }

    /// Works out the call from the request alone.
    fn unreported_call(&self) -> HostCall {
        let request = &self.request;
        let id = self.call_id().unwrap_or(&self.id).to_owned();
        if let Some(command) = &request.full_command_text {
            return HostCall::builtin(id, Builtin::Bash, json!({"command": command}));
        }
        match request.kind {
            Kind::Read => {
                HostCall::builtin(id, Builtin::ReadFile, json!({"file_path": request.path}))
            }
            Kind::Write => {
                let arguments = json!({"file_path": request.file_name});
                HostCall::builtin(id, Builtin::EditFile, arguments)
            }
            Kind::Url => HostCall::builtin(id, Builtin::WebFetch, json!({"url": request.url})),
            Kind::Other => {
                let name = self.raw["toolName"].as_str().or(self.raw["kind"].as_str());
                HostCall::new(
                    id,
                    name.unwrap_or("permission"),
                    ToolKind::Mcp,
                    self.raw.clone(),
                )
            }
        }
    }

    fn changed_paths(&self) -> Vec<&Path> {
        let edits = self.request.file_edits.iter();
        let versions = edits.flat_map(|edit| edit.before.iter().chain(&edit.after));
        let mut paths: Vec<_> = versions.map(|version| version.path.as_path()).collect();
        paths.dedup();
        paths
    }

    /// Its own diff would show what a secret file held, so this one is made from the two versions.
    fn diff(&self) -> Option<String> {
        let mut diff = String::new();
        for FileEdit { before, after } in &self.request.file_edits {
            let bytes = |version: &FileVersion| version.content.clone().into_bytes();
            let change = FileChange {
                path: before.as_ref().or(after.as_ref())?.path.clone(),
                before: before.as_ref().map(bytes),
                after: after.as_ref().map(bytes).unwrap_or_default(),
            };
            diff.push_str(&change.diff());
        }
        (!diff.is_empty()).then_some(diff)
    }

    fn reason(&self) -> String {
        let request = &self.request;
        let mut reasons = Vec::new();
        if request.request_sandbox_bypass {
            reasons.push("it would run outside the sandbox".to_owned());
        }
        if let Some(url) = &request.url {
            reasons.push(format!("it reaches {url}"));
        }
        if let Some(path) = &request.path {
            reasons.push(format!("it reads {path}"));
        }
        if let Some(message) = &request.hook_message {
            reasons.push(format!("a hook asks: {message}"));
        }
        reasons.extend(request.warning.clone());
        reasons.join("; ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ask(request: Value, known: &[HostCall]) -> (HostCall, Option<String>, Vec<HostCall>) {
        let requested = json!({"requestId": "q", "permissionRequest": request});
        let permission = Permission::new(PermissionRequested::deserialize(requested).unwrap());
        match permission.into_question(known, Path::new("/p")).kind {
            QuestionKind::Approval {
                call, diff, also, ..
            } => (call, diff, also),
            other => panic!("{other:?}"),
        }
    }

    fn edit(id: &str, path: &str) -> HostCall {
        HostCall::builtin(id, Builtin::EditFile, json!({"file_path": path}))
    }

    #[test]
    fn the_card_shows_the_command_that_would_run() {
        let known = HostCall::builtin("c", Builtin::Bash, json!({"command": "ls"}));

        let (call, ..) = ask(
            json!({"kind": "shell", "fullCommandText": "rm a"}),
            &[known],
        );

        assert_eq!(call.arguments["command"], "rm a");
    }

    #[test]
    fn a_moved_file_of_a_patch_shows_both_paths_and_no_secret() {
        let change = json!({
            "before": {"path": "/p/.env", "content": "TOKEN=hunter2\n"},
            "after": {"path": "/elsewhere/.env", "content": "PORT=80\n"},
        });
        let request =
            json!({"kind": "write", "fileName": "/elsewhere/.env", "fileEdits": [change]});

        let (call, diff, also) = ask(request, &[edit("c", "a"), edit("c#1", ".env")]);

        assert_eq!(call, edit("c#1", "/elsewhere/.env"));
        assert_eq!(also, [edit("c#1", "/p/.env")]);
        assert!(diff.is_some_and(|diff| diff.contains("PORT") && !diff.contains("hunter2")));
    }

    #[test]
    fn a_request_of_an_unknown_shape_is_still_asked() {
        let (call, ..) = ask(json!({"kind": "teleport", "url": 7}), &[]);

        assert_eq!((call.id.as_str(), call.tool.as_str()), ("q", "teleport"));
    }
}
