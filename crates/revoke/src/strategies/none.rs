use serde::{Deserialize, Serialize};

use crate::parts::{HeapPolicy, ImmediateReuse};
use crate::{Profile, Strategy};

/// The baseline: freed memory is reused at once and as it is, and dangling pointers stay valid.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NoRevocation {}

impl Strategy for NoRevocation {
    fn profile(&self) -> Profile {
        Profile::new("none", "reuses freed memory at once, and never revokes").made_of(self).costing("nothing")
    }

    fn heap(&self) -> &dyn HeapPolicy {
        &ImmediateReuse
    }
}
