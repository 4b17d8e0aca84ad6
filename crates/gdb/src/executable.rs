//! Hands gdb the executable and the C library, which may have been compiled in memory. No other file can be opened.

use std::convert::Infallible;

use capsweep_link::Module;
use gdbstub::common::Pid;
use gdbstub::target::TargetResult;
use gdbstub::target::ext::exec_file::ExecFile;
use gdbstub::target::ext::host_io as io;
use gdbstub::target::ext::host_io::{HostIoErrno, HostIoError, HostIoOpenFlags, HostIoOpenMode, HostIoResult};
use gdbstub::target::ext::libraries::Libraries;
use gdbstub::target::ext::section_offsets::{Offsets, SectionOffsets};

use crate::target::Session;

/// A name for each module. Its position is its descriptor.
const PATHS: [&str; 2] = ["/program", "/libc"];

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
        Ok(copy_part(PATHS[0].as_bytes(), offset, length, to))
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
        let describe = |(module, path): (&Module, _)| {
            let start = module.locate(module.image().extent().start);
            format!(r#"<library name="{path}"><segment address="{start:#x}"/></library>"#)
        };
        let libraries: String = self.process.program().modules().zip(PATHS).skip(1).map(describe).collect();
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
        let descriptor = PATHS.iter().position(|name| name.as_bytes() == path);
        descriptor.map(|index| index as u32).ok_or(HostIoError::Errno(HostIoErrno::ENOENT))
    }
}

impl io::HostIoPread for Session {
    fn pread(&mut self, descriptor: u32, length: usize, offset: u64, to: &mut [u8]) -> HostIoResult<usize, Self> {
        let module =
            self.process.program().modules().nth(descriptor as usize).ok_or(HostIoError::Errno(HostIoErrno::EBADF))?;
        let count = copy_part(module.image().bytes(), offset, length, to);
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
