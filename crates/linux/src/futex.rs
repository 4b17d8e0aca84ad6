//! `futex`.

use capsweep_io::Errno;
use capsweep_os::{ANY_CLASS, Place, Pointer, Thread};
use capsweep_posix::time::{Since, read_deadline};

const WAIT: u32 = 0;
const WAKE: u32 = 1;
const REQUEUE: u32 = 3;
const COMPARE_AND_REQUEUE: u32 = 4;
const WAIT_IN_CLASS: u32 = 9;
const WAKE_CLASS: u32 = 10;
const PRIVATE: u32 = 0x80;
const WALL_CLOCK: u32 = 0x100;

/// Where threads are requeued, the `timeout` is how many of them.
pub(crate) async fn futex(
    thread: &mut Thread,
    word: Pointer,
    operation: u32,
    value: u32,
    timeout: Option<Pointer>,
    target: Pointer,
    last: u32,
) -> Result<usize, Errno> {
    let word = thread.futex_word(word, operation & PRIVATE != 0)?;
    let command = operation & !(PRIVATE | WALL_CLOCK);
    let class = if matches!(command, WAIT_IN_CLASS | WAKE_CLASS) { last } else { ANY_CLASS };
    let count = match command {
        _ if class == 0 => return Err(Errno::EINVAL),
        WAIT | WAIT_IN_CLASS => {
            let absolute = if operation & WALL_CLOCK != 0 { Since::CalendarStart } else { Since::Boot };
            let deadline = read_deadline(thread, timeout, if command == WAIT { Since::Now } else { absolute })?;
            let sleeper = thread.queue_if(word, class, |thread| Ok(thread.read_u32(word.pointer)? == value))?;
            thread.sleep_in_queue(&*sleeper.ok_or(Errno::EAGAIN)?, deadline).await?;
            0
        }
        WAKE | WAKE_CLASS => thread.with_queues(|_, queues| queues.wake(word.key, class, value as usize)),
        REQUEUE | COMPARE_AND_REQUEUE => {
            let second_value = timeout.map_or(0, |count| count.get(thread).address() as u32);
            let target = thread.futex_word(target, operation & PRIVATE != 0)?;
            thread.with_queues(|thread, queues| {
                if command == COMPARE_AND_REQUEUE && thread.read_u32(word.pointer)? != last {
                    return Err(Errno::EAGAIN);
                }
                Ok(queues.wake(word.key, class, value as usize)
                    + queues.requeue(word.key, target.key, second_value as usize))
            })?
        }
        _ => return Err(Errno::ENOSYS),
    };
    Ok(count)
}
