//! The kinds of warning, and what `-W` flags and pragmas make of each.

use super::Severity;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Warning {
    CapabilityMisuse,
    Provenance,
    DiscardedQualifiers,
    IncompatiblePointers,
    IntegerConversion,
    ImplicitFunction,
    ImplicitInt,
    ReturnType,
    ExcessInitialisers,
    UnknownAttribute,
    /// Whatever the preprocessor warns of.
    Preprocessor,
    /// A flag for another machine.
    ForeignFlag,
}

/// What clang and gcc call each. Messages give the first name.
const NAMES: [(Warning, &[&str]); 12] = [
    (Warning::CapabilityMisuse, &["cheri-capability-misuse", "cheri", "int-to-pointer-cast"]),
    (Warning::Provenance, &["cheri-provenance", "cheri"]),
    (
        Warning::DiscardedQualifiers,
        &["discarded-qualifiers", "incompatible-pointer-types-discards-qualifiers", "incompatible-pointer-types"],
    ),
    (Warning::IncompatiblePointers, &["incompatible-pointer-types", "incompatible-function-pointer-types"]),
    (Warning::IntegerConversion, &["int-conversion"]),
    (Warning::ImplicitFunction, &["implicit-function-declaration", "implicit"]),
    (Warning::ImplicitInt, &["implicit-int", "implicit"]),
    (Warning::ReturnType, &["return-type", "return-mismatch"]),
    (Warning::ExcessInitialisers, &["excess-initializers"]),
    (Warning::UnknownAttribute, &["unknown-attributes", "attributes"]),
    (Warning::Preprocessor, &["cpp", "#warnings"]),
    (Warning::ForeignFlag, &["unused-command-line-argument"]),
];

impl Warning {
    pub fn name(self) -> &'static str {
        NAMES[self as usize].1[0]
    }
}

#[derive(Clone, Copy, Default)]
struct Choice {
    is_hidden: bool,
    /// Without one, `-Werror` decides.
    is_error: Option<bool>,
}

/// What becomes of each kind of warning.
#[derive(Clone, Copy, Default)]
pub struct Severities {
    hides_all: bool,
    all_are_errors: bool,
    choices: [Choice; NAMES.len()],
}

impl Severities {
    pub fn from_flags(flags: &[String]) -> Severities {
        let mut severities = Severities::default();
        flags.iter().for_each(|flag| severities.apply(flag));
        severities
    }

    /// Obeys `-w` or a `-W` flag. One that names a warning which is never given changes nothing.
    pub fn apply(&mut self, flag: &str) {
        match flag {
            "-w" | "-Wno-everything" => self.hides_all = true,
            "-Werror" | "-Wno-error" => self.all_are_errors = flag == "-Werror",
            _ => {
                if let Some(name) = flag.strip_prefix("-Werror=") {
                    self.change(name, |choice| *choice = Choice { is_hidden: false, is_error: Some(true) });
                } else if let Some(name) = flag.strip_prefix("-Wno-error=") {
                    self.change(name, |choice| choice.is_error = Some(false));
                } else if let Some(name) = flag.strip_prefix("-Wno-") {
                    self.change(name, |choice| choice.is_hidden = true);
                } else if let Some(name) = flag.strip_prefix("-W") {
                    self.change(name, |choice| choice.is_hidden = false);
                }
            }
        }
    }

    fn change(&mut self, name: &str, change: impl Fn(&mut Choice)) {
        for (warning, _) in NAMES.iter().filter(|(_, names)| names.contains(&name)) {
            change(&mut self.choices[*warning as usize]);
        }
    }

    pub fn of(&self, warning: Warning) -> Option<Severity> {
        let choice = self.choices[warning as usize];
        let is_error = choice.is_error.unwrap_or(self.all_are_errors);
        (!self.hides_all && !choice.is_hidden).then_some(if is_error { Severity::Error } else { Severity::Warning })
    }
}
