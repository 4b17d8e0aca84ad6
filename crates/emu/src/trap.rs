//! Why a hart stops.

use std::fmt;

use capsweep_cap::Capability;
use capsweep_mmu::{Access, FaultKind, MemoryFault};

use crate::isa::{Reg, Target, by_target, csr};

/// The result of [`Hart::run`](crate::Hart::run).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outcome {
    /// How many instructions ran. One that trapped into the guest's own handler counts, so that budgets bound all work.
    pub retired: u64,
    /// Why no more did.
    pub exit: Exit,
}

/// Why a hart stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// It ran as many instructions as it was asked to.
    BudgetSpent,
    /// It ran an `ecall`, which counts as retired. The pc is after it.
    Ecall,
    /// The pc is at a debugger's breakpoint. [`Hart::step`](crate::Hart::step) moves past it.
    Breakpoint,
    /// The instruction at the pc trapped and changed nothing, so it can be tried again.
    Trap(Trap),
    /// A bare-metal guest stored this value, which is not zero, to `tohost`.
    ToHost(u64),
}

/// An exception.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Trap {
    /// A capability did not authorise the instruction.
    #[error(transparent)]
    Capability(#[from] CapabilityFault),
    /// The MMU stopped an access or a fetch.
    #[error(transparent)]
    Memory(#[from] MemoryFault),
    /// The instruction does not exist, or not at this privilege.
    #[error("illegal instruction")]
    Illegal,
    /// A capability access, an atomic operation or a fetch was not aligned.
    #[error("misaligned access at {address:#x}")]
    Misaligned {
        /// What was attempted.
        access: Access,
        /// Where.
        address: u64,
    },
    /// An `ebreak`.
    #[error("breakpoint instruction")]
    Ebreak,
}

// The standard exception codes. Where there are three, they are for a fetch, a load and a store.
const MISALIGNED: [u64; 3] = [0, 4, 6];
const ACCESS_FAULTS: [u64; 3] = [1, 5, 7];
const ILLEGAL_INSTRUCTION: u64 = 2;
const BREAKPOINT: u64 = 3;
const PAGE_FAULTS: [u64; 3] = [12, 13, 15];

impl Trap {
    /// The exception code that `mcause` would hold.
    pub fn cause(&self, target: Target) -> u64 {
        let by_access = |access, [fetch, load, store]: [u64; 3]| match access {
            Access::Execute => fetch,
            Access::Read => load,
            Access::Write => store,
        };
        match *self {
            Self::Capability(fault) => by_target!(target, report(fault)).cause,
            Self::Memory(fault) => match fault.kind {
                FaultKind::Page => by_access(fault.access, PAGE_FAULTS),
                FaultKind::LoadBarrier => by_target!(target, CAPABILITY_LOAD_PAGE_FAULT),
                FaultKind::CapabilityStore | FaultKind::FirstCapability => {
                    by_target!(target, CAPABILITY_STORE_PAGE_FAULT)
                }
                _ => by_access(fault.access, ACCESS_FAULTS),
            },
            Self::Illegal => ILLEGAL_INSTRUCTION,
            Self::Misaligned { access: access @ (Access::Read | Access::Write), .. }
                if by_target!(target, MISALIGNMENT_IS_ACCESS_FAULT) =>
            {
                by_access(access, ACCESS_FAULTS)
            }
            Self::Misaligned { access, .. } => by_access(access, MISALIGNED),
            Self::Ebreak => BREAKPOINT,
        }
    }

    /// What `mtval` would hold.
    pub fn value(&self, target: Target) -> u64 {
        match *self {
            Self::Capability(fault) => by_target!(target, report(fault)).value,
            Self::Memory(fault) => fault.addr.0,
            Self::Misaligned { address, .. } => address,
            Self::Illegal | Self::Ebreak => 0,
        }
    }

    /// What `mtval2` would hold, on a target that has it.
    pub fn detail(&self, target: Target) -> u64 {
        if let Self::Capability(fault) = *self { by_target!(target, report(fault)).detail } else { 0 }
    }

    pub(crate) fn report(&self, target: Target) -> Report {
        Report { cause: self.cause(target), value: self.value(target), detail: self.detail(target) }
    }
}

/// What a trap leaves in `mcause`, `mtval` and, where there is one, `mtval2`.
#[derive(Clone, Copy, Default)]
pub(crate) struct Report {
    pub(crate) cause: u64,
    pub(crate) value: u64,
    pub(crate) detail: u64,
}

/// A failed capability check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause} in {register}: {capability}")]
pub struct CapabilityFault {
    /// Which check failed.
    pub cause: Cause,
    /// Where the capability was.
    pub register: CapabilityRegister,
    /// The capability.
    pub capability: Capability,
    /// The address that was to be accessed or jumped to.
    pub address: u64,
    /// What the capability was to authorise.
    pub purpose: Purpose,
}

/// What a capability is checked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Purpose {
    /// Running the instruction at all.
    Fetch,
    /// A jump or a branch.
    Jump,
    /// A load.
    Load,
    /// A store, or an atomic operation that may store.
    Store,
}

/// A capability check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// The access is out of bounds.
    #[error("bounds violation")]
    Length,
    /// The capability is untagged.
    #[error("tag violation")]
    Tag,
    /// It is sealed, or for `CInvoke` not sealed with a type.
    #[error("seal violation")]
    Seal,
    /// The operands of `CInvoke` have different types.
    #[error("type violation")]
    Type,
    /// It lacks Execute, or as the data operand of `CInvoke` has it.
    #[error("execute permission violation")]
    Execute,
    /// It lacks Load.
    #[error("load permission violation")]
    Load,
    /// It lacks Store.
    #[error("store permission violation")]
    Store,
    /// It lacks Load_Capability.
    #[error("load-capability permission violation")]
    LoadCapability,
    /// It lacks Store_Capability.
    #[error("store-capability permission violation")]
    StoreCapability,
    /// It lacks Store_Local_Capability.
    #[error("store-local-capability permission violation")]
    StoreLocal,
    /// PCC lacks Access_System_Registers.
    #[error("system-register permission violation")]
    SystemRegisters,
    /// It lacks Invoke.
    #[error("invoke permission violation")]
    Invoke,
}

/// A register that can authorise an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CapabilityRegister {
    /// One of `c0` to `c31`.
    General(Reg),
    /// The program counter capability.
    Pcc,
    /// The default data capability.
    Ddc,
    /// Another special capability register, by its number.
    Special(u8),
}

impl CapabilityRegister {
    /// Its number in a fault, as ISAv9's `mtval` and CheriBSD's `si_capreg` give it.
    pub fn index(self) -> u64 {
        const FIRST_SPECIAL: u64 = 32;
        match self {
            Self::General(register) => register.index() as u64,
            Self::Pcc => FIRST_SPECIAL + csr::PCC as u64,
            Self::Ddc => FIRST_SPECIAL + csr::DDC as u64,
            Self::Special(number) => FIRST_SPECIAL + u64::from(number),
        }
    }
}

impl fmt::Display for CapabilityRegister {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::General(register) => register.capability_name().fmt(f),
            Self::Pcc => f.write_str("pcc"),
            Self::Ddc => f.write_str("ddc"),
            Self::Special(number) => f.write_str(csr::special_name(number.into()).unwrap_or("scr")),
        }
    }
}
