//! Skills: their sources, their loading, and the matcher.

mod git;
mod https;
mod loading;
mod matcher;
