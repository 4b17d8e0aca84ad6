//! The host's half of `<dlfcn.h>`. It loads and binds, and leaves to the C library all that runs guest code.

use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use capsweep_cap::{Capability, Perms};
use capsweep_elf::SymbolKind;
use capsweep_emu::Reg;
use capsweep_host_calls::{
    RTLD_ADDRESS, RTLD_CLOSE, RTLD_DESCRIBE, RTLD_NEXT_TO_FINISH, RTLD_NEXT_TO_START, RTLD_OPEN, RTLD_SYMBOL,
    RTLD_UNLOAD,
};
use capsweep_io::Errno;
use capsweep_link::{Found, LinkMap, LoadError, ModuleId, OpenMode, Scope, constant, pointer_to};
use capsweep_os::{Call, Place, Pointer, Thread, calls};
use zerocopy::{Immutable, IntoBytes};

/// The calls of the run-time linker.
pub const RTLD_CALLS: &[Call] = calls! { ():
    RTLD_DESCRIBE rtld_describe(first, description) => describe;
    RTLD_OPEN rtld_open(name, flags, caller, message) => open;
    RTLD_CLOSE rtld_close(id, message) => close;
    RTLD_NEXT_TO_START rtld_next_to_start(root) => next_to_start;
    RTLD_NEXT_TO_FINISH rtld_next_to_finish(is_exiting) => next_to_finish;
    RTLD_UNLOAD rtld_unload() => unload;
    RTLD_SYMBOL rtld_symbol(handle, name, version, caller, message) => symbol;
    RTLD_ADDRESS rtld_address(address, name_address) => symbol_at;
};

const PATH_MAX: usize = 1024;
const MOST_NAME_BYTES: usize = 1 << 16;

const RTLD_LAZY: u32 = 1;
const RTLD_NOW: u32 = 2;
const RTLD_GLOBAL: u32 = 0x100;
const RTLD_NODELETE: u32 = 0x1000;
const RTLD_NOLOAD: u32 = 0x2000;
const RTLD_DEEPBIND: u32 = 0x4000;

const RTLD_NEXT: i64 = -1;
const RTLD_DEFAULT: i64 = -2;
const RTLD_SELF: i64 = -3;

/// The C library's `struct span`.
#[derive(IntoBytes, Immutable)]
#[repr(C)]
struct Span {
    address: u64,
    size: u64,
}

/// The C library's `struct description`.
#[derive(IntoBytes, Immutable)]
#[repr(C)]
struct Description {
    id: u64,
    bias: u64,
    headers: Span,
    early_initialisers: Span,
    initialisers: Span,
    finalisers: Span,
    thread_template: Span,
    thread_offset: u64,
    thread_size: u64,
    thread_area_size: u64,
    thread_area_alignment: u64,
    path: [u8; PATH_MAX],
}

/// These calls hand out pointers to the whole program, which a compartment must not have.
fn link_map(thread: &Thread) -> Result<Arc<LinkMap>, Errno> {
    if thread.is_confined() || !thread.hart().pcc().permits(Perms::SYSCALL) {
        return Err(Errno::ECAPMODE);
    }
    Some(thread.process().link_map()).filter(|map| map.is_dynamic()).ok_or(Errno::ENOSYS)
}

/// Gives the guest the text for `dlerror`, cut to the bounds of `message`.
fn explain(thread: &mut Thread, message: Pointer, error: &LoadError) -> Errno {
    let mut text = error.to_string().into_bytes();
    text.truncate((message.get(thread).length() as usize).saturating_sub(1));
    text.push(0);
    thread.write_bytes(message, &text).err().unwrap_or(Errno::ENOEXEC)
}

fn image_at(map: &LinkMap, address: u64) -> ModuleId {
    map.loaded_at(address).map_or(ModuleId::EXECUTABLE, |(id, _)| id)
}

/// Describes the first image whose number is at least `first`, and returns a read-only pointer to all of it.
async fn describe(thread: &mut Thread, first: u64, to: Pointer) -> Result<Capability, Errno> {
    let map = link_map(thread)?;
    let Some((id, loaded)) = map.iter().find(|(id, _)| id.0 >= first) else { return Ok(Capability::NULL) };
    let image = loaded.module.image();
    let dynamic = image.dynamic().ok_or(Errno::ENOSYS)?;
    let span = |address, size| Span { address: loaded.module.locate(address), size };
    let array = |range: &Range<u64>| span(range.start, range.end - range.start);
    let headers = image.program_headers();
    let headers_size = headers.address.map_or(0, |_| headers.count * capsweep_elf::ProgramHeaders::ENTRY_SIZE);
    let mut path = [0; PATH_MAX];
    path[..PATH_MAX - 1].iter_mut().zip(loaded.path.as_os_str().as_bytes()).for_each(|(to, from)| *to = *from);
    let description = Description {
        id: id.0,
        bias: loaded.module.bias(),
        headers: span(headers.address.unwrap_or(0), headers_size),
        early_initialisers: array(&dynamic.early_initialisers),
        initialisers: array(&dynamic.initialisers),
        finalisers: array(&dynamic.finalisers),
        thread_template: image.tls().map_or(span(0, 0), |tls| span(tls.address, tls.file_size)),
        thread_offset: loaded.thread_offset,
        thread_size: image.tls().map_or(0, |tls| tls.size),
        thread_area_size: map.thread_area().size,
        thread_area_alignment: map.thread_area().alignment,
        path,
    };
    thread.write(to, &description)?;
    Ok(constant(&loaded.module, &image.extent()))
}

/// Returns the library's number, or 0 if it was not to be loaded and is not.
async fn open(thread: &mut Thread, name: Pointer, flags: u32, caller: u64, message: Pointer) -> Result<u64, Errno> {
    let caller = image_at(&*link_map(thread)?, caller);
    if flags & !(RTLD_LAZY | RTLD_NOW | RTLD_GLOBAL | RTLD_NODELETE | RTLD_NOLOAD | RTLD_DEEPBIND) != 0 {
        return Err(Errno::EINVAL);
    }
    let name = thread.read_string(name, PATH_MAX)?;
    let name = OsStr::from_bytes(&name);
    let mode = OpenMode {
        is_lazy: flags & RTLD_NOW == 0,
        is_global: flags & RTLD_GLOBAL != 0,
        is_permanent: flags & RTLD_NODELETE != 0,
        binds_deeply: flags & RTLD_DEEPBIND != 0,
    };
    let opened = thread.process().link(|map, host| {
        let caller = if map.get(caller).is_some() { caller } else { ModuleId::EXECUTABLE };
        if flags & RTLD_NOLOAD != 0 && map.find_loaded(name, caller, host).is_none() {
            return Ok(0);
        }
        map.open(name, mode, caller, host).map(|id| id.0)
    });
    opened.map_err(|error| explain(thread, message, &error))
}

async fn close(thread: &mut Thread, id: u64, message: Pointer) -> Result<(), Errno> {
    link_map(thread)?;
    thread.process().update_link_map(|map| map.close(ModuleId(id))).map_err(|error| explain(thread, message, &error))
}

async fn next_to_start(thread: &mut Thread, root: u64) -> Result<u64, Errno> {
    link_map(thread)?;
    Ok(thread.process().update_link_map(|map| map.next_to_start(ModuleId(root))).map_or(0, |id| id.0))
}

async fn next_to_finish(thread: &mut Thread, is_exiting: u32) -> Result<u64, Errno> {
    link_map(thread)?;
    Ok(thread.process().update_link_map(|map| map.next_to_finish(is_exiting != 0)).map_or(0, |id| id.0))
}

async fn unload(thread: &mut Thread) -> Result<(), Errno> {
    link_map(thread)?;
    thread.process().unload_unused();
    Ok(())
}

async fn symbol(
    thread: &mut Thread,
    handle: i64,
    name: Pointer,
    version: Option<Pointer>,
    caller: u64,
    message: Pointer,
) -> Result<Capability, Errno> {
    let map = link_map(thread)?;
    let mut text = |at| thread.read_string(at, MOST_NAME_BYTES).map(|text| String::from_utf8_lossy(&text).into_owned());
    let (name, version) = (text(name)?, version.map(text).transpose()?);
    let caller = image_at(&map, caller);
    let scope = match handle {
        RTLD_NEXT => Scope::After(caller),
        RTLD_DEFAULT => Scope::Default(caller),
        RTLD_SELF => Scope::From(caller),
        id => Scope::Handle(ModuleId(id.cast_unsigned())),
    };
    match map.look_up(scope, &name, version.as_deref()) {
        Ok(Found { owner, symbol, .. }) if symbol.kind == SymbolKind::ThreadLocal => {
            let offset = owner.thread_offset.wrapping_add(symbol.address);
            Ok(thread.hart().reg(Reg::TP).offset_by(offset.cast_signed()).with_bounds(symbol.size))
        }
        Ok(Found { owner, symbol, .. }) => Ok(pointer_to(&owner.module, symbol, 0)),
        Err(error) => Err(explain(thread, message, &error)),
    }
}

/// Returns a pointer to the exported symbol that covers `address`, if there is one, and says where its name is.
async fn symbol_at(thread: &mut Thread, address: u64, name_address: Pointer) -> Result<Capability, Errno> {
    let map = link_map(thread)?;
    let found = map.loaded_at(address).and_then(|(_, loaded)| {
        let export = loaded.module.image().dynamic()?.exports.covering(loaded.module.file_address(address)?)?;
        Some((&loaded.module, export))
    });
    let Some((module, export)) = found else { return Ok(Capability::NULL) };
    thread.write_u64(name_address, module.locate(export.name_address))?;
    Ok(pointer_to(module, &export.symbol, 0))
}
