//! The linker. It keeps only what the entry point and the exported symbols can reach.

mod choose;
mod dwarf;
mod dynamic;
mod elf;
mod exports;
mod groups;
mod image;
mod relocate;
mod resolve;
mod script;

use std::collections::BTreeSet;

pub use self::choose::{Offer, SharedLibrary};
pub use self::exports::{ExportRules, Symbolic};
use self::resolve::Program;
pub use self::script::Script;
use crate::object::Object;
use crate::{Error, LinkOptions, Target};

/// What the C library is called when it is a shared library, as on CheriBSD.
const C_LIBRARY_NAME: &str = "libc.so.7";
/// Where the C library starts a static executable, and a dynamic one.
const STATIC_ENTRY: &str = "_start";
const DYNAMIC_ENTRY: &str = "__start_dynamic";

/// The names whose definition in a program serves the library too. C leaves others, such as `write`, free for programs
/// to give their own meaning, so the library keeps to its own.
#[rustfmt::skip]
const REPLACEABLE: &[&str] = &[
    "malloc", "calloc", "realloc", "free", "aligned_alloc", "malloc_usable_size",
    "malloc_revoke_quarantine_force_flush", "environ", "optarg", "optind", "opterr", "optopt", "optreset", "__progname",
];

/// The functions of the C library that work only in a dynamic executable.
const NEED_THE_LOADER: [&str; 6] = ["dlopen", "dlsym", "dlvsym", "dlfunc", "dladdr", "dl_iterate_phdr"];

/// What to link.
pub struct Inputs<'a> {
    pub target: Target,
    pub objects: &'a [Object],
    /// In the order of the command line.
    pub offers: &'a [Offer],
    /// The C library, whose definitions give way to all others.
    pub library: &'a [Object],
}

/// What to make.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Product {
    /// One that is dynamic only if it needs a shared library, or calls the loader.
    #[default]
    Executable,
    StaticExecutable,
    Library,
}

/// What only the command line can ask of the linker.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub product: Product,
    pub soname: Option<String>,
    /// The folders in which the loader is to look for libraries.
    pub run_path: Vec<String>,
    /// Whether they are written as `DT_RPATH`, and not as `DT_RUNPATH`.
    pub is_run_path_inherited: bool,
    pub exports: ExportRules,
    /// The names whose uses go to `__wrap_NAME`, and for which `__real_NAME` stands.
    pub wrapped: BTreeSet<String>,
    /// Whether a library may not leave symbols for the loader to find.
    pub forbids_undefined: bool,
    /// Whether the shared libraries among the inputs may want what nothing defines. By default only a library's may.
    pub allows_undefined_in_libraries: Option<bool>,
    /// Whether the first of several definitions counts, where they would be an error.
    pub allows_duplicates: bool,
    pub binds_now: bool,
    /// Whether the library stays after its last `dlclose`.
    pub is_permanent: bool,
}

/// The target of all these objects, which must be `wanted` if that is given.
pub fn common_target<'a>(
    mut objects: impl Iterator<Item = &'a Object>,
    wanted: Option<Target>,
) -> Result<Target, Error> {
    let target = wanted.or_else(|| objects.next().map(|first| first.target)).unwrap_or_default();
    let Some(other) = objects.find(|object| object.target != target) else { return Ok(target) };
    let name = other.files.first().map_or("an object", String::as_str);
    Err(Error::Link(format!("{name} was compiled for {}, but the program is for {target}", other.target)))
}

/// Links an executable or a shared library.
pub fn link(inputs: &Inputs, options: &LinkOptions) -> Result<Vec<u8>, Error> {
    let product = options.settings.product;
    let renames = resolve::Renames::new(&options.settings.wrapped);
    let chosen = choose::choose(inputs, options, &renames)?;
    let resolve = |is_dynamic| Program::resolve(&chosen, inputs.library, options, &renames, is_dynamic);
    let mut program = resolve(product == Product::Library || !chosen.libraries.is_empty())?;
    let wants_loader = NEED_THE_LOADER.iter().any(|name| program.uses_from_c_library(name));
    if product == Product::Executable && wants_loader {
        program = resolve(true)?;
    }
    let image = image::Image::build(&program, inputs.target, options.base)?;
    elf::write(&program, &image, inputs.target)
}

/// Links the whole C library as a shared library.
pub fn link_c_library(target: Target, objects: &[Object]) -> Result<Vec<u8>, Error> {
    let mut options = LinkOptions::default();
    let settings = &mut options.settings;
    settings.product = Product::Library;
    settings.soname = Some(C_LIBRARY_NAME.to_owned());
    settings.forbids_undefined = true;
    settings.exports.symbolic = Symbolic::All;
    REPLACEABLE.iter().try_for_each(|name| settings.exports.listed.add(name))?;
    [STATIC_ENTRY, DYNAMIC_ENTRY].iter().try_for_each(|name| settings.exports.script.local.add(name))?;
    link(&Inputs { target, objects, offers: &[], library: &[] }, &options)
}

/// A name as ELF and DWARF can hold it: up to its first zero byte.
pub fn c_string(name: &str) -> &[u8] {
    name.split('\0').next().unwrap_or_default().as_bytes()
}
