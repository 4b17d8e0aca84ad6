//! Long lists of names, which are written as one string with spaces between them.

pub fn is_among(names: &str, name: &str) -> bool {
    names.split(' ').any(|known| known == name)
}
