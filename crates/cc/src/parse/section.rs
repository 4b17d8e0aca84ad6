//! The `section` attribute.

use super::Global;
use super::attribute::DEFAULT_PRIORITY;
use crate::diagnostic::{Loc, Result, bail};
use crate::object::{Hook, RelocationKind, Section, Stage, SymbolId};
use crate::syntax::types::CAP_SIZE;
use crate::unit::{Definition, Unit};

/// What a section's name means to the linker.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Meaning {
    /// The usual place for functions, variables or thread-local variables.
    Code,
    Data,
    ThreadData,
    /// An array of functions to call.
    Hooks(Stage, u32),
    /// Nothing: its members are only put side by side.
    Group,
}

/// Records the section of a declaration, which must agree with any that is known.
pub(super) fn choose(known: &mut Option<String>, name: String, loc: Loc) -> Result<()> {
    match known {
        Some(earlier) if *earlier != name => bail!(loc, "the section '{name}' conflicts with the earlier '{earlier}'"),
        _ => *known = Some(name),
    }
    Ok(())
}

fn meaning(name: &str, loc: Loc) -> Result<Meaning> {
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_.$-".contains(c)) {
        bail!(loc, "the section name '{name}' must consist of letters, digits, '_', '.', '$' and '-'");
    }
    if name == "__cap_relocs" {
        bail!(loc, "the section '{name}' is the linker's own");
    }
    let Some(dotted) = name.strip_prefix('.') else { return Ok(Meaning::Group) };
    let (family, suffix) = dotted.split_once('.').unwrap_or((dotted, ""));
    let priority = || match suffix {
        "" => Ok(DEFAULT_PRIORITY),
        digits => {
            digits.parse().map_err(|_| loc.error(format!("the priority of the section '{name}' is not a number")))
        }
    };
    Ok(match family {
        "text" => Meaning::Code,
        "data" | "sdata" | "rodata" | "srodata" | "bss" | "sbss" => Meaning::Data,
        "tdata" | "tbss" => Meaning::ThreadData,
        "preinit_array" => Meaning::Hooks(Stage::Early, priority()?),
        "init_array" => Meaning::Hooks(Stage::Start, priority()?),
        "fini_array" => Meaning::Hooks(Stage::Exit, priority()?),
        "ctors" | "dtors" => bail!(loc, "the section '{name}' is not supported; use .init_array or .fini_array"),
        "init" | "fini" if suffix.is_empty() => {
            bail!(loc, "the section '{name}' is not supported; use a constructor or a destructor")
        }
        "captable" | "symtab" | "strtab" | "shstrtab" | "debug_abbrev" | "debug_info" | "debug_line"
        | "debug_frame" => {
            bail!(loc, "the section '{name}' is the linker's own")
        }
        "note" | "interp" | "dynamic" | "eh_frame" => {
            bail!(loc, "the section '{name}' is not supported, since it would need a program header")
        }
        _ => Meaning::Group,
    })
}

/// Puts the definition of `symbol` where its `section` attribute says.
pub(super) fn place(unit: &mut Unit, symbol: SymbolId, global: &Global) -> Result<()> {
    let (Some(name), Some(definition)) = (&global.section, &unit[symbol].definition) else { return Ok(()) };
    let (usual, what) = match definition {
        Definition::Alias(_) => bail!(global.loc, "an alias cannot have a section of its own"),
        Definition::Data(_) if global.thread_local => (Meaning::ThreadData, "a thread-local variable"),
        Definition::Data(_) => (Meaning::Data, "a variable"),
        Definition::Function(_) | Definition::SystemCall { .. } => (Meaning::Code, "a function"),
    };
    match (meaning(name, global.loc)?, definition) {
        (meaning, _) if meaning == usual => {}
        (Meaning::Group, _) if !global.thread_local => unit[symbol].group = Some(name.clone()),
        (Meaning::Hooks(stage, priority), Definition::Data(data)) if !global.thread_local => {
            let Some(functions) = pointers_in(data) else {
                bail!(global.loc, "the section '{name}' can hold only pointers to functions")
            };
            unit.hooks.extend(functions.into_iter().map(|function| Hook { function, priority, stage }));
        }
        _ => bail!(global.loc, "the section '{name}' cannot hold {what}"),
    }
    Ok(())
}

/// The symbols that `data` points to, in order, if it holds nothing else.
fn pointers_in(data: &Section) -> Option<Vec<SymbolId>> {
    let mut relocations = data.relocations.clone();
    relocations.sort_by_key(|relocation| relocation.offset);
    let fills_it = relocations.len() as u64 * CAP_SIZE == data.size
        && relocations.iter().all(|relocation| relocation.kind == RelocationKind::Capability && relocation.addend == 0);
    fills_it.then(|| relocations.iter().map(|relocation| relocation.symbol).collect())
}
