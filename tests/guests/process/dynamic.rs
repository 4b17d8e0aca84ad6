//! Executables as the CHERI SDK links them. No such binary may be kept here, so these are put together by hand.

use std::sync::Arc;

use capsweep::cc::Compiler;
use capsweep::strategies::Reloaded;
use capsweep::{Bug, Error, Machine, Program, Settings, Size};
use capsweep_elf::Image;
use capsweep_emu::isa::{Assembler, Opcode, Reg, Target};
use capsweep_engine::{Engine, SimConfig};
use capsweep_kernel::Kernel;
use capsweep_os::{Blueprint, End, Halt, Options, Return, System, Thread};

use crate::harness::{ALL_STRATEGIES, on_both_engines, run, succeed};

/// Where each part is, in the file and in memory alike.
const STRINGS: u64 = 0x200;
const SYMBOLS: u64 = 0x300;
const RELOCATIONS: u64 = 0x400;
const CAP_RELOCS: u64 = 0x500;
const DYNAMIC: u64 = 0x600;
const CODE: u64 = 0x1000;
const MAIN: u64 = 0x1100;
const CONSTRUCTOR: u64 = 0x1200;
const TABLE: u64 = 0x2000;
const END: u64 = 0x2100;

/// The slots of the table: the imports, then what the program has itself.
#[derive(Clone, Copy)]
enum Slot {
    Start,
    Puts,
    Optional,
    Import,
    Main,
    Greeting,
    Initialiser,
    Name,
}

fn words(values: &[u64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

fn slot(slot: Slot) -> u64 {
    TABLE + 16 * slot as u64
}

/// Loads a slot through PCC, in code that starts at `start`.
fn load(code: &mut Assembler, start: u64, to: Reg, from: Slot) {
    let distance = (slot(from) - start - code.offset()) as i32;
    code.i(Opcode::Auipc, to, Reg::ZERO, 0x1000).i(Opcode::Lc, to, to, distance - 0x1000);
}

/// A program whose constructor prints a greeting, and whose `main` passes its own `__progname` to `import`.
pub(super) fn executable(library: &str, import: &str) -> Vec<u8> {
    let mut strings = String::from("\0/libexec/ld-elf.so.1\0");
    let mut add = |text: &str| (strings.len() as u64, strings += text, strings += "\0").0;
    let [library, greeting, start, puts, optional, import, name] =
        [library, "hello", "__libc_start1", "puts", "absent_but_weak", import, "__progname"].map(&mut add);
    let (function, weak, defined_object) = (0x12 << 32, 0x22 << 32, 0x11 << 32 | 1 << 48);
    let imports = [start | function, puts | function, optional | weak, import | function];
    let mut symbols = [vec![0; 3], imports.iter().flat_map(|&symbol| [symbol, 0, 0]).collect()].concat();
    symbols.extend([name | defined_object, slot(Slot::Name) + 16, 16]);
    let bound = [
        (Slot::Start, 1, 5),
        (Slot::Puts, 2, 5),
        (Slot::Optional, 3, 193),
        (Slot::Import, 4, 193),
        (Slot::Name, 5, 193),
    ];
    let relocations = bound.map(|(place, symbol, kind): (_, u64, u64)| [slot(place), symbol << 32 | kind, 0]).concat();
    let cap_relocs = [
        [slot(Slot::Main), MAIN, 0, 0, 1 << 63],
        [slot(Slot::Initialiser), CONSTRUCTOR, 0, 0, 1 << 63],
        [slot(Slot::Greeting), STRINGS + greeting, 0, 6, 1 << 62],
    ];
    let dynamic = [
        [1, library],
        [5, STRINGS],
        [10, strings.len() as u64],
        [6, SYMBOLS],
        [7, RELOCATIONS],
        [8, 5 * 24],
        [9, 24],
        [25, slot(Slot::Initialiser)],
        [27, 16],
        [0x7000_c000, CAP_RELOCS],
        [0x7000_c001, 3 * 40],
        [0, 0],
    ];

    let [mut entry, mut main, mut constructor] = [(); 3].map(|()| Assembler::new());
    load(&mut entry, CODE, Reg::A4, Slot::Main);
    load(&mut entry, CODE, Reg::T1, Slot::Start);
    entry.i(Opcode::Jalr, Reg::ZERO, Reg::T1, 0);
    load(&mut constructor, CONSTRUCTOR, Reg::A0, Slot::Greeting);
    load(&mut constructor, CONSTRUCTOR, Reg::T1, Slot::Puts);
    constructor.i(Opcode::Jalr, Reg::ZERO, Reg::T1, 0);
    load(&mut main, MAIN, Reg::A0, Slot::Name);
    load(&mut main, MAIN, Reg::T1, Slot::Import);
    main.i(Opcode::Lc, Reg::A0, Reg::A0, 0).r(Opcode::CMove, Reg::S1, Reg::RA, Reg::ZERO).i(
        Opcode::Jalr,
        Reg::RA,
        Reg::T1,
        0,
    );
    load(&mut main, MAIN, Reg::A0, Slot::Optional);
    main.i(Opcode::Jalr, Reg::ZERO, Reg::S1, 0);

    let segment =
        |kind: u64, flags: u64, start: u64, size: u64| [flags << 32 | kind, start, start, start, size, size, 16];
    let segments = [
        segment(3, 4, STRINGS + 1, 21),
        segment(1, 5, 0, TABLE),
        segment(1, 6, TABLE, END - TABLE),
        segment(2, 4, DYNAMIC, 12 * 16),
    ];
    let header = [0x0001_0102_464c_457f, 0, 0x1_00f3_0003, CODE, 64, 0, 0x0038_0040_0003_0004, 0x40_0004];
    let mut file = vec![0; END as usize];
    for (offset, bytes) in [
        (0, words(&[&header[..], segments.as_flattened()].concat())),
        (STRINGS, strings.into_bytes()),
        (SYMBOLS, words(&symbols)),
        (RELOCATIONS, words(&relocations)),
        (CAP_RELOCS, words(cap_relocs.as_flattened())),
        (DYNAMIC, words(dynamic.as_flattened())),
        (CODE, entry.finish(Target::IsaV9).unwrap()),
        (MAIN, main.finish(Target::IsaV9).unwrap()),
        (CONSTRUCTOR, constructor.finish(Target::IsaV9).unwrap()),
    ] {
        file[offset as usize..][..bytes.len()].copy_from_slice(&bytes);
    }
    file
}

#[test]
fn imports_are_bound_and_the_executables_variables_win() {
    let program = Program::from_elf(executable("libc.so.7", "puts")).unwrap().named("folder/name");
    for settings in on_both_engines(&ALL_STRATEGIES) {
        let machine = succeed(&program, settings, &[]);
        assert_eq!((machine.stdout_text().as_str(), machine.report().warnings), ("hello\nname\n", vec![]));
    }
}

#[test]
fn a_missing_import_is_listed_and_fails_by_name() {
    let program = Program::from_elf(executable("libc.so.7", "nowhere")).unwrap();
    let (stop, machine) = run(&program, Settings::default(), &[]);
    assert_eq!(stop.fault().unwrap().bug, Bug::MissingImport("nowhere".into()));
    assert!(matches!(&machine.report().warnings[..], [warning] if warning.ends_with(": nowhere")));
}

#[test]
fn a_missing_library_is_refused_by_name() {
    let program = Program::from_elf(executable("libcrypto.so.30", "puts")).unwrap();
    let error = Machine::builder(&program).build().unwrap_err().to_string();
    assert!(error.contains("needs libcrypto.so.30") && !error.contains('\n'), "{error}");
}

#[test]
fn no_damage_to_an_executable_panics_the_loader() {
    let original = executable("libc.so.7", "puts");
    let mut settings = Settings::default();
    (settings.max_instructions, settings.memory) = (Some(2000), Size(64 << 20));
    let mut started = 0;
    let words = (0..CODE as usize).step_by(8).filter(|&at| at < 0x120 || original[at..at + 8] != [0; 8]);
    for (offset, value) in words.flat_map(|offset| [0, 0x2001, 1 << 37, u64::MAX - 7].map(|value| (offset, value))) {
        let mut file = original.clone();
        file[offset..offset + 8].copy_from_slice(&value.to_le_bytes());
        match Program::from_elf(file).and_then(|program| Machine::builder(&program).settings(settings.clone()).build())
        {
            Ok(mut machine) => started += usize::from(machine.run().is_final()),
            Err(error) => assert_eq!(error.to_string().lines().count(), 1),
        }
    }
    assert!(started > 0);
}

/// A program that prints how it is told to revoke, with the note that marks static executables of the SDK.
fn with_own_allocator() -> Program {
    let source = r#"#include <stdio.h>
        #include <sys/auxv.h>
        int main(int argc, char **argv, char **variables) {
            int flags;
            elf_aux_info(AT_BSDFLAGS, &flags, sizeof flags);
            printf("%x", flags);
            for (; *variables; variables++) if (**variables == '_') printf(" %s", *variables);
        }"#;
    let mut file = Program::from_c(source).unwrap().bytes().to_vec();
    file.resize(file.len().next_multiple_of(8), 0);
    let (note, count) = (file.len() as u64, usize::from(file[56]));
    file.extend([&words(&[4 << 32 | 8])[..], b"\x01\0\0\0FreeBSD\0\0\0\0\0"].concat());
    file.extend_from_within(64..64 + 56 * count);
    file.extend(words(&[4, note, 0, 0, 24, 24, 4]));
    file[32..40].copy_from_slice(&(note + 24).to_le_bytes());
    file[56] += 1;
    Program::from_elf(file).unwrap()
}

#[test]
fn an_allocator_of_the_programs_own_is_given_the_policy_or_it_is_refused() {
    let program = with_own_allocator();
    let told = |key, value| {
        let mut settings = Settings::default();
        settings.set(key, value).unwrap();
        let mut machine = Machine::builder(&program).settings(settings).build()?;
        assert!(machine.run().is_success());
        Ok::<_, Error>(machine.stdout_text())
    };
    assert_eq!(told("strategy", "none").unwrap(), "0");
    assert_eq!(told("revoke_on_free", "true").unwrap(), "c0000000");
    assert_eq!(
        told("quarantine_ratio", "0.4").unwrap(),
        "a0000000 _RUNTIME_QUARANTINE_NUMERATOR=2 _RUNTIME_QUARANTINE_DENOMINATOR=5"
    );
    for (key, value) in [("min_quarantine", "1MiB"), ("strategy", "picasso"), ("quarantine_ratio", "0.001")] {
        assert!(told(key, value).unwrap_err().to_string().contains("its own allocator"), "{key}");
    }
}

fn start(program: capsweep_link::Program, options: Options) -> Arc<System> {
    System::new(program, Engine::sim(SimConfig::default()), Box::new(Reloaded::default()), options, Kernel::default())
        .unwrap()
}

fn run_to_end(system: &System) -> Option<End> {
    system.resume(u64::MAX, None);
    assert_eq!(system.engine().block_on(system.halted()).unwrap(), Halt::Ended);
    let end = system.first_process().end().cloned();
    system.shut_down();
    end
}

#[test]
fn imports_are_bound_to_any_of_several_libraries() {
    let folder = tempfile::tempdir().unwrap();
    let [source, library] = ["extra.c", "libextra.so"].map(|name| folder.path().join(name));
    std::fs::write(&source, "void exit(int); int extra(void) { exit(42); }").unwrap();
    capsweep::cc::driver::run(&["-shared".into(), source.into(), "-o".into(), library.into()]).unwrap();
    let mut settings = Settings::default();
    settings.dirs.push(folder.path().into());
    settings.env.insert("LD_LIBRARY_PATH".into(), ".".into());
    let (stop, machine) = run(&Program::from_elf(executable("libextra.so", "extra")).unwrap(), settings, &[]);
    assert_eq!((stop.exit_status(), machine.report().warnings), (42, vec![]));
}

#[test]
fn a_new_image_keeps_the_id_and_the_descriptors_and_ends_the_old_threads() {
    const REPLACE: u64 = 0x20000;
    let compile = |source| {
        let image = Image::parse(Compiler::new().unwrap().build_source("main.c", source).unwrap()).unwrap();
        capsweep_link::Program::new(image, None).unwrap()
    };
    let old = compile(
        "#include <pthread.h>
        #include <unistd.h>
        long replace(void) __attribute__((syscall(0x20000)));
        static void *spin(void *unused) { for (;;) {} }
        int main(void) {
            int ends[2], id = getpid();
            pthread_t other;
            pthread_create(&other, 0, spin, 0);
            pipe(ends);
            write(ends[1], &id, sizeof id);
            dup2(ends[0], 9);
            replace();
            return 1;
        }",
    );
    let new = compile(
        "#include <malloc_np.h>
        #include <stdlib.h>
        #include <unistd.h>
        int main(void) {
            int *id = malloc(sizeof *id);
            int is_same = read(9, id, sizeof *id) == sizeof *id && *id == getpid();
            free(id);
            malloc_revoke();
            return is_same && !__builtin_cheri_tag_get(id) ? 42 : 2;
        }",
    );
    let replace = move |thread: &mut Thread| {
        let blueprint = Blueprint {
            program: new.clone(),
            strategy: Box::new(Reloaded::default()),
            arguments: vec!["new".into()],
            environment: Vec::new(),
            monitors: Vec::new(),
        };
        thread.replace_image(blueprint).unwrap();
        Ok(Return::Untouched)
    };
    let mut options = Options::default();
    options.host_calls.insert(REPLACE, Arc::new(replace));
    let end = run_to_end(&start(old, options));
    assert!(matches!(end, Some(End::Exited(42))), "{end:?}");
}
