//! The three model protocols, as the mock server speaks them: parsing a request, validating it,
//! and streaming a reply.

// The library's unit tests also include this file, by its path. Rust then looks for submodules in
// another folder, unless their paths are given.
#[path = "wire/reply.rs"]
pub mod reply;
#[path = "wire/request.rs"]
mod request;
#[path = "wire/validation.rs"]
pub mod validation;

pub use request::Request;
