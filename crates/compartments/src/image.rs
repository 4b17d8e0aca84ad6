//! Loads a compartment's image. Its code is position-independent, so it goes wherever there is room.

use std::ops::Range;
use std::sync::Arc;

use capsweep_cap::{Capability, Perms, Target, alignment_mask};
use capsweep_elf::{ElfError, Image, Kind};
use capsweep_io::Errno;
use capsweep_link::{LOW_MEMORY, Module, capability, code_capability, own_capabilities};
use capsweep_mmu::{Addr, AddressSpace, MemoryFault, PAGE_SIZE, Protection};
use capsweep_os::{Mappings, Process, Request};

/// Moving an image by a multiple of this keeps its objects aligned.
const LEAST_ALIGNMENT: u64 = 64 << 10;

pub(crate) struct Loaded {
    pub module: Module,
    pub room: Range<u64>,
    /// The entry point, under bounds that cover the image and no more.
    pub code: Capability,
    /// The image's writable part.
    pub data: Capability,
}

#[derive(Debug, thiserror::Error)]
enum ImageError {
    #[error(transparent)]
    Elf(#[from] ElfError),
    #[error("it is not a static pure-capability executable")]
    WrongKind,
    #[error("it was built for {0}, and the program for {1}")]
    WrongTarget(Target, Target),
    #[error("it has thread-local variables")]
    ThreadLocal,
    #[error("a relocation is misplaced")]
    Relocation(#[from] MemoryFault),
    #[error("there is no memory for it")]
    OutOfMemory,
}

/// An error number cannot say what is wrong with an image, so the user gets a warning too.
pub(crate) fn load(process: &Process, file: Vec<u8>, may_make_system_calls: bool) -> Result<Loaded, Errno> {
    // Without INVOKE, the sealed pair cannot be entered except through the switcher.
    let mut perms = Perms::all() - Perms::STORE_LOCAL - Perms::INVOKE;
    perms.set(Perms::SYSCALL, may_make_system_calls);
    parse(file, process.space().target()).and_then(|image| place(process, image, perms)).map_err(|error| {
        process.system().warn(format!("a compartment's image was refused: {error}"));
        if matches!(error, ImageError::OutOfMemory) { Errno::ENOMEM } else { Errno::ENOEXEC }
    })
}

fn parse(file: Vec<u8>, target: Target) -> Result<Image, ImageError> {
    let image = Image::parse(file)?;
    if image.kind() != Kind::CheriBsd || image.dynamic().is_some() {
        Err(ImageError::WrongKind)
    } else if image.target() != target {
        Err(ImageError::WrongTarget(image.target(), target))
    } else if image.tls().is_some_and(|tls| tls.size > 0) {
        Err(ImageError::ThreadLocal)
    } else if image.extent().end > LOW_MEMORY.end {
        Err(ImageError::OutOfMemory)
    } else {
        Ok(image)
    }
}

fn place(process: &Process, image: Image, perms: Perms) -> Result<Loaded, ImageError> {
    let extent = image.extent();
    let alignment = LEAST_ALIGNMENT.max(!alignment_mask(extent.end - extent.start) + 1);
    let first = extent.start / alignment * alignment;
    let mut mappings = process.mappings();
    let room = mappings.find_room(0, extent.end.next_multiple_of(PAGE_SIZE) - first, alignment);
    let room = room.ok_or(ImageError::OutOfMemory)?;
    let whole = Request::private(Protection::READ_WRITE);
    mappings.map_new(room.clone(), room.end - room.start, &whole).map_err(|_| ImageError::OutOfMemory)?;

    let module = Module::with_bias(image, room.start.wrapping_sub(first));
    fill(process.space(), &module, perms)
        .and_then(|()| protect(&mut mappings, &module))
        .inspect_err(|_| mappings.unmap(room.clone()))?;

    let mut writable = module.image().segments().iter().filter(|segment| segment.writable);
    let data = writable.next().map_or(room.start..room.start, |segment| module.pages(&segment.memory));
    let code = code_capability(module.image().target(), &module.reservation())
        .with_address(module.locate(module.image().entry()));
    Ok(Loaded {
        code: code.and_perms(perms),
        data: capability(module.image().target(), &data, Perms::DATA & perms),
        module,
        room,
    })
}

fn fill(space: &Arc<AddressSpace>, module: &Module, perms: Perms) -> Result<(), ImageError> {
    let image = module.image();
    for segment in image.segments() {
        let written = space.write(Addr(module.locate(segment.memory.start)), &image.bytes()[segment.file.clone()]);
        written.map_err(|_| ImageError::OutOfMemory)?;
    }
    for (place, value) in own_capabilities(module)? {
        let confined = value.unsealed().and_perms(perms);
        space.write_cap(Addr(place), if value.is_sentry() { confined.into_sentry() } else { confined })?;
    }
    Ok(())
}

/// A page that two segments share serves both.
fn protect(mappings: &mut Mappings, module: &Module) -> Result<(), ImageError> {
    let mut previous = (0, Protection::empty());
    for segment in module.image().segments() {
        let pages = module.pages(&segment.memory);
        let mut protection = Protection::READ;
        protection.set(Protection::WRITE, segment.writable);
        protection.set(Protection::EXECUTE, segment.executable);
        if previous.0 > pages.start {
            protection |= previous.1;
        }
        mappings.protect(pages.clone(), protection).map_err(|_| ImageError::OutOfMemory)?;
        previous = (pages.end, protection);
    }
    Ok(())
}
