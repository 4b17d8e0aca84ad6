//! How a call's registers become typed arguments, and how a trace shows them.

use std::sync::Arc;

use capsweep_cap::{Capability, Perms};
use capsweep_emu::Reg;
use capsweep_io::{Errno, OpenFile};

use crate::runtime::thread::Thread;

const FIRST_ARGUMENT_REGISTER: u32 = 10;

pub fn argument_register(index: u32) -> Reg {
    Reg::new(FIRST_ARGUMENT_REGISTER + index)
}

/// A pointer argument. It stays in its register, where revocation finds it, so it may be kept while the thread blocks.
#[derive(Clone, Copy)]
pub struct Pointer(u32);

/// Somewhere in the guest's memory.
pub trait Place: Copy + Send {
    /// The authority for it now. Use that before the thread next blocks.
    fn get(self, thread: &Thread) -> Capability;

    /// The same, `offset` bytes on.
    fn at(self, thread: &Thread, offset: usize) -> Capability {
        self.get(thread).offset_by(offset as i64)
    }
}

impl Place for Pointer {
    fn get(self, thread: &Thread) -> Capability {
        thread.pointer(self.0)
    }
}

#[doc(hidden)]
impl Place for Capability {
    fn get(self, _: &Thread) -> Capability {
        self
    }
}

/// An argument as it is in its register.
#[derive(Clone, Copy)]
pub struct Raw<'a> {
    thread: &'a Thread,
    index: u32,
}

impl Raw<'_> {
    pub fn word(self) -> u64 {
        self.thread.argument(self.index)
    }

    /// The part that a C `int` takes.
    pub fn bits(self) -> u32 {
        self.word() as u32
    }

    /// The id of the machine's one process group.
    pub fn own_group(self) -> u32 {
        self.thread.process.system.first_id()
    }

    pub fn pointer(self) -> Pointer {
        Pointer(self.index)
    }

    pub fn show_pointer(self) -> String {
        if self.word() == 0 { "NULL".into() } else { format!("{:#x}", self.word()) }
    }

    /// The string that it points to. The cost model does not see this read.
    pub fn show_string(self, limit: usize) -> String {
        let mut text = Vec::new();
        for offset in 0..limit {
            let mut byte = [0];
            let checked = self.thread.check(self.pointer().at(self.thread, offset), 1, Perms::LOAD);
            if !checked.is_ok_and(|address| self.thread.process.space().read(address, &mut byte).is_ok()) {
                break;
            }
            if byte == [0] {
                return format!("\"{}\"", text.escape_ascii());
            }
            text.extend(byte);
        }
        self.show_pointer()
    }
}

/// A type that a call may take, in the personality `P`.
pub trait Argument<P>: Sized {
    fn decode(raw: Raw<'_>) -> Result<Self, Errno>;

    fn show(raw: Raw<'_>) -> String {
        raw.bits().cast_signed().to_string()
    }
}

/// Implements [`Argument`] for every personality, from rows of `type: decode, show`.
macro_rules! arguments {
    (|$raw:ident| $($type:ty: $decode:expr $(, $show:expr)?;)*) => {$(
        #[doc(hidden)]
        impl<P> Argument<P> for $type {
            fn decode($raw: Raw<'_>) -> Result<Self, Errno> {
                $decode
            }

            $(fn show($raw: Raw<'_>) -> String {
                $show
            })?
        }
    )*};
}

arguments! { |raw|
    i32: Ok(raw.bits().cast_signed());
    u32: Ok(raw.bits()), raw.bits().to_string();
    i64: Ok(raw.word().cast_signed()), raw.word().cast_signed().to_string();
    u64: Ok(raw.word()), raw.word().to_string();
    Pointer: Ok(raw.pointer()), raw.show_pointer();
    Option<Pointer>: Ok((raw.word() != 0).then(|| raw.pointer())), raw.show_pointer();
    Capability: Ok(raw.pointer().get(raw.thread)), raw.show_pointer();
    Arc<OpenFile>: raw.thread.descriptors().get(raw.bits().cast_signed());
}

/// Takes a call's arguments in turn.
#[derive(Default)]
pub struct Arguments(u32);

impl Arguments {
    pub fn take<P, T: Argument<P>>(&mut self, thread: &mut Thread) -> Result<T, Errno> {
        let raw = Raw { thread, index: self.0 };
        self.0 += 1;
        let argument = T::decode(raw);
        let shown = thread.traced_arguments.is_some().then(|| T::show(raw));
        if let Some(trace) = &mut thread.traced_arguments {
            trace.extend(shown);
        }
        argument
    }
}
