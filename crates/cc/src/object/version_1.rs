//! Reads the object files of capsweep 0.1.0, which had no groups or visibility, and held their unwinding rules as DWARF.

use capsweep_isa::Target;
use gimli::{EndianSlice, LittleEndian, Reader};
use serde::Deserialize;

use super::{Binding, Hook, Object, Relocation, Section, SectionKind, Stage, Symbol, SymbolId, UnwindRule, Visibility};
use crate::diagnostic::Loc;

/// The units of the call frame instructions' offsets, into the code and into the frame.
const CODE_UNIT: u32 = 4;
const SAVE_UNIT: u64 = 8;
/// The commonest call frame instructions hold an operand in these bits of their first byte.
const OPERAND_BITS: u8 = 0x3f;

#[derive(Deserialize)]
struct StoredObject {
    files: Vec<String>,
    symbols: Vec<StoredSymbol>,
    sections: Vec<StoredSection>,
    hooks: Vec<StoredHook>,
}

#[derive(Deserialize)]
struct StoredSymbol {
    name: String,
    binding: Binding,
    definition: Option<(u32, u32)>,
}

#[derive(Deserialize)]
struct StoredSection {
    kind: SectionKind,
    size: u64,
    align: u64,
    bytes: Vec<u8>,
    relocations: Vec<Relocation>,
    lines: Vec<(u32, Loc)>,
    unwind: Vec<u8>,
}

#[derive(Deserialize)]
struct StoredHook {
    function: SymbolId,
    priority: u32,
    at_exit: bool,
}

/// Reads what follows the version number. Gives nothing if it is damaged.
pub fn read(body: &[u8]) -> Option<Object> {
    let StoredObject { files, symbols, sections, hooks } = postcard::from_bytes(body).ok()?;
    let sections = sections.into_iter().map(section).collect::<Option<_>>()?;
    let symbols = symbols.into_iter().map(symbol).collect();
    let hooks = hooks.into_iter().map(hook).collect();
    Some(Object { target: Target::IsaV9, files, symbols, sections, hooks, ..Object::default() })
}

fn symbol(StoredSymbol { name, binding, definition }: StoredSymbol) -> Symbol {
    Symbol { name, binding, visibility: Visibility::Default, definition }
}

fn section(StoredSection { kind, size, align, bytes, relocations, lines, unwind }: StoredSection) -> Option<Section> {
    let unwind = unwind_rules(&unwind)?;
    Some(Section { kind, size, align, bytes, relocations, lines, unwind, ..Section::default() })
}

fn hook(StoredHook { function, priority, at_exit }: StoredHook) -> Hook {
    Hook { function, priority, stage: if at_exit { Stage::Exit } else { Stage::Start } }
}

/// Decodes the five call frame instructions that were written.
fn unwind_rules(bytes: &[u8]) -> Option<Vec<(u32, UnwindRule)>> {
    let mut input = EndianSlice::new(bytes, LittleEndian);
    let mut rules = Vec::new();
    let mut offset = 0u32;
    while let Ok(first) = input.read_u8() {
        let operand = first & OPERAND_BITS;
        match gimli::DwCfa(if first == operand { first } else { first & !OPERAND_BITS }) {
            gimli::DW_CFA_advance_loc => offset = offset.checked_add(u32::from(operand) * CODE_UNIT)?,
            gimli::DW_CFA_advance_loc4 => {
                offset = offset.checked_add(input.read_u32().ok()?.checked_mul(CODE_UNIT)?)?
            }
            gimli::DW_CFA_def_cfa => {
                let base = input.read_u8().ok()?;
                rules.push((offset, UnwindRule::FrameAddress { base, offset: input.read_uleb128().ok()? }));
            }
            gimli::DW_CFA_offset => {
                let depth = input.read_uleb128().ok()?.checked_mul(SAVE_UNIT)?;
                rules.push((offset, UnwindRule::Saved { register: operand, depth }));
            }
            gimli::DW_CFA_restore => rules.push((offset, UnwindRule::Restored { register: operand })),
            _ => return None,
        }
    }
    Some(rules)
}
