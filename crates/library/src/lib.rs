//! The host's half of capsweep's C library: the `malloc` family, the marks of `<capsweep.h>`, `<math.h>`, and the
//! functions that need large tables.

mod heap;
mod iconv;
mod marks;
mod math;
mod rtld;
mod stack_objects;
mod tables;

use capsweep_host_calls::{
    ALIGNED_ALLOC, CALLOC, FORCE_FLUSH, FREE, MALLOC, POOL_HAND_OUT, POOL_TAKE_BACK, REALLOC, REGION_BEGIN, REGION_END,
    REQUEST_BEGIN, REQUEST_END, USABLE_SIZE,
};
use capsweep_host_calls::{ICONV, ICONV_OPEN, TIME_ZONE, UNICODE_CLASSES, UNICODE_LOWER, UNICODE_UPPER, UNICODE_WIDTH};
use capsweep_os::{Call, Thread, calls};

pub use self::rtld::RTLD_CALLS;

/// The calls that only a pure-capability guest has.
pub const CALLS: &[Call] = calls! { ():
    MALLOC malloc(size) => heap::malloc [Confined];
    FREE free(block) => heap::free [Confined];
    CALLOC calloc(count, size) => heap::calloc [Confined];
    REALLOC realloc(block, size) => heap::realloc [Confined];
    ALIGNED_ALLOC aligned_alloc(alignment, size) => heap::aligned_alloc [Confined];
    USABLE_SIZE malloc_usable_size(block) => heap::usable_size [Confined];
    FORCE_FLUSH malloc_revoke_quarantine_force_flush() => heap::force_flush [Confined];
    POOL_HAND_OUT capsweep_pool_hand_out(arena, size) => heap::hand_out_from_pool [Confined];
    POOL_TAKE_BACK capsweep_pool_take_back(block) => heap::take_back_into_pool [Confined];
};

/// The calls that look things up in the host's tables. They too are only for a pure-capability guest.
pub const LOOK_UPS: &[Call] = calls! { ():
    UNICODE_CLASSES unicode_classes(character) => tables::classes [Confined];
    UNICODE_LOWER unicode_lower(character) => tables::lower [Confined];
    UNICODE_UPPER unicode_upper(character) => tables::upper [Confined];
    UNICODE_WIDTH unicode_width(character) => tables::width [Confined];
    ICONV_OPEN iconv_open(converter, to, from) => iconv::open [Confined];
    ICONV iconv(converter, input, length, output, room, progress) => iconv::convert [Confined];
    TIME_ZONE time_zone(name, to, room) => tables::time_zone [Confined];
};

/// The marks, which every guest has.
pub const MARKS: &[Call] = calls! { ():
    REGION_BEGIN capsweep_region_begin() => marks::region_begin [Confined];
    REGION_END capsweep_region_end() => marks::region_end [Confined];
    REQUEST_BEGIN capsweep_request_begin(lateness) => marks::request_begin [Confined];
    REQUEST_END capsweep_request_end(due) => marks::request_end [Confined];
};

/// Serves the `ecall` if it is maths, concerns a stack object, or is a `malloc` or a `free` that need not wait, and says whether it did.
pub fn serve_at_once(thread: &mut Thread) -> bool {
    heap::serve_at_once(thread) || math::serve_at_once(thread) || stack_objects::serve_at_once(thread)
}
