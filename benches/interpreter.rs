//! The parts of the interpreter: `cargo bench --bench interpreter`.
#![allow(missing_docs, reason = "criterion's macros make public functions")]

use std::hint::black_box;
use std::sync::Arc;

use capsweep_cap::{Capability, Format, Perms, Target};
use capsweep_emu::isa::{Assembler, Instruction, Mode, Opcode, Reg, decode};
use capsweep_emu::{Exit, Hart};
use capsweep_mmu::{Addr, AddressSpace, Event, Guard, Mapping, Memory, Mmu, Observer, Protection};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};

const CODE: u64 = 0x1_0000;
const DATA: u64 = 0x8_0000;
const SLICE: u64 = 8192;

/// A guard and a cost model that do nothing, so that what is measured is the cost of having one.
struct Idle;

impl Guard for Idle {}

impl Observer for Idle {
    fn observe(&self, events: &[Event]) {
        black_box(events);
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Setting {
    Alone,
    SharedMemory,
    Guarded,
    Observed,
}

/// Memory that holds `body`, repeated for ever.
fn space(setting: Setting, body: impl FnOnce(&mut Assembler)) -> Arc<AddressSpace> {
    let mut code = Assembler::new();
    let again = code.here();
    body(&mut code);
    code.jal(Reg::ZERO, again);
    let observer = (setting == Setting::Observed).then(|| Arc::new(Idle) as _);
    let space = AddressSpace::new(Memory::new(Target::IsaV9, 1 << 20, observer).unwrap()).unwrap();
    space.map(Addr(CODE)..Addr(DATA + 0x1000), Mapping::private(Protection::all())).unwrap();
    space.write(Addr(CODE), &code.finish(Target::IsaV9).unwrap()).unwrap();
    space.write_cap(Addr(DATA), object()).unwrap();
    match setting {
        Setting::SharedMemory => space.memory().share(),
        Setting::Guarded => space.add_guard(Arc::new(Idle)),
        Setting::Alone | Setting::Observed => {}
    }
    space
}

fn object() -> Capability {
    Capability::ROOT.with_address(DATA).with_bounds(256).and_perms(Perms::DATA)
}

fn hart(space: &Arc<AddressSpace>) -> Hart {
    let mut hart = Hart::new(Mmu::new(space.clone()), Format::IsaV9);
    hart.set_pcc(Capability::ROOT.with_address(CODE).with_capability_mode(true));
    hart.set_reg(Reg::S0, object());
    hart.set_float(1, 1.1f64.to_bits());
    hart.set_float(2, 0.7f64.to_bits());
    hart
}

/// Loads a pointer, works through it, and stores a narrower one.
fn mixed(code: &mut Assembler) {
    code.i(Opcode::Lc, Reg::A0, Reg::S0, 0).i(Opcode::Ld, Reg::A1, Reg::A0, 32).i(Opcode::Addi, Reg::A1, Reg::A1, 1);
    code.store(Opcode::Sd, Reg::A1, Reg::A0, 32).i(Opcode::CIncOffsetImm, Reg::A2, Reg::A0, 64);
    code.i(Opcode::CSetBoundsImm, Reg::A2, Reg::A2, 16).store(Opcode::Sc, Reg::A2, Reg::A0, 16);
    code.r(Opcode::Xor, Reg::A3, Reg::A3, Reg::A1).i(Opcode::Slli, Reg::A4, Reg::A3, 3);
}

fn arithmetic(rounding: u8) -> impl FnOnce(&mut Assembler) {
    move |code| {
        for opcode in [Opcode::FaddD, Opcode::FmulD, Opcode::FsubD, Opcode::FdivD].repeat(4) {
            code.emit(Instruction {
                modifier: rounding,
                ..Instruction::r(opcode, Reg::new(3), Reg::new(1), Reg::new(2))
            });
        }
    }
}

fn instructions(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("instructions");
    group.throughput(Throughput::Elements(SLICE));
    let mut measure = |name: &str, space: Arc<AddressSpace>, run: fn(&mut Hart, u64) -> capsweep_emu::Outcome| {
        let mut hart = hart(&space);
        group
            .bench_function(name, |bencher| bencher.iter(|| assert_eq!(run(&mut hart, SLICE).exit, Exit::BudgetSpent)));
    };
    for setting in [Setting::Alone, Setting::SharedMemory, Setting::Guarded, Setting::Observed] {
        measure(&format!("mixed/{setting:?}"), space(setting, mixed), Hart::run);
    }
    measure("mixed/Reference", space(Setting::Alone, mixed), Hart::run_reference);
    measure("float/nearest", space(Setting::Alone, arithmetic(0)), Hart::run);
    measure("float/towards zero", space(Setting::Alone, arithmetic(1)), Hart::run);
}

fn harts(criterion: &mut Criterion) {
    let calls = space(Setting::Alone, |code| _ = code.ecall());
    criterion.bench_function("hart/create", |bencher| bencher.iter(|| hart(&calls)));
    let mut caller = hart(&calls);
    criterion.bench_function("hart/leave and enter", |bencher| {
        bencher.iter(|| assert_eq!(caller.run(SLICE).exit, Exit::Ecall))
    });

    let long = space(Setting::Alone, |code| (0..112).for_each(|_| mixed(code)));
    let mut cold = hart(&long);
    criterion.bench_function("hart/translate 1000 instructions", |bencher| {
        bencher.iter(|| {
            long.invalidate_code();
            cold.set_pc(CODE);
            cold.run(1000)
        });
    });
}

fn encodings(criterion: &mut Criterion) {
    let words: Vec<_> =
        Opcode::ALL.iter().filter_map(|&opcode| Instruction::new(opcode).encode(Target::IsaV9).ok()).collect();
    let caps: Vec<_> =
        (0..64).map(|i| Capability::ROOT.with_address(i * 0x1234_5670).with_bounds(17 << (i % 24))).collect();
    let mut group = criterion.benchmark_group("encodings");
    group.throughput(Throughput::Elements(words.len() as u64));
    group.bench_function("decode an instruction", |bencher| {
        bencher.iter(|| words.iter().for_each(|&word| _ = black_box(decode(word, Target::IsaV9, Mode::Capability))));
    });
    group.throughput(Throughput::Elements(caps.len() as u64));
    group.bench_function("base", |bencher| bencher.iter(|| caps.iter().for_each(|cap| _ = black_box(cap.base()))));
    group.bench_function("set bounds", |bencher| {
        bencher.iter(|| caps.iter().for_each(|cap| _ = black_box(cap.with_bounds(black_box(5000)))));
    });
}

criterion_group!(benches, instructions, harts, encodings);
criterion_main!(benches);
