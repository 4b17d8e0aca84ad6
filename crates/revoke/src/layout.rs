//! Where the heap and the revoker's tables lie in a guest's address space.

use std::ops::Range;

use capsweep_mmu::{Addr, AddressSpace};

/// Every address that can be mapped.
pub const ALL: Range<Addr> = AddressSpace::ALL;

/// The addresses that `malloc` hands out.
pub const HEAP: Range<Addr> = Addr(0x20_0000_0000)..Addr(0x30_0000_0000);

/// All the tables. They start as zeros, cost memory only where they are written, and are copied by `fork`.
pub const TABLES: Range<Addr> = HEAP.end..BITMAP.end;

/// 32 GiB that the strategy may use as it likes: enough for eight bytes beside each granule of the heap.
pub const STRATEGY_TABLES: Range<Addr> = Addr(0x30_0000_0000)..Addr(0x38_0000_0000);

/// Where the cost model places the allocator's own records, which really live in the host.
pub const ALLOCATOR_TABLES: Range<Addr> = Addr(0x38_0000_0000)..Addr(0x3e_0000_0000);

/// CheriBSD's `cheri_revoke_info`: the two bitmaps' addresses, then the enqueue and dequeue epochs.
pub const INFO: Addr = Addr(0x3e_ffff_0000);

/// CheriBSD's bitmap of object types, which no sweep reads.
pub const TYPE_BITMAP: Range<Addr> = Addr(0x3e_ffff_8000)..BITMAP.start;

/// The shadow bitmap: a bit for each granule of the address space.
pub const BITMAP: Range<Addr> = Addr(0x3f_0000_0000)..Addr(0x3f_8000_0000);
