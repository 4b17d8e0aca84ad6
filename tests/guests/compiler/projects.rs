//! Lua, bzip2, SQLite, zlib and jq, which must do what their host builds do while the revoker works beside them.

use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;

use capsweep::{EngineKind, Machine, Program, Settings};
use capsweep_corpus::{Project, guest_file};

use crate::harness::{ALL_STRATEGIES, STANDARD_TARGETS, SWEEPING_STRATEGIES, checked, on_both_engines, strategies_on};

fn program(project: Project) -> &'static Program {
    static PROGRAMS: [OnceLock<Program>; Project::ALL.len()] = [const { OnceLock::new() }; _];
    PROGRAMS[project as usize]
        .get_or_init(|| Program::from_elf(project.executable().unwrap()).unwrap().named(project.name()))
}

/// What the host's build prints.
fn on_host(project: Project, folder: &Path, arguments: &[&str]) -> String {
    let output = Command::new(project.host_executable().unwrap()).args(arguments).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn run(program: &Program, settings: Settings, folder: &Path, arguments: &[&str], input: &[u8]) -> Machine {
    let mut machine =
        Machine::builder(program).settings(settings).dir(folder).args(arguments).stdin(input).build().unwrap();
    let stop = machine.run();
    assert!(stop.is_success(), "{}: {stop}\n{}", describe(&machine), String::from_utf8_lossy(&machine.stderr()));
    machine
}

fn describe(machine: &Machine) -> String {
    format!(
        "{} under {} on {:?}",
        machine.program().name(),
        machine.settings().strategy_name(),
        machine.settings().engine
    )
}

/// Every strategy on both engines, checked, with a quarantine small enough for a short run to see epochs.
fn eager_settings() -> impl Iterator<Item = Settings> {
    on_both_engines(&ALL_STRATEGIES).into_iter().map(|mut settings| {
        settings.set("min_quarantine", "256KiB").unwrap();
        settings
    })
}

fn assert_epochs(machine: &Machine, at_least: u64) {
    let epochs = machine.report().revocation.epochs;
    let sweeps = SWEEPING_STRATEGIES.contains(&machine.settings().strategy_name());
    assert!(!sweeps || epochs >= at_least, "{} had {epochs} epochs", describe(machine));
}

#[test]
fn jq_reports_on_orders() {
    let (script, arguments) = (guest_file("jq/orders.jq"), ["150", "2"]);
    let mut host = Command::new(Project::Jq.host_executable().unwrap());
    let expected = host.args(arguments).stdin(std::fs::File::open(&script).unwrap()).output().unwrap().stdout;
    assert!(expected.starts_with(b"{\"key\":\"c"));
    let mut settings = checked("reloaded", EngineKind::Threads);
    settings.set("min_quarantine", "1MiB").unwrap();
    let machine = run(program(Project::Jq), settings, &guest_file("jq"), &arguments, &std::fs::read(script).unwrap());
    assert_eq!(machine.stdout(), expected);
    assert_epochs(&machine, 1);
}

#[test]
fn lua_builds_binary_trees_under_the_default_policy() {
    let (folder, arguments) = (guest_file("lua"), ["binary-trees.lua", "12"]);
    let expected = on_host(Project::Lua, &folder, &arguments);
    for strategy in ["none", "paint-sync", "cherivoke", "cornucopia", "reloaded"] {
        let mut settings = Settings::default();
        settings.strategy = Some(strategy.into());
        let machine = run(program(Project::Lua), settings, &folder, &arguments, &[]);
        assert_eq!(machine.stdout_text(), expected, "{}", describe(&machine));
        assert_epochs(&machine, 10);
    }
}

#[test]
fn lua_keeps_every_strategy_s_promises() {
    let (folder, arguments) = (guest_file("lua"), ["binary-trees.lua", "7"]);
    let expected = on_host(Project::Lua, &folder, &arguments);
    for settings in eager_settings() {
        let machine = run(program(Project::Lua), settings, &folder, &arguments, &[]);
        assert_eq!(machine.stdout_text(), expected, "{}", describe(&machine));
        assert_epochs(&machine, 2);
    }
}

#[test]
fn lua_runs_on_the_standard_extension_under_every_strategy_that_does() {
    let folder = guest_file("lua");
    let arguments = ["binary-trees.lua", "7"];
    let expected = on_host(Project::Lua, &folder, &arguments);
    for target in STANDARD_TARGETS {
        let lua = Program::from_elf(Project::Lua.executable_for(target).unwrap()).unwrap();
        for settings in eager_settings().filter(|settings| strategies_on(target).contains(&settings.strategy_name())) {
            let machine = run(&lua, settings, &folder, &arguments, &[]);
            assert_eq!(machine.stdout_text(), expected, "{} for {target}", describe(&machine));
            assert_epochs(&machine, 2);
        }
    }
}

#[test]
fn lua_runs_the_rest_of_its_language() {
    let folder = guest_file("lua");
    let expected = on_host(Project::Lua, &folder, &["tour.lua"]);
    for settings in eager_settings().filter(|settings| ["reloaded", "picasso"].contains(&settings.strategy_name())) {
        assert_eq!(run(program(Project::Lua), settings, &folder, &["tour.lua"], &[]).stdout_text(), expected);
    }
}

#[test]
fn bzip2_reproduces_its_samples() {
    let folder = Project::Bzip2.source_dir();
    for sample in 1..=3 {
        let [plain, packed] =
            ["ref", "bz2"].map(|kind| std::fs::read(folder.join(format!("sample{sample}.{kind}"))).unwrap());
        let bzip2 = |flag: &str, input| {
            run(program(Project::Bzip2), checked("reloaded", EngineKind::Threads), &folder, &[flag], input).stdout()
        };
        assert!(bzip2(&format!("-{sample}"), &plain) == packed, "sample {sample} is compressed differently");
        assert!(bzip2("-d", &packed) == plain, "sample {sample} is expanded differently");
    }
}

#[test]
fn bzip2_keeps_every_strategy_s_promises() {
    let folder = Project::Bzip2.source_dir();
    let expected = std::fs::read(folder.join("sample3.ref")).unwrap();
    for settings in eager_settings() {
        let machine = run(program(Project::Bzip2), settings, &folder, &["-dc", "sample3.bz2"], &[]);
        assert!(machine.stdout() == expected, "{}", describe(&machine));
    }
}

#[test]
fn zlib_compresses_as_its_host_build_does() {
    let folder = Project::Zlib.source_dir();
    let (path, zlib) = (folder.join("zlib.h"), program(Project::Zlib));
    let expected = Command::new(Project::Zlib.host_executable().unwrap())
        .stdin(std::fs::File::open(&path).unwrap())
        .output()
        .unwrap();
    let plain = std::fs::read(path).unwrap();
    assert!(run(zlib, Settings::default(), &folder, &[], &plain).stdout() == expected.stdout);
    assert!(run(zlib, Settings::default(), &folder, &["-d"], &expected.stdout).stdout() == plain);
}

#[test]
fn sqlite_writes_the_database_that_its_host_build_writes() {
    const INSPECTION: &str =
        "PRAGMA integrity_check; SELECT * FROM orders; SELECT * FROM customers; SELECT * FROM cancelled";
    let folder = tempfile::tempdir().unwrap();
    let expected = on_host(Project::Sqlite, folder.path(), &["host.db", "200"]);
    let contents = on_host(Project::Sqlite, folder.path(), &["host.db", "-c", INSPECTION]);
    assert!(contents.starts_with("ok\n"));
    for (index, settings) in eager_settings().enumerate() {
        let database = format!("{index}.db");
        let machine = run(program(Project::Sqlite), settings, folder.path(), &[&database, "200"], &[]);
        assert_eq!(machine.stdout_text(), expected, "{}", describe(&machine));
        assert_eq!(on_host(Project::Sqlite, folder.path(), &[&database, "-c", INSPECTION]), contents);
        assert_epochs(&machine, 2);
    }
}

#[test]
fn sqlite_runs_on_the_standard_extension_under_every_strategy_that_does() {
    let folder = tempfile::tempdir().unwrap();
    let expected = on_host(Project::Sqlite, folder.path(), &["host.db", "200"]);
    for target in STANDARD_TARGETS {
        let sqlite = Program::from_elf(Project::Sqlite.executable_for(target).unwrap()).unwrap();
        let is_chosen = |settings: &Settings| {
            settings.engine == EngineKind::Threads && strategies_on(target).contains(&settings.strategy_name())
        };
        for settings in eager_settings().filter(is_chosen) {
            let database = format!("{target}-{}.db", settings.strategy_name());
            let machine = run(&sqlite, settings, folder.path(), &[&database, "200"], &[]);
            assert_eq!(machine.stdout_text(), expected, "{} for {target}", describe(&machine));
            assert_epochs(&machine, 2);
        }
    }
}

#[test]
fn finding_bugs_raises_no_false_alarm() {
    let sample = |name| std::fs::read(Project::Bzip2.source_dir().join(name)).unwrap();
    let cases: [(Project, &[&str], Vec<u8>); 4] = [
        (Project::Lua, &["tour.lua"], Vec::new()),
        (Project::Sqlite, &[":memory:", "200"], Vec::new()),
        (Project::Bzip2, &["-1"], sample("sample1.ref")[..20_000].into()),
        (Project::Zlib, &[], sample("sample1.ref")),
    ];
    let mut settings = Settings::default();
    settings.find_bugs = true;
    for (project, arguments, input) in cases {
        let expected = run(program(project), Settings::default(), &guest_file("lua"), arguments, &input).stdout();
        // SQLite takes long to compile.
        for optimises in [true, false].into_iter().filter(|&optimises| optimises || project != Project::Sqlite) {
            let mut options = project.options();
            options.optimise = optimises;
            options.inline = optimises;
            options.helps_find_bugs = true;
            let checked = Program::from_elf(project.executable_with(&options).unwrap()).unwrap().named(project.name());
            let machine = run(&checked, settings.clone(), &guest_file("lua"), arguments, &input);
            assert!(machine.stdout() == expected, "{}", describe(&machine));
            assert_eq!(machine.leaks(), [], "{}", describe(&machine));
        }
    }
}

/// Prints the table in docs/compiler.md.
#[test]
#[ignore = "gcc takes a minute to optimise SQLite"]
fn code_runs_at_most_half_as_many_instructions_again_as_gcc_s() {
    let read = |path| std::fs::read(path).unwrap();
    let sample = |name| read(Project::Bzip2.source_dir().join(name));
    let cases: [(Project, &[&str], Vec<u8>); 6] = [
        (Project::Lua, &["-", "10"], read(guest_file("lua/binary-trees.lua"))),
        (Project::Lua, &["-"], read(guest_file("lua/tour.lua"))),
        (Project::Bzip2, &["-2"], sample("sample2.ref")),
        (Project::Bzip2, &["-d"], sample("sample2.bz2")),
        (Project::Sqlite, &[":memory:", "5000"], Vec::new()),
        (Project::Zlib, &[], sample("sample2.ref")),
    ];
    for (project, arguments, input) in cases {
        let plain = Program::open(project.riscv_executable_with_simple_heap().unwrap()).unwrap();
        let [ours, theirs] = [program(project), &plain]
            .map(|program| run(program, Settings::default(), Path::new("."), arguments, &input));
        let ratio = ours.instructions() as f64 / theirs.instructions() as f64;
        println!(
            "| {} {arguments:?} | {} | {} | {ratio:.2} |",
            project.name(),
            ours.instructions(),
            theirs.instructions()
        );
        assert!(ours.stdout() == theirs.stdout() && ratio <= 1.5);
    }
}
