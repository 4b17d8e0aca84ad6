//! The hart, as an operating system or a debugger sees it.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use capsweep_cap::{Capability, Format};
use capsweep_mmu::{MemoryFault, Mmu, Port};

use crate::cpu::Cpu;
use crate::file::{Rights, Slot};
use crate::follow::{Note, Trail};
use crate::isa::action::Action;
use crate::isa::{Instruction, Reg, Target};
use crate::reference::Machine;
use crate::{CapabilityRegister, Exit, HowLost, Outcome, Shadow, Sites, Trap};

/// A copy of a hart's user-mode registers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Registers {
    /// The general registers. The first is always null.
    pub x: [Capability; 32],
    /// The program counter capability, whose address is the pc.
    pub pcc: Capability,
    /// The default data capability.
    pub ddc: Capability,
    /// The floating-point registers, with singles NaN-boxed.
    pub f: [u64; 32],
    /// The rounding mode and the accrued exceptions.
    pub fcsr: u32,
}

/// One hardware thread.
pub struct Hart {
    cpu: Box<Cpu>,
    breakpoints: BTreeSet<u64>,
}

impl Hart {
    /// A hart in user mode whose registers, PCC and DDC included, are all null.
    pub fn new(mmu: Mmu, format: Format) -> Self {
        Self { cpu: Box::new(Cpu::new(mmu, format)), breakpoints: BTreeSet::new() }
    }

    /// A hart in the same state that reaches memory through `mmu`. It has retired nothing and has no breakpoints.
    pub fn fork(&self, mmu: Mmu) -> Self {
        let mut child = Self::new(mmu, self.cpu.format);
        child.set_registers(&self.registers());
        child.cpu.machine = self.cpu.machine.clone();
        child.cpu.has_cheri = self.cpu.has_cheri;
        child.cpu.tohost = self.cpu.tohost;
        child.cpu.clock = self.cpu.clock.clone();
        child
    }

    /// A hart that would go on exactly as this one does, through the [twin](Mmu::twin) of its MMU. It has no clock.
    pub fn twin(&self, mmu: Mmu) -> Self {
        Self { cpu: Box::new(self.cpu.twin(mmu)), breakpoints: self.breakpoints.clone() }
    }

    /// Whether it has [entered machine mode](Self::enter_machine_mode).
    pub fn is_bare_metal(&self) -> bool {
        self.cpu.machine.is_some()
    }

    /// Resets to bare metal: machine mode and integer mode, with the root capability in DDC and, at the present pc, in
    /// PCC. Traps go to the guest's handler once it has set one. A nonzero store to `tohost` stops the hart.
    pub fn enter_machine_mode(&mut self, tohost: impl Into<Option<u64>>) {
        let root = Capability::root(self.target());
        self.cpu.machine = Some(Machine::at_reset(root));
        self.cpu.has_cheri = true;
        self.cpu.tohost = tohost.into().unwrap_or(u64::MAX);
        self.cpu.code.invalidate();
        self.set_pcc(root.with_address(self.pc()));
        self.set_ddc(root);
    }

    /// Sends a trap that the host could not resolve to a bare-metal guest's handler. False if there is none.
    pub fn deliver(&mut self, trap: Trap) -> bool {
        self.cpu.enter_handler(trap.report(self.target()))
    }

    /// Makes the cycle and time counters read `clock`. Otherwise they count instructions.
    pub fn set_clock(&mut self, clock: impl Fn() -> u64 + Send + Sync + 'static) {
        self.cpu.clock = Some(Arc::new(clock));
    }

    /// Makes it note where tags are lost, and keep to the barriers in `shadow`. A [`fork`](Self::fork) does neither.
    pub fn follow_pointers(&mut self, shadow: Arc<Shadow>, sites: Arc<dyn Sites>) {
        // A twin needs a shadow of its own, and has to keep its translations.
        if self.cpu.trail.replace(Box::new(Trail::new(shadow, sites))).is_none() {
            self.cpu.code.invalidate();
        }
    }

    /// Its shadow, if it [follows pointers](Self::follow_pointers).
    #[inline]
    pub fn shadow(&self) -> Option<&Shadow> {
        self.cpu.trail.as_ref().map(|trail| &*trail.shadow)
    }

    /// How the value in `register` lost its tag, and the number that [`Sites`] gave the place, if that was noted.
    pub fn tag_loss(&self, register: Reg) -> Option<(HowLost, u32)> {
        if let Some(Note::Lost { how, site, .. }) = self.cpu.note(register) { Some((how, site)) } else { None }
    }

    /// Runs exactly `budget` instructions, unless something stops the hart first.
    ///
    /// The whole run is one section of the MMU, which shootdowns wait for, so keep it to some thousands.
    pub fn run(&mut self, budget: u64) -> Outcome {
        self.section(|hart| hart.cpu.run(budget, &hart.breakpoints))
    }

    /// As [`run`](Self::run), on the plain one-step interpreter that the fast one is tested against.
    pub fn run_reference(&mut self, budget: u64) -> Outcome {
        self.section(|hart| {
            (0..budget).find_map(|_| {
                if hart.breakpoints.contains(&hart.pc()) { Some(Exit::Breakpoint) } else { hart.cpu.step() }
            })
        })
    }

    /// Runs one instruction, even at a breakpoint.
    pub fn step(&mut self) -> Outcome {
        self.section(|hart| hart.cpu.step())
    }

    #[inline(always)]
    fn section(&mut self, run: impl FnOnce(&mut Self) -> Option<Exit>) -> Outcome {
        let before = self.cpu.retired;
        self.cpu.mmu.enter();
        let mut exit = run(self).unwrap_or(Exit::BudgetSpent);
        self.cpu.mmu.leave();
        if let Some(fault) = self.cpu.mmu.take_late_fault() {
            exit = self.preempt(exit, fault);
        }
        Outcome { retired: self.cpu.retired - before, exit }
    }

    /// Reports `fault` in the place of `exit`, which comes again if the program goes on.
    #[cold]
    fn preempt(&mut self, exit: Exit, fault: MemoryFault) -> Exit {
        const ECALL_BYTES: u64 = 4;
        if exit == Exit::Ecall {
            self.set_pc(self.pc().wrapping_sub(ECALL_BYTES));
        }
        Exit::Trap(Trap::Memory(fault))
    }

    /// Makes [`run`](Self::run) stop before the instruction at `address`, even if that is its first.
    pub fn add_breakpoint(&mut self, address: u64) {
        if self.breakpoints.insert(address) {
            self.cpu.code.invalidate();
        }
    }

    /// Removes a breakpoint, and says whether there was one.
    pub fn remove_breakpoint(&mut self, address: u64) -> bool {
        self.breakpoints.remove(&address)
    }

    /// The instruction at the pc, or the trap that fetching it would raise.
    pub fn instruction(&mut self) -> Result<Instruction, Trap> {
        self.cpu.mmu.enter();
        let fetched = self.cpu.fetch(self.pc());
        self.cpu.mmu.leave();
        fetched.map(|(instruction, _)| instruction)
    }

    /// The capability that would authorise `instruction` now, and where it is, if it is a load or a store.
    pub fn authority(&self, instruction: Instruction) -> Option<(CapabilityRegister, Capability)> {
        let Action::Memory(_, via) = instruction.opcode.action() else { return None };
        let authority = self.cpu.data_authority(instruction, via);
        Some((authority.register, authority.capability))
    }

    /// How many instructions it has run.
    #[inline]
    pub fn retired(&self) -> u64 {
        self.cpu.retired
    }

    /// Sets the count of the instructions that it has run.
    pub fn set_retired(&mut self, retired: u64) {
        self.cpu.retired = retired;
    }

    /// The target, which is that of its memory.
    pub fn target(&self) -> Target {
        self.cpu.target()
    }

    /// The capability format.
    pub fn format(&self) -> Format {
        self.cpu.format
    }

    /// Its MMU.
    #[inline]
    pub fn mmu(&self) -> &Mmu {
        &self.cpu.mmu
    }

    /// Its MMU, for accesses on its behalf. To move to another address space, [`fork`](Self::fork).
    #[inline]
    pub fn mmu_mut(&mut self) -> &mut Mmu {
        &mut self.cpu.mmu
    }

    /// A general register.
    #[inline]
    pub fn reg(&self, register: Reg) -> Capability {
        self.cpu.cap(register)
    }

    /// Writes a general register.
    #[inline]
    pub fn set_reg(&mut self, register: Reg, value: Capability) {
        self.cpu.set_cap(register, value);
    }

    /// A general register as an integer.
    #[inline]
    pub fn int(&self, register: Reg) -> u64 {
        self.cpu.int(register)
    }

    /// Writes an integer to a general register.
    #[inline]
    pub fn set_int(&mut self, register: Reg, value: u64) {
        self.cpu.set_int(register, value);
    }

    /// The program counter capability.
    #[inline]
    pub fn pcc(&self) -> Capability {
        self.cpu.pcc
    }

    /// Replaces PCC, and with it the pc and the encoding mode. A sentry must be unsealed first.
    #[inline]
    pub fn set_pcc(&mut self, pcc: Capability) {
        self.cpu.pcc = pcc.in_target(self.cpu.target());
    }

    /// The address of the next instruction.
    #[inline]
    pub fn pc(&self) -> u64 {
        self.cpu.pc()
    }

    /// Moves PCC, which loses its tag if the address is not representable.
    #[inline]
    pub fn set_pc(&mut self, pc: u64) {
        self.cpu.pcc = self.cpu.pcc.with_address(pc);
    }

    /// The default data capability.
    pub fn ddc(&self) -> Capability {
        self.cpu.ddc()
    }

    /// Replaces DDC.
    pub fn set_ddc(&mut self, ddc: Capability) {
        self.cpu.set_ddc(ddc);
    }

    /// Makes every capability act as if it lacked `STORE_LOCAL` outside `window`, or with `None` lifts that.
    ///
    /// No target has this. It lets a compartment be handed memory that holds an ordinary program's pointers.
    pub fn confine_local_stores(&mut self, window: Option<Range<u64>>) {
        self.cpu.stores_any_capability =
            if window.is_some() { Rights::UNOBTAINABLE } else { Rights::STORE_ANY_CAPABILITY };
        self.cpu.local_stores = window;
    }

    /// The window that local stores are [confined](Self::confine_local_stores) to.
    pub fn local_stores(&self) -> Option<Range<u64>> {
        self.cpu.local_stores.clone()
    }

    /// The bits of floating-point register `number`, modulo 32. `fa0` is 10.
    #[inline]
    pub fn float(&self, number: usize) -> u64 {
        self.cpu.floats[number % 32]
    }

    /// Writes the bits of a floating-point register. A single needs all ones above it.
    #[inline]
    pub fn set_float(&mut self, number: usize, bits: u64) {
        self.cpu.floats[number % 32] = bits;
    }

    /// The rounding mode and the accrued exceptions.
    pub fn fcsr(&self) -> u32 {
        self.cpu.fcsr.into()
    }

    /// Writes `fcsr`, which has eight bits.
    pub fn set_fcsr(&mut self, value: u32) {
        self.cpu.fcsr = value as u8;
    }

    /// A copy of all user-mode registers.
    pub fn registers(&self) -> Registers {
        let x = std::array::from_fn(|number| self.reg(Reg::new(number as u32)));
        Registers { x, pcc: self.pcc(), ddc: self.ddc(), f: self.cpu.floats, fcsr: self.fcsr() }
    }

    /// Replaces all user-mode registers.
    pub fn set_registers(&mut self, registers: &Registers) {
        Reg::all().zip(registers.x).for_each(|(register, value)| self.set_reg(register, value));
        self.set_pcc(registers.pcc);
        self.set_ddc(registers.ddc);
        self.cpu.floats = registers.f;
        self.set_fcsr(registers.fcsr);
    }

    /// Clears the tag of each capability in a user-mode register that is based in `bases`, unless `keeps` it.
    pub fn filter_registers(&mut self, bases: Range<u64>, mut keeps: impl FnMut(Capability, &mut Port) -> bool) {
        let cpu = &mut *self.cpu;
        for register in Reg::all() {
            if cpu.file.is_based_in(Slot::source(register), &bases) && !keeps(cpu.cap(register), cpu.mmu.port()) {
                cpu.set_cap(register, cpu.cap(register).without_tag());
            }
        }
        if cpu.file.is_based_in(Slot::DDC, &bases) && !keeps(cpu.ddc(), cpu.mmu.port()) {
            cpu.set_ddc(cpu.ddc().without_tag());
        }
        if cpu.pcc.is_tagged() && bases.contains(&cpu.pcc.base()) && !keeps(cpu.pcc, cpu.mmu.port()) {
            cpu.pcc = cpu.pcc.without_tag();
        }
    }

    /// Shows `visit` every tagged capability that the hart holds, special registers included, and keeps its changes.
    pub fn visit_capabilities(&mut self, mut visit: impl FnMut(&mut Capability)) {
        let mut changed = |old: Capability| {
            let mut new = old;
            if old.is_tagged() {
                visit(&mut new);
            }
            (new != old).then_some(new)
        };
        for register in Reg::all() {
            if let Some(new) = changed(self.reg(register)) {
                self.set_reg(register, new);
            }
        }
        if let Some(new) = changed(self.ddc()) {
            self.set_ddc(new);
        }
        let special =
            self.cpu.machine.iter_mut().flat_map(|machine| machine.special.iter_mut().chain(&mut machine.thread_ids));
        for held in special.chain([&mut self.cpu.pcc]) {
            *held = changed(*held).unwrap_or(*held);
        }
    }
}
