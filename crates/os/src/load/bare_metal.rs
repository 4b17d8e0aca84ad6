//! Starts a program as a board does after reset: in plain memory, with root capabilities in PCC and DDC.

use capsweep_cap::Capability;
use capsweep_mmu::Protection;

use super::{LoadError, Loader, Module, Start};
use crate::mappings::{LOW_MEMORY, is_low, pages_of};

/// The memory above the image, where such programs put their stacks and heaps without declaring them.
const SPARE_MEMORY: u64 = 2 << 30;

pub(super) fn load(mut loader: Loader, executable: &Module, tohost: u64) -> Result<Start, LoadError> {
    let image = executable.reservation();
    let memory = image.start..LOW_MEMORY.end.min(image.end + SPARE_MEMORY);
    loader.map_sparse(&memory, Protection::all())?;
    if !memory.contains(&tohost) {
        let device = pages_of(tohost, 8).filter(is_low).ok_or(LoadError::Address(tohost..tohost.saturating_add(8)))?;
        loader.map_sparse(&device, Protection::READ_WRITE)?;
    }
    loader.write_segments(executable)?;
    let root = Capability::root(executable.image().target());
    let pcc = root.with_address(executable.locate(executable.image().entry()));
    Ok(Start { pcc, ddc: root, registers: Vec::new(), mappings: loader.mappings })
}
