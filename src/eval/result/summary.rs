//! What a result adds up to: rates for each skill and variant, the differences between variants,
//! and whether the whole has passed.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{CaseResult, Row, SuiteResult, Variant};
use crate::eval::case::Kind;
use crate::eval::stats::{Interval, Tally};
use crate::trial::Spend;

/// The rows that are added up together, whatever their variant.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Group {
    pub skill: Option<String>,
    pub kind: Kind,
    pub model: Option<String>,
    pub host: Option<String>,
}

/// The trials of a group in one variant.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct SummaryLine {
    #[serde(flatten)]
    pub group: Group,
    pub variant: Variant,
    #[serde(skip)]
    pub tally: Tally,
    pub pass_rate: Option<f64>,
    pub interval: Option<Interval>,
    /// Of the trigger trials that loaded the skill, the share that should have.
    pub precision: Option<f64>,
    /// Of the trigger trials that should load the skill, the share that did.
    pub recall: Option<f64>,
    /// What the agent spent. The judge is not included.
    #[serde(flatten)]
    pub spend: Spend,
}

/// By how much a group's pass rate is above that of another variant, on the cases that both scored.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Difference {
    #[serde(flatten)]
    pub group: Group,
    pub against: Variant,
    pub difference: f64,
    pub interval: Interval,
}

/// A result as it is printed and stored.
#[derive(Serialize)]
struct ResultJson<'a> {
    #[serde(flatten)]
    result: &'a SuiteResult,
    summary: Vec<SummaryLine>,
    differences: Vec<Difference>,
}

/// The sum of some rows.
#[derive(Default)]
pub struct Totals {
    all: Tally,
    should: Tally,
    should_not: Tally,
    spend: Spend,
}

impl Totals {
    pub fn add(&mut self, case: &CaseResult, row: &Row) {
        self.all.add(row.tally());
        self.spend.add(row.spend());
        match case.should_trigger {
            Some(true) => self.should.add(row.tally()),
            Some(false) => self.should_not.add(row.tally()),
            None => {}
        }
    }

    pub fn precision(&self) -> Option<f64> {
        let loads = Tally {
            passed: self.should.passed,
            failed: self.should_not.failed,
        };
        loads.rate()
    }

    pub fn recall(&self) -> Option<f64> {
        self.should.rate()
    }

    pub fn spend(&self) -> Spend {
        self.spend
    }
}

impl Group {
    pub fn of(case: &CaseResult, row: &Row) -> Self {
        Self {
            skill: case.skill.clone(),
            kind: case.kind,
            model: row.model.clone(),
            host: row.host.clone(),
        }
    }
}

impl SuiteResult {
    /// Returns the result with its summary, for `--json` and the store.
    pub fn as_json(&self) -> impl Serialize {
        ResultJson {
            result: self,
            summary: self.summary(),
            differences: self.differences(),
        }
    }

    pub fn summary(&self) -> Vec<SummaryLine> {
        let mut groups = BTreeMap::<_, Totals>::new();
        for (case, row) in self.rows() {
            let totals = groups
                .entry((Group::of(case, row), &row.variant))
                .or_default();
            totals.add(case, row);
        }
        let mut lines = Vec::new();
        for ((group, variant), totals) in groups {
            lines.push(SummaryLine {
                group,
                variant: variant.clone(),
                tally: totals.all,
                pass_rate: totals.all.rate(),
                interval: totals.all.interval(),
                precision: totals.precision(),
                recall: totals.recall(),
                spend: totals.spend,
            });
        }
        lines
    }

    pub fn differences(&self) -> Vec<Difference> {
        let mut pairs = BTreeMap::<_, (Tally, Tally)>::new();
        for (case, other) in self.rows().filter(|(_, row)| row.variant != Variant::With) {
            let is_counterpart = |row: &&Row| {
                row.variant == Variant::With && row.model == other.model && row.host == other.host
            };
            if let Some(with) = case.rows.iter().find(is_counterpart)
                && with.tally().total() > 0
                && other.tally().total() > 0
            {
                let pair = pairs
                    .entry((Group::of(case, other), &other.variant))
                    .or_default();
                pair.0.add(with.tally());
                pair.1.add(other.tally());
            }
        }
        let mut differences = Vec::new();
        for ((group, against), (with, other)) in pairs {
            if let Some((difference, interval)) = with.minus(other) {
                let against = against.clone();
                differences.push(Difference {
                    group,
                    against,
                    difference,
                    interval,
                });
            }
        }
        differences
    }

    /// Returns what the judge spent on all trials together.
    pub fn judge_spend(&self) -> Spend {
        let mut spend = Spend::default();
        for trial in self.rows().flat_map(|(_, row)| row.trials()) {
            spend.add(trial.judge_spend);
        }
        spend
    }

    /// Returns whether something could not be run. A scenario that cannot be run at another
    /// revision does not count, since what it names may not have existed then.
    pub fn has_errors(&self) -> bool {
        let counts = |case: &CaseResult, row: &Row| {
            case.kind != Kind::Scenario || row.variant == Variant::With
        };
        !self.errors.is_empty()
            || self
                .rows()
                .any(|(case, row)| row.errors() > 0 && counts(case, row))
    }

    /// Returns whether a scenario failed, or too few of a skill's trials or queries passed.
    pub fn has_failures(&self) -> bool {
        let mut groups = BTreeMap::<_, (Tally, f64)>::new();
        for (case, row) in self.rows() {
            if row.variant != Variant::With || row.tally().total() == 0 {
                continue;
            }
            let has_passed = case.has_passed(row);
            let tally = match case.kind {
                Kind::Scenario if has_passed => continue,
                Kind::Scenario => return true,
                Kind::Case => row.tally(),
                Kind::Trigger => Tally {
                    passed: has_passed.into(),
                    failed: (!has_passed).into(),
                },
            };
            let (total, least) = groups.entry(Group::of(case, row)).or_default();
            total.add(tally);
            *least = case.min_pass_rate;
        }
        groups.values().any(|(tally, least)| !tally.reaches(*least))
    }
}

impl Difference {
    /// Describes the difference, such as `+67 points (95%: +12 to +88)`.
    pub fn describe(&self) -> String {
        let Interval(low, high) = self.interval;
        let [points, low, high] =
            [self.difference, low, high].map(|rate| (rate * 100.0).round() as i32);
        let figures = format!("{points:+} points (95% interval: {low:+} to {high:+})");
        if self.interval.spans_zero() {
            format!("no clear difference, {figures}")
        } else if self.difference > 0.0 {
            format!("better, {figures}")
        } else {
            format!("worse, {figures}")
        }
    }
}
