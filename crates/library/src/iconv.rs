//! `iconv`, a piece at a time. The guest keeps a converter's state, so it is copied by `fork` and freed with the heap.

mod ebcdic;
mod encodings;
mod japanese;

use capsweep_io::Errno;
use capsweep_mmu::Event;
use capsweep_os::{Pointer, Thread};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use self::encodings::{Decoded, Encoding};

/// What the cost model is told that converting a character stands in for.
const INSTRUCTIONS: u32 = 30;
const LONGEST_NAME: usize = 64;
const LONGEST_PIECE: u64 = 4096;

/// The options that may follow the name of the target.
const SKIPS: u32 = 0x1;
const SUBSTITUTES: u32 = 0x2;
const SUBSTITUTE: char = '?';

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Converter {
    /// Each encoding, by its number.
    from: u32,
    to: u32,
    options: u32,
    /// What each encoding has to remember, such as a byte order. It starts as 0.
    reading: u32,
    writing: u32,
}

#[derive(Default, IntoBytes, Immutable)]
#[repr(C)]
struct Progress {
    consumed: u32,
    produced: u32,
    substituted: u32,
    outcome: Outcome,
}

#[derive(Clone, Copy, Default, IntoBytes, Immutable)]
#[repr(u32)]
enum Outcome {
    #[default]
    Finished,
    OutputIsFull,
    InputIsCutShort,
    InputIsIllegal,
}

/// An encoding's number, and the options after it.
fn read_name(thread: &mut Thread, name: Pointer) -> Result<(u32, u32), Errno> {
    let name = thread.read_string(name, LONGEST_NAME).map_err(|_| Errno::EINVAL)?;
    let name = String::from_utf8_lossy(&name).to_ascii_uppercase();
    let (name, options) = name.split_once("//").unwrap_or((&name, ""));
    let option = |word, bit| if options.contains(word) { bit } else { 0 };
    Ok((Encoding::number_of(name).ok_or(Errno::EINVAL)?, option("IGNORE", SKIPS) | option("TRANSLIT", SUBSTITUTES)))
}

pub(crate) async fn open(thread: &mut Thread, converter: Pointer, to: Pointer, from: Pointer) -> Result<(), Errno> {
    let (to, options) = read_name(thread, to)?;
    let (from, _) = read_name(thread, from)?;
    thread.write(converter, &Converter { from, to, options, ..Converter::default() })
}

/// Without `input`, writes what ends the output, and forgets both states.
pub(crate) async fn convert(
    thread: &mut Thread,
    state: Pointer,
    input: Option<Pointer>,
    length: u64,
    output: Pointer,
    room: u64,
    report: Pointer,
) -> Result<(), Errno> {
    if length > LONGEST_PIECE {
        return Err(Errno::EINVAL);
    }
    let converter: Converter = thread.read(state)?;
    let [from, to] = [converter.from, converter.to].map(|number| Encoding::numbered(number).ok_or(Errno::EBADF));
    let mut job = Job { converter, from: from?, to: to?, room, output: Vec::new(), progress: Progress::default() };
    let mut bytes = vec![0; length as usize];
    let result = match input {
        Some(input) => thread.read_bytes(input, &mut bytes).map(|()| job.convert(&bytes))?,
        None => job.finish(),
    };
    let outcome = result.err().unwrap_or(Outcome::Finished);
    thread.charge(Event::Work { instructions: INSTRUCTIONS * job.progress.consumed });
    thread.write_bytes(output, &job.output)?;
    thread.write(state, &job.converter)?;
    thread.write(report, &Progress { produced: job.output.len() as u32, outcome, ..job.progress })
}

struct Job {
    converter: Converter,
    from: Encoding,
    to: Encoding,
    room: u64,
    output: Vec<u8>,
    progress: Progress,
}

impl Job {
    fn convert(&mut self, input: &[u8]) -> Result<(), Outcome> {
        while let rest @ [_, ..] = &input[self.progress.consumed as usize..] {
            let mut reading = self.converter.reading;
            let length = match self.from.decode(rest, &mut reading) {
                Decoded::Character(c, length) => self.put(c).map(|()| length)?,
                Decoded::Shift(length) => length,
                Decoded::CutShort => return Err(Outcome::InputIsCutShort),
                Decoded::Illegal if self.converter.options & SKIPS != 0 => self.from.unit(),
                Decoded::Illegal => return Err(Outcome::InputIsIllegal),
            };
            self.converter.reading = reading;
            self.progress.consumed += length as u32;
        }
        Ok(())
    }

    fn put(&mut self, c: char) -> Result<(), Outcome> {
        if self.write(|to, state, output| to.encode(c, state, output))? {
            return Ok(());
        }
        if self.converter.options & SUBSTITUTES != 0 {
            self.write(|to, state, output| to.encode(SUBSTITUTE, state, output))?;
        } else if self.converter.options & SKIPS == 0 {
            return Err(Outcome::InputIsIllegal);
        }
        self.progress.substituted += 1;
        Ok(())
    }

    fn finish(&mut self) -> Result<(), Outcome> {
        self.write(Encoding::finish)?;
        self.converter = Converter { reading: 0, writing: 0, ..self.converter };
        Ok(())
    }

    /// Keeps all that `encode` does or nothing, and says whether it could encode.
    fn write(&mut self, encode: impl FnOnce(Encoding, &mut u32, &mut Vec<u8>) -> Option<()>) -> Result<bool, Outcome> {
        let (length, mut state) = (self.output.len(), self.converter.writing);
        let is_encoded = encode(self.to, &mut state, &mut self.output).is_some();
        let fits = self.output.len() as u64 <= self.room;
        if is_encoded && fits {
            self.converter.writing = state;
        } else {
            self.output.truncate(length);
        }
        if fits || !is_encoded { Ok(is_encoded) } else { Err(Outcome::OutputIsFull) }
    }
}
