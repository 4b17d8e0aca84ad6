//! Reading many tags at once, while harts write them one at a time.
#![allow(unsafe_code)]

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

/// A bit for each of `bytes` that is not zero.
#[cfg(all(target_arch = "x86_64", not(miri)))]
#[inline]
pub(crate) fn nonzero_bytes(bytes: &[AtomicU8; 64]) -> u64 {
    const LANES: usize = 16;
    let mut zeros = 0;
    for (index, lanes) in bytes.as_chunks::<LANES>().0.iter().enumerate() {
        let mask: u32;
        // SAFETY: it reads only the sixteen bytes of `lanes`, with SSE2, which every x86-64 has. No byte of a load is
        // ever torn, so it behaves as sixteen relaxed loads of a byte. A wider atomic load in Rust would not: it is
        // undefined when it races with a store of one byte.
        unsafe {
            std::arch::asm!(
                "movdqu {loaded}, [{lanes}]",
                "pxor {zero}, {zero}",
                "pcmpeqb {loaded}, {zero}",
                "pmovmskb {mask:e}, {loaded}",
                lanes = in(reg) lanes.as_ptr(),
                loaded = out(xmm_reg) _,
                zero = out(xmm_reg) _,
                mask = lateout(reg) mask,
                options(nostack, readonly, preserves_flags),
            );
        }
        zeros |= u64::from(mask) << (index * LANES);
    }
    !zeros
}

#[cfg(not(all(target_arch = "x86_64", not(miri))))]
pub(crate) use self::one_by_one as nonzero_bytes;

#[cfg_attr(all(target_arch = "x86_64", not(test)), allow(dead_code))]
#[inline]
pub(crate) fn one_by_one(bytes: &[AtomicU8; 64]) -> u64 {
    bytes.iter().rev().fold(0, |mask, byte| mask << 1 | u64::from(byte.load(Relaxed) != 0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_byte_sets_its_own_bit_whatever_its_value() {
        for position in 0..64 {
            for value in [1, 2, 0x7f, 0x80, 0xff] {
                let bytes = std::array::from_fn(|index| AtomicU8::new(if index == position { value } else { 0 }));
                assert_eq!(nonzero_bytes(&bytes), 1 << position);
                assert_eq!(one_by_one(&bytes), 1 << position);
            }
        }
    }
}
