//! A program that has been loaded or compiled once, to be run any number of times.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use capsweep_elf::{HEADER_SIZE, Image, Kind, launcher};

use crate::cc::{self, CompileOptions, Compiler, LinkOptions, Object};
use crate::{Error, Settings, Signal, Target};

const MOST_ELF_BYTES: u64 = 2 << 30;

/// An executable. Clones are cheap, and machines share it.
#[derive(Clone, Debug)]
pub struct Program {
    pub(crate) loaded: capsweep_link::Program,
    name: Arc<str>,
    warnings: Arc<[String]>,
    sources: Arc<[PathBuf]>,
}

impl Program {
    /// Reads an ELF file, or compiles a file whose name ends in `.c`.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::open_for(path, Target::default())
    }

    /// The same, but C is compiled for `target`. An ELF file names its own.
    pub fn open_for(path: impl AsRef<Path>, target: Target) -> Result<Self, Error> {
        Self::open_with(path.as_ref(), &options_for(target))
    }

    /// The same, but C is compiled as `settings` need: for their target, and with what `find_bugs` asks of the compiler.
    pub fn open_under(path: impl AsRef<Path>, settings: &Settings) -> Result<Self, Error> {
        Self::open_with(path.as_ref(), &options_under(settings))
    }

    /// The same, but the variables of C source are described too, for [`Machine::debug`](crate::Machine::debug).
    pub fn open_to_debug(path: impl AsRef<Path>, settings: &Settings) -> Result<Self, Error> {
        let mut options = options_under(settings);
        options.debug_info = true;
        Self::open_with(path.as_ref(), &options)
    }

    fn open_with(path: &Path, options: &CompileOptions) -> Result<Self, Error> {
        let name = path.to_string_lossy();
        let program = if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("c")) {
            Self::build(&name, |compiler| compiler.compile_file(path, options))?
        } else {
            Self::load(&name, read_elf(path)?.into())?
        };
        let sources = [path.into()].into_iter().chain(program.sources.iter().cloned()).collect();
        let loaded = program.loaded.at(path.canonicalize().unwrap_or_else(|_| path.into()));
        Ok(Self { loaded, sources, ..program })
    }

    /// Compiles C source, which fault reports call `main.c`. For several files or for options, see [`crate::cc`].
    pub fn from_c(source: &str) -> Result<Self, Error> {
        Self::from_c_for(source, Target::default())
    }

    /// The same, for any target.
    pub fn from_c_for(source: &str, target: Target) -> Result<Self, Error> {
        Self::build("main.c", |compiler| compiler.compile_source("main.c", source, &options_for(target)))
    }

    fn build(name: &str, compile: impl FnOnce(&Compiler) -> Result<Object, cc::Error>) -> Result<Self, Error> {
        let compiler = Compiler::new()?;
        let object = compile(&compiler)?;
        let warnings = object.warnings().into();
        let sources = object.files().iter().skip(1).map(PathBuf::from).collect();
        let mut options = LinkOptions::default();
        options.keep_globals = true;
        Ok(Self { warnings, sources, ..Self::load(name, compiler.link(&[object], &options)?.into())? })
    }

    /// Takes the bytes of an ELF file: pure-capability CheriBSD, static Linux, or bare metal.
    pub fn from_elf(bytes: impl Into<Arc<[u8]>>) -> Result<Self, Error> {
        let bytes = bytes.into();
        Self::load("a.out", launcher::strip(&bytes).map_or_else(|| bytes.clone(), Arc::from))
    }

    pub(crate) fn load(name: &str, bytes: Arc<[u8]>) -> Result<Self, Error> {
        let unloadable = |source| Error::Load { name: name.into(), source };
        let image = Image::parse(bytes).map_err(|error| unloadable(error.into()))?;
        let has_imports = image.kind() == Kind::CheriBsd && image.dynamic().is_some();
        let c_library = has_imports.then(|| Compiler::new()?.library_image_for(image.target())).transpose()?;
        let c_library = c_library.map(Image::parse_library).transpose().map_err(|error| unloadable(error.into()))?;
        let loaded = capsweep_link::Program::new(image, c_library).map_err(unloadable)?;
        Ok(Self { loaded, name: name.into(), warnings: Arc::default(), sources: Arc::default() })
    }

    /// What the compiler warned of, if the program came from C source.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The files that it was read or compiled from, headers included.
    pub fn sources(&self) -> &[PathBuf] {
        &self.sources
    }

    /// The same program under another name.
    #[must_use]
    pub fn named(self, name: &str) -> Self {
        Self { name: name.into(), ..self }
    }

    /// What reports call it, and the guest's `argv[0]`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The version of CHERI that it runs on.
    pub fn target(&self) -> Target {
        self.loaded.target()
    }

    /// The ELF file.
    pub fn bytes(&self) -> &[u8] {
        self.loaded.executable().image().bytes()
    }

    /// The address of a function or a variable.
    pub fn symbol(&self, name: &str) -> Option<u64> {
        self.loaded.symbol(name).map(|(_, address)| address)
    }

    /// The number that the program's own operating system gives `signal`.
    pub fn signal_number(&self, signal: Signal) -> u32 {
        capsweep_kernel::interface_of(&self.loaded).personality.told_number(signal)
    }

    /// Whether it is a CheriBSD program. The other kinds get no temporal safety.
    pub fn is_pure_capability(&self) -> bool {
        self.loaded.kind() == Kind::CheriBsd
    }

    /// Whether any of its functions tells the host of its stack objects.
    pub fn expects_bug_checks(&self) -> bool {
        self.symbol("__capsweep_stack_begin").is_some()
    }

    /// Whether its `malloc` is capsweep's.
    pub fn uses_shim(&self) -> bool {
        self.is_pure_capability() && !self.loaded.has_own_allocator()
    }
}

fn options_for(target: Target) -> CompileOptions {
    let mut options = CompileOptions::default();
    options.target = target;
    options
}

fn options_under(settings: &Settings) -> CompileOptions {
    let mut options = options_for(settings.target.unwrap_or_default());
    options.helps_find_bugs = settings.find_bugs;
    options
}

/// Reads on only if the header is that of a program.
fn read_elf(path: &Path) -> Result<Vec<u8>, Error> {
    let unreadable = |source| Error::Read { path: path.into(), source };
    let file = File::open(path).map_err(unreadable)?;
    let mut bytes = Vec::new();
    (&file).take(HEADER_SIZE).read_to_end(&mut bytes).map_err(unreadable)?;
    if bytes.starts_with(b"#!") {
        (&file).take(launcher::MOST_BYTES as u64).read_to_end(&mut bytes).map_err(unreadable)?;
        bytes = launcher::strip(&bytes).unwrap_or(&bytes).to_vec();
    }
    capsweep_elf::check_start(&bytes)
        .map_err(|error| Error::Load { name: path.to_string_lossy().into(), source: error.into() })?;
    capsweep_outputs::read_at_most(&file, MOST_ELF_BYTES, &mut bytes).map_err(unreadable)?;
    Ok(bytes)
}
