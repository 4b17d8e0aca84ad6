//! An image at its place in the address space.

use std::ops::Range;

use capsweep_cap::{Perms, alignment_mask};
use capsweep_elf::{Image, Kind, Symbol};
use capsweep_mmu::PAGE_SIZE;

use crate::addresses::{capability, is_low, pages_of};
use crate::error::LoadError;

/// Where an image that can go anywhere goes, as on CheriBSD.
const DEFAULT_BASE: u64 = 0x10_0000;

/// An image at its place in the address space.
#[derive(Clone, Debug)]
pub struct Module {
    image: Image,
    bias: u64,
}

impl Module {
    /// An image that can go anywhere goes at `lowest` or above.
    pub(crate) fn place(image: Image, lowest: u64) -> Result<Self, LoadError> {
        let extent = image.extent();
        let bias = if image.is_position_independent() {
            DEFAULT_BASE.max(lowest).next_multiple_of(Self::alignment_of(&image))
        } else {
            0
        };
        let start = extent.start.saturating_add(bias);
        match pages_of(start, extent.end - extent.start) {
            Some(pages) if is_low(&pages) => Ok(Self { image, bias }),
            _ => Err(LoadError::Address(start..extent.end.saturating_add(bias))),
        }
    }

    /// What an image's bias must be a multiple of, for its objects' alignments and for exact bounds.
    pub fn alignment_of(image: &Image) -> u64 {
        let for_bounds = (!alignment_mask(image.extent().end)).saturating_add(1);
        image.segments().iter().map(|segment| segment.alignment).fold(for_bounds.max(PAGE_SIZE), u64::max)
    }

    /// An image that has been moved by `bias`.
    pub fn with_bias(image: Image, bias: u64) -> Self {
        Self { image, bias }
    }

    /// The file.
    pub fn image(&self) -> &Image {
        &self.image
    }

    /// What is added to the file's addresses.
    pub fn bias(&self) -> u64 {
        self.bias
    }

    /// The address in the file that is loaded at `address`, if this module is there.
    pub fn file_address(&self, address: u64) -> Option<u64> {
        address.checked_sub(self.bias).filter(|address| self.image.extent().contains(address))
    }

    /// Where an address of the file is loaded.
    pub fn locate(&self, file_address: u64) -> u64 {
        file_address.wrapping_add(self.bias)
    }

    /// The symbol of this name, and the address at which it is loaded.
    pub fn symbol(&self, name: &str) -> Option<(&Symbol, u64)> {
        self.image.symbols().named(name).map(|found| (found, self.locate(found.address)))
    }

    /// The pages that hold a part of the image's extent.
    pub fn pages(&self, part: &Range<u64>) -> Range<u64> {
        self.locate(part.start) / PAGE_SIZE * PAGE_SIZE..self.locate(part.end).next_multiple_of(PAGE_SIZE)
    }

    /// All that a capability to the whole image covers.
    pub fn reservation(&self) -> Range<u64> {
        let pages = self.pages(&self.image.extent());
        let bounds = capability(self.image.target(), &pages, Perms::empty());
        if self.image.kind() == Kind::CheriBsd { bounds.base()..bounds.top() as u64 } else { pages }
    }
}
