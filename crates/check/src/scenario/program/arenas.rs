//! The scenario's own allocators. They never lend their arenas' pointers, and are correct under any schedule.

use capsweep_emu::isa::{Label, Opcode::*, Reg};
use capsweep_mmu::{Addr, GRANULE_SIZE, PAGE_SIZE};
use capsweep_revoke::{GranuleTable, layout};

use super::Value::{At, Cap, Int};
use super::{CONTROL, Call, Compiler, abi, control};
use crate::scenario::{Arena, Plot, Step};

const BYTES_PER_BITMAP_BYTE: i64 = 8 * GRANULE_SIZE as i64;
const BYTES_PER_BITMAP_PAGE: i64 = BYTES_PER_BITMAP_BYTE * PAGE_SIZE as i64;
/// A mapped arena's plots start this far before a new page of the bitmap.
const LEAD: i64 = 8192;
/// The offset and size of each plot.
const PLOTS: [(i64, i64); Plot::COUNT as usize] = [
    (0, 16),
    (16, 48),
    (1008, 32),          // Across two words of the bitmap.
    (2048, 1024),        // Exactly one word.
    (4080, 32),          // Across two pages.
    (LEAD - 1040, 2096), // Across two pages of the bitmap.
    (12288, 4096),       // Exactly one page.
    (16384, 72 << 10),
];
const NESTED_SIZE: i64 = 96 << 10;

/// What the slot of a painted plot holds. It starts at zero.
mod state {
    /// A thread is working on the plot, and others skip it.
    pub const BUSY: i64 = 1;
    pub const LIVE: i64 = 2;
    /// With the epoch in which it was painted added.
    pub const PAINTED: i64 = 3;
}
const STATE: Reg = Reg::S11;

impl Arena {
    fn slot(self) -> i32 {
        control::ARENAS + 16 * self as i32
    }

    /// A pool's slot owns the plot's pointer, and the painted arena's holds its state.
    fn slot_of(self, plot: Plot) -> i32 {
        control::PLOTS + 16 * (self as i32 * i32::from(Plot::COUNT) + i32::from(plot.index()))
    }
}

impl Compiler {
    pub(super) fn create_arenas(&mut self, outline: &[(usize, &Step)]) {
        for arena in Arena::ALL {
            let is_user = |step: &Step| matches!(*step, Step::HandOut(_, it, _) | Step::TakeBack(it, _) if it == arena);
            if outline.iter().any(|(_, step)| is_user(step)) {
                self.create_arena(arena);
            }
        }
    }

    fn create_arena(&mut self, arena: Arena) {
        if arena == Arena::Nested {
            self.call(Call::Malloc, &[Int(NESTED_SIZE)]);
            self.null_if_failed();
        } else {
            self.map(2 * BYTES_PER_BITMAP_PAGE);
            self.code.li(Reg::T1, LEAD + BYTES_PER_BITMAP_PAGE - 1).r(Add, Reg::T1, Reg::T1, Reg::A0);
            self.code.li(Reg::T2, -BYTES_PER_BITMAP_PAGE).r(And, Reg::T1, Reg::T1, Reg::T2);
            self.code.r(CSetAddr, Reg::A0, Reg::A0, Reg::T1);
            self.derive(CIncOffset, Reg::A0, -LEAD);
        }
        self.code.store(Sc, Reg::A0, CONTROL, arena.slot());
        if arena == Arena::Painted {
            self.obtain_shadow();
        }
    }

    /// The arena is in `ca0`. A strategy without epochs has no bitmap, and painting then faults.
    fn obtain_shadow(&mut self) {
        self.put(Reg::A1, Cap(Reg::A0));
        self.call(Call::GetShadow, &[Int(abi::SHADOW_OF_MEMORY), Cap(Reg::A1), At(CONTROL, control::SHADOW)]);
        self.call(Call::GetShadow, &[Int(abi::SHADOW_INFO), Int(0), At(CONTROL, control::REVOKE_INFO)]);
        self.code.i(Ld, Reg::T1, CONTROL, Arena::Painted.slot());
        self.code.i(Srli, Reg::T1, Reg::T1, BYTES_PER_BITMAP_BYTE.ilog2() as i32);
        self.code.li(Reg::T2, layout::BITMAP.start.0 as i64).r(Add, Reg::T2, Reg::T2, Reg::T1);
        self.code.i(Lc, Reg::T1, CONTROL, control::SHADOW).r(CSetAddr, Reg::T1, Reg::T1, Reg::T2);
        self.code.store(Sc, Reg::T1, CONTROL, control::SHADOW);
    }

    pub(super) fn hand_out(&mut self, pointer: Reg, arena: Arena, plot: Plot) {
        self.take_back(arena, plot);
        let (offset, size) = PLOTS[usize::from(plot.index())];
        let done = self.code.label();
        if arena == Arena::Painted {
            self.lock(plot, done);
            self.wait_and_unpaint(plot);
            self.code.i(Lc, pointer, CONTROL, arena.slot());
            self.derive(CIncOffset, pointer, offset);
            self.derive(CSetBounds, pointer, size);
            self.code.store(Sc, pointer, CONTROL, control::LATEST_PLOT);
            self.drop_vmem(pointer);
            self.code.li(STATE, state::LIVE).store(Sd, STATE, CONTROL, arena.slot_of(plot));
        } else {
            self.code.i(Lc, Reg::A0, CONTROL, arena.slot());
            self.derive(CIncOffset, Reg::A0, offset);
            // An allocator may keep its free list in what it has taken back.
            self.code.store(Sc, Reg::A0, Reg::A0, 0);
            self.call(Call::PoolHandOut, &[Cap(Reg::A0), Int(size)]);
            self.code.branch(Bne, Reg::T0, Reg::ZERO, done);
            self.put(pointer, Cap(Reg::A0));
            self.swap(arena.slot_of(plot), Reg::A0);
        }
        self.code.place(done);
    }

    pub(super) fn take_back(&mut self, arena: Arena, plot: Plot) {
        let done = self.code.label();
        if arena == Arena::Painted {
            let unlock = self.code.label();
            self.lock(plot, done);
            self.code.li(Reg::T2, state::LIVE).branch(Bne, STATE, Reg::T2, unlock);
            self.set_paint(plot, true);
            self.code.i(Lc, Reg::T1, CONTROL, control::REVOKE_INFO).i(Ld, STATE, Reg::T1, abi::INFO_ENQUEUE_EPOCH);
            self.code.i(Addi, STATE, STATE, state::PAINTED as i32);
            self.code.place(unlock).store(Sd, STATE, CONTROL, arena.slot_of(plot));
        } else {
            self.swap(arena.slot_of(plot), Reg::ZERO);
            self.code.branch(Beq, Reg::A0, Reg::ZERO, done);
            self.call(Call::PoolTakeBack, &[]);
        }
        self.code.place(done);
    }

    /// Reads a painted plot's state and marks it busy, or goes to `if_busy`.
    fn lock(&mut self, plot: Plot, if_busy: Label) {
        self.put(Reg::T1, At(CONTROL, Arena::Painted.slot_of(plot)));
        self.code.li(Reg::T2, state::BUSY).r(AmoswapD, STATE, Reg::T1, Reg::T2).branch(Beq, STATE, Reg::T2, if_busy);
    }

    fn wait_and_unpaint(&mut self, plot: Plot) {
        let is_clear = self.code.label();
        self.code.li(Reg::T2, state::PAINTED).branch(Bltu, STATE, Reg::T2, is_clear).r(Sub, STATE, STATE, Reg::T2);
        // The first call may only finish an epoch that was open already.
        for _ in 0..2 {
            self.call(Call::CheriRevoke, &[Int(abi::REVOKE_LAST_PASS), Cap(STATE), Int(0)]);
        }
        self.set_paint(plot, false);
        self.code.place(is_clear);
    }

    fn set_paint(&mut self, plot: Plot, is_painted: bool) {
        let (offset, size) = PLOTS[usize::from(plot.index())];
        let words: Vec<_> = GranuleTable::new(Addr(0), 1).words(Addr(offset as u64), size as u64).collect();
        for alike in words.chunk_by(|(_, one), (_, next)| one == next) {
            let (first, mask) = alike[0];
            let (opcode, operand) = if is_painted { (AmoorD, mask) } else { (AmoandD, !mask) };
            self.code.i(Lc, Reg::T1, CONTROL, control::SHADOW);
            self.derive(CIncOffset, Reg::T1, first.0 as i64);
            self.code.li(Reg::T2, operand.cast_signed());
            self.times(alike.len() as u16, |this| {
                this.code.r(opcode, Reg::ZERO, Reg::T1, Reg::T2).i(CIncOffsetImm, Reg::T1, Reg::T1, 8);
            });
        }
    }
}
