//! Properties that the recorded vectors cannot show: monotonicity, the shortcuts, and the two labelled formats.

use capsweep_cap::{Capability, Format, ObjectType, Perms, REPRESENTABLE_MARGIN, alignment_mask, representable_length};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// Numbers of every magnitude, from both ends of the range.
fn number() -> impl Strategy<Value = u64> {
    (any::<u64>(), 0..64u32, any::<bool>())
        .prop_map(|(bits, shift, invert)| if invert { !(bits >> shift) } else { bits >> shift })
}

fn capability() -> impl Strategy<Value = Capability> {
    (number(), any::<u64>(), 0..64u32, any::<u32>()).prop_map(|(base, length, shift, perms)| {
        let bounded = Capability::ROOT.with_address(base).with_bounds((length >> shift).min(!base));
        bounded.and_perms(Perms::from_bits_truncate(perms))
    })
}

fn labelled() -> impl Strategy<Value = (Format, u32, Capability)> {
    (prop_oneof![Just(Format::Coloured), Just(Format::Versioned)], any::<u32>(), capability())
        .prop_map(|(format, label, cap)| (format, 1 + label % ((1 << format.label_bits()) - 1), cap))
}

fn key(object_type: u64) -> Capability {
    Capability::ROOT.with_address(object_type)
}

/// Every operation that needs no special authority.
fn derivations(cap: Capability, operand: u64) -> [Capability; 10] {
    [
        cap.with_address(operand),
        cap.offset_by(operand.cast_signed()),
        cap.with_offset(operand),
        cap.with_bounds(operand),
        cap.with_exact_bounds(operand),
        cap.and_perms(Perms::from_bits_truncate(operand as u32)),
        cap.with_capability_mode(operand & 1 == 1),
        cap.into_sentry(),
        cap.sealed_with(key(operand)),
        cap.rebuild(Capability::from_parts(false, cap.metadata() ^ 1 << (operand % 64), cap.address())),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 5000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn nothing_widens_authority(cap in capability(), operand in number()) {
        for derived in derivations(cap, operand).into_iter().filter(|derived| derived.is_tagged()) {
            prop_assert!(cap.is_superset_of(derived) && !derived.is_labelled(), "{derived:?}");
        }
    }

    #[test]
    fn nothing_changes_a_sealed_capability(cap in capability(), operand in number()) {
        prop_assert!(derivations(cap.sealed_with(key(5)), operand).iter().all(|derived| !derived.is_tagged()));
    }

    #[test]
    fn rounded_and_aligned_objects_are_exact(base in number(), length in number()) {
        let (base, length) = (base >> 1 & alignment_mask(length >> 1), representable_length(length >> 1));
        prop_assert!(Capability::ROOT.with_address(base).with_exact_bounds(length).is_tagged());
    }

    #[test]
    fn the_shortcuts_agree_with_the_full_decoding(cap in capability(), step in number(), length in 0..5000u64) {
        let moved = cap.offset_by(step.cast_signed());
        let cap = if moved.is_tagged() { moved } else { cap };
        prop_assert_eq!(cap.saturated_bounds(), (cap.base(), u64::try_from(cap.top()).unwrap_or(u64::MAX)));
        prop_assert_eq!(cap.plain_small_bounds(), (cap.length() < 4096).then(|| (cap.base(), cap.length() as u64)));
        prop_assert_eq!(cap.metadata_with_small_bounds(length), (length < 4096).then(|| cap.with_bounds(length).metadata()));
        for target in [cap.base().wrapping_sub(REPRESENTABLE_MARGIN), (cap.top() as u64).wrapping_add(REPRESENTABLE_MARGIN)] {
            prop_assert!(cap.with_address(target).is_tagged());
            prop_assert!(cap.offset_by(target.wrapping_sub(cap.address()).cast_signed()).is_tagged());
        }
    }

    #[test]
    fn a_label_costs_only_two_software_permissions((format, label, plain) in labelled()) {
        let cap = format.with_label(plain, label);
        let kept = plain.and_perms(!(Perms::SOFTWARE_2 | Perms::SOFTWARE_3));
        prop_assert!(cap.is_tagged() && !cap.is_sealed() && !format.read(cap).is_sealed());
        prop_assert_eq!((format.label(cap), cap.bounds(), cap.perms()), (label, plain.bounds(), kept.perms()));
        prop_assert_eq!(format.with_label(cap, 0), kept);
        prop_assert_eq!(format.with_label(cap, 1), format.with_label(plain, 1));
        prop_assert!(!format.with_label(plain, 1 << format.label_bits()).is_tagged());
    }

    #[test]
    fn a_label_cannot_be_shed((format, label, plain) in labelled(), operand in number()) {
        let cap = format.with_label(plain, label);
        for derived in derivations(cap, operand).into_iter().filter(|derived| derived.is_tagged()) {
            prop_assert_eq!(format.label(derived), label);
            prop_assert!(cap.is_superset_of(derived));
        }
        prop_assert!(!cap.rebuild(format.with_label(cap, 0)).is_tagged() && !Capability::ROOT.rebuild(cap).is_tagged());
        prop_assert_eq!(format.assign_label(cap, 0).is_tagged(), plain.permits(Perms::VMEM));
    }

    #[test]
    fn a_version_leaves_room_for_small_types((format, label, plain) in labelled(), object_type in 0..8192u64) {
        let cap = format.with_label(plain, label);
        let sealed = cap.sealed_with(key(object_type));
        prop_assert_eq!(format.label(sealed), label);
        prop_assert_eq!(sealed.is_tagged(), format == Format::Versioned && object_type < 4092);
        prop_assert_eq!(cap.into_sentry().is_tagged(), format == Format::Versioned);
        if sealed.is_tagged() {
            prop_assert_eq!(sealed.object_type().as_register(sealed.target()), object_type);
            prop_assert_eq!(sealed.unsealed_with(key(object_type)), cap);
            prop_assert_eq!(cap.into_sentry().object_type(), ObjectType::SENTRY);
        }
    }
}

#[test]
fn capabilities_print_as_on_cheribsd() {
    let data = Capability::ROOT.with_address(0x1000).with_bounds(64).and_perms(Perms::DATA).offset_by(16);
    assert_eq!(Capability::from_int(42).to_string(), "0x2a");
    assert_eq!(data.to_string(), "0x1010 [rwRW,0x1000-0x1040]");
    assert_eq!(data.into_sentry().without_tag().to_string(), "0x1010 [rwRW,0x1000-0x1040] (invalid,sentry)");
    assert_eq!(Format::Coloured.with_label(data, 7).to_string(), "0x1010 [rwRW,0x1000-0x1040] (colour 7)");
}
