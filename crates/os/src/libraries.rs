//! A process's files and memory, as the run-time linker uses them.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use capsweep_cap::Capability;
use capsweep_elf::{HEADER_SIZE, Image};
use capsweep_io::{Descriptors, Errno, FileKind, FileSystem, OpenFlags};
use capsweep_link::{Host, LOW_MEMORY, LinkMap, LoadError, Module, Program};
use capsweep_mmu::{Addr, AddressSpace, PAGE_SIZE, Protection};

use crate::mappings::{Mappings, Request};

const MOST_LIBRARY_BYTES: u64 = 2 << 30;

/// Libraries are read as the guest would read them, so they are found only where it may look.
pub(crate) struct Site<'a> {
    pub space: &'a Arc<AddressSpace>,
    pub mappings: &'a mut Mappings,
    pub files: &'a FileSystem,
    pub descriptors: &'a Descriptors,
    /// The libraries that it has mapped.
    pub mapped: Vec<Module>,
}

impl Site<'_> {
    /// Loads and binds the libraries of a program whose executable is mapped.
    pub fn start(&mut self, program: &Program, environment: &[Vec<u8>]) -> Result<LinkMap, LoadError> {
        let mut map = LinkMap::new(program);
        if let Some(c_library) = program.c_library() {
            map_module(self.mappings, self.space, c_library)?;
            let library_path = environment.iter().find_map(|variable| variable.strip_prefix(b"LD_LIBRARY_PATH="));
            map.start(OsStr::from_bytes(library_path.unwrap_or_default()), self)?;
        }
        Ok(map)
    }
}

impl Host for Site<'_> {
    fn locate(&self, path: &Path) -> Option<PathBuf> {
        self.files.canonical(&self.descriptors.locate(None, path.as_os_str().as_bytes()).ok()?).ok()
    }

    fn read(&self, path: &Path) -> Result<Image, LoadError> {
        let unreadable = |errno: Errno| LoadError::Unreadable(errno.to_string());
        let file = self.files.open(path, OpenFlags::READ, 0).map_err(unreadable)?;
        let status = file.stat().map_err(unreadable)?;
        if status.kind != FileKind::Regular {
            return Err(LoadError::Unreadable("not a regular file".into()));
        }
        let first_bytes = |count: u64| {
            let mut bytes = vec![0; count as usize];
            let read = file.read_at(&mut bytes, 0).map_err(unreadable)?;
            bytes.truncate(read);
            Ok::<_, LoadError>(bytes)
        };
        capsweep_elf::check_start(&first_bytes(HEADER_SIZE)?)?;
        if status.size > MOST_LIBRARY_BYTES {
            return Err(LoadError::Unreadable(format!("larger than {MOST_LIBRARY_BYTES} bytes")));
        }
        Ok(Image::parse_library(first_bytes(status.size)?)?)
    }

    fn map(&mut self, image: Image, hint: u64) -> Result<Module, LoadError> {
        let extent = image.extent();
        let alignment = Module::alignment_of(&image);
        if extent.end.max(alignment) > LOW_MEMORY.end {
            return Err(LoadError::Address(extent));
        }
        let room = self.mappings.find_room(hint, extent.end.next_multiple_of(PAGE_SIZE), alignment);
        let module = Module::with_bias(image, room.ok_or(LoadError::OutOfMemory)?.start);
        reserve(self.mappings, &module)?;
        self.mapped.push(module.clone());
        fill(self.mappings, self.space, &module).map(|()| module)
    }

    fn write_capability(&mut self, address: u64, value: Capability) -> Result<(), LoadError> {
        Ok(self.space.write_cap(Addr(address), value)?)
    }

    fn write_word(&mut self, address: u64, value: u64) -> Result<(), LoadError> {
        Ok(self.space.write(Addr(address), &value.to_le_bytes())?)
    }
}

/// Reserves the addresses of an executable or a library, and puts its segments there.
pub(crate) fn map_module(mappings: &mut Mappings, space: &AddressSpace, module: &Module) -> Result<(), LoadError> {
    reserve(mappings, module)?;
    fill(mappings, space, module)
}

fn reserve(mappings: &mut Mappings, module: &Module) -> Result<(), LoadError> {
    if mappings.reserve(module.reservation()) { Ok(()) } else { Err(LoadError::Address(module.reservation())) }
}

fn fill(mappings: &mut Mappings, space: &AddressSpace, module: &Module) -> Result<(), LoadError> {
    let mut map =
        |pages, protection| mappings.map(pages, &Request::private(protection)).map_err(|_| LoadError::OutOfMemory);
    // Neighbouring segments may share a page, which then has to serve both.
    let mut previous = (0, Protection::empty());
    for segment in module.image().segments() {
        let pages = module.pages(&segment.memory);
        let mut protection = Protection::READ;
        protection.set(Protection::WRITE, segment.writable);
        protection.set(Protection::EXECUTE, segment.executable);
        map(pages.clone(), protection)?;
        if previous.0 > pages.start {
            let both = protection | previous.1;
            map(pages.start..previous.0, both)?;
            protection = if previous.0 == pages.end { both } else { protection };
        }
        previous = (pages.end, protection);
    }
    write_segments(space, module)
}

pub(crate) fn write_segments(space: &AddressSpace, module: &Module) -> Result<(), LoadError> {
    let image = module.image();
    for segment in image.segments() {
        space.write(Addr(module.locate(segment.memory.start)), &image.bytes()[segment.file.clone()])?;
    }
    Ok(())
}
