//! Ways to break a strategy. Each is a small departure from a correct one, made through the public interface.

use std::sync::Arc;

use capsweep_cap::Capability;
use capsweep_mmu::{Access, AddressSpace, Attempt, GRANULE_SIZE, Guard, Hooks, MemoryFault, Page, Port};
use capsweep_revoke::parts::{HeapPolicy, Trigger};
use capsweep_revoke::strategies::Picasso;
use capsweep_revoke::{
    Block, Disposal, Epoch, Pass, Plan, Profile, RootKind, Strategy, Sweeper, address_space_of, async_trait, bitmap,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    // Of any strategy that tests the bitmap.
    ReleasesAnEpochEarly,
    TestsTheAddress,
    SkipsSealed,
    NeverFinishes,
    NeverClears,
    ClearsOnlyAtFree,
    ClearsOnlyTheFirstGranule,
    // Of CHERIvoke.
    SkipsReadOnlyPages,
    ResumesBeforeSweeping,
    RevokesInSharedFrames,
    // Of Cornucopia.
    NoSecondPass,
    ClearsDirtyBitsWithoutShootdown,
    ClearsTagsWithoutLookingAgain,
    // Of Reloaded.
    Skips(RootKind),
    SettlesPagesBeforeSweeping,
    NoShootdown,
    NewThreadsInOldGeneration,
    LeavesCleanPagesBehind,
    FaultsDoNotSweep,
    // Of CHERIoT.
    TrustsTheFilterForRegisters,
    FiltersByAddress,
    VouchesForFreedBlocks,
    VouchesForMovedPointers,
    // Of PICASSO and memory versioning.
    ChecksOnly(Access),
    ReclaimsColoursBeforeSweeping,
    VersionsWrapAround,
    FreesThroughOutdatedPointers,
    // Of poison and inline IDs.
    PoisonsOnlyTheFirstGranule,
    IdsWrapAround,
    LetsSlabsBeRecut,
    // Of the targeted sweep.
    ForgetsWhichPagesChanged,
    SummarisesForColours,
    SurveysOnePageTwiceAtOnce,
}

/// `sound`, but for one flaw.
pub struct Broken {
    sound: Box<dyn Strategy>,
    flaw: Flaw,
}

impl Broken {
    pub fn new(sound: impl Strategy, flaw: Flaw) -> Self {
        Self { sound: Box::new(sound), flaw }
    }
}

impl Clone for Broken {
    fn clone(&self) -> Self {
        Self { sound: self.sound.replicate(), flaw: self.flaw }
    }
}

#[async_trait]
impl Strategy for Broken {
    async fn open(&self, pass: &mut Pass) {
        match self.flaw {
            Flaw::Skips(skipped) => {
                let mut world = pass.stop_the_world().await;
                world.flip_generation();
                RootKind::ALL.iter().filter(|&&kind| kind != skipped).for_each(|&kind| pass.scan(kind, &mut world));
            }
            Flaw::NewThreadsInOldGeneration => {
                let mut world = pass.stop_the_world().await;
                world.set_hart_generations(pass.generation().flipped());
                pass.scan_roots(&mut world);
                drop(world);
                // Until the address space follows, it starts new threads in the old generation.
                pass.race_point().await;
                address_space_of(pass).flip_generation();
            }
            Flaw::SkipsReadOnlyPages => {
                let mut world = pass.stop_the_world().await;
                pass.scan_roots(&mut world);
                pass.sweep(Plan::new(|pte, _| pte.allows(Access::Write) || pte.is_copy_on_write())).await;
            }
            Flaw::ResumesBeforeSweeping => {
                let mut world = pass.stop_the_world().await;
                pass.scan_roots(&mut world);
                drop(world);
                pass.sweep(Plan::all_pages()).await;
            }
            Flaw::RevokesInSharedFrames => {
                let mut world = pass.stop_the_world().await;
                pass.scan_roots(&mut world);
                sweep_carelessly(pass, true).await;
            }
            Flaw::TrustsTheFilterForRegisters => {}
            _ => self.sound.open(pass).await,
        }
    }

    async fn sweep(&self, pass: &mut Pass) {
        match self.flaw {
            Flaw::NeverFinishes => std::future::pending().await,
            Flaw::ClearsDirtyBitsWithoutShootdown => {
                pass.clear_dirty_bits().await;
                pass.sweep(Plan::all_pages()).await;
            }
            Flaw::ClearsTagsWithoutLookingAgain => {
                pass.clear_dirty_bits().await;
                pass.shoot_down().await;
                sweep_carelessly(pass, false).await;
            }
            Flaw::SettlesPagesBeforeSweeping => {
                let pages: Vec<_> = address_space_of(pass).pages(AddressSpace::ALL).map(|entry| entry.page()).collect();
                for page in pages {
                    pass.sweep_page(page, settle_unread()).await;
                    pass.race_point().await;
                    pass.sweep_page(page, Plan::all_pages()).await;
                }
            }
            Flaw::LeavesCleanPagesBehind => {
                let if_read = |pte: capsweep_mmu::Pte, now| {
                    if pte.may_hold_tags() { (Plan::stale_pages().settles)(pte, now) } else { None }
                };
                pass.sweep(Plan::stale_pages().then(if_read)).await;
            }
            Flaw::ReclaimsColoursBeforeSweeping => {
                self.sound.after_epoch(pass.memory());
                self.sound.sweep(pass).await;
            }
            _ => self.sound.sweep(pass).await,
        }
    }

    async fn close(&self, pass: &mut Pass) {
        match self.flaw {
            Flaw::NoShootdown => {}
            Flaw::ForgetsWhichPagesChanged => {
                pass.clear_dirty_bits().await;
                self.sound.close(pass).await;
            }
            Flaw::NoSecondPass => {
                let mut world = pass.stop_the_world().await;
                pass.scan_roots(&mut world);
            }
            _ => self.sound.close(pass).await,
        }
    }

    async fn on_load_fault(&self, sweeper: &mut Sweeper, page: Page) {
        match self.flaw {
            Flaw::FaultsDoNotSweep => sweeper.sweep_page(page, settle_unread()).await,
            // A copy does not know which pages the other sweepers are using.
            Flaw::SurveysOnePageTwiceAtOnce => self.sound.replicate().on_load_fault(sweeper, page).await,
            _ => self.sound.on_load_fault(sweeper, page).await,
        }
    }

    fn is_dead(&self, capability: Capability, memory: &mut Port) -> bool {
        match self.flaw {
            Flaw::TestsTheAddress => bitmap::is_painted(capability.address(), memory),
            Flaw::SkipsSealed if capability.is_sealed() => false,
            _ => self.sound.is_dead(capability, memory),
        }
    }

    fn may_release(&self, freed: Epoch, now: Epoch) -> bool {
        match self.flaw {
            Flaw::ReleasesAnEpochEarly => now > freed,
            _ => self.sound.may_release(freed, now),
        }
    }

    fn clear(&self, block: Block, memory: &mut Port) -> Result<(), MemoryFault> {
        match self.flaw {
            Flaw::NeverClears | Flaw::ClearsOnlyAtFree => Ok(()),
            Flaw::ClearsOnlyTheFirstGranule => memory.fill(block.start, GRANULE_SIZE, 0),
            _ => self.sound.clear(block, memory),
        }
    }

    fn is_outdated(&self, capability: Capability, memory: &mut Port) -> bool {
        self.flaw != Flaw::FreesThroughOutdatedPointers && self.sound.is_outdated(capability, memory)
    }

    fn on_free(&self, block: Block, capability: Capability, memory: &mut Port) -> Result<Disposal, MemoryFault> {
        if self.flaw == Flaw::ClearsOnlyAtFree {
            self.sound.clear(block, memory)?;
        }
        let size = if self.flaw == Flaw::PoisonsOnlyTheFirstGranule { GRANULE_SIZE } else { block.size };
        let disposal = self.sound.on_free(Block { size, ..block }, capability, memory)?;
        Ok(match self.flaw {
            Flaw::VersionsWrapAround => Disposal::Reuse,
            Flaw::IdsWrapAround if disposal == Disposal::QuarantineIntact => Disposal::ReuseWhole,
            Flaw::LetsSlabsBeRecut if disposal == Disposal::ReuseWhole => Disposal::Reuse,
            _ => disposal,
        })
    }

    fn heap(&self) -> &dyn HeapPolicy {
        self.sound.heap()
    }

    fn trigger(&self) -> &dyn Trigger {
        self.sound.trigger()
    }

    fn guard(&self) -> Option<Arc<dyn Guard>> {
        Some(Arc::new(BrokenGuard { sound: self.sound.guard()?, flaw: self.flaw }))
    }

    fn miniature(&self) -> Option<Box<dyn Strategy>> {
        Some(Box::new(Self { sound: self.sound.miniature()?, flaw: self.flaw }))
    }

    fn profile(&self) -> Profile {
        // The real profile would have these parts refused.
        if self.flaw == Flaw::SummarisesForColours { Picasso::default().profile() } else { self.sound.profile() }
    }
}

struct BrokenGuard {
    sound: Arc<dyn Guard>,
    flaw: Flaw,
}

impl Guard for BrokenGuard {
    fn hooks(&self) -> Hooks {
        self.sound.hooks()
    }

    fn permits(&self, attempt: &Attempt, memory: &mut Port) -> bool {
        matches!(self.flaw, Flaw::ChecksOnly(access) if access != attempt.access) || self.sound.permits(attempt, memory)
    }

    fn keeps_tag(&self, loaded: Capability, memory: &mut Port) -> bool {
        match self.flaw {
            Flaw::FiltersByAddress => !bitmap::is_painted(loaded.address(), memory),
            _ => self.sound.keeps_tag(loaded, memory),
        }
    }

    fn can_vouch(&self) -> bool {
        matches!(self.flaw, Flaw::VouchesForFreedBlocks | Flaw::VouchesForMovedPointers)
    }

    fn vouches_for(&self, capability: Capability, memory: &mut Port) -> bool {
        self.flaw == Flaw::VouchesForFreedBlocks
            || capability.offset() != 0
            || self.sound.vouches_for(capability, memory)
    }
}

/// Moves a page into the current generation without reading it.
fn settle_unread() -> Plan {
    Plan::new(|_, _| false).then(Plan::stale_pages().settles)
}

/// A sweep that clears whatever is in a granule by the time it gets there, and may not copy shared pages first.
async fn sweep_carelessly(pass: &mut Pass, in_shared_frames: bool) {
    let space = address_space_of(pass).clone();
    for entry in space.pages(AddressSpace::ALL).filter(|entry| entry.get().may_hold_tags()) {
        if !in_shared_frames && space.make_exclusive(entry.page()).is_err() {
            continue;
        }
        let Some(pinned) = entry.pin() else { continue };
        for index in pinned.select(pinned.tags(), |capability| pass.is_dead(capability)) {
            pass.race_point().await;
            space.claim().revoke_if(pinned.frame().granule(index), |_| true);
        }
    }
}
