//! What the tests of whole programs share.

use capsweep::{Check, EngineKind, Machine, Program, Settings, Stop, Target};
pub use capsweep_oracles::skip_without;

pub const ENGINES: [EngineKind; 2] = [EngineKind::Threads, EngineKind::Sim];
pub const ALL_STRATEGIES: [&str; 11] = [
    "none",
    "paint-sync",
    "cherivoke",
    "cornucopia",
    "reloaded",
    "cheriot",
    "picasso",
    "versioned",
    "poison",
    "inline-id",
    "targeted",
];
/// The strategies that quarantine every freed block until a sweep, and let it be used meanwhile.
pub const SWEEPING_STRATEGIES: [&str; 4] = ["cherivoke", "cornucopia", "reloaded", "targeted"];
/// The strategies that promise `no-stale-at-reuse`.
pub const SAFE_STRATEGIES: [&str; 9] =
    ["cherivoke", "cornucopia", "reloaded", "cheriot", "picasso", "versioned", "poison", "inline-id", "targeted"];

pub const STANDARD_TARGETS: [Target; 2] = [Target::Zcheri093, Target::Rvy];

/// The strategies that run on a draft of the standard extension.
pub fn strategies_on(target: Target) -> Vec<&'static str> {
    let everywhere = ["none", "paint-sync", "cherivoke", "reloaded", "cheriot", "poison"];
    let with_dirty_bit = ["cornucopia", "targeted"].into_iter().filter(|_| target == Target::Rvy);
    everywhere.into_iter().chain(with_dirty_bit).collect()
}

/// Settings that check the promised invariants, with a limit that turns a hang into a failure.
pub fn checked(strategy: &str, engine: EngineKind) -> Settings {
    let mut settings = Settings::default();
    settings.strategy = Some(strategy.into());
    settings.engine = engine;
    settings.check = Check::Promised;
    settings.max_instructions = Some(20_000_000_000);
    settings
}

/// [`checked`] settings for each of `strategies` on each engine.
pub fn on_both_engines(strategies: &[&str]) -> Vec<Settings> {
    strategies.iter().flat_map(|strategy| ENGINES.map(|engine| checked(strategy, engine))).collect()
}

pub fn run(program: &Program, settings: Settings, arguments: &[&str]) -> (Stop, Machine) {
    // A guest without a folder works in its private /tmp, which would be kept.
    let scratch = settings.dirs.is_empty();
    let builder = Machine::builder(program).settings(settings).args(arguments);
    let mut machine = builder.io(|io| io.scratch = scratch).build().unwrap();
    (machine.run(), machine)
}

/// Runs a program that must exit with status 0.
#[track_caller]
pub fn succeed(program: &Program, settings: Settings, arguments: &[&str]) -> Machine {
    let (stop, machine) = run(program, settings, arguments);
    let (settings, errors) = (machine.settings(), String::from_utf8_lossy(&machine.stderr()).into_owned());
    assert!(
        stop.is_success(),
        "{} {arguments:?} under {} on {:?}: {stop}\n{}{errors}",
        program.name(),
        settings.strategy_name(),
        settings.engine,
        machine.stdout_text(),
    );
    machine
}
