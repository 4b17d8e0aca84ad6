//! A thread's part of a hart, and the differences between two states of it.

use std::hash::{Hash, Hasher};
use std::ops::Range;

use capsweep_cap::Capability;
use capsweep_emu::{Hart, Registers};
use capsweep_mmu::Reservation;
use rustc_hash::FxHasher;

/// All of a hart that an instruction in user mode can depend on.
#[derive(Clone, Default)]
pub(crate) struct Context {
    pub registers: Registers,
    retired: u64,
    reservation: Option<Reservation>,
    local_stores: Option<Range<u64>>,
}

/// A new value for one part of a [`Context`].
pub(crate) enum Edit {
    General(u8, Capability),
    Float(u8, u64),
    Pcc(Capability),
    Ddc(Capability),
    Fcsr(u32),
    Retired(u64),
    Reservation(Option<Reservation>),
    LocalStores(Option<Range<u64>>),
}

impl Context {
    pub fn of(hart: &Hart) -> Self {
        Self {
            registers: hart.registers(),
            retired: hart.retired(),
            reservation: hart.mmu().reservation(),
            local_stores: hart.local_stores(),
        }
    }

    pub fn load_into(&self, hart: &mut Hart) {
        hart.set_registers(&self.registers);
        hart.set_retired(self.retired);
        hart.mmu_mut().set_reservation(self.reservation);
        hart.confine_local_stores(self.local_stores.clone());
    }

    /// The edits that turn it into `new`.
    pub fn edits_to<'a>(&'a self, new: &'a Self) -> impl Iterator<Item = Edit> + 'a {
        let Registers { x, pcc, ddc, f, fcsr } = &new.registers;
        let old = &self.registers;
        let general = (0..).zip(x).filter(|&(number, value)| old.x[usize::from(number)] != *value);
        let floats = (0..).zip(f).filter(|&(number, bits)| old.f[usize::from(number)] != *bits);
        let others = [
            (old.pcc != *pcc).then_some(Edit::Pcc(*pcc)),
            (old.ddc != *ddc).then_some(Edit::Ddc(*ddc)),
            (old.fcsr != *fcsr).then_some(Edit::Fcsr(*fcsr)),
            (self.retired != new.retired).then_some(Edit::Retired(new.retired)),
            (self.reservation != new.reservation).then_some(Edit::Reservation(new.reservation)),
            (self.local_stores != new.local_stores).then(|| Edit::LocalStores(new.local_stores.clone())),
        ];
        (general.map(|(number, value)| Edit::General(number, *value)))
            .chain(floats.map(|(number, bits)| Edit::Float(number, *bits)))
            .chain(others.into_iter().flatten())
    }

    pub fn apply(&mut self, edit: &Edit) {
        match *edit {
            Edit::General(number, value) => self.registers.x[usize::from(number)] = value,
            Edit::Float(number, bits) => self.registers.f[usize::from(number)] = bits,
            Edit::Pcc(value) => self.registers.pcc = value,
            Edit::Ddc(value) => self.registers.ddc = value,
            Edit::Fcsr(value) => self.registers.fcsr = value,
            Edit::Retired(count) => self.retired = count,
            Edit::Reservation(reservation) => self.reservation = reservation,
            Edit::LocalStores(ref window) => self.local_stores.clone_from(window),
        }
    }

    /// A hash of the registers.
    pub fn digest(&self) -> u64 {
        let Registers { x, pcc, ddc, f, fcsr } = &self.registers;
        let mut hasher = FxHasher::default();
        for value in x.iter().chain([pcc, ddc]) {
            (value.address(), value.metadata(), value.is_tagged()).hash(&mut hasher);
        }
        (f, fcsr).hash(&mut hasher);
        hasher.finish()
    }
}
