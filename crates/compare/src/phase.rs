//! How the time of epochs divides into phases.

use capsweep::Report;
use capsweep::report::{Epoch, Pauses};

use crate::{Estimate, Row};

/// A part of an epoch's time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Phase {
    /// With the world stopped.
    Stopped,
    /// Beside the application.
    Concurrent,
    /// In load faults, summed over the epoch. This time is the application's, and overlaps the concurrent phase.
    Faults,
    /// Releasing quarantine, once the epoch has closed.
    Release,
}

/// The least, the quartiles and the greatest of some times.
type FiveNumbers<T> = [T; 5];

impl Phase {
    /// Those that follow each other, and make up the revoker's time.
    pub const OF_REVOKER: [Self; 3] = [Self::Stopped, Self::Concurrent, Self::Release];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Stopped => "stopped",
            Self::Concurrent => "concurrent",
            Self::Faults => "load faults",
            Self::Release => "release",
        }
    }

    fn of(self, epoch: &Epoch) -> Option<u64> {
        match self {
            Self::Stopped => Some(epoch.stopped),
            Self::Concurrent => Some(epoch.concurrent),
            Self::Faults => Some(epoch.fault_time),
            Self::Release => epoch.release,
        }
    }

    /// By nearest rank, as in reports. For the stopped phase they are those of the pauses, which the table shows.
    fn spread(self, run: &Report) -> Option<FiveNumbers<u64>> {
        let of_epochs = || {
            let mut times: Vec<_> = run.epochs.iter().map(|epoch| self.of(epoch)).collect::<Option<_>>()?;
            times.sort_unstable();
            let quartile = |quarters: usize| times[(times.len() * quarters).div_ceil(4).saturating_sub(1)];
            (!times.is_empty()).then(|| std::array::from_fn(quartile))
        };
        if self != Self::Stopped {
            return of_epochs();
        }
        let Pauses { min, p25, p50, p75, max, .. } = run.pauses;
        let median = p50?;
        // The first release's reports have no quartiles of pauses, so their epochs stand in.
        let [least, lower, _, upper, _] = of_epochs().unwrap_or([median; 5]);
        let below = |given: Option<u64>, otherwise: u64| given.unwrap_or(otherwise.min(median));
        Some([below(min, least), below(p25, lower), median, p75.unwrap_or(upper.max(median).min(max?)), max?])
    }

    fn total(self, run: &Report) -> Option<f64> {
        match self {
            // This counts the pause of an epoch that had not ended, too.
            Self::Stopped => Some(run.seconds(run.pauses.total)),
            // A very long run keeps only its first epochs.
            _ if (run.epochs.len() as u64) < run.revocation.epochs => None,
            _ => {
                run.epochs.iter().try_fold(0, |sum, epoch| self.of(epoch)?.checked_add(sum)).map(|sum| run.seconds(sum))
            }
        }
    }
}

impl Row {
    /// The seconds that `phase` took in each epoch of each seed.
    pub fn phase_times(&self, phase: Phase) -> Vec<f64> {
        let epochs = self.runs.iter().flat_map(|run| run.epochs.iter().map(move |epoch| (run, epoch)));
        epochs.filter_map(|(run, epoch)| Some(run.seconds(phase.of(epoch)?))).collect()
    }

    /// In seconds. As in the table, each number is the mean of those of the seeds.
    pub(crate) fn phase_spread(&self, phase: Phase) -> Option<FiveNumbers<f64>> {
        let in_seconds = |run: &Report| Some(phase.spread(run)?.map(|ticks| run.seconds(ticks)));
        let spreads: Vec<_> = self.runs.iter().filter_map(in_seconds).collect();
        let mean = |place: usize| spreads.iter().map(|spread| spread[place]).sum::<f64>() / spreads.len() as f64;
        (!spreads.is_empty()).then(|| std::array::from_fn(mean))
    }

    /// The median of `phase` in seconds, as the table and the charts show it.
    pub fn phase_median(&self, phase: Phase) -> Option<f64> {
        self.phase_spread(phase).map(|[_, _, median, ..]| median)
    }

    /// The seconds that `phase` took in a whole run.
    pub fn phase_total(&self, phase: Phase) -> Option<Estimate> {
        self.estimate(|run| phase.total(run))
    }
}
