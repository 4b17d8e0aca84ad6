//! The fast interpreter.
//!
//! Code is translated once into *traces*: straight lines of ops that run through untaken branches. An op holds the
//! handler for its instruction, and each handler ends by calling the next, which the compiler turns into a jump.
//!
//! - **PCC is checked at translation.** A trace is keyed by its address and PCC's metadata, which together fix the
//!   bounds, so finding a trace for a jump proves that the jump is allowed.
//! - **Instructions are counted per trace.** Entering one spends fuel for all of it; leaving early gives some back.
//! - **Handlers do only the common case.** On anything else they decline, having changed nothing, and the reference
//!   interpreter runs that one instruction. So no trap is raised here, and no check is written twice in full.

mod cache;
mod capability;
mod choose;
mod contention;
mod control;
mod dispatch;
mod float;
mod followed;
mod fuse;
mod indexing;
mod integer;
mod memory;
mod op;
mod runs;
mod select;
mod translate;
mod vouching;

use std::collections::BTreeSet;

use capsweep_mmu::Hooks;

pub(crate) use self::cache::Cache;
use crate::Exit;
use crate::cpu::Cpu;

/// The most instructions that one chain of handlers runs. Rust does not promise tail calls, and without them this
/// bounds the stack.
const LONGEST_CHAIN: u64 = if cfg!(optimised) { 4096 } else { 2 * translate::LONGEST_TRACE as u64 };

impl Cpu {
    /// Runs exactly `budget` instructions, unless there is a reason to stop.
    #[inline]
    pub(crate) fn run(&mut self, budget: u64, breakpoints: &BTreeSet<u64>) -> Option<Exit> {
        let end = self.retired.saturating_add(budget);
        self.code.follow(self.mmu.code_version(), self.mmu.is_shared());
        // Only here, where the translations that relied on it are dropped.
        self.file.awaits_vouching = self.vouches_on(Hooks::ACCESSES);
        while self.retired < end {
            self.follow_withdrawals();
            self.code.clear_if_stale();
            let branch = self.code.unlinked.take();
            let found = match self.code.find_recent(self.pcc) {
                Some(head) => Some(head),
                None if breakpoints.contains(&self.pc()) => return Some(Exit::Breakpoint),
                None => self.find_or_translate(breakpoints, branch.is_some()),
            };
            if let (Some(branch), Some(head)) = (branch, found) {
                self.code.link(branch, head);
            }
            let ran = found.and_then(|first| self.run_chain(first, (end - self.retired).min(LONGEST_CHAIN)));
            let exit = if ran.is_some() { self.exit.take() } else { self.step() };
            if exit.is_some() {
                return exit;
            }
        }
        // The host may move the pc before the next run.
        self.code.unlinked = None;
        None
    }
}
