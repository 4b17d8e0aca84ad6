//! Fitting text into the room that there is.

/// An upper bound on the pixels that `text` takes at 12 pixels, in the widest of the common system fonts.
pub(super) fn width(text: &str) -> f64 {
    let of_character = |character| match character {
        'i' | 'j' | 'l' | 'I' | ' ' | '.' | ',' | ':' | '\'' => 4.1,
        'f' | 'r' | 't' | '-' | '(' | ')' | '/' => 5.1,
        'm' | 'w' | 'M' | 'W' | '%' | '@' | '…' => 12.0,
        'a'..='z' | '0'..='9' | '_' | 'µ' => 7.7,
        ' '..='\u{52f}' => 10.1,
        _ => 14.0,
    };
    text.chars().map(of_character).sum()
}

/// The width of the widest of `texts`.
pub(super) fn widest(texts: impl IntoIterator<Item = impl AsRef<str>>) -> f64 {
    texts.into_iter().map(|text| width(text.as_ref())).fold(0.0, f64::max)
}

/// As many of `characters` as fit in `room` pixels.
fn fitting(characters: impl Iterator<Item = char>, mut room: f64) -> Vec<char> {
    let fits = |character: &char| {
        room -= width(character.encode_utf8(&mut [0; 4]));
        room >= 0.0
    };
    characters.take_while(fits).collect()
}

/// Cuts the middle out of text that is wider than `room` pixels.
pub(super) fn shorten(text: &str, room: f64) -> String {
    if width(text) <= room {
        return text.to_owned();
    }
    let half = (room - width("…")) / 2.0;
    let tail = fitting(text.chars().rev(), half).into_iter().rev();
    fitting(text.chars(), half).into_iter().chain(['…']).chain(tail).collect()
}

/// Breaks text at its spaces into lines of `room` pixels.
pub(super) fn wrap(text: &str, room: f64) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(' ').filter(|word| !word.is_empty()) {
        match lines.last_mut().filter(|line| width(line) + width(" ") + width(word) <= room) {
            Some(line) => *line += &format!(" {word}"),
            None => lines.push(shorten(word, room)),
        }
    }
    lines
}
