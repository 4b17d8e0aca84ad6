//! Groups: the functions or variables that `section` attributes gather under one name.

use rustc_hash::FxHashMap;

use super::image::Part;
use super::resolve::SectionId;
use crate::Error;
use crate::object::{Object, SectionKind};

/// Each has a section header, and ELF numbers fewer than 65,280 of those in the plain way.
const MAX_GROUPS: usize = 65_000;

pub struct Group<'a> {
    pub name: &'a str,
    /// In the order of their objects, and of their declarations there.
    pub members: Vec<SectionId>,
    /// The part of the image that it follows, and whose protection it shares.
    pub part: Part,
    pub is_writable: bool,
}

/// The groups, in the order of their first members.
pub fn gather<'a>(objects: &[&'a Object]) -> Result<Vec<Group<'a>>, Error> {
    let mut groups: Vec<Group> = Vec::new();
    let mut indices = FxHashMap::default();
    for (object, contents) in objects.iter().enumerate() {
        for (index, section) in contents.sections.iter().enumerate() {
            let Some(name) = section.group.as_deref() else { continue };
            // Zeroed variables are stored too, to lie among the others.
            let part = Part::of(section).min(Part::Data);
            let group_index = *indices.entry(name).or_insert(groups.len());
            if group_index == groups.len() {
                groups.push(Group { name, members: Vec::new(), part, is_writable: false });
            }
            let group = &mut groups[group_index];
            if (group.part == Part::Text) != (part == Part::Text) {
                let file = contents.name();
                return Err(Error::Link(format!(
                    "{file} makes the section '{name}' hold both functions and variables"
                )));
            }
            group.members.push(SectionId { object, index: index as u32 });
            group.part = group.part.max(part);
            group.is_writable |= section.kind == SectionKind::Variable;
        }
    }
    if groups.len() > MAX_GROUPS {
        return Err(Error::Link(format!("the program names more than {MAX_GROUPS} sections")));
    }
    Ok(groups)
}
