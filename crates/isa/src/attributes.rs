//! How an ELF file names its target: in the architecture string of its RISC-V attributes.

use crate::{Target, by_target};

/// The type of the section `.riscv.attributes`.
pub const SECTION_TYPE: u32 = 0x7000_0003;

const FORMAT_VERSION: u8 = b'A';
const VENDOR: &[u8] = b"riscv\0";
const TAG_FILE: u8 = 1;
const TAG_ARCHITECTURE: u8 = 5;
const BASE: &str = "rv64";

/// The contents of an attributes section that names `target`.
pub fn naming(target: Target) -> Vec<u8> {
    // A length counts itself, and for a file's attributes also the tag before it.
    let length = |rest: usize| ((size_of::<u32>() + rest) as u32).to_le_bytes();
    let architecture = [&[TAG_ARCHITECTURE], by_target!(target, ARCHITECTURE).as_bytes(), &[0]].concat();
    let file = [&[TAG_FILE], &length(1 + architecture.len())[..], &architecture].concat();
    [&[FORMAT_VERSION], &length(VENDOR.len() + file.len())[..], VENDOR, &file].concat()
}

/// The target that an attributes section names, if it names one.
///
/// # Errors
/// The name and version of a CHERI extension that no target implements, as the file spells them.
pub fn target_named_in(section: &[u8]) -> Result<Option<Target>, String> {
    let text = String::from_utf8_lossy(section);
    let Some((_, rest)) = text.split_once(BASE) else { return Ok(None) };
    let architecture = rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next().unwrap_or_default();
    let mut named = None;
    for extension in architecture.split('_').filter(|extension| is_cheri(extension)) {
        let target = Target::ALL.iter().copied().find(|&target| by_target!(target, implements(extension)));
        named = Some(target.ok_or(extension)?);
    }
    Ok(named)
}

fn is_cheri(extension: &str) -> bool {
    ["xcheri", "zcheri", "y"].iter().any(|start| extension.starts_with(start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_section_names_its_target() {
        for &target in Target::ALL {
            assert_eq!(target_named_in(&naming(target)), Ok(Some(target)));
            assert_eq!(target.name().parse(), Ok(target));
        }
    }

    #[test]
    fn only_known_versions_are_taken() {
        let named = |architecture: &str| target_named_in(format!("A\x05{architecture}\0").as_bytes());
        let alliance = "rv64i2p1_m2p0_a2p1_f2p2_d2p2_zicsr2p0_zcherihybrid0p9_zcheripurecap0p9";
        assert_eq!(named(alliance), Ok(Some(Target::Zcheri093)));
        assert_eq!(named("rv64i2p1_m2p0_zicsr2p0"), Ok(None));
        assert_eq!(named("rv64i2p1_zcheripurecap1p0"), Err("zcheripurecap1p0".into()));
        assert_eq!(named("rv64i2p1_y0p98"), Err("y0p98".into()));
    }
}
