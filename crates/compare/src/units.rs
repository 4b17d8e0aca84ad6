//! Figures as people read them.

/// Three significant digits.
fn significant(value: f64) -> String {
    let decimals = match value.abs() {
        99.95.. => 0,
        9.995.. => 1,
        _ => 2,
    };
    format!("{value:.decimals$}")
}

fn scaled(value: f64, step: f64, units: &[&str]) -> String {
    let (mut value, mut unit) = (value, 0);
    while value >= 999.5 && unit + 1 < units.len() {
        (value, unit) = (value / step, unit + 1);
    }
    let digits = if unit == 0 && value.fract() == 0.0 { value.to_string() } else { significant(value) };
    format!("{digits} {}", units[unit]).trim_end().to_owned()
}

/// A time, such as `12.3 µs`.
pub fn duration(seconds: f64) -> String {
    scaled(seconds * 1e9, 1000.0, &["ns", "µs", "ms", "s"])
}

/// A size, such as `1.50 MiB`.
pub fn size(bytes: f64) -> String {
    scaled(bytes, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB"])
}

/// A count, such as `4.20 M`.
pub fn count(count: f64) -> String {
    scaled(count, 1000.0, &["", "k", "M", "G"])
}

/// Puts commas between the thousands of a decimal number.
pub(crate) fn with_commas(number: &str) -> String {
    let first_digit = usize::from(number.starts_with('-'));
    let point = number.find('.').unwrap_or(number.len());
    let mut text = number.to_owned();
    for place in (first_digit + 1..point).rev().skip(2).step_by(3) {
        text.insert(place, ',');
    }
    text
}

/// Three significant digits without a prefix, such as `0.0614` or `12,300`.
pub(crate) fn plain(value: f64) -> String {
    let rounded: f64 = format!("{value:.2e}").parse().unwrap_or(value);
    let decimals = if rounded == 0.0 { 0.0 } else { 2.0 - rounded.abs().log10().floor() };
    with_commas(&format!("{rounded:.0$}", decimals.max(0.0) as usize))
}

/// From this ratio up, a percentage would have four digits.
pub(crate) const LARGE_RATIO: f64 = 10.995;

/// A ratio as the overhead that it stands for, such as `+5.2%`. A large one stays a multiple, such as `26.6×`.
pub fn overhead(ratio: f64) -> String {
    if ratio >= LARGE_RATIO {
        return plain(ratio) + "×";
    }
    let percent = (ratio - 1.0) * 100.0;
    match percent.abs() {
        ..0.05 => "0.0%".to_owned(),
        ..99.95 => format!("{percent:+.1}%"),
        _ => format!("{percent:+.0}%"),
    }
}

/// An overhead with the half-width of its interval, in the same unit.
pub(crate) fn overhead_with_margin(ratio: f64, margin: f64) -> String {
    let margin = if ratio >= LARGE_RATIO { plain(margin) } else { format!("{:.1}", margin * 100.0) };
    format!("{} ±{margin}", overhead(ratio))
}

/// Makes text from a user or a guest safe to show on one line.
pub(crate) fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') { '\u{fffd}' } else { c }).collect()
}

/// Makes text safe as the content or an attribute of an HTML or SVG element.
pub(crate) fn markup(text: &str) -> String {
    let text = printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    text.replace('"', "&quot;").replace('\'', "&#39;")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_three_digits_across_units() {
        assert_eq!([0.0, 12.34e-6, 999.7e-6, 1234.0].map(duration), ["0 ns", "12.3 µs", "1.00 ms", "1234 s"]);
        assert_eq!([512.0, 1572864.0].map(size), ["512 B", "1.50 MiB"]);
        assert_eq!([7.0, 7.5, 4.2e6].map(count), ["7", "7.50", "4.20 M"]);
        assert_eq!([0.99999, 0.95, 1.052, 3.5].map(overhead), ["0.0%", "-5.0%", "+5.2%", "+250%"]);
        assert_eq!([10.99, 26.61, 2.916e6].map(overhead), ["+999%", "26.6×", "2,920,000×"]);
        assert_eq!([1.25, 26.61].map(|ratio| overhead_with_margin(ratio, 0.25)), ["+25.0% ±25.0", "26.6× ±0.250"]);
        assert_eq!(
            [0.0, 0.0614, 999.7, 12_345.0, -123_456.0].map(plain),
            ["0", "0.0614", "1,000", "12,300", "-123,000"]
        );
    }
}
