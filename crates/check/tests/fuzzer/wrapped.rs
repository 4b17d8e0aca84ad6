//! A strategy may run another's methods as its own, and know nothing of that one's parts.

use std::sync::Arc;

use capsweep_cap::Capability;
use capsweep_check::Fuzzer;
use capsweep_mmu::{Guard, MemoryFault, Page, Port};
use capsweep_revoke::strategies::Picasso;
use capsweep_revoke::{Block, Disposal, Pass, Profile, Shortage, Strategy, Sweeper, async_trait};

#[derive(Clone)]
struct Wrapper(Picasso);

#[async_trait]
impl Strategy for Wrapper {
    fn profile(&self) -> Profile {
        self.0.profile()
    }

    fn guard(&self) -> Option<Arc<dyn Guard>> {
        self.0.guard()
    }

    fn on_allocate(&self, block: Block, memory: &mut Port) -> Result<u32, Shortage> {
        self.0.on_allocate(block, memory)
    }

    fn on_free(&self, block: Block, capability: Capability, memory: &mut Port) -> Result<Disposal, MemoryFault> {
        self.0.on_free(block, capability, memory)
    }

    fn is_dead(&self, capability: Capability, memory: &mut Port) -> bool {
        self.0.is_dead(capability, memory)
    }

    fn after_epoch(&self, memory: &mut Port) {
        self.0.after_epoch(memory);
    }

    async fn open(&self, pass: &mut Pass) {
        self.0.open(pass).await;
    }

    async fn sweep(&self, pass: &mut Pass) {
        self.0.sweep(pass).await;
    }

    async fn close(&self, pass: &mut Pass) {
        self.0.close(pass).await;
    }

    async fn on_load_fault(&self, sweeper: &mut Sweeper, page: Page) {
        self.0.on_load_fault(sweeper, page).await;
    }
}

#[test]
fn picasso_is_safe_inside_a_wrapper() {
    let mut picasso = Picasso::default();
    picasso.colours = picasso.colours.miniature();
    let summary = Fuzzer::new(&Wrapper(picasso)).cases(200).run().unwrap();
    assert!(summary.failure.is_none(), "{}", summary.failure.unwrap());
}
