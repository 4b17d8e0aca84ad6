//! Object files. Each function and variable is a section of its own, so the linker can drop what is unused.

mod container;
pub(crate) mod debug;
mod version_1;

use capsweep_isa::Target;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::diagnostic::Loc;
use crate::syntax::types::MAX_OBJECT_SIZE;

const MAGIC: &[u8] = b"\x7fcapsweep object\n";
const VERSION: u8 = 2;

/// An index into an object's symbols.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct SymbolId(pub u32);

impl SymbolId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// In order of precedence: a stronger definition replaces a weaker one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Binding {
    Local,
    Weak,
    /// A variable with no initialiser, which several files may define.
    Tentative,
    Global,
}

/// Which other images may use a global symbol, or replace it. In order of precedence.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Visibility {
    #[default]
    Default,
    /// Others may use it, but its own image always uses its own.
    Protected,
    Hidden,
}

impl Visibility {
    /// By the name that attributes, pragmas and flags have for it.
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "default" => Some(Self::Default),
            "protected" => Some(Self::Protected),
            "hidden" | "internal" => Some(Self::Hidden),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Symbol {
    /// Empty for literals and labels.
    pub name: String,
    pub binding: Binding,
    pub visibility: Visibility,
    /// A section's index and an offset in it.
    pub definition: Option<(u32, u32)>,
}

/// In the order of their places in an image.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum SectionKind {
    #[default]
    Code,
    Constant,
    ThreadLocal,
    Variable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum RelocationKind {
    /// A `cjal`.
    Call,
    /// An `auipcc` and a `clc`, which load the symbol's entry in the capability table.
    CapabilityTable,
    /// An `auipcc` and a `cincoffset`.
    PccRelative,
    /// A `lui` and an `addi`, for the symbol's offset from the thread pointer.
    ThreadOffset,
    /// A `lui` and an `addi`, for the length of the symbol's bounds.
    Size,
    /// A capability in data.
    Capability,
    /// A 64-bit address in data.
    Address,
}

impl RelocationKind {
    pub fn is_thread_local(self) -> bool {
        matches!(self, RelocationKind::ThreadOffset | RelocationKind::Size)
    }

    fn size(self) -> usize {
        match self {
            RelocationKind::Call => 4,
            RelocationKind::Capability => 16,
            _ => 8,
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Relocation {
    pub offset: u32,
    pub kind: RelocationKind,
    pub symbol: SymbolId,
    pub addend: i64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Section {
    pub kind: SectionKind,
    pub size: u64,
    pub align: u64,
    /// The first bytes. The rest are zero.
    pub bytes: Vec<u8>,
    pub relocations: Vec<Relocation>,
    /// The source line of the code from each offset on.
    pub lines: Vec<(u32, Loc)>,
    /// How the way to the caller's registers changes at each offset.
    pub unwind: Vec<(u32, UnwindRule)>,
    /// The name that a `section` attribute gave. The linker puts sections of one name side by side.
    pub group: Option<String>,
    /// Whether it has the `used` attribute.
    pub is_used: bool,
    pub debug: Box<debug::Function>,
}

/// A fact about a function's frame. Registers have their DWARF numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum UnwindRule {
    /// The caller's stack pointer is this far above `base`.
    FrameAddress { base: u8, offset: u64 },
    /// The caller's value is saved this far below the frame address.
    Saved { register: u8, depth: u64 },
    /// The register holds the caller's value again.
    Restored { register: u8 },
}

impl Section {
    /// Whether the linker keeps it though nothing refers to it.
    pub fn is_retained(&self) -> bool {
        self.is_used || self.group.is_some()
    }

    /// The size and alignment that an object needs for a capability to have exactly its bounds.
    pub fn representable(size: u64, align: u64) -> (u64, u64) {
        (capsweep_cap::representable_length(size), align.max(capsweep_cap::alignment_mask(size).wrapping_neg()))
    }
}

/// A function that runs before or after `main`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Hook {
    pub function: SymbolId,
    pub priority: u32,
    pub stage: Stage,
}

/// When a hook runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Stage {
    /// Before every constructor, as the entries of `.preinit_array` do.
    Early,
    Start,
    Exit,
}

/// One compiled C file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Object {
    pub(crate) target: Target,
    /// The first is the file that was compiled.
    pub(crate) files: Vec<String>,
    pub(crate) symbols: Vec<Symbol>,
    pub(crate) sections: Vec<Section>,
    pub(crate) hooks: Vec<Hook>,
    pub(crate) debug: debug::Unit,
    #[serde(skip)]
    pub(crate) warnings: Vec<String>,
}

impl Object {
    /// What the preprocessor and compiler warned of, each as `file:line: warning: text`. These are not stored.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The names of the file that was compiled and of the headers that it included.
    pub fn files(&self) -> &[String] {
        &self.files
    }

    /// The contents of a `.o` file. The format is capsweep's own, inside an ELF file whose symbols `nm` can list.
    pub fn to_bytes(&self) -> Vec<u8> {
        let contents = postcard::to_extend(self, [MAGIC, &[VERSION]].concat());
        container::wrap(self, &contents.expect("writing to a vector cannot fail"))
    }

    /// Reads what [`Object::to_bytes`] wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Object, Error> {
        Object::read(bytes, "object")
    }

    /// As [`Object::from_bytes`], with a name for errors.
    pub(crate) fn read(bytes: &[u8], name: &str) -> Result<Object, Error> {
        let refuse = |reason| Error::BadObject { name: name.to_owned(), reason };
        let object = match container::contents(bytes).unwrap_or(bytes).strip_prefix(MAGIC) {
            Some([VERSION, body @ ..]) => postcard::from_bytes(body).ok(),
            Some([1, body @ ..]) => version_1::read(body),
            Some(_) => return Err(refuse("it was made by another version of capsweep; compile it again")),
            None if bytes.starts_with(&object::elf::ELFMAG) => {
                return Err(refuse("it was made by another compiler; compile it with `capsweep cc`"));
            }
            None => return Err(refuse("it is not C source, an object or an archive")),
        };
        object.filter(Object::is_consistent).ok_or_else(|| refuse("the file is damaged"))
    }

    pub(crate) fn name(&self) -> &str {
        &self.files[0]
    }

    /// The symbols that it defines for other objects.
    pub(crate) fn exports(&self) -> impl Iterator<Item = &Symbol> {
        self.symbols.iter().filter(|symbol| symbol.binding != Binding::Local && symbol.definition.is_some())
    }

    /// The symbols that it wants from other objects.
    pub(crate) fn imports(&self) -> impl Iterator<Item = &Symbol> {
        let is_import = |symbol: &&Symbol| symbol.binding != Binding::Local && symbol.definition.is_none();
        self.symbols.iter().filter(is_import).filter(|symbol| !symbol.name.is_empty())
    }

    /// Whether every index and offset is in range, as the linker assumes.
    fn is_consistent(&self) -> bool {
        let is_within_section = |(section, offset): (u32, u32)| {
            self.sections.get(section as usize).is_some_and(|section| u64::from(offset) <= section.size)
        };
        !self.files.is_empty()
            && self.is_consistently_described()
            && self.sections.iter().all(|section| self.is_consistent_section(section))
            && self.symbols.iter().filter_map(|symbol| symbol.definition).all(is_within_section)
            && self.hooks.iter().all(|hook| hook.function.index() < self.symbols.len())
    }

    fn is_consistent_section(&self, section: &Section) -> bool {
        let is_valid_relocation = |relocation: &Relocation| {
            relocation.symbol.index() < self.symbols.len()
                && relocation.offset as usize + relocation.kind.size() <= section.bytes.len()
        };
        let is_valid_line =
            |&(offset, loc): &(u32, Loc)| u64::from(offset) <= section.size && (loc.file as usize) < self.files.len();
        section.align.is_power_of_two()
            && section.align <= MAX_OBJECT_SIZE
            && (section.bytes.len() as u64..=MAX_OBJECT_SIZE).contains(&section.size)
            && section.relocations.iter().all(is_valid_relocation)
            && section.lines.is_sorted_by_key(|line| line.0)
            && section.lines.iter().all(is_valid_line)
            && section.unwind.is_sorted_by_key(|rule| rule.0)
            && (section.group.is_none() || section.kind != SectionKind::ThreadLocal)
    }
}
