//! What is noted of a value that has no tag.

/// How a pointer came to have no tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum HowLost {
    /// Arithmetic took it too far outside its bounds for them to be represented.
    Strayed,
    /// Another operation cleared the tag, such as widening its bounds or changing a sealed pointer.
    Cleared,
    /// Data was stored over some of its bytes.
    PartlyOverwritten,
    /// Data was stored over all of its bytes.
    Overwritten,
    /// It was copied in pieces.
    CopiedAsBytes,
    /// It was copied to an address that is not a multiple of 16.
    CopiedToMisalignedPlace,
    /// It was converted from an integer.
    MadeFromInteger,
    /// An integer was stored as a pointer. The conversion itself took no instruction, and may have been earlier.
    StoredAsInteger,
}

impl HowLost {
    /// The plain kinds come first.
    const ALL: [Self; 8] = [
        Self::PartlyOverwritten,
        Self::Overwritten,
        Self::MadeFromInteger,
        Self::StoredAsInteger,
        Self::Strayed,
        Self::Cleared,
        Self::CopiedAsBytes,
        Self::CopiedToMisalignedPlace,
    ];
    /// How many of those leave plain data behind.
    pub(super) const PLAIN_KINDS: u8 = 4;

    /// Its number in a packed note.
    #[inline]
    fn code(self) -> u8 {
        Self::ALL.iter().take_while(|&&other| other != self).count() as u8 + 1
    }

    /// Whether the bytes are still a pointer's, so that a copy of them inherits the note. The others are plain data.
    #[inline]
    pub(super) fn stays_with_bytes(self) -> bool {
        self.code() > Self::PLAIN_KINDS
    }
}

/// A note on a register or a granule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Note {
    /// A register holds bytes of a valid pointer, from this offset on. Nothing is lost until they are stored.
    Piece { offset: u8 },
    /// `bytes` has a bit for each byte of the granule that is still the pointer's.
    Lost { how: HowLost, site: u32, bytes: u16 },
}

impl Note {
    pub(super) const ALL_BYTES: u16 = u16::MAX;

    /// The first byte of a packed note. 0 is no note, and [`HowLost`] counts from 1.
    const PIECE: u8 = u8::MAX;

    /// It leaves the second byte 0, for the shadow's own use.
    #[inline]
    pub(crate) fn pack(note: Option<Self>) -> u64 {
        let (kind, bytes, number) = match note {
            None => return 0,
            Some(Self::Piece { offset }) => (Self::PIECE, 0, offset.into()),
            Some(Self::Lost { how, site, bytes }) => (how.code(), bytes, site),
        };
        u64::from(kind) | u64::from(bytes) << u16::BITS | u64::from(number) << u32::BITS
    }

    #[inline]
    pub(crate) fn unpack(word: u64) -> Option<Self> {
        let number = (word >> u32::BITS) as u32;
        match word as u8 {
            0 => None,
            Self::PIECE => Some(Self::Piece { offset: number as u8 }),
            kind => {
                let how = *HowLost::ALL.get(usize::from(kind) - 1)?;
                Some(Self::Lost { how, site: number, bytes: (word >> u16::BITS) as u16 })
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_note_survives_packing() {
        let losses = HowLost::ALL.map(|how| Some(Note::Lost { how, site: u32::MAX - 1, bytes: 0x8001 }));
        for note in losses.into_iter().chain([None, Some(Note::Piece { offset: 15 })]) {
            assert_eq!(Note::unpack(Note::pack(note)), note);
        }
    }
}
