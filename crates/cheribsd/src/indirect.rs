//! CheriBSD's `syscall(number, ...)`, whose arguments lie on the stack like those of any variadic function.

use capsweep_cap::Capability;
use capsweep_emu::Reg;
use capsweep_io::Errno;
use capsweep_os::{Return, Thread, argument_register};

/// The calls that can be made this way, with a letter for each argument: `p` for a pointer and `i` for an integer.
const SIGNATURES: &[(&[u64], &str)] = &[
    (&[2, 20, 24, 25, 39, 43, 47, 253, 331, 362], ""),
    (&[1, 6, 41, 443], "i"),
    (&[341, 343, 421, 422, 431, 432], "p"),
    (&[37, 90, 433], "ii"),
    (&[117, 194, 232, 234, 551], "ip"),
    (&[73, 455, 542], "pi"),
    (&[53, 116, 240], "pp"),
    (&[478], "iii"),
    (&[3, 4, 120, 121], "ipi"),
    (&[260, 340, 416], "ipp"),
    (&[5, 74, 75, 563], "pii"),
    (&[261], "iip"),
    (&[499], "ipii"),
    (&[7], "ipip"),
    (&[454], "piipp"),
    (&[477], "piiiii"),
    (&[202, 570], "pipppi"),
];

/// Moves the arguments into registers, and has the thread make the call again, directly.
pub(crate) async fn indirect(thread: &mut Thread, number: u32) -> Result<Return, Errno> {
    let number = u64::from(number);
    let Some((_, signature)) = SIGNATURES.iter().find(|(numbers, _)| numbers.contains(&number)) else {
        thread.process().report_unserved(number);
        return Err(Errno::ENOSYS);
    };
    let stack = thread.hart().reg(Reg::SP);
    let mut offset = 0_u64;
    let mut arguments = Vec::new();
    for is_pointer in signature.bytes().map(|letter| letter == b'p') {
        let size = if is_pointer { Capability::BYTES } else { 8 };
        let slot = stack.offset_by(offset.next_multiple_of(size) as i64);
        arguments.push(if is_pointer {
            thread.read_pointer(slot).await?
        } else {
            Capability::from_int(thread.read_u64(slot)?)
        });
        offset = offset.next_multiple_of(size) + size;
    }
    let hart = thread.hart_mut();
    (0..).zip(arguments).for_each(|(index, value)| hart.set_reg(argument_register(index), value));
    hart.set_int(Reg::T0, number);
    thread.repeat_call();
    Ok(Return::Untouched)
}
