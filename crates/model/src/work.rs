//! How many instructions the routines of an allocator, a revoker and a kernel take.

use capsweep_mmu::Routine;
use serde::{Deserialize, Serialize};

macro_rules! work {
    ($($field:ident: $routine:ident = $default:expr,)*) => {
        /// The instructions that each [`Routine`] stands for. Its memory accesses are charged apart.
        #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        #[non_exhaustive]
        pub struct Work {
            $(
                #[doc = concat!("For [`Routine::", stringify!($routine), "`].")]
                pub $field: u16,
            )*
        }

        impl Default for Work {
            fn default() -> Self {
                Self { $($field: $default),* }
            }
        }

        impl Work {
            pub(crate) fn instructions(&self, routine: Routine) -> u64 {
                match routine {
                    $(Routine::$routine => self.$field.into(),)*
                    _ => 0,
                }
            }
        }
    };
}

work! {
    allocate: Allocate = 40,
    free: Free = 35,
    quarantine: Quarantine = 25,
    release: Release = 35,
    fill: Fill = 1,
    zero_stack: ZeroStack = 1,
    kernel_copy: KernelCopy = 1,
    realloc_copy: ReallocCopy = 4,
    paint_word: PaintWord = 8,
    root: Root = 4,
    tagged_root: TaggedRoot = 12,
    read_entry: ReadEntry = 10,
    update_entry: UpdateEntry = 40,
    hold_page: HoldPage = 150,
    // 128 pairs of granules, each with two loads, two stores, an increment and a branch.
    rewrite_page: RewritePage = 128 * 6,
    colour: Colour = 20,
    inline_id: InlineId = 10,
    version_word: VersionWord = 4,
    summary_test: SummaryTest = 8,
    summary_addition: SummaryAddition = 10,
}
