//! The colour of each variant. It follows from the name, so charts of different comparisons agree.

use std::collections::{BTreeSet, HashMap};

use sha2::{Digest, Sha256};

use crate::Summary;

/// The first eight are grey and Okabe and Ito's colours, which stay apart for colour-blind readers.
const BUILT_IN: [(&str, &str); 12] = [
    ("none", "#8c959f"),
    ("paint-sync", "#0072b2"),
    ("cherivoke", "#e69f00"),
    ("cornucopia", "#009e73"),
    ("reloaded", "#d55e00"),
    ("picasso", "#cc79a7"),
    ("versioned", "#56b4e9"),
    ("poison", "#b8a900"),
    ("inline-id", "#332288"),
    ("targeted", "#882255"),
    ("cheriot", "#7f4f24"),
    ("custom", "#1b5e20"),
];

const SPARE: [&str; 10] =
    ["#8a3ffc", "#e0218a", "#00bcc4", "#6abe30", "#37474f", "#b71c1c", "#f4978e", "#a9a0f0", "#005d5d", "#c9a877"];

/// Steps of this many degrees never come back to a hue.
const GOLDEN_ANGLE: f64 = 137.508;

pub(super) struct Palette<'a>(HashMap<&'a str, String>);

impl<'a> Palette<'a> {
    pub fn of(summary: &'a Summary) -> Self {
        Self::new(summary.all_groups().flat_map(|group| &group.rows).map(|row| row.variant.as_str()).collect())
    }

    /// A name that is not built in takes the spare colour that its hash picks, or else the next that is free.
    fn new(names: BTreeSet<&'a str>) -> Self {
        let mut colours = HashMap::from(BUILT_IN.map(|(name, colour)| (name, colour.to_owned())));
        let mut spare = SPARE.map(Some);
        for (place, name) in names.into_iter().enumerate() {
            colours.entry(name).or_insert_with(|| {
                let wanted = usize::from(Sha256::digest(name)[0]);
                let free = (0..SPARE.len()).find_map(|step| spare[(wanted + step) % SPARE.len()].take());
                free.map_or_else(|| format!("hsl({:.1}, 55%, 45%)", place as f64 * GOLDEN_ANGLE % 360.0), str::to_owned)
            });
        }
        Self(colours)
    }

    pub fn colour(&self, variant: &str) -> &str {
        &self.0[variant]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_strategy_has_a_fixed_colour_and_no_two_variants_share_one() {
        let registry = capsweep::Registry::default();
        assert!(registry.profiles().all(|profile| BUILT_IN.iter().any(|(name, _)| *name == profile.name)));
        let names: Vec<_> = (0..40).map(|number| format!("variant {number}")).collect();
        let palette = Palette::new(names.iter().map(String::as_str).collect());
        assert_eq!(palette.0.values().collect::<BTreeSet<_>>().len(), BUILT_IN.len() + names.len());
    }
}
