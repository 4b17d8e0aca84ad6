//! Hands gdb the executable and its libraries, which may have been compiled in memory. No other file can be opened.

use std::convert::Infallible;

use capsweep_link::{Loaded, ModuleId};
use gdbstub::common::Pid;
use gdbstub::target::TargetResult;
use gdbstub::target::ext::exec_file::ExecFile;
use gdbstub::target::ext::host_io as io;
use gdbstub::target::ext::host_io::{HostIoErrno, HostIoError, HostIoOpenFlags, HostIoOpenMode, HostIoResult};
use gdbstub::target::ext::libraries::Libraries;
use gdbstub::target::ext::section_offsets::{Offsets, SectionOffsets};

use crate::target::Session;

/// What gdb is told that an image is called. Its number is its descriptor.
fn path_of(id: ModuleId, loaded: &Loaded) -> String {
    match id {
        ModuleId::EXECUTABLE => "/program".to_owned(),
        ModuleId::C_LIBRARY => "/libc".to_owned(),
        // The name goes into XML as it is.
        _ => {
            let name = loaded.path.file_name().unwrap_or_default().to_string_lossy();
            format!("/{}/{}", id.0, name.replace(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c), "_"))
        }
    }
}

/// Where an ELF header names its operating system.
const OS_ABI: u64 = 7;

/// Copies up to `length` bytes of `whole` from `offset` on, and returns how many.
pub(crate) fn copy_part(whole: &[u8], offset: u64, length: usize, to: &mut [u8]) -> usize {
    let rest = usize::try_from(offset).ok().and_then(|offset| whole.get(offset..)).unwrap_or_default();
    let count = rest.len().min(length).min(to.len());
    to[..count].copy_from_slice(&rest[..count]);
    count
}

impl ExecFile for Session {
    fn get_exec_file(&self, _: Option<Pid>, offset: u64, length: usize, to: &mut [u8]) -> TargetResult<usize, Self> {
        let path: String = self.process.link_map().iter().take(1).map(|(id, loaded)| path_of(id, loaded)).collect();
        Ok(copy_part(path.as_bytes(), offset, length, to))
    }
}

impl SectionOffsets for Session {
    fn get_section_offsets(&mut self) -> Result<Offsets<u64>, Infallible> {
        let bias = self.process.program().executable().bias();
        Ok(Offsets::Sections { text: bias, data: bias, bss: None })
    }
}

impl Libraries for Session {
    fn get_libraries(&self, offset: u64, length: usize, to: &mut [u8]) -> TargetResult<usize, Self> {
        let describe = |(id, loaded): (ModuleId, &Loaded)| {
            let path = path_of(id, loaded);
            let start = loaded.module.locate(loaded.module.image().extent().start);
            format!(r#"<library name="{path}"><segment address="{start:#x}"/></library>"#)
        };
        let libraries: String = self.process.link_map().iter().skip(1).map(describe).collect();
        Ok(copy_part(format!("<library-list>{libraries}</library-list>").as_bytes(), offset, length, to))
    }
}

impl io::HostIo for Session {
    fn support_open(&mut self) -> Option<io::HostIoOpenOps<'_, Self>> {
        Some(self)
    }

    fn support_pread(&mut self) -> Option<io::HostIoPreadOps<'_, Self>> {
        Some(self)
    }

    fn support_close(&mut self) -> Option<io::HostIoCloseOps<'_, Self>> {
        Some(self)
    }
}

impl io::HostIoOpen for Session {
    fn open(&mut self, path: &[u8], _: HostIoOpenFlags, _: HostIoOpenMode) -> HostIoResult<u32, Self> {
        let images = self.process.link_map();
        let found = images.iter().find(|&(id, loaded)| path_of(id, loaded).as_bytes() == path);
        found.map(|(id, _)| id.0 as u32).ok_or(HostIoError::Errno(HostIoErrno::ENOENT))
    }
}

impl io::HostIoPread for Session {
    fn pread(&mut self, descriptor: u32, length: usize, offset: u64, to: &mut [u8]) -> HostIoResult<usize, Self> {
        let images = self.process.link_map();
        let loaded = images.get(ModuleId(descriptor.into())).ok_or(HostIoError::Errno(HostIoErrno::EBADF))?;
        let count = copy_part(loaded.module.image().bytes(), offset, length, to);
        // Stock gdb has no support for FreeBSD on RISC-V, needs none here, and would complain.
        if let Some(byte) = OS_ABI.checked_sub(offset).and_then(|index| to[..count].get_mut(index as usize)) {
            *byte = 0;
        }
        Ok(count)
    }
}

impl io::HostIoClose for Session {
    fn close(&mut self, _: u32) -> HostIoResult<(), Self> {
        Ok(())
    }
}
