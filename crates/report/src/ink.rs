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
pub const SLATE: RGBColor = RGBColor(0x5f, 0x6b, 0x8c);

/// A verdict has the same colour on every page.
pub fn of(verdict: &str) -> RGBColor {
    match verdict {
        "cubic" => BLUE,
        "bbr" => ORANGE,
        "reno" => GREEN,
        "vegas" => PURPLE,
        "unknown" => SLATE,
        "undetermined" => GREY,
        "bic" => RGBColor(0x86, 0xb8, 0xf0),
        "cdg" => RGBColor(0xc6, 0xa3, 0xee),
        "highspeed" => RGBColor(0x8a, 0xa6, 0x2b),
        "htcp" => PINK,
        "hybla" => RGBColor(0x74, 0xcc, 0x9a),
        "illinois" => RGBColor(0xa8, 0x76, 0x52),
        "nv" => RGBColor(0xa8, 0x3f, 0xa0),
        "scalable" => RGBColor(0xf0, 0x9a, 0x86),
        "veno" => TEAL,
        "westwood" => YELLOW,
        "yeah" => RGBColor(0x2c, 0x80, 0x86),
        _ => RGBColor(0xc2, 0x55, 0x3a),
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
