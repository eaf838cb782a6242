//! Pass rates, and how far they can be trusted.

use std::fmt;

use serde::Serialize;

/// The normal quantile for 95% confidence.
const Z: f64 = 1.96;

/// How many of some scored trials passed.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Tally {
    pub passed: usize,
    pub failed: usize,
}

/// The low and the high end of a 95% confidence interval.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Interval(pub f64, pub f64);

impl Tally {
    pub fn add(&mut self, other: Self) {
        self.passed += other.passed;
        self.failed += other.failed;
    }

    pub fn total(self) -> usize {
        self.passed + self.failed
    }

    /// Returns the share that passed, or `None` if nothing was scored.
    pub fn rate(self) -> Option<f64> {
        (self.total() > 0).then(|| self.passed as f64 / self.total() as f64)
    }

    /// Returns whether at least this share passed.
    pub fn reaches(self, share: f64) -> bool {
        // The tolerance keeps rounding from failing a rate that is exactly at the minimum.
        self.passed as f64 >= share * self.total() as f64 - 1e-9
    }

    /// Returns Wilson's score interval for the rate.
    pub fn interval(self) -> Option<Interval> {
        let rate = self.rate()?;
        let count = self.total() as f64;
        let correction = Z * Z / count;
        let centre = rate + correction / 2.0;
        let margin = Z * (rate * (1.0 - rate) / count + correction / (4.0 * count)).sqrt();
        let low = (centre - margin) / (1.0 + correction);
        let high = (centre + margin) / (1.0 + correction);
        Some(Interval(low.max(0.0), high.min(1.0)))
    }

    /// Returns by how much this rate is above another, with Newcombe's interval for that, which is
    /// made from the two Wilson intervals.
    pub fn minus(self, other: Self) -> Option<(f64, Interval)> {
        let (rate, Interval(low, high)) = (self.rate()?, self.interval()?);
        let (other_rate, Interval(other_low, other_high)) = (other.rate()?, other.interval()?);
        let difference = rate - other_rate;
        let below = f64::hypot(rate - low, other_high - other_rate);
        let above = f64::hypot(high - rate, other_rate - other_low);
        Some((difference, Interval(difference - below, difference + above)))
    }
}

impl Interval {
    pub fn spans_zero(self) -> bool {
        self.0 <= 0.0 && self.1 >= 0.0
    }
}

/// Formats as `2/3`.
impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.passed, self.total())
    }
}

/// Formats an interval of rates as `21-94%`.
impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.0}-{:.0}%", self.0 * 100.0, self.1 * 100.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tally(passed: usize, total: usize) -> Tally {
        let failed = total - passed;
        Tally { passed, failed }
    }

    #[test]
    fn a_rate_has_wilsons_interval_and_none_without_a_score() {
        assert_eq!(tally(2, 3).interval().unwrap().to_string(), "21-94%");
        assert_eq!(tally(0, 0).rate(), None);
        assert_eq!(tally(0, 0).interval(), None);
    }

    #[test]
    fn a_difference_has_newcombes_interval() {
        let (difference, Interval(low, high)) = tally(56, 70).minus(tally(48, 80)).unwrap();

        assert_eq!(
            format!("{difference:.4} {low:.4} {high:.4}"),
            "0.2000 0.0524 0.3339"
        );
        assert!(tally(2, 2).minus(tally(1, 2)).unwrap().1.spans_zero());
    }
}
