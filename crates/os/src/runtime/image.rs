//! A process's image: its program, address space, heap and revoker, and all that goes when those are replaced.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use capsweep_alloc_shim::Shim;
use capsweep_link::{LinkMap, LoadError, Program};
use capsweep_mmu::AddressSpace;
use capsweep_revoke::{Revoker, Strategy};
use parking_lot::Mutex;

use crate::hoard::Hoard;
use crate::libraries::Site;
use crate::load::{Launch, Loader};
use crate::mappings::Mappings;
use crate::pointers::PointerModel;
use crate::runtime::attachments::Attachment;
use crate::runtime::monitor::Monitor;
use crate::runtime::process::{Lasting, Process};
use crate::runtime::seams::{Diagnosis, Interface, Warden};
use crate::runtime::system::{StartError, System};
use crate::runtime::thread::Thread;
use crate::signals::{SignalSet, Signals};

/// What a new image is made from.
pub struct Blueprint {
    pub program: Program,
    pub strategy: Box<dyn Strategy>,
    pub arguments: Vec<Vec<u8>>,
    pub environment: Vec<Vec<u8>>,
    pub monitors: Vec<Arc<dyn Monitor>>,
}

pub(crate) struct ProcessImage {
    pub(crate) program: Program,
    pub(crate) link_map: Mutex<Arc<LinkMap>>,
    pub(crate) interface: &'static Interface,
    pub(crate) pointers: PointerModel,
    pub(crate) revoker: Arc<Revoker>,
    pub(crate) heap: Shim,
    pub(crate) mappings: Mutex<Mappings>,
    pub(crate) hoard: Hoard,
    /// A hoard of its own, so that a strategy can treat it apart.
    pub(crate) trusted_stacks: Hoard,
    pub(crate) diagnosis: Box<dyn Diagnosis>,
    pub(crate) monitors: Vec<Arc<dyn Monitor>>,
    pub(crate) warden: OnceLock<&'static dyn Warden>,
    pub(crate) attachments: Mutex<Vec<Arc<dyn Attachment>>>,
    /// The stack for functions that the host calls.
    pub(crate) call_stack: Mutex<Option<Range<u64>>>,
}

impl ProcessImage {
    /// A child's image, around its copies of the revoker and the mappings.
    pub(crate) fn fork(&self, revoker: Arc<Revoker>, mappings: Mappings) -> Self {
        Self {
            program: self.program.clone(),
            link_map: Mutex::new(self.link_map.lock().clone()),
            interface: self.interface,
            pointers: self.pointers,
            heap: self.heap.fork(revoker.clone()),
            revoker,
            mappings: Mutex::new(mappings),
            hoard: Hoard::default(),
            trusted_stacks: Hoard::default(),
            diagnosis: self.diagnosis.fork(),
            monitors: self.monitors.iter().map(|monitor| monitor.clone().fork()).collect(),
            warden: self.warden.clone(),
            attachments: Mutex::new(self.attachments.lock().iter().filter_map(|state| state.fork()).collect()),
            call_stack: Mutex::default(),
        }
    }
}

impl System {
    /// Loads an image for the process `id`, and returns its first thread, which has not been spawned yet.
    pub(crate) fn load(
        self: &Arc<Self>,
        blueprint: Blueprint,
        id: u32,
        signals: Signals,
        blocked: SignalSet,
        lasting: Arc<Lasting>,
    ) -> Result<Thread, StartError> {
        let Blueprint { program, strategy, arguments, environment, monitors } = blueprint;
        let space = AddressSpace::new(self.memory.clone())?;
        let revoker = Revoker::new(strategy, space.clone(), self.engine.clone(), self.statistics.clone())?;
        let policy = self.options.policy;
        let profile = revoker.profile().clone();
        let mut launch =
            Launch { arguments, environment, random: [0; 64], processors: self.processors(), profile, policy };
        self.engine.fill_random(&mut launch.random);
        launch.check()?;
        let interface = self.services.interface(&program);
        let pointers = interface.personality.pointers();
        let mut start = interface.personality.start(Loader::new(space.clone(), pointers), &program, &launch)?;
        let site = Site {
            space: &space,
            mappings: &mut start.mappings,
            files: self.io.files(),
            descriptors: &lasting.descriptors,
            mapped: Vec::new(),
        };
        let link_map = self.link(site, &program, &launch)?;
        let image = ProcessImage {
            program,
            link_map: Mutex::new(Arc::new(link_map)),
            interface,
            pointers,
            heap: Shim::new(policy, revoker.clone()),
            revoker,
            mappings: Mutex::new(start.mappings),
            hoard: Hoard::default(),
            trusted_stacks: Hoard::default(),
            diagnosis: self.services.diagnosis(),
            monitors,
            warden: OnceLock::new(),
            attachments: Mutex::default(),
            call_stack: Mutex::default(),
        };
        let process = Process::new(self, id, image, signals, lasting);
        self.services.equip(&process);
        let mut hart = process.new_hart();
        hart.set_pcc(start.pcc);
        hart.set_ddc(start.ddc);
        start.registers.into_iter().for_each(|(register, value)| hart.set_reg(register, value));
        if let Some(tohost) = start.tohost {
            hart.enter_machine_mode(tohost);
        }
        Ok(Thread::new(&process, id, hart, blocked))
    }

    /// Loads a program's libraries, and tells the user what may explain a failure, now or later.
    fn link(&self, mut site: Site, program: &Program, launch: &Launch) -> Result<LinkMap, LoadError> {
        let linked = site.start(program, &launch.environment);
        if let Some(refusal) = self.io.take_refusal() {
            self.warn(refusal.to_string());
        }
        let missing: Vec<_> = linked.iter().flat_map(LinkMap::missing_imports).collect();
        if !missing.is_empty() {
            self.warn(format!("no library defines these imports, which fail if used: {}", missing.join(", ")));
        }
        linked
    }
}
