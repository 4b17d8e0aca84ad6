//! Watchpoints: gdb's hardware ones, and those on tags, which only `monitor` commands know of.

use capsweep_cap::Capability;
use capsweep_os::{Frame, WatchCause, WatchHit, WatchKind, Watchpoint};
use gdbstub::common::{Signal as GdbSignal, Tid};
use gdbstub::target::TargetResult;
use gdbstub::target::ext::breakpoints::{HwWatchpoint, WatchKind as GdbKind};

use crate::StopReason;
use crate::target::Session;

const KINDS: [(GdbKind, WatchKind); 3] =
    [(GdbKind::Write, WatchKind::Write), (GdbKind::Read, WatchKind::Read), (GdbKind::ReadWrite, WatchKind::Access)];

fn from_gdb(kind: GdbKind, address: u64, length: u64) -> Option<Watchpoint> {
    let &(_, kind) = KINDS.iter().find(|(gdbs, _)| *gdbs == kind)?;
    Watchpoint::new(kind, address, length)
}

impl HwWatchpoint for Session {
    fn add_hw_watchpoint(&mut self, address: u64, length: u64, kind: GdbKind) -> TargetResult<bool, Self> {
        Ok(from_gdb(kind, address, length).inspect(|&watchpoint| self.add_watchpoint(watchpoint)).is_some())
    }

    fn remove_hw_watchpoint(&mut self, address: u64, length: u64, kind: GdbKind) -> TargetResult<bool, Self> {
        Ok(from_gdb(kind, address, length).is_some_and(|watchpoint| self.remove_watchpoint(watchpoint)))
    }
}

impl Session {
    fn add_watchpoint(&mut self, watchpoint: Watchpoint) {
        self.watchpoints.push(watchpoint);
        self.apply_watchpoints();
    }

    fn remove_watchpoint(&mut self, watchpoint: Watchpoint) -> bool {
        let Some(index) = self.watchpoints.iter().position(|&set| set == watchpoint) else { return false };
        self.watchpoints.remove(index);
        self.apply_watchpoints();
        true
    }

    /// Gives the process the session's watchpoints.
    pub(crate) fn apply_watchpoints(&self) {
        if let Some(mut stopped) = self.stop() {
            stopped.set_watchpoints(&self.watchpoints);
        }
    }

    pub(crate) fn watch_tag(&mut self, address: u64) -> Result<String, String> {
        let watchpoint = on_tag(address)?;
        if !self.watchpoints.contains(&watchpoint) {
            self.add_watchpoint(watchpoint);
        }
        Ok(format!("watching the tag at {address:#x}"))
    }

    pub(crate) fn unwatch_tag(&mut self, address: u64) -> Result<String, String> {
        if self.remove_watchpoint(on_tag(address)?) {
            Ok(format!("no longer watching the tag at {address:#x}"))
        } else {
            Err(format!("the tag at {address:#x} is not watched"))
        }
    }

    /// What gdb is told of `hit`, and what it is to print. It takes a watchpoint on a tag for a plain trap.
    pub(crate) fn explain_hit(&self, hit: WatchHit, tid: Tid) -> (StopReason, Option<String>) {
        let addr = hit.watchpoint.address();
        if let Some(&(kind, _)) = KINDS.iter().find(|(_, kind)| *kind == hit.watchpoint.kind()) {
            return (StopReason::Watch { tid, kind, addr }, None);
        }
        let culprit = match hit.cause {
            WatchCause::Store(pc) => format!("a store in {}", Frame::at(&self.process.link_map(), pc)),
            WatchCause::Call => "a system call".to_owned(),
            _ if self.holds_revoked_pointer(addr) => "revocation".to_owned(),
            _ => "the allocator or the kernel".to_owned(),
        };
        let text = format!("the tag at {addr:#x} was cleared by {culprit}");
        (StopReason::SignalWithThread { tid, signal: GdbSignal::SIGTRAP }, Some(text))
    }

    /// Revocation leaves the bounds, where the allocator and the kernel leave zeros or nothing.
    fn holds_revoked_pointer(&self, address: u64) -> bool {
        self.process.space().read_cap(capsweep_mmu::Addr(address)).is_ok_and(|held| held.metadata() != 0)
    }
}

fn on_tag(address: u64) -> Result<Watchpoint, String> {
    Watchpoint::new(WatchKind::Tag, address, Capability::BYTES)
        .ok_or_else(|| format!("no capability can be stored at {address:#x}"))
}
