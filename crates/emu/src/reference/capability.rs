//! Instructions that inspect and derive capabilities. None of them traps on its operands.

use capsweep_cap::{Capability, Format, Perms, alignment_mask, representable_length};

use crate::Trap;
use crate::cpu::Cpu;
use crate::isa::action::{Derivation, Query};
use crate::isa::{Reg, Target, by_target};

fn saturate(value: u128) -> u64 {
    u64::try_from(value).unwrap_or(u64::MAX)
}

#[inline(always)]
fn is_distrusted(cap: Capability) -> bool {
    by_target!(cap.target(), CHECKS_INTEGRITY) && !cap.is_tagged() && !cap.has_integrity()
}

impl Cpu {
    /// For the operands in which register 0 means DDC.
    fn cap_or_ddc(&self, register: Reg) -> Capability {
        if register == Reg::ZERO && by_target!(self.target(), ZERO_NAMES_DDC) { self.ddc() } else { self.cap(register) }
    }

    #[inline(always)]
    pub(crate) fn inspect(&self, query: Query, rs1: Reg, rs2: Reg, target: Target) -> u64 {
        let cap = self.cap(rs1).in_target(target);
        match query {
            Query::Perms if is_distrusted(cap) => Perms::empty().as_register(target),
            Query::Base | Query::Length | Query::Top | Query::Mode if is_distrusted(cap) => 0,
            Query::Perms => self.format.read(cap).legal_perms().as_register(target),
            Query::Type => self.format.read(cap).object_type().as_register(target),
            Query::Base => cap.base(),
            Query::Length => saturate(cap.length()),
            Query::Tag => cap.is_tagged().into(),
            Query::Sealed => self.format.read(cap).is_sealed().into(),
            Query::Offset => cap.offset(),
            Query::Flags => cap.is_capability_mode().into(),
            Query::Mode => (cap.legal_perms().contains(Perms::EXECUTE) && !cap.is_capability_mode()).into(),
            Query::Address => cap.address(),
            Query::High => cap.metadata(),
            Query::Top => saturate(cap.top()),
            Query::RoundedLength => representable_length(cap.address()),
            Query::AlignmentMask => alignment_mask(cap.address()),
            Query::ToPointer if cap.is_tagged() => cap.address().wrapping_sub(self.cap_or_ddc(rs2).base()),
            Query::ToPointer => 0,
            Query::Subset => {
                self.format.read(self.cap_or_ddc(rs1)).is_superset_of(self.format.read(self.cap(rs2))).into()
            }
            Query::Identical => (cap == self.cap(rs2)).into(),
        }
    }

    pub(super) fn derive(&self, derivation: Derivation, rs1: Reg, operand: Capability) -> Result<Capability, Trap> {
        let source = match derivation {
            Derivation::FromPointer | Derivation::Build => self.cap_or_ddc(rs1),
            _ => self.cap(rs1),
        };
        let cap = self.format.read(source);
        let value = operand.address();
        let derived = match derivation {
            Derivation::Move => cap,
            Derivation::ClearTag => cap.without_tag(),
            Derivation::SealEntry => cap.into_sentry(),
            Derivation::Seal => cap.sealed_with(operand),
            Derivation::SealIfTyped => cap.conditionally_sealed_with(operand),
            Derivation::Unseal => cap.unsealed_with(operand),
            Derivation::AndPerms => cap.and_perms(Perms::from_register(value, self.target())),
            Derivation::SetFlags => cap.with_capability_mode(value & 1 == 1),
            Derivation::SetMode
                if by_target!(self.target(), CHECKS_INTEGRITY) && (cap.is_sealed() || !cap.has_integrity()) =>
            {
                cap.without_tag()
            }
            Derivation::SetMode => cap.with_capability_mode(value & 1 == 0),
            Derivation::ClearPerms => cap.and_perms(!Perms::from_register(value, self.target())),
            Derivation::SealSecond => return Ok(operand.into_sentry()),
            Derivation::UnsealSubset => return Ok(operand.unsealed_by_superset(cap)),
            Derivation::SetOffset => cap.with_offset(value),
            Derivation::SetAddress => cap.with_address(value),
            Derivation::Offset => cap.offset_by(value.cast_signed()),
            Derivation::SetBounds => cap.with_bounds(value),
            Derivation::SetExactBounds => cap.with_exact_bounds(value),
            Derivation::FromPointer if value == 0 => return Ok(Capability::NULL),
            Derivation::FromPointer => cap.with_offset(value),
            Derivation::CopyType => {
                let copied = self.format.read(operand).object_type();
                cap.with_address(copied.as_register(self.target())).tagged_if(!copied.is_reserved())
            }
            Derivation::SetHigh => return Ok(Capability::from_parts(false, value, cap.address())),
            Derivation::Build => {
                let bits = self.format.read(operand);
                return Ok(cap.rebuild(bits).with_reserved_bits_of(operand));
            }
            Derivation::SetLabel if self.format == Format::IsaV9 => return Err(Trap::Illegal),
            Derivation::SetLabel => return Ok(self.format.assign_label(cap, value)),
        };
        Ok(derived.with_reserved_bits_of(source))
    }
}
