//! The steps that loop.

use capsweep_emu::isa::{Opcode::*, Reg};
use capsweep_mmu::{GRANULE_SIZE, PAGE_SIZE};

use super::Value::{Cap, Int, Length};
use super::{CONTROL, Call, Compiler, LEFT, control};
use crate::scenario::{GRANULES_IN_PAGE, Place, Step};

/// The rounds that are left of each enclosing `Repeat`, with the innermost's in the low bits.
const ROUNDS: Reg = Reg::S10;
const ROUND_BITS: i32 = u16::BITS as i32;
/// Points at a member's owner.
const MEMBER: Reg = Reg::S11;
const GRANULE: i64 = GRANULE_SIZE as i64;
const TABLE_SIZE: i64 = Place::CROWD_MEMBERS as i64 * GRANULE;
/// One mapping holds a table of owners for each crowd, and from here a copy of each pointer, which outlives its member.
pub(super) const CROWD_COPIES: i64 = 2 * TABLE_SIZE;

#[derive(Clone, Copy)]
pub(super) enum Crowd {
    Blocks,
    Pages,
}

impl Crowd {
    fn owners(self) -> i64 {
        self as i64 * TABLE_SIZE
    }
}

fn is_about_crowd(step: &Step) -> bool {
    matches!(step, Step::AllocateCrowd(..) | Step::FreeCrowd(..) | Step::MapCrowd(_) | Step::UnmapCrowd(..))
}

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
        if outline.iter().any(|(_, step)| is_about_crowd(step)) {
            self.map(CROWD_COPIES + TABLE_SIZE);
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
        self.fill_crowd(Crowd::Blocks, count, |this| {
            this.call(Call::Malloc, &[Int(size.into())]);
            this.null_if_failed();
            this.put(Reg::A1, Cap(Reg::A0));
        });
    }

    pub(super) fn map_crowd(&mut self, count: u16) {
        self.fill_crowd(Crowd::Pages, count, |this| {
            this.map(PAGE_SIZE as i64);
            this.put(Reg::A1, Cap(Reg::A0));
            this.drop_vmem(Reg::A1);
        });
    }

    /// `create` leaves a new member's pointer in `ca0`, and its copy in `ca1`.
    fn fill_crowd(&mut self, crowd: Crowd, count: u16, create: impl FnOnce(&mut Self)) {
        self.point_at_member(crowd, 0);
        self.times(count.min(Place::CROWD_MEMBERS), |this| {
            create(this);
            this.code.li(Reg::T2, CROWD_COPIES - crowd.owners()).r(CIncOffset, Reg::T1, MEMBER, Reg::T2);
            this.code.store(Sc, Reg::A1, Reg::T1, 0);
            this.replace_member(crowd, Reg::A0, 1);
        });
    }

    pub(super) fn release_crowd(&mut self, crowd: Crowd, first: u16, count: u16, stride: u8) {
        self.point_at_member(crowd, first);
        let room = Place::CROWD_MEMBERS - first % Place::CROWD_MEMBERS;
        self.times(fitting(count, stride.into(), room), |this| this.replace_member(crowd, Reg::ZERO, stride));
    }

    pub(super) fn spread(&mut self, place: Place, pointer: Reg, count: u16, stride: u16) {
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

    fn point_at_member(&mut self, crowd: Crowd, member: u16) {
        self.code.i(Lc, MEMBER, CONTROL, control::CROWD);
        self.derive(CIncOffset, MEMBER, crowd.owners() + member_offset(member));
    }

    /// Releases a member, puts `new` in its place, and moves on by `stride` members.
    fn replace_member(&mut self, crowd: Crowd, new: Reg, stride: u8) {
        self.code.r(AmoswapC, Reg::A0, MEMBER, new);
        match crowd {
            Crowd::Blocks => self.call(Call::Free, &[]),
            Crowd::Pages => self.call(Call::Munmap, &[Cap(Reg::A0), Length(Reg::A0)]),
        }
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
