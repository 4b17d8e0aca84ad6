//! Passes the quarantine policy on to an allocator of the guest's own, in the ways that CheriBSD's `mrs` reads it.

use capsweep_alloc_shim::Policy;
use capsweep_elf::Image;
use capsweep_link::LoadError;
use capsweep_os::Launch;

const QUARANTINE: u64 = 0x8000_0000;
const REVOKE_ON_FREE: u64 = 0x4000_0000;
const REVOKE_ASYNCHRONOUSLY: u64 = 0x2000_0000;
/// The largest numerator or denominator that `mrs` takes.
const LARGEST_TERM: u32 = 256;

/// The value of `AT_BSDFLAGS`.
pub(crate) fn flags(image: &Image, launch: &Launch) -> u64 {
    match launch.profile.runs_epochs && image.wants_revocation() != Some(false) {
        true if launch.policy.revoke_on_free => QUARANTINE | REVOKE_ON_FREE,
        true => QUARANTINE | REVOKE_ASYNCHRONOUSLY,
        false => 0,
    }
}

/// The environment variables that carry the rest of the policy. Settings that nothing can carry are refused.
pub(crate) fn variables(launch: &Launch) -> Result<Vec<Vec<u8>>, LoadError> {
    let policy = &launch.policy;
    let usual = Policy::default();
    if launch.profile.format().label_bits() > 0 {
        return Err(LoadError::OwnAllocator(format!(
            "the strategy {}, which labels each allocation,",
            launch.profile.name
        )));
    }
    let settings = [
        ("a minimum quarantine", policy.min_quarantine != usual.min_quarantine),
        ("returning quarantined pages", policy.return_pages),
        ("making realloc always move", policy.realloc_always_moves),
        ("a heap limit", policy.heap_limit.is_some()),
    ];
    if let Some((setting, _)) = settings.into_iter().find(|&(_, is_set)| is_set) {
        return Err(LoadError::OwnAllocator(setting.into()));
    }
    if policy.quarantine_ratio == usual.quarantine_ratio {
        return Ok(Vec::new());
    }
    let too_small = || LoadError::OwnAllocator(format!("a quarantine ratio under 1/{LARGEST_TERM}"));
    let (numerator, denominator) = nearest_fraction(policy.quarantine_ratio).ok_or_else(too_small)?;
    let terms = [("NUMERATOR", numerator), ("DENOMINATOR", denominator)];
    Ok(terms.map(|(name, term)| format!("_RUNTIME_QUARANTINE_{name}={term}").into_bytes()).into())
}

fn nearest_fraction(ratio: f64) -> Option<(u32, u32)> {
    let error = |&(numerator, denominator): &(u32, u32)| (f64::from(numerator) / f64::from(denominator) - ratio).abs();
    let fractions =
        (1..=LARGEST_TERM).map(|denominator| ((ratio * f64::from(denominator)).round() as u32, denominator));
    fractions.min_by(|a, b| error(a).total_cmp(&error(b))).filter(|&(numerator, _)| numerator > 0)
}
