//! The checks on single accesses, loads and revocations.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use capsweep_cap::{Capability, Perms};
use capsweep_mmu::{Addr, Attempt, Denial, Guard, Hooks, Port, Witness};
use capsweep_revoke::{Disposal, Invariant, layout};

use super::ledger::Source;
use super::{Checker, is_usable, painted};

/// Comes after the strategy's guard, so it sees only what that has let through. It stops nothing.
struct LastGuard {
    checker: Arc<Checker>,
    checks_use: bool,
}

pub(super) fn guard(checker: &Arc<Checker>) -> Arc<dyn Guard> {
    Arc::new(LastGuard { checker: checker.clone(), checks_use: checker.checks(Invariant::NoUseAfterFree) })
}

/// Those of a strategy's `guards` that must vouch for a capability, unless one of them cannot.
pub(super) fn vouchers(guards: &[Arc<dyn Guard>]) -> Vec<Arc<dyn Guard>> {
    let judges = guards.iter().filter(|guard| guard.hooks().intersects(Hooks::ACCESSES | Hooks::LOADS));
    judges.map(|guard| guard.can_vouch().then(|| guard.clone())).collect::<Option<_>>().unwrap_or_default()
}

impl Guard for LastGuard {
    fn hooks(&self) -> Hooks {
        if self.checks_use { Hooks::ACCESSES | Hooks::LOADS } else { Hooks::LOADS }
    }

    fn permits(&self, attempt: &Attempt, memory: &mut Port) -> bool {
        self.checker.check_use(attempt, memory);
        true
    }

    fn keeps_tag(&self, loaded: Capability, memory: &mut Port) -> bool {
        self.checker.check_barrier(loaded, "a capability load");
        if self.checks_use && self.checker.subject().has_load_filter {
            self.checker.check_filter(loaded, memory);
        }
        true
    }

    fn can_vouch(&self) -> bool {
        true
    }

    /// The checks concern freed objects alone. Raising the barrier withdraws what was said without it.
    fn vouches_for(&self, capability: Capability, _memory: &mut Port) -> bool {
        if !self.checks_use && self.checker.barrier.load(SeqCst) == 0 {
            return true;
        }
        let reaches_into_heap =
            capability.base() < layout::HEAP.start.0 && capability.top() > layout::HEAP.start.0.into();
        !reaches_into_heap && self.checker.freed_object(capability).is_none()
    }
}

/// Another thread's `free` may finish between the strategy's check and these. So before they complain, they ask the
/// strategy's guard again.
impl Checker {
    fn check_use(&self, attempt: &Attempt, memory: &mut Port) {
        let Some((object, death)) = self.freed_object(attempt.authority) else { return };
        let subject = self.subject();
        // A label is all that stops an access to a pool's block, under a strategy that has labels.
        let lacks_label = object.key.source == Source::Pool && object.key.label == 0 && subject.has_labels;
        let is_promised =
            death.ended.is_some() && !lacks_label && (!subject.has_load_filter || death.by == Some(attempt.hart));
        if is_promised && subject.racing_guard.as_ref().is_none_or(|guard| guard.permits(attempt, memory)) {
            let detail = format!("{object} is accessed at {} through {}", attempt.addr, attempt.authority);
            self.report(Invariant::NoUseAfterFree, detail);
        }
    }

    fn check_filter(&self, loaded: Capability, memory: &mut Port) {
        let Some((object, death)) = self.freed_object(loaded) else { return };
        let guard = self.subject().racing_guard.as_ref();
        if death.ended.is_some() && guard.is_none_or(|guard| guard.keeps_tag(loaded, memory)) {
            self.report(Invariant::NoUseAfterFree, format!("{loaded} is loaded with its tag, but points to {object}"));
        }
    }
}

impl Checker {
    /// Nothing may vouch for `capability`, for this `reason`. Harts under the checker never rely on the strategy's
    /// answer alone, so nothing else would show that it is wrong.
    pub(super) fn check_vouching(&self, capability: Capability, reason: &str) {
        let subject = self.subject();
        if subject.vouchers.is_empty() {
            return;
        }
        let Some(process) = subject.process.upgrade().filter(|process| !process.space().has_vouching_ended()) else {
            return;
        };
        // The port is never flushed, so the cost model hears nothing of it.
        let memory = &mut Port::new(process.space().clone());
        if subject.vouchers.iter().all(|guard| guard.vouches_for(capability, memory)) {
            self.report(Invariant::NoUseAfterFree, format!("the guard vouches for {capability}, which {reason}"));
        }
    }

    /// `capability` is in a register, or on its way to one.
    #[inline]
    pub(super) fn check_barrier(&self, capability: Capability, holder: impl Display) {
        let epoch = self.barrier.load(Relaxed);
        if epoch != 0
            && let Some((object, death)) = self.freed_object(capability)
            && death.ended.is_some_and(|freed| freed.0 < epoch)
            && death.disposal != Some(Disposal::Retire)
        {
            self.report(Invariant::LoadBarrier, format!("{holder} has {capability}, which points to {object}"));
        }
    }

    fn is_shared(&self, addr: Addr) -> bool {
        let Some(process) = self.subject().process.upgrade() else { return false };
        process.space().entry(addr.page()).is_some_and(|entry| entry.get().is_copy_on_write())
    }

    /// Elsewhere even freed memory is in use, since a guest's allocator may keep its own pointers there.
    fn is_unused_heap(&self, addr: Addr) -> bool {
        let Some(process) = self.subject().process.upgrade() else { return true };
        layout::HEAP.contains(&addr) && !process.heap().block_at(addr).is_some_and(|(_, is_live)| is_live)
    }

    /// Outside the heap, only unmapped address space and what a guest's own allocator has painted may be revoked.
    fn is_condemned_elsewhere(&self, capability: Capability) -> bool {
        let Some(process) = self.subject().process.upgrade() else { return true };
        let is_painted = || painted::is_painted(capability.base(), process.space());
        self.books.lock().is_unmapped(capability.base()) || (!capability.permits(Perms::VMEM) && is_painted())
    }
}

impl Witness for Checker {
    fn denied(&self, capability: Capability, how: Denial) {
        let happened = match how {
            Denial::SweptShared(_) => {
                let detail = format!("{capability} is revoked in a page that another process still shares");
                return self.report(Invariant::NoFalseRevocation, detail);
            }
            Denial::Stripped(addr) if self.is_shared(addr) => {
                let detail = format!("{capability} is stripped from a page that another process may still share");
                return self.report(Invariant::NoFalseRevocation, detail);
            }
            Denial::Stripped(addr) if self.is_unused_heap(addr) => return,
            Denial::Stripped(_) => "is stripped from memory that is in use",
            Denial::Filtered => "loses its tag as it is loaded",
            Denial::Refused => "is refused an access",
            Denial::Scanned => "is revoked in a register or hoard",
            _ => "is revoked in memory",
        };
        if matches!(how, Denial::Filtered | Denial::Refused) {
            self.check_vouching(capability, happened);
        }
        let victim = if let Some(object) = self.look_up_pooled(capability) {
            object.death.is_none().then(|| object.to_string())
        } else if let Some(key) = self.key(capability) {
            self.books.lock().ledger.find(key).filter(|object| object.death.is_none()).map(ToString::to_string)
        } else {
            let is_elsewhere = is_usable(capability) && !layout::HEAP.contains(&Addr(capability.base()));
            (is_elsewhere && !self.is_condemned_elsewhere(capability)).then(|| "memory that was never freed".into())
        };
        if let Some(victim) = victim {
            self.report(Invariant::NoFalseRevocation, format!("{capability} {happened}, but points to {victim}"));
        }
    }
}
