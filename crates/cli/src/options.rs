//! The flags that stand for settings.

use std::path::{Path, PathBuf};

use capsweep::{Settings, Size, Target};

use crate::failure::Failure;

/// Settings other than the strategy. A flag wins over `--set`, and that over the settings file.
#[derive(clap::Args)]
#[command(next_help_heading = "Settings")]
pub(crate) struct SettingFlags {
    /// Read settings from a TOML file
    #[arg(long, value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
    /// Change any setting, such as reloaded.workers=2 or model.l2.entries=8192
    #[arg(long, value_name = "KEY=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// The version of CHERI to compile C for: isav9, zcheri-0.9.3 or rvy [default: isav9]
    #[arg(long, value_name = "NAME")]
    target: Option<Target>,
    /// threads runs fast in host time; sim repeats exactly, in modelled cycles
    #[arg(long, value_parser = ["threads", "sim"])]
    engine: Option<String>,
    /// The real machine that sim models [default: morello]
    #[arg(long, value_parser = ["morello", "toooba", "ibex"])]
    machine: Option<String>,
    /// Whose allocator the heap imitates: the Reloaded paper's, or CheriBSD's [default: paper]
    #[arg(long, value_parser = ["paper", "cheribsd"])]
    policy: Option<String>,
    /// Decides the schedule and the guest's random bytes under sim [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How many cores sim models [default: the machine's]
    #[arg(long, value_name = "N")]
    cores: Option<usize>,
    /// No epoch starts until quarantine exceeds this [default: 8MiB]
    #[arg(long, value_name = "SIZE")]
    min_quarantine: Option<Size>,
    /// Nor until it exceeds this fraction of the heap [default: 0.25]
    #[arg(long, value_name = "R", value_parser = fraction)]
    quarantine_ratio: Option<f64>,
    /// Run an epoch in every free
    #[arg(long)]
    revoke_on_free: bool,
    /// Check the promised invariants; with =all, no-stale-at-reuse too
    #[arg(long, value_name = "WHICH", num_args = 0..=1, require_equals = true, default_missing_value = "promised")]
    #[arg(value_parser = ["promised", "all", "off"])]
    check: Option<String>,
    /// Past this, malloc and mmap fail [default: 8GiB]
    #[arg(long, value_name = "SIZE")]
    memory: Option<Size>,
    /// Stop with status 124 after this many instructions
    #[arg(long, value_name = "N")]
    max_instructions: Option<u64>,
    /// Let the guest read and write this folder, besides the working directory
    #[arg(long = "dir", value_name = "PATH")]
    dirs: Vec<PathBuf>,
    /// Set one of the guest's environment variables, or without a value, pass it on
    #[arg(long, value_name = "NAME[=VALUE]", value_parser = variable)]
    env: Vec<(String, Option<String>)>,
    /// Let the guest use loopback sockets
    #[arg(long)]
    net: bool,
}

impl SettingFlags {
    pub(crate) fn settings(&self) -> Result<Settings, Failure> {
        self.settings_over(Settings::default())
    }

    pub(crate) fn settings_over(&self, defaults: Settings) -> Result<Settings, Failure> {
        let mut settings = settings_from(self.config.as_deref(), defaults)?;
        self.set.iter().try_for_each(|(key, value)| settings.set(key, value))?;
        self.engine.iter().try_for_each(|engine| settings.set("engine", engine))?;
        self.machine.iter().try_for_each(|machine| settings.set("machine", machine))?;
        self.policy.iter().try_for_each(|policy| settings.set("policy", policy))?;
        self.check.iter().try_for_each(|check| settings.set("check", check))?;
        settings.target = self.target.or(settings.target);
        settings.seed = self.seed.unwrap_or(settings.seed);
        self.cores.iter().try_for_each(|cores| settings.set("sim.cores", &cores.to_string()))?;
        settings.min_quarantine = self.min_quarantine.unwrap_or(settings.min_quarantine);
        settings.quarantine_ratio = self.quarantine_ratio.unwrap_or(settings.quarantine_ratio);
        settings.revoke_on_free |= self.revoke_on_free;
        settings.memory = self.memory.unwrap_or(settings.memory);
        settings.max_instructions = self.max_instructions.or(settings.max_instructions);
        settings.dirs.extend(self.dirs.iter().cloned());
        settings.env.extend(self.env.iter().filter_map(|(name, value)| Some((name.clone(), value.clone()?))));
        settings.net |= self.net;
        Ok(settings)
    }
}

/// The settings in `file`, or the defaults.
pub(crate) fn settings_from(file: Option<&Path>, defaults: Settings) -> Result<Settings, Failure> {
    let Some(path) = file else { return Ok(defaults) };
    let text = capsweep_outputs::read_text(path).map_err(|error| Failure::read(path, error))?;
    defaults.with_toml(&text).map_err(|source| Failure::SettingsFile { path: path.into(), source })
}

pub(crate) fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').filter(|(key, _)| !key.is_empty()).ok_or("expected NAME=VALUE")?;
    Ok((key.into(), value.into()))
}

/// Reads `NAME=VALUE`, or `NAME` for the value that the command was given, if any.
fn variable(text: &str) -> Result<(String, Option<String>), &'static str> {
    if text.is_empty() || text.contains('=') {
        return assignment(text).map(|(name, value)| (name, Some(value)));
    }
    let value = std::env::var_os(text).map(|value| value.into_string().map_err(|_| "its value is not UTF-8"));
    Ok((text.into(), value.transpose()?))
}

/// Reads `0.25`, `1/4` or `25%`.
fn fraction(text: &str) -> Result<f64, &'static str> {
    let (numerator, denominator) =
        text.strip_suffix('%').map(|percent| (percent, "100")).or(text.split_once('/')).unwrap_or((text, "1"));
    let number = |text: &str| text.trim().parse::<f64>().map_err(|_| "expected a fraction such as 0.25, 1/4 or 25%");
    Ok(number(numerator)? / number(denominator)?)
}
