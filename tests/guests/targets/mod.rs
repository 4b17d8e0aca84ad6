//! Programs that are compiled for the drafts of the standard extension.

use std::path::Path;

use capsweep::cc::{CompileOptions, Compiler, LinkOptions};
use capsweep::{EngineKind, Machine, Program, Registry, Settings, Stop, Target, fuzz};

use crate::harness::{ALL_STRATEGIES, ENGINES, STANDARD_TARGETS, checked, run, strategies_on, succeed};

fn compile(path: &str, target: Target) -> Program {
    Program::open_for(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/guests").join(path), target).unwrap()
}

fn refusal(program: &Program, settings: Settings) -> Option<String> {
    Machine::builder(program).settings(settings).build().err().map(|error| error.to_string())
}

#[test]
fn intrinsics_mean_the_same_on_every_target() {
    for &target in Target::ALL {
        let program = compile("targets/intrinsics.c", target);
        assert_eq!(Program::from_elf(program.bytes()).unwrap().target(), target);
        succeed(&program, checked("reloaded", EngineKind::Threads), &[]);
    }
}

#[test]
fn a_strategy_is_refused_with_what_the_target_lacks() {
    for target in STANDARD_TARGETS {
        let program = Program::from_c_for("int main(void) { return 0; }", target).unwrap();
        for strategy in ALL_STRATEGIES {
            let missing = match strategy {
                _ if strategies_on(target).contains(&strategy) => None,
                "cornucopia" | "targeted" => Some("a dirty bit apart from the load permission"),
                _ => Some("spare capability bits"),
            };
            let expected =
                missing.map(|what| format!("the strategy `{strategy}` needs {what}, which the target {target} lacks"));
            assert_eq!(refusal(&program, checked(strategy, EngineKind::Threads)), expected);
        }
        let mut settings = Settings::default();
        settings.set("reloaded.always_trap", "true").unwrap();
        assert!(refusal(&program, settings).unwrap().contains("pages that always trap"));

        let mut settings = Settings::default();
        settings.set("target", "isav9").unwrap();
        assert!(refusal(&program, settings).unwrap().contains(&format!("built for {target}, and not for isav9")));
    }
}

#[test]
fn the_compiler_refuses_what_a_target_lacks_and_mixed_objects() {
    let sealing = "void *f(void *p, void *key) { return __builtin_cheri_seal(p, key); }";
    let error = Program::from_c_for(sealing, Target::Rvy).unwrap_err().to_string();
    assert!(error.contains("the target rvy has no instruction for `__builtin_cheri_seal`"), "{error}");

    let compiler = Compiler::new().unwrap();
    let object = |name, source, target| {
        let mut options = CompileOptions::default();
        options.target = target;
        compiler.compile_source(name, source, &options).unwrap()
    };
    let objects = [object("a.c", "int main(void) { return 0; }", Target::Rvy), object("b.c", "int b;", Target::IsaV9)];
    let error = compiler.link(&objects, &LinkOptions::default()).unwrap_err().to_string();
    assert!(error.contains("b.c was compiled for isav9, but the program is for rvy"), "{error}");
}

#[test]
fn a_use_after_free_is_named_on_every_target() {
    let source = "#include <stdlib.h>
        int main(void) { volatile char *volatile p = malloc(8); free((void *)p); return *p; }";
    for target in STANDARD_TARGETS {
        let mut settings = checked("reloaded", EngineKind::Sim);
        settings.find_bugs = true;
        let (stop, _) = run(&Program::from_c_for(source, target).unwrap(), settings, &[]);
        assert!(matches!(stop, Stop::Faulted(_)) && stop.to_string().contains("use after free"), "{stop}");
    }
}

#[test]
fn compartments_lend_deeply() {
    for target in STANDARD_TARGETS {
        let [caller, callee] = ["targets/lender.c", "targets/borrower.c"].map(|path| compile(path, target));
        for engine in ENGINES {
            let builder = Machine::builder(&caller).settings(checked("reloaded", engine));
            let mut machine = builder.stdin(callee.bytes()).build().unwrap();
            let stop = machine.run();
            assert!(stop.is_success(), "{target}: {stop}\n{}", String::from_utf8_lossy(&machine.stderr()));
        }
    }
}

#[test]
fn scenarios_pass_on_each_draft_s_page_table_bits() {
    for target in STANDARD_TARGETS {
        for strategy in strategies_on(target).into_iter().filter(|name| !["none", "paint-sync"].contains(name)) {
            let mut settings = checked(strategy, EngineKind::Sim);
            settings.target = Some(target);
            let summary = fuzz::from_settings(&settings, &Registry::default()).unwrap().cases(60).run().unwrap();
            assert!(summary.failure.is_none(), "{strategy} on {target}: {}", summary.failure.unwrap());
            assert!(summary.activity.capabilities_revoked > 0, "{strategy} on {target}");
        }
    }
}
