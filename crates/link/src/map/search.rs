//! Finding a library by its name, in the order that `rtld` has.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use capsweep_elf::{ElfError, Image};

use super::{LinkMap, Loaded, ModuleId};
use crate::error::LoadError;
use crate::host::Host;

/// The libraries of CheriBSD that the C library stands in for. The SDK's own would not work with it.
#[rustfmt::skip]
const STOOD_IN_FOR: [&str; 10] = [
    "libc.so.7", "libm.so.5", "libthr.so.3", "libpthread.so.3", "libsys.so.7", "librt.so.1", "libdl.so.1",
    "libgcc_s.so.1", "libutil.so.9", "ld-elf.so.1",
];

/// Replaces `$ORIGIN`. Gives nothing if the text has it, and it is not known.
fn expand(text: &[u8], origin: Option<&Path>) -> Option<PathBuf> {
    let mut expanded = Vec::new();
    let mut rest = text;
    while let Some((&first, tail)) = rest.split_first() {
        if let Some(after) = rest.strip_prefix(b"$ORIGIN").or_else(|| rest.strip_prefix(b"${ORIGIN}")) {
            expanded.extend(origin?.as_os_str().as_bytes());
            rest = after;
        } else {
            expanded.push(first);
            rest = tail;
        }
    }
    Some(OsStr::from_bytes(&expanded).into())
}

/// The folders of a list with colons between.
pub(super) fn folders(list: &OsStr, origin: Option<&Path>) -> Vec<PathBuf> {
    let entries = list.as_bytes().split(|&byte| byte == b':').filter(|entry| !entry.is_empty());
    entries.filter_map(|entry| expand(entry, origin)).collect()
}

/// What is left of `libm.so.5` without its suffixes.
fn stem(name: &OsStr) -> Option<&OsStr> {
    Path::new(name).file_prefix()
}

/// Whether a search should pass over the file and go on, as it does with the host's own libraries.
fn is_for_another_machine(error: &LoadError) -> bool {
    matches!(error, LoadError::WrongTarget(..) | LoadError::Elf(ElfError::Foreign(_) | ElfError::NotLibrary(_)))
}

impl LinkMap {
    pub(super) fn origin(&self, id: ModuleId) -> Option<&Path> {
        self.loaded[&id].real_path.as_deref()?.parent()
    }

    /// Loads what the images from `first` on need, and what those need in turn.
    pub(super) fn load_needs_from(&mut self, first: ModuleId, host: &mut dyn Host) -> Result<(), LoadError> {
        let mut next = first;
        while let Some((&id, loaded)) = self.loaded.range(next..).next() {
            let image = loaded.module.image().clone();
            for name in image.dynamic().iter().flat_map(|dynamic| &dynamic.libraries) {
                let needed = self.find_or_load(OsStr::new(&**name), id, host)?;
                self.entry(id).needed.push(needed);
            }
            next = ModuleId(id.0 + 1);
        }
        Ok(())
    }

    /// The library that `asker` means by `name`, if it is loaded.
    pub fn find_loaded(&self, name: &OsStr, asker: ModuleId, host: &dyn Host) -> Option<ModuleId> {
        let at_path = |path: &PathBuf| self.loaded_from(&host.locate(path)?);
        self.known_as(name).or_else(|| self.candidates(name, asker).iter().find_map(at_path))
    }

    pub(super) fn find_or_load(
        &mut self,
        name: &OsStr,
        asker: ModuleId,
        host: &mut dyn Host,
    ) -> Result<ModuleId, LoadError> {
        if let Some(id) = self.known_as(name) {
            return Ok(id);
        }
        let mut passed_over = None;
        for path in self.candidates(name, asker) {
            let Some(real_path) = host.locate(&path) else { continue };
            let id = match self.loaded_from(&real_path) {
                Some(id) => id,
                None => match self.read(&real_path, host) {
                    Ok(image) => self.add(image, path, real_path, asker, host)?,
                    Err(error) if is_for_another_machine(&error) => {
                        passed_over.get_or_insert(error.in_library(&path));
                        continue;
                    }
                    Err(error) => return Err(error.in_library(&path)),
                },
            };
            if !is_path(name) {
                self.entry(id).names.insert(name.into());
            }
            return Ok(id);
        }
        // Other releases of CheriBSD number their libraries differently.
        if !is_path(name) && STOOD_IN_FOR.iter().any(|known| stem(known.as_ref()) == stem(name)) {
            return Ok(ModuleId::C_LIBRARY);
        }
        Err(passed_over.unwrap_or_else(|| LoadError::MissingLibrary {
            name: name.to_string_lossy().into(),
            needed_by: self.loaded[&asker].path.to_string_lossy().into(),
            searched: (!is_path(name)).then(|| self.search_path(asker)),
        }))
    }

    fn known_as(&self, name: &OsStr) -> Option<ModuleId> {
        if STOOD_IN_FOR.iter().any(|known| Path::new(name).ends_with(known)) {
            return Some(ModuleId::C_LIBRARY);
        }
        self.iter().find(|(_, loaded)| loaded.names.contains(name)).map(|(id, _)| id)
    }

    fn loaded_from(&self, real_path: &Path) -> Option<ModuleId> {
        self.iter().find(|(_, loaded)| loaded.real_path.as_deref() == Some(real_path)).map(|(id, _)| id)
    }

    fn candidates(&self, name: &OsStr, asker: ModuleId) -> Vec<PathBuf> {
        if is_path(name) {
            return expand(name.as_bytes(), self.origin(asker)).into_iter().collect();
        }
        self.search_path(asker).iter().map(|folder| folder.join(name)).collect()
    }

    fn search_path(&self, asker: ModuleId) -> Vec<PathBuf> {
        let listed = |id, list: Option<&str>| folders(list.unwrap_or_default().as_ref(), self.origin(id));
        let run_path = self.loaded[&asker].dynamic().and_then(|dynamic| dynamic.run_path.as_deref());
        let mut path = Vec::new();
        if run_path.is_none() {
            for id in std::iter::successors(Some(asker), |id| self.loaded[id].parent) {
                path.extend(listed(id, self.loaded[&id].dynamic().and_then(|own| own.inherited_path.as_deref())));
            }
        }
        path.extend(self.library_path.iter().cloned());
        path.extend(listed(asker, run_path));
        path
    }

    fn read(&self, real_path: &Path, host: &dyn Host) -> Result<Image, LoadError> {
        let image = host.read(real_path)?;
        let wanted = self.executable().image().target();
        if image.target() == wanted { Ok(image) } else { Err(LoadError::WrongTarget(image.target(), wanted)) }
    }

    fn add(
        &mut self,
        image: Image,
        path: PathBuf,
        real_path: PathBuf,
        parent: ModuleId,
        host: &mut dyn Host,
    ) -> Result<ModuleId, LoadError> {
        let module = host.map(image, self.next_address).map_err(|error| error.in_library(&path))?;
        self.next_address = module.reservation().end;
        self.last_id.0 += 1;
        self.loaded.insert(self.last_id, Loaded::new(module, path, Some(real_path), Some(parent)));
        Ok(self.last_id)
    }
}

fn is_path(name: &OsStr) -> bool {
    name.as_bytes().contains(&b'/')
}
