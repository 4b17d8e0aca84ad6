//! The choices that change what C source means.

/// The version of C, as far as the parser tells versions apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Dialect {
    /// C89: a function need not be declared before it is called, and `inline` has its GNU meaning.
    pub is_c89: bool,
    /// ISO C: `asm` and `typeof` are ordinary names.
    pub is_strict: bool,
    /// Whether a pointer to a member is bounded to that member, as with CHERI clang's `-cheri-bounds=subobject-safe`.
    pub bounds_subobjects: bool,
}
