//! Which host folder, if any, a guest's path leads to.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use cap_std::ambient_authority;
use cap_std::fs::Dir;

use super::folder::{Folder, Private};
use super::inodes::Inodes;
use super::scratch::Scratch;
use crate::{Access, AccessLog, Errno, IoConfig};

/// Where the guest finds its private temporary folder.
pub(super) const TEMPORARY: &str = "/tmp";
const MAX_LINKS: usize = 32;

/// A folder that could not be granted.
#[derive(Debug, thiserror::Error)]
#[error("cannot grant the folder {}: {cause}", path.display())]
pub struct GrantError {
    path: PathBuf,
    cause: std::io::Error,
}

impl GrantError {
    pub(super) fn new(path: &Path, cause: std::io::Error) -> Self {
        Self { path: path.to_owned(), cause }
    }
}

/// Whether a symbolic link at the end of a path stands for its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Follow {
    /// It does.
    Yes,
    /// It stands for itself.
    No,
}

pub(super) enum Place<'a> {
    /// At this relative path in a folder.
    Inside(&'a Folder, &'a Path),
    /// On the way from the root to a granted folder. The guest may pass through, and sees nothing there.
    Above,
    Outside,
}

#[derive(Debug)]
pub(super) struct Sandbox {
    /// By canonical path, with each folder before any that it contains.
    granted: Vec<(PathBuf, Folder)>,
    /// Other paths that lead to a folder. They act as symbolic links.
    aliases: Vec<(PathBuf, PathBuf)>,
    temporary: Folder,
    log: Option<AccessLog>,
}

impl Sandbox {
    pub fn new(config: &IoConfig, inodes: &Arc<Inodes>) -> Result<Self, GrantError> {
        let mut aliases = vec![("/var/tmp".into(), TEMPORARY.into()), ("/usr/tmp".into(), TEMPORARY.into())];
        let mut grant = |path: &Path| {
            let (canonical, given) = (path.canonicalize()?, std::path::absolute(path)?);
            if given != canonical {
                aliases.push((given, canonical.clone()));
            }
            let dir = Dir::open_ambient_dir(path, ambient_authority())?;
            let folder = match config.scratch {
                true => Folder::Scratch(Box::new(Scratch::new(dir, inodes.clone()))),
                false => Folder::Direct(dir),
            };
            Ok((canonical, folder))
        };
        let granted = config.folders.iter().map(|path| grant(path).map_err(|cause| GrantError::new(path, cause)));
        let mut granted = granted.collect::<Result<Vec<_>, _>>()?;
        granted.sort_by(|a, b| a.0.cmp(&b.0));
        let temporary = Folder::Private(if config.scratch { Private::default() } else { Private::keeping_files() });
        Ok(Self { granted, aliases, temporary, log: config.access_log.clone() })
    }

    /// Where the private folder is on the host, if it holds anything that will be kept.
    pub fn kept_files(&self) -> Option<&Path> {
        match &self.temporary {
            Folder::Private(private) => private.kept(),
            _ => None,
        }
    }

    /// Every folder, with the guest's path for it.
    pub fn folders(&self) -> impl Iterator<Item = (&Path, &Folder)> {
        let granted = self.granted.iter().map(|(path, folder)| (path.as_path(), folder));
        granted.chain([(Path::new(TEMPORARY), &self.temporary)])
    }

    pub fn log(&self, path: &Path, access: Access) {
        if let Some(log) = &self.log
            && self.granted.iter().any(|(root, _)| path.starts_with(root))
        {
            log.note(path, access);
        }
    }

    /// Where a resolved path lies.
    pub fn place<'a>(&'a self, path: &'a Path) -> Place<'a> {
        if let Some((folder, inner)) =
            self.granted.iter().find_map(|(root, f)| Some((f, path.strip_prefix(root).ok()?)))
        {
            return Place::Inside(folder, inner);
        }
        let above = path.parent().is_none() || self.granted.iter().any(|(root, _)| root.starts_with(path));
        match path.strip_prefix(TEMPORARY) {
            Ok(inner) if !above || inner.as_os_str().is_empty() => Place::Inside(&self.temporary, inner),
            _ if above => Place::Above,
            _ => Place::Outside,
        }
    }

    /// Whether a path lies in the private folder, and so hides whatever the host has there.
    pub fn is_temporary(&self, path: &Path) -> bool {
        matches!(self.place(path), Place::Inside(Folder::Private(_), _))
    }

    /// Removes `.`, `..` and symbolic links from an absolute path, looking at nothing that is not granted.
    pub fn resolve(&self, path: &Path, follow: Follow) -> Result<PathBuf, Errno> {
        let mut resolved = PathBuf::from("/");
        let mut pending = Vec::new();
        push_components(&mut pending, path);
        let mut links = 0;
        while let Some(name) = pending.pop() {
            if name == ".." {
                self.check_passable(&resolved)?;
                resolved.pop();
                continue;
            }
            resolved.push(name);
            self.log(&resolved, Access::Name);
            let Some(target) = self.link_target(&resolved, follow == Follow::Yes || !pending.is_empty()) else {
                continue;
            };
            links += 1;
            if links > MAX_LINKS {
                return Err(Errno::ELOOP);
            }
            resolved.pop();
            if target.is_absolute() {
                resolved = PathBuf::from("/");
            }
            push_components(&mut pending, &target);
        }
        Ok(resolved)
    }

    fn check_passable(&self, path: &Path) -> Result<(), Errno> {
        match self.place(path) {
            Place::Inside(folder, inner) if !inner.as_os_str().is_empty() => {
                folder.reading(inner)?.symlink_metadata(inner)?.is_dir().then_some(()).ok_or(Errno::ENOTDIR)
            }
            _ => Ok(()),
        }
    }

    fn link_target(&self, path: &Path, follow: bool) -> Option<PathBuf> {
        match self.place(path) {
            Place::Above => None,
            Place::Outside | Place::Inside(Folder::Private(_), _)
                if let Some((_, target)) = self.aliases.iter().find(|(alias, _)| alias == path) =>
            {
                Some(target.clone())
            }
            Place::Inside(folder, inner) if follow && !inner.as_os_str().is_empty() => {
                folder.reading(inner).ok()?.read_link_contents(inner).ok()
            }
            _ => None,
        }
    }
}

/// Pushes the components of `path` so that the first is popped first.
fn push_components(pending: &mut Vec<OsString>, path: &Path) {
    let steps = path.components().filter(|step| matches!(step, Component::Normal(_) | Component::ParentDir));
    pending.extend(steps.rev().map(|step| step.as_os_str().to_owned()));
}
