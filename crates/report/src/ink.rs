//! Colours. They are mid-tones, which read on both the light and the dark page.

use plotters::style::RGBColor;

pub const BLUE: RGBColor = RGBColor(0x33, 0x85, 0xe0);
pub const ORANGE: RGBColor = RGBColor(0xe5, 0x85, 0x1f);
pub const GREEN: RGBColor = RGBColor(0x24, 0xa1, 0x72);
pub const PURPLE: RGBColor = RGBColor(0x9a, 0x6b, 0xdb);
pub const RED: RGBColor = RGBColor(0xe0, 0x45, 0x4f);
pub const YELLOW: RGBColor = RGBColor(0xd9, 0xb3, 0x1a);
pub const TEAL: RGBColor = RGBColor(0x1f, 0xb0, 0xc4);
pub const GREY: RGBColor = RGBColor(0x8a, 0x92, 0x9e);
pub const PINK: RGBColor = RGBColor(0xdb, 0x61, 0xa8);
const BROWN: RGBColor = RGBColor(0xa8, 0x76, 0x52);
const OLIVE: RGBColor = RGBColor(0x8a, 0xa6, 0x2b);
pub const SLATE: RGBColor = RGBColor(0x5f, 0x6b, 0x8c);

/// A verdict has the same colour on every page.
pub fn of(verdict: &str) -> RGBColor {
    const RARE: [RGBColor; 5] = [TEAL, PINK, BROWN, OLIVE, YELLOW];
    match verdict {
        "cubic" => BLUE,
        "bbr" => ORANGE,
        "reno" => GREEN,
        "vegas" => PURPLE,
        "unknown" => SLATE,
        "undetermined" => GREY,
        _ => RARE[verdict.bytes().map(usize::from).sum::<usize>() % RARE.len()],
    }
}

pub fn css(RGBColor(red, green, blue): RGBColor) -> String {
    format!("#{red:02x}{green:02x}{blue:02x}")
}

/// A swatch and its name, as HTML.
pub fn key(colour: RGBColor, shape: &str, name: &str) -> String {
    let (colour, name) = (css(colour), crate::page::text(name));
    format!(r#"<span class="key"><i class="{shape}" style="--ink:{colour}"></i>{name}</span>"#)
}
