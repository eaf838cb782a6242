//! Evals for skills, and the engine that runs them and scenarios alike.
//!
//! 1. `files` finds and reads eval files. [`Evals`] is all that a project has: [`Case`]s, which are
//!    tasks with checks or trigger queries, each with the skill that it is about.
//! 2. A [`Suite`] lays cases or scenarios out in rows, one for each model and variant, and runs
//!    their trials. It reports each trial's start and end as [`Progress`].
//! 3. `run` plays one trial of a case, and `grade` applies its checks.
//! 4. The outcome is a [`SuiteResult`]. It works out its own rates and intervals, and the
//!    [`ResultStore`] keeps it, with each trial's run.
//!
//! `tune` proposes descriptions and measures them with suites, and `edit` writes to a skill's files.

mod case;
mod edit;
mod files;
mod grade;
mod js_regex;
mod result;
mod run;
mod scripted;
mod stats;
mod store;
mod suite;
mod tune;

pub use case::{Case, EvalFile, Kind};
pub use edit::{append_query, write_description};
pub use files::{Evals, FileError};
pub use result::summary::{Difference, Group, SummaryLine, Totals};
pub use result::{CaseResult, Row, Slot, Stop, SuiteResult, Variant};
pub use stats::{Interval, Tally};
pub use store::ResultStore;
pub use suite::{Budget, Progress, Shard, Suite, SuiteOptions};
pub use tune::{Scores, TuneProgress, Tuned, Tuning};
