//! The checks of a run that looks for bugs.

mod blocks;
mod buffers;
mod leaks;
mod sites;
mod stack_objects;

use std::sync::Arc;

use capsweep_cap::Capability;
use capsweep_emu::{Barrier, CapabilityRegister, Hart, Reg, Shadow};
use capsweep_os::{BugChecks, FaultReport, Frame, Leak, Process, StoppedProcess, TagLoss, Thread};
use parking_lot::Mutex;

use self::blocks::Blocks;
pub(crate) use self::buffers::explain_buffer;
use self::sites::{LossSites, Numberer};
use self::stack_objects::StackObjects;

/// What the checks know of one image.
#[derive(Default)]
pub(crate) struct Checks {
    shadow: Arc<Shadow>,
    sites: Arc<Mutex<LossSites>>,
    blocks: Mutex<Blocks>,
    stack_objects: Mutex<StackObjects>,
}

impl Clone for Checks {
    fn clone(&self) -> Self {
        Self {
            shadow: Arc::new(Shadow::clone(&self.shadow)),
            sites: Arc::new(Mutex::new(self.sites.lock().clone())),
            blocks: Mutex::new(self.blocks.lock().clone()),
            stack_objects: Mutex::new(self.stack_objects.lock().clone()),
        }
    }
}

/// The addresses within a capability's bounds.
fn span(pointer: Capability) -> std::ops::Range<u64> {
    pointer.base()..u64::try_from(pointer.top()).unwrap_or(u64::MAX)
}

/// The registers that hold `pointer`, from the first argument on. A jump may have unsealed it.
fn holders(hart: &Hart, pointer: Capability) -> impl Iterator<Item = Reg> {
    let registers = Reg::all().skip(Reg::A0.index()).chain(Reg::all().take(Reg::A0.index()));
    registers.filter(move |&register| hart.reg(register).unsealed() == pointer.unsealed())
}

impl Checks {
    /// Whether `address` is in a stack object whose function has returned.
    pub(crate) fn has_ended(&self, address: u64) -> bool {
        self.shadow.barrier(address, 1) == Some(Barrier::Ended)
    }

    /// Why the capability at fault has no tag.
    pub(crate) fn loss_in(&self, thread: &Thread, place: CapabilityRegister, pointer: Capability) -> Option<TagLoss> {
        match place {
            CapabilityRegister::General(register) => self.loss_of(thread, register),
            // Some targets check a jump only when they fetch from its target.
            _ => self.tag_loss(thread, pointer),
        }
    }

    fn loss_of(&self, thread: &Thread, register: Reg) -> Option<TagLoss> {
        let (how, site) = thread.hart().tag_loss(register)?;
        let images = thread.process().link_map();
        let addresses = self.sites.lock().addresses(site);
        Some(TagLoss::new(how, Frame::up_to_main(&images, addresses.into_iter())))
    }

    /// Adds what is known of the object that `pointer` is to.
    pub(crate) fn describe_object(&self, report: &mut FaultReport, process: &Process, pointer: Capability) {
        report.stack_object = self.stack_objects.lock().describe(&process.link_map(), pointer);
        if let Some((object, size)) = report.object.as_mut().zip(self.requested_size(pointer)) {
            object.size = size;
        }
    }
}

impl BugChecks for Checks {
    fn equip(&self, process: &Arc<Process>, hart: &mut Hart) {
        if process.pointers().has_capabilities() {
            hart.follow_pointers(self.shadow.clone(), Arc::new(Numberer::new(self.sites.clone(), process)));
        }
    }

    fn requested_size(&self, pointer: Capability) -> Option<u64> {
        self.blocks.lock().requested_size(pointer)
    }

    fn begin_object(&self, thread: &mut Thread, slot: Capability, size: u64, alignment: u64) -> Capability {
        self.stack_objects.lock().begin(&self.shadow, thread, slot, size, alignment)
    }

    fn end_objects(&self, thread: &Thread, first: u64) {
        self.stack_objects.lock().end_from(&self.shadow, thread.hart(), first);
    }

    fn abandon_frames(&self, thread: &Thread, stack_pointer: u64) {
        self.stack_objects.lock().abandon(&self.shadow, thread.hart(), stack_pointer, 0..0);
    }

    fn tag_loss(&self, thread: &Thread, pointer: Capability) -> Option<TagLoss> {
        holders(thread.hart(), pointer).find_map(|register| self.loss_of(thread, register))
    }

    fn leaks(&self, world: &mut StoppedProcess, exiting: u32) -> Vec<Leak> {
        leaks::find(self, world, exiting)
    }
}
