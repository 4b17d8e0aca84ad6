//! The steps that loop.

use capsweep_emu::isa::{Opcode::*, Reg};
use capsweep_mmu::{GRANULE_SIZE, PAGE_SIZE};

use super::Value::{Cap, Int};
use super::{CONTROL, Call, Compiler, LEFT, control};
use crate::scenario::{Place, Step};

/// The rounds that are left of each enclosing `Repeat`, with the innermost's in the low bits.
const ROUNDS: Reg = Reg::S10;
const ROUND_BITS: i32 = u16::BITS as i32;
/// Points at a member's owner.
const MEMBER: Reg = Reg::S11;
const GRANULE: i64 = GRANULE_SIZE as i64;
/// The crowd's mapping holds its owners, and from here a copy of each pointer, which stays when the member is freed.
pub(super) const CROWD_COPIES: i64 = Place::CROWD_MEMBERS as i64 * GRANULE;

pub(super) fn member_offset(member: u16) -> i64 {
    i64::from(member % Place::CROWD_MEMBERS) * GRANULE
}

/// How many of `count` items, `stride` apart, fit in `room`.
fn fitting(count: u16, stride: u16, room: u16) -> u16 {
    count.min(room.div_ceil(stride.max(1)))
}

impl Compiler {
    pub(super) fn map_bulk_memory(&mut self, outline: &[(usize, &Step)]) {
        if outline.iter().any(|(_, step)| matches!(step.place(), Some(Place::Far(..)))) {
            self.map(i64::from(Place::FAR_PAGES) * PAGE_SIZE as i64);
            self.code.store(Sc, Reg::A0, CONTROL, control::FAR);
        }
        if outline.iter().any(|(_, step)| matches!(step, Step::AllocateCrowd(..) | Step::FreeCrowd(..))) {
            self.map(2 * CROWD_COPIES);
            self.code.store(Sc, Reg::A0, CONTROL, control::CROWD);
        }
    }

    pub(super) fn repeat(&mut self, count: u16, body: &[Step]) {
        let round = self.code.label();
        let done = self.code.label();
        self.code.i(Slli, ROUNDS, ROUNDS, ROUND_BITS).li(Reg::T2, count.into()).r(Or, ROUNDS, ROUNDS, Reg::T2);
        let again = self.code.here();
        self.code.i(Slli, Reg::T2, ROUNDS, u64::BITS as i32 - ROUND_BITS);
        self.code.branch(Bne, Reg::T2, Reg::ZERO, round).jal(Reg::ZERO, done);
        self.code.place(round).i(Addi, ROUNDS, ROUNDS, -1);
        let was_repeated = std::mem::replace(&mut self.is_repeated, true);
        self.steps(body);
        self.is_repeated = was_repeated;
        self.code.jal(Reg::ZERO, again).place(done).i(Srli, ROUNDS, ROUNDS, ROUND_BITS);
    }

    pub(super) fn churn(&mut self, count: u16, size: u32) {
        self.times(count, |this| {
            this.call(Call::Malloc, &[Int(size.into())]);
            this.null_if_failed();
            this.call(Call::Free, &[]);
        });
    }

    pub(super) fn allocate_crowd(&mut self, count: u16, size: u32) {
        self.code.i(Lc, MEMBER, CONTROL, control::CROWD);
        self.times(count.min(Place::CROWD_MEMBERS), |this| {
            this.call(Call::Malloc, &[Int(size.into())]);
            this.null_if_failed();
            this.code.li(Reg::T2, CROWD_COPIES).r(CIncOffset, Reg::T1, MEMBER, Reg::T2).store(Sc, Reg::A0, Reg::T1, 0);
            this.replace_member(Reg::A0, 1);
        });
    }

    pub(super) fn free_crowd(&mut self, first: u16, count: u16, stride: u8) {
        self.code.i(Lc, MEMBER, CONTROL, control::CROWD);
        self.derive(CIncOffset, MEMBER, member_offset(first));
        let room = Place::CROWD_MEMBERS - first % Place::CROWD_MEMBERS;
        self.times(fitting(count, stride.into(), room), |this| this.replace_member(Reg::ZERO, stride));
    }

    pub(super) fn spread(&mut self, place: Place, pointer: Reg, count: u16, stride: u16) {
        const GRANULES_IN_PAGE: u16 = (PAGE_SIZE / GRANULE_SIZE) as u16;
        // Elsewhere a store beyond the end faults, but here it would hit the scenario's own state.
        let count = match place {
            Place::Global(page, granule) => {
                let pages = u16::from(Place::GLOBAL_PAGES - page % Place::GLOBAL_PAGES);
                fitting(count, stride, pages * GRANULES_IN_PAGE - u16::from(granule))
            }
            Place::Stack(slot) => fitting(count, stride, (Place::STACK_SLOTS - slot % Place::STACK_SLOTS).into()),
            _ => count,
        };
        self.locate(place).li(Reg::T2, i64::from(stride) * GRANULE);
        self.times(count, |this| _ = this.code.store(Sc, pointer, Reg::T1, 0).r(CIncOffset, Reg::T1, Reg::T1, Reg::T2));
    }

    /// Frees a member, puts `new` in its place, and moves on by `stride` members.
    fn replace_member(&mut self, new: Reg, stride: u8) {
        self.code.r(AmoswapC, Reg::A0, MEMBER, new);
        self.call(Call::Free, &[Cap(Reg::A0)]);
        self.derive(CIncOffset, MEMBER, i64::from(stride) * GRANULE);
    }

    pub(super) fn times(&mut self, count: u16, body: impl FnOnce(&mut Self)) {
        let done = self.code.label();
        let again = self.code.li(LEFT, count.into()).here();
        self.code.branch(Beq, LEFT, Reg::ZERO, done);
        body(self);
        self.code.i(Addi, LEFT, LEFT, -1).jal(Reg::ZERO, again).place(done);
    }
}
