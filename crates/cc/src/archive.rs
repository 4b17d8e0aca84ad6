//! Reads the `.a` files that the system's `ar` makes of our objects.

use object::read::archive::ArchiveFile;

use crate::{Error, Object};

pub fn is_archive(bytes: &[u8]) -> bool {
    bytes.starts_with(&object::archive::MAGIC) || bytes.starts_with(&object::archive::THIN_MAGIC)
}

/// The objects in the archive that errors call `name`.
pub fn members(bytes: &[u8], name: &str) -> Result<Vec<Object>, Error> {
    let refuse = |reason| Error::BadObject { name: name.to_owned(), reason };
    let damaged = |_| refuse("the archive is damaged");
    let archive = ArchiveFile::parse(bytes).map_err(damaged)?;
    if archive.is_thin() {
        return Err(refuse("thin archives are not supported; make it without ar's T option"));
    }
    let mut objects = Vec::new();
    for member in archive.members() {
        let member = member.map_err(damaged)?;
        let member_name = format!("{name}({})", String::from_utf8_lossy(member.name()));
        objects.push(Object::read(member.data(bytes).map_err(damaged)?, &member_name)?);
    }
    Ok(objects)
}
