//! A program's instructions as text: listed, or traced as they run.

use std::fmt::{self, Write};
use std::ops::Range;

use capsweep_elf::{Image, Symbol, SymbolKind};
use capsweep_emu::isa::{Mode, decode, instruction_length};
use capsweep_os::{TraceSink, Tracer};

use crate::{Error, Program};

/// Which instructions [`MachineBuilder::trace`](crate::MachineBuilder::trace) shows. By default it shows all.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TraceFilter {
    /// If there are any, only the instructions of these functions, without what they call.
    pub functions: Vec<String>,
    /// Only these, counting each thread's instructions from 0.
    pub instructions: Option<Range<u64>>,
}

impl TraceFilter {
    pub(crate) fn resolve(self, program: &Program, sink: TraceSink) -> Result<Tracer, Error> {
        let mut addresses = Vec::new();
        for name in self.functions {
            let known = addresses.len();
            for module in program.loaded.modules() {
                let found = extents(module.image(), &name);
                addresses.extend(found.map(|range| module.locate(range.start)..module.locate(range.end)));
            }
            if addresses.len() == known {
                return Err(Error::NoSuchFunction(name));
            }
        }
        Ok(Tracer { addresses, instructions: self.instructions.unwrap_or(0..u64::MAX), sink })
    }
}

impl Program {
    /// Lists its code, or only that of the function of this name.
    ///
    /// Instructions are read in the encoding mode that the file's header gives, unless `mode` says otherwise.
    pub fn disassemble(&self, function: Option<&str>, mode: Option<Mode>) -> Result<String, Error> {
        let image = self.loaded.executable().image();
        let mode = mode.unwrap_or(if image.is_capability_mode() { Mode::Capability } else { Mode::Integer });
        let ranges: Vec<_> = match function {
            Some(name) => extents(image, name).collect(),
            None => image.code(),
        };
        if let (Some(name), []) = (function, &ranges[..]) {
            return Err(Error::NoSuchFunction(name.into()));
        }
        let listing = fmt::from_fn(|f| ranges.iter().try_for_each(|range| list(f, image, range.clone(), mode)));
        Ok(listing.to_string().trim_start_matches('\n').into())
    }
}

/// The code of each function of this name. A label without a size reaches to the next symbol.
fn extents<'a>(image: &'a Image, name: &'a str) -> impl Iterator<Item = Range<u64>> + 'a {
    let is_match = move |symbol: &&Symbol| *symbol.name == *name && symbol.kind != SymbolKind::ThreadLocal;
    image.symbols().iter().filter(is_match).filter_map(|symbol| {
        let section = image.code().into_iter().find(|section| section.contains(&symbol.address))?;
        let next = || image.symbols().iter().map(|other| other.address).find(|&other| other > symbol.address);
        let end = if symbol.size == 0 { next() } else { symbol.address.checked_add(symbol.size) };
        Some(symbol.address..end.map_or(section.end, |end| end.min(section.end)))
    })
}

fn list(out: &mut impl Write, image: &Image, range: Range<u64>, mode: Mode) -> fmt::Result {
    let mut bytes = image.bytes_at(range.start, range.end - range.start).unwrap_or_default();
    let (mut pc, mut source) = (range.start, None);
    while let [low, high, ..] = *bytes {
        if let Some(symbol) = image.symbols().covering(pc).filter(|symbol| symbol.address == pc) {
            writeln!(out, "\n{}:", symbol.name)?;
        }
        let line = image.source_line(pc);
        if let Some(line) = line.as_ref().filter(|_| line != source) {
            writeln!(out, "    # {}:{}", line.file, line.line)?;
        }
        source = line;
        let half = u32::from(u16::from_le_bytes([low, high]));
        let whole = bytes.first_chunk().map(|&word| u32::from_le_bytes(word)).filter(|_| instruction_length(half) == 4);
        let (word, length) = whole.map_or((half, 2), |word| (word, 4));
        write!(out, "{pc:>10x}:  {:<8}  ", format!("{word:0digits$x}", digits = 2 * length))?;
        match decode(word, image.target(), mode).filter(|_| instruction_length(word) == length as u64) {
            None => write!(out, ".{length}byte {word:#x}")?,
            Some(instruction) => {
                write!(out, "{}", instruction.display(pc, image.target(), mode))?;
                match instruction.destination(pc).and_then(|target| Some((target, image.symbols().covering(target)?))) {
                    Some((target, symbol)) if target == symbol.address => write!(out, " <{}>", symbol.name)?,
                    Some((target, symbol)) => write!(out, " <{}+{:#x}>", symbol.name, target - symbol.address)?,
                    None => {}
                }
            }
        }
        writeln!(out)?;
        (pc, bytes) = (pc + length as u64, &bytes[length..]);
    }
    Ok(())
}
