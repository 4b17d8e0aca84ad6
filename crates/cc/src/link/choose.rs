//! Decides which members of archives and which shared libraries a program gets.

use capsweep_elf::{Dynamic, Image};
use rustc_hash::FxHashMap;

use super::resolve::Renames;
use super::{Inputs, Product};
use crate::object::{Binding, Object};
use crate::{Error, LinkOptions};

/// An input that may define what the objects leave undefined. The first to define a name provides it.
pub enum Offer {
    /// It counts only if it provides something.
    Member(Object),
    Shared(SharedLibrary),
}

pub struct SharedLibrary {
    /// What the loader is to look for: its soname, or else the name that it was found by.
    pub name: String,
    pub image: Image,
    /// Whether it counts only if it provides something.
    pub is_optional: bool,
}

impl SharedLibrary {
    pub fn dynamic(&self) -> &Dynamic {
        self.image.dynamic().expect("every shared library is dynamic")
    }

    /// The names that it cannot do without.
    pub fn demands(&self) -> impl Iterator<Item = &str> {
        self.dynamic().imports().filter(|import| !import.is_weak).map(|import| &*import.name)
    }
}

pub struct Chosen<'a> {
    /// The objects, and then the members that they need.
    pub objects: Vec<&'a Object>,
    /// In the order of the command line, and each name once.
    pub libraries: Vec<&'a SharedLibrary>,
}

pub fn choose<'a>(inputs: &Inputs<'a>, options: &'a LinkOptions, renames: &'a Renames) -> Result<Chosen<'a>, Error> {
    let mut providers: FxHashMap<&str, usize> = FxHashMap::default();
    for (index, offer) in inputs.offers.iter().enumerate().rev() {
        match offer {
            Offer::Member(member) => providers.extend(member.exports().map(|symbol| (&*symbol.name, index))),
            Offer::Shared(library) if library.image.target() != inputs.target => {
                let (name, target, wanted) = (&library.name, library.image.target(), inputs.target);
                return Err(Error::Link(format!("{name} was built for {target}, but the program is for {wanted}")));
            }
            Offer::Shared(library) => providers.extend(library.dynamic().exports.iter().map(|one| (&*one.name, index))),
        }
    }
    inputs.objects.iter().flat_map(Object::exports).for_each(|symbol| _ = providers.remove(&*symbol.name));

    let demands = |object: &'a Object| {
        object.imports().filter(|symbol| symbol.binding == Binding::Global).map(|symbol| renames.of(&symbol.name))
    };
    let mut is_taken = vec![false; inputs.offers.len()];
    let mut wanted: Vec<&str> = Vec::new();
    for (offer, is_taken) in inputs.offers.iter().zip(&mut is_taken) {
        if let Offer::Shared(library @ SharedLibrary { is_optional: false, .. }) = offer {
            *is_taken = true;
            wanted.extend(library.demands());
        }
    }
    wanted.extend(inputs.objects.iter().flat_map(demands));
    wanted.extend(options.keep.iter().map(String::as_str));
    if options.settings.product != Product::Library {
        wanted.extend([&options.entry, renames.of("main")]);
    }

    let mut objects: Vec<&Object> = inputs.objects.iter().collect();
    while let Some(name) = wanted.pop() {
        let Some(index) = providers.remove(name).filter(|&index| !is_taken[index]) else { continue };
        is_taken[index] = true;
        match &inputs.offers[index] {
            Offer::Member(member) => {
                member.exports().for_each(|symbol| _ = providers.remove(&*symbol.name));
                wanted.extend(demands(member));
                objects.push(member);
            }
            Offer::Shared(library) => wanted.extend(library.demands()),
        }
    }

    let mut libraries: Vec<&SharedLibrary> = Vec::new();
    for (offer, is_taken) in inputs.offers.iter().zip(is_taken) {
        if let Offer::Shared(library) = offer
            && is_taken
            && libraries.iter().all(|earlier| earlier.name != library.name)
        {
            libraries.push(library);
        }
    }
    Ok(Chosen { objects, libraries })
}
