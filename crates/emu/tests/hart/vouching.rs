//! Guards that vouch: how seldom they are asked, and that a `free` on another hart still stops the very next access.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

use capsweep_cap::{Capability, Format, Perms, Target};
use capsweep_emu::isa::{Instruction, Opcode, Reg};
use capsweep_emu::{Exit, Hart, Trap};
use capsweep_mmu::{Addr, AddressSpace, Attempt, FaultKind, Guard, Hooks, PAGE_SIZE, Page, Port};

use crate::rig::{self, DATA, DATA_SIZE, bounded};

/// Treats each page of data as a heap block.
pub struct PageBlocks {
    hooks: Hooks,
    can_vouch: bool,
    is_freed: [AtomicBool; (DATA_SIZE / PAGE_SIZE) as usize],
    questions: AtomicU64,
}

impl PageBlocks {
    pub fn guard(space: &AddressSpace, hooks: Hooks, can_vouch: bool) -> Arc<Self> {
        let guard = Arc::new(Self { hooks, can_vouch, is_freed: Default::default(), questions: 0.into() });
        space.add_guard(guard.clone());
        guard
    }

    fn block(&self, address: u64) -> Option<&AtomicBool> {
        self.is_freed.get((address.checked_sub(DATA)? / PAGE_SIZE) as usize)
    }

    fn is_live(&self, capability: Capability) -> bool {
        self.questions.fetch_add(1, SeqCst);
        !self.block(capability.base()).is_some_and(|is_freed| is_freed.load(SeqCst))
    }

    /// Frees the block, or allocates it again if it is freed.
    pub fn toggle(&self, page: Page, port: &mut Port) {
        if !self.block(page.start().0).unwrap().fetch_not(SeqCst) {
            port.withdraw_vouching(page.range());
        }
    }
}

impl Guard for PageBlocks {
    fn hooks(&self) -> Hooks {
        self.hooks
    }

    fn permits(&self, attempt: &Attempt, _: &mut Port) -> bool {
        self.is_live(attempt.authority)
    }

    fn keeps_tag(&self, loaded: Capability, _: &mut Port) -> bool {
        self.is_live(loaded)
    }

    fn can_vouch(&self) -> bool {
        self.can_vouch
    }

    fn vouches_for(&self, capability: Capability, _: &mut Port) -> bool {
        let end_of_page = u128::from(capability.base() | (PAGE_SIZE - 1));
        self.is_live(capability) && capability.top() <= end_of_page
    }
}

const OBJECT: Addr = Addr(DATA + PAGE_SIZE);
/// The reader only loads data from this page, so writing to it need not wait for its section to end.
const FLAG: Addr = Addr(DATA + 2 * PAGE_SIZE);

/// A hart that reads the flag and then the object, until the flag is set. A filter sees the object's pointer only as
/// it is loaded, so `reloads` has each round do that.
fn reader(hooks: Hooks, can_vouch: bool, reloads: bool) -> (Hart, Arc<PageBlocks>) {
    let fetch = if reloads { Instruction::i(Opcode::Lc, Reg::A1, Reg::A0, 0) } else { Instruction::new(Opcode::Addi) };
    let code = [
        Instruction::i(Opcode::Lw, Reg::T0, Reg::A2, 0),
        fetch,
        Instruction::i(Opcode::Lw, Reg::T1, Reg::A1, 0),
        Instruction { rs1: Reg::T0, imm: -12, ..Instruction::new(Opcode::Beq) },
        Instruction::new(Opcode::Ecall),
    ];
    let space = rig::space_with(&code.map(|one| one.encode(Target::IsaV9).unwrap().to_le_bytes()).concat(), None);
    let object = bounded(OBJECT.0, 64, Perms::USER);
    space.write_cap(Addr(DATA), object).unwrap();
    space.write(OBJECT, &[1]).unwrap();
    space.write(FLAG, &[0]).unwrap();
    let guard = PageBlocks::guard(&space, hooks, can_vouch);
    let mut hart = rig::hart_in(&space, Format::IsaV9);
    hart.set_reg(Reg::A0, bounded(DATA, 64, Perms::USER));
    hart.set_reg(Reg::A1, object);
    hart.set_reg(Reg::A2, bounded(FLAG.0, 4, Perms::USER));
    (hart, guard)
}

#[test]
fn only_a_guard_that_vouches_is_spared_questions() {
    const ROUNDS: u64 = 1000;
    for hooks in [Hooks::ACCESSES, Hooks::LOADS] {
        let [silent, vouching] = [false, true].map(|can_vouch| {
            let (mut hart, guard) = reader(hooks, can_vouch, true);
            assert_eq!(rig::run(&mut hart, Hart::run, 4 * ROUNDS).exit, Exit::BudgetSpent);
            guard.questions.load(SeqCst)
        });
        assert!(silent >= ROUNDS && vouching < 10, "{hooks:?}: {silent} and {vouching} questions");
    }
}

#[test]
fn a_free_on_another_thread_stops_the_next_access() {
    for (hooks, reloads) in [(Hooks::ACCESSES, false), (Hooks::ACCESSES, true), (Hooks::LOADS, true)].repeat(5) {
        let (mut hart, guard) = reader(hooks, true, reloads);
        let space = hart.mmu().space().clone();
        space.memory().share();
        let exit = std::thread::scope(|scope| {
            let reader = scope.spawn(|| hart.run(u64::MAX).exit);
            while guard.questions.load(SeqCst) == 0 {
                std::thread::yield_now();
            }
            // Long enough for it to be in the middle of a chain, most times.
            std::thread::sleep(std::time::Duration::from_millis(2));
            guard.toggle(OBJECT.page(), &mut Port::new(space.clone()));
            space.write(FLAG, &[1]).unwrap();
            reader.join().unwrap()
        });
        match exit {
            Exit::Trap(Trap::Memory(fault)) => assert_eq!((fault.kind, fault.addr), (FaultKind::Refused, OBJECT)),
            other => assert!(matches!(other, Exit::Trap(_)) && !hart.reg(Reg::A1).is_tagged(), "{hooks:?}: {other:?}"),
        }
    }
}
