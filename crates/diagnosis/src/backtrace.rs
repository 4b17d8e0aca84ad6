//! Where a thread is, and how it got there.

use capsweep_elf::FrameState;
use capsweep_emu::{Hart, Reg};
use capsweep_link::LinkMap;
use capsweep_mmu::Addr;

/// An address in each of the hart's frames, innermost first, starting from `pc`. A damaged stack may not end.
pub(crate) fn walk<'a>(images: &'a LinkMap, hart: &'a Hart, pc: u64) -> impl Iterator<Item = u64> + 'a {
    let read = |address| {
        let mut word = [0; 8];
        hart.mmu().space().read(Addr(address), &mut word).ok().map(|()| u64::from_le_bytes(word))
    };
    let innermost =
        FrameState { pc, stack: hart.int(Reg::SP), frame: hart.int(Reg::S0), link: Some(hart.int(Reg::RA)) };
    // Each step is taken only when it is asked for.
    let mut last: Option<FrameState> = None;
    std::iter::from_fn(move || {
        let next = last.as_ref().map_or(Some(innermost), |frame| caller(images, frame, read))?;
        last = Some(next);
        Some(next.pc)
    })
}

/// The frame that called `frame`. `read` gives words of the stack.
pub(crate) fn caller(images: &LinkMap, frame: &FrameState, read: impl FnMut(u64) -> Option<u64>) -> Option<FrameState> {
    let module = images.module_at(frame.pc).map_or(images.executable(), |(module, _)| module);
    let caller = module.image().caller(frame, module.bias(), read)?;
    // The first function's link register points at its own entry, or at nothing.
    let is_entry = caller.pc + 1 == module.locate(module.image().entry());
    (!is_entry && images.module_at(caller.pc).is_some()).then_some(caller)
}
