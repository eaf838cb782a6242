//! Providers, the loop, delegation and storage.

mod llama;
