//! The marks by which a guest says what to measure.

use std::time::Duration;

use capsweep_io::Errno;
use capsweep_os::Thread;

pub(crate) async fn region_begin(thread: &mut Thread) -> Result<(), Errno> {
    thread.process().system().begin_region();
    Ok(())
}

pub(crate) async fn region_end(thread: &mut Thread) -> Result<(), Errno> {
    thread.process().system().end_region();
    Ok(())
}

/// Returns the time at which the request was due, given how many nanoseconds late it already is.
pub(crate) async fn request_begin(thread: &mut Thread, lateness: u64) -> Result<u64, Errno> {
    let late = thread.engine().to_ticks(Duration::from_nanos(lateness));
    Ok(thread.engine().now().saturating_sub(late))
}

pub(crate) async fn request_end(thread: &mut Thread, due: u64) -> Result<(), Errno> {
    thread.process().system().record_request(thread.engine().now().saturating_sub(due));
    Ok(())
}
