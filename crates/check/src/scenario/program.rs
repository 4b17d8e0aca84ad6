//! Compiles a scenario to a CheriBSD executable.
//!
//! `cs0` points to the control block, `cs1` to the marks and `cs8` to the thread's scratch space. `cs2` to `cs7` are
//! the scenario's pointers, and `ct1` to `ct3` are temporaries. `s9`, `s10` and `cs11` last through a
//! step's system calls.

mod arenas;
mod bulk;

use capsweep_cap::Perms;
use capsweep_emu::isa::{Assembler, Label, Opcode::*, Reg, Target};
use capsweep_mmu::{Addr, GRANULE_SIZE, PAGE_SIZE};

use self::bulk::Crowd;
use super::abi::{self, Call};
use super::callee;
use super::executable::{DATA, link};
use super::{Hoard, Map, Owner, Pass, Place, Pointer, Rights, Scenario, Step};

const CONTROL: Reg = Reg::S0;
const MARKS: Reg = Reg::S1;
const SCRATCH: Reg = Reg::S8;
/// How many rounds of a step's own loop are left.
const LEFT: Reg = Reg::S9;

/// Offsets in the control block, the first page of data.
mod control {
    pub const RUNNING_THREADS: i32 = 0;
    pub const KQUEUE: i32 = 4;
    pub const PIPE_OUT: i32 = 8;
    pub const PIPE_IN: i32 = 12;
    pub const SEALER: i32 = 16;
    /// The compartment's sealed pair.
    pub const COMPARTMENT: i32 = 32;
    /// The value of the last timer signal.
    pub const TIMER_VALUE: i32 = 512;
    pub const OWNERS: i32 = 64;
    pub const MAPS: i32 = 256;
    pub const FAR: i32 = 528;
    pub const CROWD: i32 = 544;
    /// The painted arena's part of the bitmap.
    pub const SHADOW: i32 = 560;
    pub const REVOKE_INFO: i32 = 576;
    pub const ARENAS: i32 = 592;
    pub const PLOTS: i32 = 640;
    /// The painted arena's own pointer to its latest plot. It has VMEM, so no sweep may revoke it.
    pub const LATEST_PLOT: i32 = MARKS - 16;
    /// Each step starts by storing to a byte of its own here, which is how a timeline follows the run.
    pub const MARKS: i32 = 2048;
}

const GLOBALS: i64 = PAGE_SIZE as i64;
const STACKS: i64 = GLOBALS + Place::GLOBAL_PAGES as i64 * PAGE_SIZE as i64;
const STACK_SIZE: i64 = PAGE_SIZE as i64;
/// The top of each stack holds the scenario's slots, and above them room for system calls' structures.
const SLOTS_SIZE: i32 = Place::STACK_SLOTS as i32 * GRANULE_SIZE as i32;
const FRAME_SIZE: i32 = SLOTS_SIZE + 256;

/// A compiled scenario.
pub(crate) struct Program {
    pub executable: Vec<u8>,
    pub marks: Marks,
}

impl Program {
    /// The exit status if a system call that the scenario relies on fails, or a child does.
    const BROKEN: i64 = 99;

    /// The scenario must have at most [`Scenario::MOST_STEPS`] steps.
    pub(crate) fn compile(scenario: &Scenario, target: Target) -> Self {
        let mut code = Assembler::new();
        let (broken, exit) = (code.label(), code.label());
        let mut compiler = Compiler {
            target,
            code,
            broken,
            exit,
            steps: Vec::new(),
            stacks: 0,
            image: None,
            is_first_thread: true,
            is_repeated: false,
        };
        compiler.start(&scenario.outline());
        compiler.steps(&scenario.steps);
        compiler.finish();
        if let Some((_, label)) = compiler.image {
            compiler.code.place(label);
        }
        let mut code = compiler.code.finish(target).expect("a scenario's jumps are in range");
        code.extend(compiler.image.into_iter().flat_map(|(image, _)| image));
        Self {
            executable: link(&code, (STACKS + compiler.stacks * STACK_SIZE) as u64, target),
            marks: Marks(compiler.steps),
        }
    }
}

/// The steps, in the order of their marks.
pub(crate) struct Marks(Vec<Step>);

impl Marks {
    /// The step that starts by storing to `addr`.
    pub(crate) fn step_at(&self, addr: Addr) -> Option<&Step> {
        self.0.get(usize::try_from(addr - Addr(DATA + control::MARKS as u64)).ok()?)
    }
}

/// An argument of a call, or a field of a structure.
#[derive(Clone, Copy)]
enum Value {
    Int(i64),
    Cap(Reg),
    /// The address this far from a register's.
    At(Reg, i32),
    /// A 32-bit word of the control block.
    Word(i32),
    /// The length of a register's bounds.
    Length(Reg),
}
use Value::{At, Cap, Int, Length, Word};

struct Compiler {
    target: Target,
    code: Assembler,
    broken: Label,
    exit: Label,
    steps: Vec<Step>,
    stacks: i64,
    /// The compartment's image, if one is needed, and where it will be.
    image: Option<(Vec<u8>, Label)>,
    is_first_thread: bool,
    /// Whether the step that is being compiled may run more than once.
    is_repeated: bool,
}

impl Pointer {
    fn register(self) -> Reg {
        Reg::new(Reg::S2.index() as u32 + u32::from(self.index()))
    }
}

impl Owner {
    fn slot(self) -> i32 {
        control::OWNERS + 16 * i32::from(self.index())
    }
}

impl Map {
    fn slot(self) -> i32 {
        control::MAPS + 16 * i32::from(self.index())
    }
}

/// Steps.
impl Compiler {
    fn steps(&mut self, steps: &[Step]) {
        for step in steps {
            self.code.store(Sb, Reg::ZERO, MARKS, self.steps.len() as i32);
            self.steps.push(step.without_body());
            self.step(step);
        }
    }

    fn step(&mut self, step: &Step) {
        match *step {
            Step::Allocate(pointer, owner, size) => {
                self.call(Call::Malloc, &[Int(size.into())]);
                self.adopt(pointer, owner);
            }
            Step::AllocateAligned(pointer, owner, size, power) => {
                self.call(Call::AlignedAlloc, &[Int(1 << (power % 64)), Int(size.into())]);
                self.adopt(pointer, owner);
            }
            Step::Reallocate(pointer, owner, size) => {
                self.swap(owner.slot(), Reg::ZERO);
                self.call(Call::Realloc, &[Cap(Reg::A0), Int(size.into())]);
                self.adopt(pointer, owner);
            }
            Step::Free(owner) => {
                self.swap(owner.slot(), Reg::ZERO);
                self.call(Call::Free, &[]);
            }
            Step::Churn(count, size) => self.churn(count, size),
            Step::AllocateCrowd(count, size) => self.allocate_crowd(count, size),
            Step::FreeCrowd(first, count, stride) => self.release_crowd(Crowd::Blocks, first, count, stride),
            Step::MapCrowd(count) => self.map_crowd(count),
            Step::UnmapCrowd(first, count, stride) => self.release_crowd(Crowd::Pages, first, count, stride),
            Step::HandOut(pointer, arena, plot) => self.hand_out(pointer.register(), arena, plot),
            Step::TakeBack(arena, plot) => self.take_back(arena, plot),
            Step::Borrow(pointer, owner) => _ = self.code.i(Lc, pointer.register(), CONTROL, owner.slot()),
            Step::Copy(to, from) => self.put(to.register(), Cap(from.register())),
            Step::Forget(pointer) => self.put(pointer.register(), Int(0)),
            Step::Offset(pointer, bytes) => self.derive(CIncOffset, pointer.register(), bytes.into()),
            Step::Narrow(pointer, bytes) => self.derive(CSetBounds, pointer.register(), bytes.into()),
            Step::Slice(pointer, part) => self.slice(pointer.register(), part),
            Step::Restrict(pointer, mask) => self.restrict(pointer.register(), Perms::from_bits_truncate(mask.into())),
            // Without object types, a sentry is the only sealed capability and nothing unseals it.
            Step::Seal(pointer) if !self.target.has_object_types() => {
                self.code.r(CSealEntry, pointer.register(), pointer.register(), Reg::ZERO);
            }
            Step::Unseal(_) if !self.target.has_object_types() => {}
            Step::Seal(pointer) | Step::Unseal(pointer) => {
                let opcode = if matches!(step, Step::Seal(_)) { CSeal } else { CUnseal };
                self.code.i(Lc, Reg::T1, CONTROL, control::SEALER);
                self.code.r(opcode, pointer.register(), pointer.register(), Reg::T1);
            }
            Step::SealEntry(pointer) => _ = self.code.r(CSealEntry, pointer.register(), pointer.register(), Reg::ZERO),
            Step::Store(place, pointer) => _ = self.locate(place).store(Sc, pointer.register(), Reg::T1, 0),
            Step::Spread(place, pointer, count, stride) => self.spread(place, pointer.register(), count, stride),
            Step::Load(pointer, place) => _ = self.locate(place).i(Lc, pointer.register(), Reg::T1, 0),
            Step::Swap(p, place) => _ = self.locate(place).r(AmoswapC, p.register(), Reg::T1, p.register()),
            Step::Scribble(place, byte) => _ = self.locate(place).store(Sb, Reg::ZERO, Reg::T1, (byte % 16).into()),
            Step::Use(pointer) => _ = self.code.i(Lb, Reg::T1, pointer.register(), 0),
            Step::TryFree(pointer) => self.try_free(pointer.register()),
            Step::Map(map) => self.remap(map, 1),
            Step::MapPages(map, pages) => self.remap(map, pages.max(1)),
            Step::Unmap(map) => {
                self.swap(map.slot(), Reg::ZERO);
                self.call(Call::Munmap, &[Cap(Reg::A0), Length(Reg::A0)]);
            }
            Step::Protect(map, rights) => {
                let protection = match rights {
                    Rights::None => 0,
                    Rights::Read => abi::READ,
                    Rights::ReadWrite => abi::READ_WRITE,
                };
                self.code.i(Lc, Reg::A0, CONTROL, map.slot());
                self.call(Call::Mprotect, &[Cap(Reg::A0), Length(Reg::A0), Int(protection)]);
            }
            Step::BorrowMap(pointer, map) => {
                self.code.i(Lc, pointer.register(), CONTROL, map.slot());
                self.drop_vmem(pointer.register());
            }
            Step::Keep(hoard, pointer) => self.keep(hoard, Cap(pointer.register())),
            Step::Fetch(pointer, hoard) => self.fetch(hoard, pointer.register()),
            Step::Sleep(nanoseconds) => {
                let timespec = self.structure(16, &[(8, Int(nanoseconds.into()))]);
                self.call(Call::Nanosleep, &[timespec, Int(0)]);
            }
            Step::Receive(_) if self.is_first_thread => {}
            Step::Receive(pointer) => {
                self.call(Call::Read, &[Word(control::PIPE_OUT), Cap(pointer.register()), Int(1)])
            }
            Step::Send => self.call(Call::Write, &[Word(control::PIPE_IN), Cap(SCRATCH), Int(1)]),
            Step::Flush => self.call(Call::Flush, &[]),
            Step::Revoke(pass) => {
                let flags = match pass {
                    Pass::Open => 0,
                    Pass::Async => abi::REVOKE_ASYNC,
                    Pass::Last => abi::REVOKE_LAST_PASS,
                };
                self.call(Call::CheriRevoke, &[Int(abi::REVOKE_IGNORE_START | flags), Int(0), Int(0)]);
            }
            Step::Enter(to, callee, pointer) => {
                self.code.i(Lc, Reg::A0, CONTROL, control::COMPARTMENT).i(
                    Lc,
                    Reg::A1,
                    CONTROL,
                    control::COMPARTMENT + 16,
                );
                let pair = [Cap(Reg::A0), Cap(Reg::A1)];
                let arguments = [Int(callee as i64), Cap(pointer.register())];
                self.call(Call::CompartmentEnter, &[pair, arguments, pair].concat());
                self.null_if_failed();
                self.put(to.register(), Cap(Reg::A0));
            }
            Step::Spawn(ref body) => self.spawn(body),
            Step::Fork(ref body) => self.fork(body),
            Step::Repeat(count, ref body) => self.repeat(count, body),
        }
    }

    /// Takes the result of an allocation, and frees the owner's previous object.
    fn adopt(&mut self, pointer: Pointer, owner: Owner) {
        self.null_if_failed();
        self.put(pointer.register(), Cap(Reg::A0));
        self.swap(owner.slot(), Reg::A0);
        self.call(Call::Free, &[]);
    }

    fn remap(&mut self, map: Map, pages: u16) {
        self.map(i64::from(pages) * PAGE_SIZE as i64);
        self.swap(map.slot(), Reg::A0);
        self.call(Call::Munmap, &[Cap(Reg::A0), Length(Reg::A0)]);
    }

    fn slice(&mut self, pointer: Reg, part: u8) {
        let is_short = self.code.label();
        self.offset_of_part(pointer, part);
        self.put(Reg::T3, Length(pointer));
        self.code.r(Sub, Reg::T3, Reg::T3, Reg::T2);
        self.code.r(CGetBase, Reg::T1, pointer, Reg::ZERO).r(Add, Reg::T1, Reg::T1, Reg::T2);
        self.code.r(CSetAddr, pointer, pointer, Reg::T1);
        self.code.li(Reg::T2, GRANULE_SIZE as i64).branch(Bltu, Reg::T3, Reg::T2, is_short);
        self.code.li(Reg::T3, GRANULE_SIZE as i64).place(is_short).r(CSetBounds, pointer, pointer, Reg::T3);
    }

    fn keep(&mut self, hoard: Hoard, pointer: Value) {
        let (kqueue, to_kqueue) = (Word(control::KQUEUE), Int(abi::SIGEV_KEVENT));
        match hoard {
            Hoard::SignalStack => {
                let stack = self.structure(32, &[(0, pointer), (16, Int(abi::SIGNAL_STACK_SIZE))]);
                self.call(Call::Sigaltstack, &[stack, Int(0)]);
            }
            Hoard::Kevent => {
                let change = self.structure(80, &[(16, Int(abi::ADD_AND_TRIGGER_USER_EVENT)), (32, pointer)]);
                self.call(Call::Kevent, &[kqueue, change, Int(1), Int(0), Int(0), Int(0)]);
            }
            Hoard::Timer => {
                // A `sigevent`, the timer's number, and an `itimerspec`.
                let event = self.structure(144, &[(0, Int(abi::SIGEV_TIMER_SIGNAL)), (16, pointer), (136, Int(100))]);
                self.call(Call::TimerCreate, &[Int(0), event, At(SCRATCH, 96)]);
                self.code.i(Lw, Reg::A0, SCRATCH, 96);
                self.call(Call::TimerSettime, &[Cap(Reg::A0), Int(0), At(SCRATCH, 112), Int(0)]);
            }
            Hoard::Aio => {
                let buffer = [(0, Word(control::PIPE_OUT)), (16, pointer), (32, Int(1))];
                let event = [(112, to_kqueue), (116, kqueue), (128, pointer)];
                let request = self.structure(208, &[buffer, event].concat());
                self.call(Call::AioRead, &[request]);
            }
        }
    }

    fn fetch(&mut self, hoard: Hoard, pointer: Reg) {
        if hoard == Hoard::Timer {
            self.code.i(Lc, pointer, CONTROL, control::TIMER_VALUE);
            return;
        }
        // The OS's answer, and after it a timeout of zero.
        let answer = self.structure(96, &[]);
        if hoard == Hoard::SignalStack {
            self.call(Call::Sigaltstack, &[Int(0), answer]);
            self.code.i(Lc, pointer, SCRATCH, 0);
        } else {
            self.call(Call::Kevent, &[Word(control::KQUEUE), Int(0), Int(0), answer, Int(1), At(SCRATCH, 80)]);
            self.code.i(Lc, pointer, SCRATCH, 32);
        }
    }

    fn spawn(&mut self, body: &[Step]) {
        let (entry, after) = (self.code.label(), self.code.label());
        self.count_thread(1);
        if self.is_repeated {
            self.map(STACK_SIZE);
            self.put(Reg::A1, Cap(Reg::A0));
        } else {
            self.code.li(Reg::T1, STACKS + self.stacks * STACK_SIZE).r(CIncOffset, Reg::A1, CONTROL, Reg::T1);
            self.stacks += 1;
        }
        self.code.code_pointer(Reg::A0, entry);
        let fields = [(0, Cap(Reg::A0)), (32, Cap(Reg::A1)), (48, Int(STACK_SIZE)), (64, Cap(Reg::A1))];
        let parameters = self.structure(abi::THR_PARAM_SIZE, &fields);
        self.require(Call::ThrNew, &[parameters, Int(abi::THR_PARAM_SIZE.into())]);
        self.code.jal(Reg::ZERO, after).place(entry);
        self.open_frame();
        self.body(body);
        self.count_thread(-1);
        self.call(Call::Umtx, &[Cap(CONTROL), Int(abi::UMTX_WAKE), Int(1), Int(0), Int(0)]);
        self.call(Call::ThrExit, &[Int(0)]);
        self.code.place(after);
    }

    fn fork(&mut self, body: &[Step]) {
        let (child, after) = (self.code.label(), self.code.label());
        self.require(Call::Fork, &[]);
        self.code.branch(Beq, Reg::A0, Reg::ZERO, child).jal(Reg::ZERO, after).place(child);
        self.code.store(Sw, Reg::ZERO, CONTROL, control::RUNNING_THREADS);
        // Only the first process keeps the pipe open, so every reader is released when it ends.
        self.call(Call::Close, &[Word(control::PIPE_IN)]);
        self.body(body);
        self.code.jal(Reg::ZERO, self.exit).place(after);
    }

    /// An abort cannot be caught, so a child takes the risk, and its status is ignored.
    fn try_free(&mut self, pointer: Reg) {
        let (parent, after) = (self.code.label(), self.code.label());
        self.call(Call::Fork, &[]);
        self.code.branch(Bne, Reg::T0, Reg::ZERO, after).branch(Bne, Reg::A0, Reg::ZERO, parent);
        self.call(Call::Free, &[Cap(pointer)]);
        self.call(Call::Exit, &[Int(0)]);
        self.code.place(parent);
        self.call(Call::Wait, &[Cap(Reg::A0), Cap(SCRATCH), Int(0), Int(0)]);
        self.code.place(after);
    }

    fn body(&mut self, steps: &[Step]) {
        let was_first = std::mem::replace(&mut self.is_first_thread, false);
        self.steps(steps);
        self.is_first_thread = was_first;
    }
}

/// What runs before and after the steps.
impl Compiler {
    fn start(&mut self, outline: &[(usize, &Step)]) {
        let uses = |test: fn(&Step) -> bool| outline.iter().any(|(_, step)| test(step));
        let found = self.code.label();

        // AT_PHDR covers the whole image, and is writable.
        let search = self.code.li(Reg::T2, abi::AT_PHDR).here();
        self.code.i(Ld, Reg::T1, Reg::A0, 0).branch(Beq, Reg::T1, Reg::T2, found);
        self.code.i(CIncOffsetImm, Reg::A0, Reg::A0, 32).jal(Reg::ZERO, search).place(found);
        self.code.i(Lc, CONTROL, Reg::A0, 16);
        self.derive(CSetAddr, CONTROL, DATA as i64);
        self.put(MARKS, Cap(CONTROL));
        self.derive(CIncOffset, MARKS, control::MARKS.into());
        self.open_frame();

        self.handle(&abi::FAULT_SIGNALS, |skip_instruction| {
            skip_instruction.i(Lc, Reg::T1, Reg::A2, abi::UCONTEXT_PCC).i(CIncOffsetImm, Reg::T1, Reg::T1, 4);
            skip_instruction.store(Sc, Reg::T1, Reg::A2, abi::UCONTEXT_PCC);
        });
        if uses(|step| matches!(step, Step::Keep(Hoard::Timer, _))) {
            self.handle(&[abi::TIMER_SIGNAL], |save_value| {
                save_value.i(Lc, Reg::T1, Reg::A1, abi::SIGINFO_VALUE);
                save_value.store(Sc, Reg::T1, CONTROL, control::TIMER_VALUE);
            });
        }
        self.require(Call::Pipe, &[At(CONTROL, control::PIPE_OUT), Int(0)]);
        if uses(|step| matches!(step, Step::Keep(..) | Step::Fetch(..))) {
            self.require(Call::Kqueue, &[]);
            self.code.store(Sw, Reg::A0, CONTROL, control::KQUEUE);
        }
        if uses(|step| matches!(step, Step::Seal(_))) {
            self.obtain_sealer();
        }
        if uses(|step| matches!(step, Step::Enter(..))) {
            self.create_compartment();
        }
        self.map_bulk_memory(outline);
        self.create_arenas(outline);
    }

    /// The image follows the scenario's code.
    fn create_compartment(&mut self) {
        let (image, label) = (callee::image(self.target), self.code.label());
        self.code.code_pointer(Reg::A1, label);
        let (size, quota, flags) = (Int(image.len() as i64), Int(1 << 20), Int(abi::COMPARTMENT_SYSCALLS));
        self.require(Call::CompartmentCreate, &[At(CONTROL, control::COMPARTMENT), Cap(Reg::A1), size, quota, flags]);
        self.image = Some((image, label));
    }

    fn handle(&mut self, signals: &[i64], body: impl FnOnce(&mut Assembler)) {
        let after = self.code.label();
        let handler = self.code.jal(Reg::ZERO, after).here();
        body(&mut self.code);
        self.code.i(Jalr, Reg::ZERO, Reg::RA, 0).place(after).code_pointer(Reg::A1, handler);
        let action = self.structure(48, &[(0, Cap(Reg::A1)), (16, Int(abi::SA_SIGINFO | abi::SA_RESTART))]);
        for &signal in signals {
            self.require(Call::Sigaction, &[Int(signal), action, Int(0)]);
        }
    }

    fn obtain_sealer(&mut self) {
        let (words, _) = abi::SEALCAP_NAME.as_chunks();
        let name = (0..).step_by(8).zip(words).map(|(at, word)| (at, Int(i64::from_le_bytes(*word))));
        let name = self.structure(48, &name.chain([(32, Int(16))]).collect::<Vec<_>>());
        let (length, sealer) = (Int(abi::SEALCAP_NAME_LENGTH), At(CONTROL, control::SEALER));
        self.require(Call::SysctlByName, &[name, length, sealer, At(SCRATCH, 32), Int(0), Int(0)]);
        self.code.i(Lc, Reg::T1, CONTROL, control::SEALER).i(CIncOffsetImm, Reg::T1, Reg::T1, 42);
        self.code.store(Sc, Reg::T1, CONTROL, control::SEALER);
    }

    /// Every process waits for its threads, drains quarantine so that the checker sees it released, and waits for its
    /// children.
    fn finish(&mut self) {
        let (joined, reaped) = (self.code.label(), self.code.label());
        self.call(Call::Close, &[Word(control::PIPE_IN)]);
        self.code.place(self.exit);
        self.put(Reg::A2, Word(control::RUNNING_THREADS));
        self.code.branch(Beq, Reg::A2, Reg::ZERO, joined);
        self.call(Call::Umtx, &[Cap(CONTROL), Int(abi::UMTX_WAIT), Cap(Reg::A2), Int(0), Int(0)]);
        self.code.jal(Reg::ZERO, self.exit).place(joined);
        self.call(Call::Flush, &[]);

        let reap = self.code.here();
        self.call(Call::Wait, &[Int(-1), Cap(SCRATCH), Int(0), Int(0)]);
        self.code.branch(Bne, Reg::T0, Reg::ZERO, reaped);
        self.code.i(Lw, Reg::T1, SCRATCH, 0).branch(Beq, Reg::T1, Reg::ZERO, reap).place(self.broken);
        self.call(Call::Exit, &[Int(Program::BROKEN)]);
        self.code.place(reaped);
        self.call(Call::Exit, &[Int(0)]);
    }

    fn open_frame(&mut self) {
        self.put(Reg::SP, At(Reg::SP, -FRAME_SIZE));
        self.put(SCRATCH, At(Reg::SP, SLOTS_SIZE));
    }

    fn count_thread(&mut self, change: i64) {
        self.code.li(Reg::T1, change).r(AmoaddW, Reg::ZERO, CONTROL, Reg::T1);
    }
}

/// Idioms.
impl Compiler {
    fn put(&mut self, register: Reg, value: Value) {
        match value {
            Int(number) => self.code.li(register, number),
            Cap(from) if from == register => return,
            Cap(from) => self.code.r(CMove, register, from, Reg::ZERO),
            At(base, offset) => self.code.i(CIncOffsetImm, register, base, offset),
            Word(offset) => self.code.i(Lw, register, CONTROL, offset),
            Length(of) => self.code.r(CGetLen, register, of, Reg::ZERO),
        };
    }

    fn derive(&mut self, opcode: capsweep_emu::isa::Opcode, register: Reg, operand: i64) {
        self.code.li(Reg::T2, operand).r(opcode, register, register, Reg::T2);
    }

    fn restrict(&mut self, register: Reg, kept: Perms) {
        self.keep_perms(register, kept.as_register(self.target));
    }

    fn drop_vmem(&mut self, register: Reg) {
        self.keep_perms(register, !Perms::VMEM.as_register(self.target));
    }

    fn keep_perms(&mut self, register: Reg, mask: u64) {
        match CAndPerm.mnemonic(self.target) {
            Some(_) => self.derive(CAndPerm, register, mask.cast_signed()),
            None => self.derive(CClearPerm, register, !mask.cast_signed()),
        }
    }

    /// Exchanges `value` with a slot of the control block. The old contents arrive in `ca0`.
    fn swap(&mut self, slot: i32, value: Reg) {
        self.code.i(CIncOffsetImm, Reg::T1, CONTROL, slot).r(AmoswapC, Reg::A0, Reg::T1, value);
    }

    /// Points `ct1` at `place`.
    fn locate(&mut self, place: Place) -> &mut Assembler {
        let (base, start, granule) = match place {
            Place::Global(page, granule) => {
                (CONTROL, GLOBALS + i64::from(page % Place::GLOBAL_PAGES) * PAGE_SIZE as i64, granule)
            }
            Place::Stack(slot) => (Reg::SP, 0, slot % Place::STACK_SLOTS),
            Place::Through(pointer, granule) => (pointer.register(), 0, granule),
            Place::Mapped(map, granule) => {
                self.code.i(Lc, Reg::T1, CONTROL, map.slot());
                (Reg::T1, 0, granule)
            }
            Place::Inside(owner, part) => {
                self.code.i(Lc, Reg::T1, CONTROL, owner.slot());
                return self.offset_of_part(Reg::T1, part).r(CIncOffset, Reg::T1, Reg::T1, Reg::T2);
            }
            Place::Far(page, granule) => {
                self.code.i(Lc, Reg::T1, CONTROL, control::FAR);
                (Reg::T1, i64::from(page % Place::FAR_PAGES) * PAGE_SIZE as i64, granule)
            }
            Place::Crowd(member) => {
                self.code.i(Lc, Reg::T1, CONTROL, control::CROWD);
                (Reg::T1, bulk::CROWD_COPIES + bulk::member_offset(member), 0)
            }
        };
        self.code.li(Reg::T2, start + i64::from(granule) * GRANULE_SIZE as i64).r(CIncOffset, Reg::T1, base, Reg::T2)
    }

    /// Sets `t2` to the offset of the granule that is `part` 255ths of the way through the bounds of `pointer`.
    fn offset_of_part(&mut self, pointer: Reg, part: u8) -> &mut Assembler {
        self.put(Reg::T2, Length(pointer));
        self.code.i(Addi, Reg::T2, Reg::T2, -1);
        self.code.li(Reg::T3, part.into()).r(Mul, Reg::T2, Reg::T2, Reg::T3);
        self.code.li(Reg::T3, u8::MAX.into()).r(Divu, Reg::T2, Reg::T2, Reg::T3);
        self.code.i(Andi, Reg::T2, Reg::T2, -(GRANULE_SIZE as i32))
    }

    /// The mapping arrives in `ca0`.
    fn map(&mut self, bytes: i64) {
        self.require(Call::Mmap, &[Int(0), Int(bytes), Int(abi::READ_WRITE), Int(abi::MAP_ANON), Int(-1), Int(0)]);
    }

    /// Builds a structure in the scratch space, zero but for `fields`, which are in ascending order.
    fn structure(&mut self, size: i32, fields: &[(i32, Value)]) -> Value {
        for offset in (0..size).step_by(16) {
            self.code.store(Sc, Reg::ZERO, SCRATCH, offset);
        }
        for &(offset, value) in fields {
            let store = match value {
                Int(_) | Length(_) => Sd,
                Word(_) => Sw,
                Cap(_) | At(..) => Sc,
            };
            self.put(Reg::T1, value);
            self.code.store(store, Reg::T1, SCRATCH, offset);
        }
        Cap(SCRATCH)
    }

    fn call(&mut self, call: Call, arguments: &[Value]) {
        for (number, &value) in (Reg::A0.index() as u32..).zip(arguments) {
            self.put(Reg::new(number), value);
        }
        self.code.li(Reg::T0, call as i64).ecall();
    }

    /// Makes a call that must succeed.
    fn require(&mut self, call: Call, arguments: &[Value]) {
        self.call(call, arguments);
        let fine = self.code.label();
        self.code.branch(Beq, Reg::T0, Reg::ZERO, fine).jal(Reg::ZERO, self.broken).place(fine);
    }

    fn null_if_failed(&mut self) {
        let fine = self.code.label();
        self.code.branch(Beq, Reg::T0, Reg::ZERO, fine).li(Reg::A0, 0).place(fine);
    }
}
