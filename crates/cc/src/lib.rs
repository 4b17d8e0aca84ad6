//! A C compiler, C library and linker for pure-capability RV64, so that programs can be run without a CHERI SDK.
//!
//! It compiles C11 with the usual GNU extensions for the `l64pc128d` ABI, and links CheriBSD executables and shared
//! libraries. The system's `cc -E` does the preprocessing.
//!
//! ```
//! let compiler = capsweep_cc::Compiler::new()?;
//! let executable = compiler.build_source("answer.c", "int main(void) { return 42; }")?;
//! assert!(executable.starts_with(b"\x7fELF"));
//! # Ok::<(), capsweep_cc::Error>(())
//! ```
//!
//! | Module | Stage |
//! |---|---|
//! | `preprocess` | Runs the system's preprocessor against the embedded headers |
//! | `syntax`, `parse` | Tokens, types, and a typed tree |
//! | `lower`, `ir` | The calling convention, and static single assignment form |
//! | `opt` | Variables into registers, folding, reuse, inlining, hoisting |
//! | `codegen` | Instruction selection, register allocation, encoding |
//! | `link` | Layout, `__cap_relocs`, the loader's tables, ELF and DWARF |

mod archive;
mod codegen;
mod diagnostic;
mod dialect;
pub mod driver;
mod error;
mod ir;
mod library;
mod link;
mod lower;
mod object;
mod opt;
mod parse;
mod pipeline;
mod preprocess;
mod register;
mod syntax;
mod template;
mod unit;
mod words;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

pub use capsweep_isa::Target;

use crate::diagnostic::Origin;
pub use crate::dialect::Dialect;
pub use crate::error::Error;
use crate::library::Sysroot;
use crate::link::Offer;
pub use crate::object::Object;
use crate::object::Visibility;
use crate::preprocess::{Preprocessed, Source};

/// How to compile a file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CompileOptions {
    /// Folders to search for headers, as with `-I`.
    pub include_dirs: Vec<PathBuf>,
    /// Macros to define, as `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    /// Further arguments for the preprocessor, such as `-U` and `-include`.
    pub preprocessor_args: Vec<OsString>,
    /// Whether to keep variables in registers, reuse and hoist values, and inline what is `inline`. On by default.
    pub optimise: bool,
    /// Whether to inline other functions too, as `-O2` does. Off by default.
    pub inline: bool,
    /// Whether to describe variables and types to debuggers, as `-g` does. It does not change the code. Off by default.
    pub debug_info: bool,
    /// Whether floating point runs exactly where it is written, as `-frounding-math` asks. Off by default.
    pub accesses_fenv: bool,
    /// Whether to add what `--find-bugs` needs to follow stack objects and integers that become
    /// pointers, as `-fsanitize=address` asks. Off by default.
    pub helps_find_bugs: bool,
    /// The version of CHERI to compile for. The default is ISAv9. The linker takes it from the objects.
    pub target: Target,
    /// The version of C, and whether members have bounds of their own. The default is GNU C11, in which they have none.
    pub dialect: Dialect,
    /// Flags such as `-w`, `-Werror` and `-Wno-cheri-provenance`, in order.
    pub warning_flags: Vec<String>,
    /// That of the definitions which ask for none.
    pub(crate) visibility: Visibility,
}

impl Default for CompileOptions {
    fn default() -> Self {
        CompileOptions {
            include_dirs: Vec::new(),
            defines: Vec::new(),
            preprocessor_args: Vec::new(),
            optimise: true,
            inline: false,
            debug_info: false,
            accesses_fenv: false,
            helps_find_bugs: false,
            target: Target::default(),
            dialect: Dialect::default(),
            warning_flags: Vec::new(),
            visibility: Visibility::Default,
        }
    }
}

/// How to link a program.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LinkOptions {
    /// The address of the image's first byte, a multiple of 4096. The default is 0x10_0000.
    pub base: u64,
    /// The function at which the program starts. The default, `_start`, is the C library's.
    pub entry: String,
    /// Symbols to keep although the entry point does not reach them.
    pub keep: Vec<String>,
    /// Whether to keep every global symbol of the objects, so that an embedder can find it. Off by default.
    pub keep_globals: bool,
    /// Whether to take what is still undefined from the C library. On by default.
    pub library: bool,
    pub(crate) settings: link::Settings,
}

impl Default for LinkOptions {
    fn default() -> Self {
        LinkOptions {
            base: 0x10_0000,
            entry: "_start".to_owned(),
            keep: Vec::new(),
            keep_globals: false,
            library: true,
            settings: link::Settings::default(),
        }
    }
}

/// Compiles C text that needs no preprocessing. It runs no other program and reads no file.
pub fn compile_preprocessed(name: &str, text: &[u8], options: &CompileOptions) -> Result<Object, Error> {
    pipeline::compile(name, Preprocessed { text: text.to_vec(), warnings: Vec::new(), origin: Origin::Itself }, options)
}

/// The compiler and linker. One can serve many threads.
///
/// The C library is compiled the first time that something is linked, and is then kept on disk.
#[derive(Debug)]
pub struct Compiler {
    sysroot: Sysroot,
    /// The C library for each target.
    libraries: [OnceLock<Vec<Object>>; Target::ALL.len()],
}

impl Compiler {
    /// Makes a compiler whose cache is in `$CAPSWEEP_CACHE_DIR`, or else in `capsweep` under the user's cache folder.
    pub fn new() -> Result<Compiler, Error> {
        Ok(Compiler { sysroot: Sysroot::open(library::default_cache_dir().as_deref())?, libraries: Default::default() })
    }

    /// Makes a compiler with the given cache. If that cannot be written, a temporary folder stands in for it.
    pub fn with_cache_dir(cache: impl AsRef<Path>) -> Result<Compiler, Error> {
        Ok(Compiler { sysroot: Sysroot::open(Some(cache.as_ref()))?, libraries: Default::default() })
    }

    /// Compiles a C file.
    pub fn compile_file(&self, path: impl AsRef<Path>, options: &CompileOptions) -> Result<Object, Error> {
        self.compile(&Source::File(path.as_ref()), options)
    }

    /// Compiles C text. Messages and fault reports call it `name`.
    pub fn compile_source(&self, name: &str, text: &str, options: &CompileOptions) -> Result<Object, Error> {
        self.compile(&Source::Text { name, text: text.as_bytes() }, options)
    }

    /// Compiles several C files, in parallel.
    pub fn compile_files(
        &self,
        paths: &[impl AsRef<Path> + Sync],
        options: &CompileOptions,
    ) -> Result<Vec<Object>, Error> {
        pipeline::in_parallel(paths, |path| self.compile_file(path, options))
    }

    /// Links objects into an executable, and gives its ELF file. It is static unless it calls `dlopen` or the like.
    pub fn link(&self, objects: &[Object], options: &LinkOptions) -> Result<Vec<u8>, Error> {
        self.link_with(objects, &[], None, options)
    }

    /// Compiles C files and links them with the C library.
    pub fn build_files(&self, paths: &[impl AsRef<Path> + Sync], options: &CompileOptions) -> Result<Vec<u8>, Error> {
        self.link(&self.compile_files(paths, options)?, &LinkOptions::default())
    }

    /// Compiles C text with the default options and links it with the C library.
    pub fn build_source(&self, name: &str, text: &str) -> Result<Vec<u8>, Error> {
        self.link(&[self.compile_source(name, text, &CompileOptions::default())?], &LinkOptions::default())
    }

    /// The whole C library as a shared library, to supply the imports of dynamic executables.
    pub fn library_image(&self) -> Result<Vec<u8>, Error> {
        self.library_image_for(Target::default())
    }

    /// The same, for any target.
    pub fn library_image_for(&self, target: Target) -> Result<Vec<u8>, Error> {
        self.sysroot.shared_library(target, || link::link_c_library(target, self.library(target)?))
    }

    fn preprocess(&self, source: &Source, options: &CompileOptions) -> Result<Preprocessed, Error> {
        if let Source::File(path) = source {
            let metadata = std::fs::metadata(path).map_err(Error::file(path))?;
            if metadata.is_dir() {
                return Err(Error::file(path)(std::io::ErrorKind::IsADirectory.into()));
            }
            preprocess::check_finite(path, &metadata).map_err(Error::file(path))?;
        }
        preprocess::run(preprocess::command(&self.sysroot.path, options), source)
    }

    fn compile(&self, source: &Source, options: &CompileOptions) -> Result<Object, Error> {
        pipeline::compile(&source.name(), self.preprocess(source, options)?, options)
    }

    fn link_with(
        &self,
        objects: &[Object],
        offers: &[Offer],
        wanted: Option<Target>,
        options: &LinkOptions,
    ) -> Result<Vec<u8>, Error> {
        let members =
            offers.iter().filter_map(|offer| if let Offer::Member(member) = offer { Some(member) } else { None });
        let target = link::common_target(objects.iter().chain(members), wanted)?;
        let library = if options.library { self.library(target)? } else { &[] };
        link::link(&link::Inputs { target, objects, offers, library }, options)
    }

    fn library(&self, target: Target) -> Result<&[Object], Error> {
        let known = &self.libraries[target as usize];
        if let Some(library) = known.get() {
            return Ok(library);
        }
        let objects = self.sysroot.objects(target)?;
        Ok(known.get_or_init(|| objects))
    }
}
