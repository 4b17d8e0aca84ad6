//! Finds and reads what is to be linked.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use capsweep_elf::{ElfError, HEADER_SIZE, Image};
use object::elf;

use super::arguments::{Arguments, Input, Stage};
use super::is_built_in;
use super::linker_flags::Mode;
use crate::link::{Offer, Product, SharedLibrary};
use crate::object::Visibility;
use crate::{Error, Object, archive};

const MOST_BYTES: u64 = 2 << 30;

/// An input of the linker, in its place on the command line.
pub enum LinkInput {
    /// The object of the next source file.
    Compiled,
    File {
        path: PathBuf,
        mode: Mode,
        /// Whether `-l` found it, so that the loader is to search for it too.
        was_searched_for: bool,
    },
}

impl LinkInput {
    pub fn path(&self) -> Option<&PathBuf> {
        if let Self::File { path, .. } = self { Some(path) } else { None }
    }
}

/// The files that are named, and when linking, those that `-l` finds.
pub fn find(arguments: &Arguments) -> Result<Vec<LinkInput>, Error> {
    let mut found = Vec::new();
    let mut mode = Mode::default();
    for input in &arguments.inputs {
        mode.is_static |= arguments.link.settings.product == Product::StaticExecutable;
        match input {
            Input::Mode(new) => mode = *new,
            Input::Source(..) => found.push(LinkInput::Compiled),
            Input::Binary(path) => found.push(LinkInput::File { path: path.clone(), mode, was_searched_for: false }),
            Input::Library(name) if is_built_in(name) || arguments.stage != Stage::Link => {}
            Input::Library(name) => {
                let path = find_library(name, &arguments.library_dirs, mode)?;
                found.push(LinkInput::File { path, mode, was_searched_for: true });
            }
        }
    }
    Ok(found)
}

fn find_library(name: &OsStr, folders: &[PathBuf], mode: Mode) -> Result<PathBuf, Error> {
    let with_suffix = |suffix| OsString::from_iter([OsStr::new("lib"), name, OsStr::new(suffix)]);
    let files = match name.as_bytes().strip_prefix(b":") {
        Some(exact) => vec![OsStr::from_bytes(exact).to_owned()],
        None if mode.is_static => vec![with_suffix(".a")],
        None => vec![with_suffix(".so"), with_suffix(".a")],
    };
    let candidates = || folders.iter().flat_map(|folder| files.iter().map(|file| folder.join(file)));
    // One for another machine is passed over. If there is no other, reading it says what is wrong.
    let found = candidates().find(|path| path.is_file() && !is_foreign(path));
    found
        .or_else(|| candidates().find(|path| path.is_file()))
        .ok_or_else(|| Error::Link(format!("no folder given with -L has {}", files.join(OsStr::new(" or ")).display())))
}

fn is_foreign(path: &Path) -> bool {
    let mut start = Vec::new();
    let read = File::open(path).and_then(|file| file.take(HEADER_SIZE).read_to_end(&mut start));
    read.is_ok() && matches!(capsweep_elf::check_start(&start), Err(ElfError::Foreign(_)))
}

pub fn read(path: &Path) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    let file = File::open(path).map_err(Error::file(path))?;
    capsweep_outputs::read_at_most(&file, MOST_BYTES, &mut bytes).map_err(Error::file(path))?;
    Ok(bytes)
}

fn is_shared_library(bytes: &[u8]) -> bool {
    let kind = bytes.get(size_of::<elf::Ident>()..).and_then(<[u8]>::first_chunk).copied().map(u16::from_le_bytes);
    bytes.starts_with(&elf::ELFMAG) && kind == Some(elf::ET_DYN)
}

/// The objects in the order of the command line, which sections and constructors keep, and all that is only offered.
pub fn gather(
    arguments: &Arguments,
    inputs: &[LinkInput],
    compiled: Vec<Object>,
) -> Result<(Vec<Object>, Vec<Offer>), Error> {
    let mut compiled = compiled.into_iter();
    let mut objects = Vec::new();
    let mut offers = Vec::new();
    for input in inputs {
        let &LinkInput::File { ref path, mode, was_searched_for } = input else {
            objects.extend(compiled.next());
            continue;
        };
        let bytes = read(path)?;
        let name = path.display().to_string();
        let file_name = path.file_name().unwrap_or_default().to_string_lossy();
        if archive::is_archive(&bytes) {
            let mut members = archive::members(&bytes, &name)?;
            if arguments.linker.excluded_archives.iter().any(|excluded| excluded == "ALL" || *excluded == file_name) {
                members.iter_mut().for_each(hide_definitions);
            }
            match mode.takes_whole_archives {
                true => objects.extend(members),
                false => offers.extend(members.into_iter().map(Offer::Member)),
            }
        } else if is_shared_library(&bytes) {
            let image = Image::parse_library(bytes).map_err(|error| Error::Link(format!("{name}: {error}")))?;
            if mode.is_static {
                return Err(Error::Link(format!("{name} is a shared library, but -static or -Bstatic is in force")));
            }
            let soname = image.dynamic().and_then(|dynamic| dynamic.name.as_deref());
            let name = soname.unwrap_or(if was_searched_for { &file_name } else { &name }).to_owned();
            offers.push(Offer::Shared(SharedLibrary { name, image, is_optional: mode.is_as_needed }));
        } else {
            objects.push(Object::read(&bytes, &name)?);
        }
    }
    Ok((objects, offers))
}

fn hide_definitions(object: &mut Object) {
    let defined = object.symbols.iter_mut().filter(|symbol| symbol.definition.is_some());
    defined.for_each(|symbol| symbol.visibility = Visibility::Hidden);
}
