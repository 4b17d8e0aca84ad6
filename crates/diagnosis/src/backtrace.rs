//! Where a thread is, and how it got there.

use capsweep_elf::FrameState;
use capsweep_emu::{Hart, Reg};
use capsweep_link::{LinkMap, Module};
use capsweep_mmu::Addr;

/// An address in each of the hart's frames, innermost first, starting from `pc`. A damaged stack may not end.
pub(crate) fn walk<'a>(images: &'a LinkMap, hart: &'a Hart, pc: u64) -> impl Iterator<Item = u64> + 'a {
    let read_slowly = |address| {
        let mut word = [0; 8];
        hart.mmu().space().read(address, &mut word).ok().map(|()| u64::from_le_bytes(word))
    };
    let read = move |address| hart.mmu().peek(Addr(address)).or_else(|| read_slowly(Addr(address)));
    let innermost =
        FrameState { pc, stack: hart.int(Reg::SP), frame: hart.int(Reg::S0), link: Some(hart.int(Reg::RA)) };
    // Each step is taken only when it is asked for.
    let mut last: Option<(&Module, FrameState)> = None;
    std::iter::from_fn(move || {
        let (module, frame) = match last {
            None => (module_or_executable(images, pc), innermost),
            Some((module, frame)) => step(images, module, &frame, read)?,
        };
        last = Some((module, frame));
        Some(frame.pc)
    })
}

/// The frame that called `frame`. `read` gives words of the stack.
pub(crate) fn caller(images: &LinkMap, frame: &FrameState, read: impl FnMut(u64) -> Option<u64>) -> Option<FrameState> {
    step(images, module_or_executable(images, frame.pc), frame, read).map(|(_, caller)| caller)
}

fn module_or_executable(images: &LinkMap, pc: u64) -> &Module {
    images.module_at(pc).map_or_else(|| images.executable(), |(module, _)| module)
}

/// From a frame of `module` to its caller's, with the module that this is in.
fn step<'a>(
    images: &'a LinkMap,
    module: &'a Module,
    frame: &FrameState,
    read: impl FnMut(u64) -> Option<u64>,
) -> Option<(&'a Module, FrameState)> {
    let caller = module.image().caller(frame, module.bias(), read)?;
    // The first function's link register points at its own entry, or at nothing.
    if caller.pc + 1 == module.locate(module.image().entry()) {
        return None;
    }
    let is_in_same = module.file_address(caller.pc).is_some();
    Some((if is_in_same { module } else { images.module_at(caller.pc)?.0 }, caller))
}
