//! Translates approval requests and questions to and from elicitation, which is MCP's way for a
//! server to ask the client's user.

use serde_json::{Value, json};

use crate::protocol::{Answer, ApprovalRequest, RequestKind};
use crate::text::escape_control;

/// Returns an `elicitation/create` request. A question is a form with one field, and an approval is
/// a form with none.
pub fn request(request: &ApprovalRequest) -> Value {
    let properties = if request.kind == RequestKind::Question {
        json!({"answer": {"type": "string", "description": request.options.join(" / ")}})
    } else {
        json!({})
    };
    let detail = request.detail.text().trim_end();
    let message = format!("{}\n\n{detail}\n\n{}", request.headline(), request.reason);
    json!({
        "method": "elicitation/create",
        "params": {
            "mode": "form",
            "message": escape_control(message.trim_end()),
            "requestedSchema": {"type": "object", "properties": properties},
        },
    })
}

/// Reads the client's response. Anything but `accept` is a denial.
pub fn answer(request: &ApprovalRequest, response: &Value) -> Answer {
    if response["action"] != "accept" {
        return Answer::Deny { note: None };
    }
    if request.kind == RequestKind::Question {
        let text = response["content"]["answer"].as_str().unwrap_or_default();
        return Answer::Text(text.to_owned());
    }
    Answer::Allow
}
