//! What to run: every workload, at every point of the grid, under every variant, with every seed.

use std::collections::HashSet;
use std::ffi::OsString;
use std::str::FromStr;

use capsweep::{EngineKind, Program, Settings};

use crate::{Error, Stdin};

/// The strategy that all others are set against, unless a plan names another.
pub const BASELINE: &str = "none";

const MOST_RUNS: usize = 1_000_000;

/// A program with its input.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Workload {
    /// What the tables call it.
    pub name: String,
    /// The program.
    pub program: Program,
    /// Its arguments.
    pub arguments: Vec<OsString>,
    /// Its standard input.
    pub stdin: Stdin,
    /// Dotted keys and values, which go over the plan's settings.
    pub settings: Vec<(String, String)>,
}

impl Workload {
    /// A workload without arguments or input.
    pub fn new(name: impl Into<String>, program: Program) -> Self {
        Self { name: name.into(), program, arguments: Vec::new(), stdin: Stdin::from_bytes([]), settings: Vec::new() }
    }

    /// Adds arguments.
    #[must_use]
    pub fn args(mut self, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.arguments.extend(arguments.into_iter().map(Into::into));
        self
    }

    /// Adds a setting.
    #[must_use]
    pub fn with(mut self, key: &str, value: &str) -> Self {
        self.settings.push((key.into(), value.into()));
        self
    }
}

/// A strategy, perhaps with settings of its own: one row of the table.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Variant {
    /// What the tables call it.
    pub name: String,
    /// The strategy's name.
    pub strategy: String,
    /// Dotted keys and values, which go over the workload's.
    pub settings: Vec<(String, String)>,
}

impl Variant {
    /// A strategy as it comes.
    pub fn of(strategy: &str) -> Self {
        Self { name: strategy.into(), strategy: strategy.into(), settings: Vec::new() }
    }

    /// The same under another name.
    #[must_use]
    pub fn named(self, name: &str) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Adds a setting.
    #[must_use]
    pub fn with(mut self, key: &str, value: &str) -> Self {
        self.settings.push((key.into(), value.into()));
        self
    }
}

/// A setting and the values to try for it, written `KEY=A,B,C`. They go over all other settings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Axis {
    key: String,
    values: Vec<String>,
}

impl FromStr for Axis {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (key, values) = text.split_once('=').ok_or_else(|| Error::Axis(text.into()))?;
        let (key, values): (_, Vec<String>) =
            (key.trim(), values.split(',').map(|value| value.trim().into()).collect());
        let unvariable = |instead| Err(Error::Unvariable { key: key.into(), instead });
        match key {
            _ if key.is_empty() || values.iter().any(String::is_empty) => Err(Error::Axis(text.into())),
            "strategy" => unvariable("--strategies"),
            "seed" => unvariable("--seeds"),
            _ => distinct("values", &values).map(|()| Self { key: key.into(), values }),
        }
    }
}

/// A comparison.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Plan {
    /// The programs.
    pub workloads: Vec<Workload>,
    /// The name of what the others are set against: one of the variants, or else a strategy, which then runs too.
    pub baseline: String,
    /// What to set against the baseline.
    pub variants: Vec<Variant>,
    /// The grid.
    pub axes: Vec<Axis>,
    /// What all runs start from. The default has the `sim` engine. Runs write only to scratch copies of its `dirs`.
    pub settings: Settings,
    /// How many seeds to run, counting up from that of `settings`.
    pub seeds: u32,
    /// Whether each run must print what its baseline prints, and exit with the same status.
    pub check_output: bool,
}

impl Default for Plan {
    fn default() -> Self {
        let mut settings = Settings::default();
        settings.engine = EngineKind::Sim;
        Self {
            workloads: Vec::new(),
            baseline: BASELINE.into(),
            variants: Vec::new(),
            axes: Vec::new(),
            settings,
            seeds: 1,
            check_output: true,
        }
    }
}

/// One row of the table, before it is run with each seed.
pub(crate) struct Cell<'a> {
    pub workload: &'a Workload,
    pub point: Vec<(String, String)>,
    pub variant: String,
    pub settings: Settings,
}

fn distinct(kind: &'static str, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<(), Error> {
    let mut seen = HashSet::new();
    match names.into_iter().find(|name| !seen.insert(name.as_ref().to_owned())) {
        Some(name) => Err(Error::Duplicate { kind, name: name.as_ref().into() }),
        None => Ok(()),
    }
}

impl Plan {
    /// The baseline, and then the other variants.
    fn all_variants(&self) -> Result<Vec<Variant>, Error> {
        if self.variants.iter().any(|variant| variant.name == BASELINE && *variant != Variant::of(BASELINE)) {
            return Err(Error::BaselineName(BASELINE.into()));
        }
        let listed = self.variants.iter().find(|variant| variant.name == self.baseline);
        let baseline = listed.cloned().unwrap_or_else(|| Variant::of(&self.baseline));
        let others = self.variants.iter().filter(|variant| **variant != baseline);
        Ok([&baseline].into_iter().chain(others).cloned().collect())
    }

    fn points(&self) -> Vec<Vec<(String, String)>> {
        self.axes.iter().fold(vec![Vec::new()], |points, axis| {
            let extend = |point: &Vec<_>, value: &String| [&point[..], &[(axis.key.clone(), value.clone())]].concat();
            points.iter().flat_map(|point| axis.values.iter().map(move |value| extend(point, value))).collect()
        })
    }

    pub(crate) fn cells(&self) -> Result<Vec<Cell<'_>>, Error> {
        let variants = self.all_variants()?;
        distinct("programs", self.workloads.iter().map(|workload| &workload.name))?;
        distinct("strategies", variants.iter().map(|variant| &variant.name))?;
        distinct("varied settings", self.axes.iter().map(|axis| axis.key.replace('-', "_")))?;
        let sizes = [self.workloads.len(), variants.len(), self.seeds as usize].into_iter();
        match sizes.chain(self.axes.iter().map(|axis| axis.values.len())).fold(1, usize::saturating_mul) {
            0 => return Err(Error::Empty(if self.seeds == 0 { "seeds to run" } else { "programs to run" })),
            1..=MOST_RUNS => {}
            _ => return Err(Error::TooManyRuns(MOST_RUNS)),
        }

        let (points, mut cells) = (self.points(), Vec::new());
        for (workload, point) in self.workloads.iter().flat_map(|workload| points.iter().map(move |p| (workload, p))) {
            for variant in &variants {
                let mut settings = self.settings.clone();
                let mut changes = workload.settings.iter().chain(&variant.settings).chain(point);
                changes.try_for_each(|(key, value)| settings.set(key, value))?;
                settings.strategy = Some(variant.strategy.clone());
                // This preset refuses a strategy that finds nothing.
                settings.find_bugs &= variant.name != BASELINE;
                cells.push(Cell { workload, point: point.clone(), variant: variant.name.clone(), settings });
            }
        }
        Ok(cells)
    }
}
