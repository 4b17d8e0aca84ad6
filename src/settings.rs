//! The settings of a run, as a value, as TOML and as dotted keys.

mod error;
mod presets;
mod size;
pub(crate) mod tree;

use std::collections::BTreeMap;
use std::path::PathBuf;

use capsweep_alloc_shim::Policy;
use capsweep_compartments::CompartmentSettings;
use capsweep_engine::SimConfig;
use capsweep_model::{MachineKind, ModelConfig};
use capsweep_revoke::parts::PolicyKind;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::error::SettingsError;
pub(crate) use self::error::nearest;
use self::presets::Chosen;
pub use self::size::Size;
use crate::{Registry, Target};

const VERSION: u32 = 1;

/// All that can be set about a run. A settings file has the same names.
///
/// ```
/// let mut settings = capsweep::Settings::from_toml("engine = 'sim'\n[reloaded]\nworkers = 2")?;
/// settings.set("sim.cores", "3")?;
/// settings.revoke_on_free = true;
/// # Ok::<(), capsweep::SettingsError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Settings {
    version: u32,
    /// The strategy's name. The default is `reloaded`, or with `find_bugs`, `picasso` where the target has it and
    /// otherwise `poison`.
    pub strategy: Option<String>,
    /// The version of CHERI that C source and scenarios are compiled for, by default ISAv9. A program runs on the target
    /// that it was built for, and is refused if this names another.
    pub target: Option<Target>,
    /// What runs the harts and keeps the time.
    pub engine: EngineKind,
    machine: MachineKind,
    policy: PolicyKind,
    #[serde(skip)]
    chosen: Chosen,
    /// Decides the `sim` engine's schedule and the guest's random bytes.
    pub seed: u64,
    /// No epoch starts until quarantine exceeds this.
    pub min_quarantine: Size,
    /// Nor until it exceeds this fraction of the heap, quarantine included.
    pub quarantine_ratio: f64,
    /// Whether every `free` runs an epoch before it returns.
    pub revoke_on_free: bool,
    /// Whether wholly quarantined pages go back to the OS, and stop counting as quarantine.
    pub return_pages: bool,
    /// Whether a safe strategy clears a block before it is used again. Switch it off only to measure a system that
    /// skips that: a new block then holds its last owner's data and pointers.
    pub clear_on_reuse: bool,
    /// The preset for testing C code: a use after `free` or return stops at once, bounds are exact, lost tags are
    /// traced, leaks are listed, `realloc` always moves, and allocations and frees keep backtraces.
    pub find_bugs: bool,
    /// With `find_bugs`, what a process that has leaked exits with in the place of 0.
    pub leak_status: Option<u8>,
    /// Which invariants are checked while the guest runs.
    pub check: Check,
    /// Past this, `malloc` and `mmap` fail.
    pub memory: Size,
    /// The most that the heap may take, quarantine included, as on a microcontroller.
    pub heap_limit: Option<Size>,
    /// The run ends after this many instructions.
    pub max_instructions: Option<u64>,
    /// The folders that the guest may read and write.
    pub dirs: Vec<PathBuf>,
    /// The guest's environment.
    pub env: BTreeMap<String, String>,
    /// Whether the guest may use loopback sockets.
    pub net: bool,
    /// How calls between compartments are made.
    pub compartments: CompartmentSettings,
    /// The `sim` engine's cores and scheduler.
    pub sim: SimConfig,
    /// The `sim` engine's cost model.
    pub model: ModelConfig,
    /// A table for each strategy that has settings of its own. A [`Registry`] checks them.
    #[serde(flatten)]
    pub(crate) tables: BTreeMap<String, Value>,
}

/// The two engines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum EngineKind {
    /// A host thread for each hart, in host time: fast, with real races.
    #[default]
    Threads,
    /// Modelled cores under a seeded scheduler, in modelled cycles: repeatable, and fit for comparing strategies.
    Sim,
}

/// Which invariants are checked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", try_from = "Value")]
#[non_exhaustive]
pub enum Check {
    /// None.
    #[default]
    Off,
    /// Those that the strategy promises.
    Promised,
    /// Those, and `no-stale-at-reuse` even where it is not promised.
    All,
}

impl TryFrom<Value> for Check {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match (value.as_bool(), value.as_str()) {
            (Some(false), _) | (_, Some("off")) => Ok(Self::Off),
            (Some(true), _) | (_, Some("promised")) => Ok(Self::Promised),
            (_, Some("all")) => Ok(Self::All),
            _ => Err(format!("expected true, false, \"promised\" or \"all\", not {value}")),
        }
    }
}

impl Default for Settings {
    fn default() -> Self {
        let policy = Policy::default();
        Self {
            version: VERSION,
            strategy: None,
            target: None,
            engine: EngineKind::default(),
            machine: MachineKind::default(),
            policy: policy.kind,
            chosen: Chosen::default(),
            seed: 0,
            min_quarantine: Size(policy.min_quarantine),
            quarantine_ratio: policy.quarantine_ratio,
            revoke_on_free: false,
            return_pages: false,
            clear_on_reuse: policy.clear_on_reuse,
            find_bugs: false,
            leak_status: None,
            check: Check::Off,
            memory: Size(8 << 30),
            heap_limit: None,
            max_instructions: None,
            dirs: Vec::new(),
            env: BTreeMap::new(),
            net: false,
            compartments: CompartmentSettings::default(),
            sim: SimConfig::default(),
            model: ModelConfig::default(),
            tables: BTreeMap::new(),
        }
    }
}

impl Settings {
    /// Reads a settings file's text. What it leaves out has its default.
    pub fn from_toml(text: &str) -> Result<Self, SettingsError> {
        Self::default().with_toml(text)
    }

    /// These settings, with those in a settings file's text over them.
    pub fn with_toml(mut self, text: &str) -> Result<Self, SettingsError> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let table = text.parse::<toml::Table>().map_err(|error| SettingsError::Syntax {
            line: 1 + text.bytes().take(error.span().map_or(0, |span| span.start)).filter(|&b| b == b'\n').count(),
            message: error.message().trim().replace('\n', "; "),
        })?;
        let mut leaves = tree::leaves("", &tree::tree_of(&table));
        // A later version's own settings would be unknown here, which is not the cause to name.
        leaves.sort_by_key(|(key, _)| key != "version");
        leaves.into_iter().try_for_each(|(key, value)| self.set_value(&key, value))?;
        Ok(self)
    }

    /// Changes the setting at a dotted key, such as `sim.cores` or `reloaded.workers`, to a value as it would be
    /// typed on a command line.
    pub fn set(&mut self, key: &str, value: &str) -> Result<(), SettingsError> {
        let is_text = key.starts_with("env.");
        self.set_value(key.trim(), if is_text { value.into() } else { tree::parse_value(value.trim()) })
    }

    fn set_value(&mut self, key: &str, value: Value) -> Result<(), SettingsError> {
        if let (Some(name), Some(text)) = (key.strip_prefix("env."), value.as_str()) {
            self.env.insert(name.into(), text.into());
            return Ok(());
        }
        // Flags have hyphens, so people type them here too.
        let key = match key.split_once('.') {
            Some((table, rest)) => format!("{table}.{}", rest.replace('-', "_")),
            None => key.replace('-', "_"),
        };
        let own = tree::tree_of(&Self::default());
        let table = key.split_once('.').map(|(table, _)| table);
        let is_open_table = table.is_some_and(|table| table == "env" || own.get(table).is_none());
        let mut known = tree::keys("", &own);
        if !is_open_table && !known.contains(&key) {
            known.extend(Registry::default().keys(self.strategy_name()));
            return Err(SettingsError::unknown(&key, &known));
        }
        let changed: Self = tree::with(self, &key, &key, value)?;
        if changed.version != VERSION {
            return Err(SettingsError::Version(changed.version));
        }
        let (machine, policy) = (changed.machine, changed.policy);
        *self = Self { machine: self.machine, policy: self.policy, chosen: self.chosen.with(key), ..changed };
        self.set_machine(machine);
        self.set_policy(policy);
        Ok(())
    }

    /// The name of the strategy that these settings choose.
    pub fn strategy_name(&self) -> &str {
        let has_colours = crate::revoke::Format::Coloured.fits(self.target.unwrap_or_default());
        let for_bugs = if has_colours { "picasso" } else { "poison" };
        self.strategy.as_deref().unwrap_or(if self.find_bugs { for_bugs } else { "reloaded" })
    }

    pub(crate) fn validate(&self) -> Result<(), SettingsError> {
        if !(0.0..1.0).contains(&self.quarantine_ratio) {
            let reason = format!("expected a fraction from 0 to below 1, not {}", self.quarantine_ratio);
            return Err(SettingsError::bad_value("quarantine_ratio", reason));
        }
        if let Some(name) = self.env.keys().find(|name| name.is_empty() || name.contains('=')) {
            return Err(SettingsError::bad_value("env", format!("`{name}` cannot be a variable's name")));
        }
        let sim = &self.sim;
        let counts = [
            ("sim.frequency", sim.frequency),
            ("sim.slice", sim.slice),
            ("sim.cores", sim.cores as u64),
            ("sim.step_limit", sim.step_limit.unwrap_or(u64::MAX)),
        ];
        if let Some((name, _)) = counts.into_iter().find(|&(_, count)| count == 0) {
            return Err(SettingsError::bad_value(name, "it cannot be 0"));
        }
        let pins = [
            ("sim.application_cores", &sim.application_cores),
            ("sim.revoker_cores", &sim.revoker_cores),
            ("sim.child_cores", &sim.child_cores),
        ];
        for (name, cores) in pins {
            if let Some(core) = cores.iter().find(|&&core| core >= sim.cores) {
                let reason = format!("there is no core {core}: `sim.cores` is {}, and they count from 0", sim.cores);
                return Err(SettingsError::bad_value(name, reason));
            }
        }
        self.model.validate().map_err(|error| SettingsError::bad_value("model", error))
    }

    pub(crate) fn heap_policy(&self) -> Policy {
        let mut policy = Policy::default();
        policy.kind = self.policy;
        policy.min_quarantine = self.min_quarantine.0;
        policy.quarantine_ratio = self.quarantine_ratio;
        policy.revoke_on_free = self.revoke_on_free;
        policy.return_pages = self.return_pages;
        policy.clear_on_reuse = self.clear_on_reuse;
        policy.realloc_always_moves = self.find_bugs;
        policy.colours_nested_pools = self.find_bugs;
        policy.heap_limit = self.heap_limit.map(|limit| limit.0);
        policy
    }
}
