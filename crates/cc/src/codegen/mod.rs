//! Turns a translation unit into an object: instruction selection, register allocation, layout and encoding.

mod allocate;
mod assembler;
mod describe;
mod emit;
mod frame;
mod layout;
mod liveness;
mod machine;
mod select;
mod shrink_wrap;
mod stubs;
mod whereabouts;

pub use self::stubs::jump_buffer_functions;
use crate::CompileOptions;
use crate::diagnostic::Result;
use crate::object::{self, Object, Section};
use crate::unit::{Definition, Unit};

pub fn generate(mut unit: Unit, files: Vec<String>, options: &CompileOptions) -> Result<Object> {
    let isa = options.target;
    let symbol = |symbol: &crate::unit::Symbol| object::Symbol {
        name: String::new(),
        binding: symbol.binding,
        visibility: symbol.visibility.unwrap_or_default(),
        definition: None,
    };
    let mut object =
        Object { target: isa, files, symbols: unit.symbols.iter().map(symbol).collect(), ..Object::default() };
    let mut aliases = Vec::new();
    let mut reachable = unit.reachable();
    reachable.sort_by_key(|id| id.0);
    for id in reachable {
        let index = object.sections.len() as u32;
        object.symbols[id.index()].name = std::mem::take(&mut unit[id].name);
        let section = match unit[id].definition.take() {
            None => continue,
            Some(Definition::Alias(target)) => {
                aliases.push((id, target));
                continue;
            }
            Some(Definition::Data(section)) => section,
            Some(Definition::SystemCall { number, on_error }) => stubs::system_call(number, on_error, isa),
            Some(Definition::Function(mut function)) => {
                if !options.debug_info {
                    function.debug.variables.clear();
                    function.debug.result = None;
                }
                let mut code = select::select(&mut function);
                shrink_wrap::split_values(&mut code);
                allocate::allocate(&mut code);
                let (section, labels) = emit::emit(code, isa)?;
                // A label that no computed goto can reach still needs an address.
                let offsets = function.labels.iter().map(|&label| (label, 0)).chain(labels);
                offsets.for_each(|(label, offset)| object.symbols[label.index()].definition = Some((index, offset)));
                Section { align: section.align.max(unit[id].align), ..section }
            }
        };
        object.symbols[id.index()].definition = Some((index, 0));
        object.sections.push(Section { group: unit[id].group.take(), is_used: unit[id].is_used, ..section });
    }
    for (alias, target) in aliases {
        object.symbols[alias.index()].definition = object.symbols[target.index()].definition;
    }
    object.hooks = unit.hooks;
    if options.debug_info {
        object.debug = unit.debug;
    }
    Ok(object)
}
