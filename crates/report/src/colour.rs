//! Colours. They are mid-tones, which read on both the light and the dark page.

use std::fmt;

use whichcca_cause::Cause;

/// Red, green and blue. It displays as CSS.
#[derive(Clone, Copy, Debug)]
pub struct Colour(u8, u8, u8);

impl fmt::Display for Colour {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{:02x}{:02x}{:02x}", self.0, self.1, self.2)
    }
}

pub const BLUE: Colour = Colour(0x33, 0x85, 0xe0);
pub const ORANGE: Colour = Colour(0xe5, 0x85, 0x1f);
pub const GREEN: Colour = Colour(0x24, 0xa1, 0x72);
pub const PURPLE: Colour = Colour(0x9a, 0x6b, 0xdb);
pub const RED: Colour = Colour(0xe0, 0x45, 0x4f);
pub const YELLOW: Colour = Colour(0xd9, 0xb3, 0x1a);
pub const TEAL: Colour = Colour(0x1f, 0xb0, 0xc4);
pub const GREY: Colour = Colour(0x8a, 0x92, 0x9e);
pub const PINK: Colour = Colour(0xdb, 0x61, 0xa8);
pub const SLATE: Colour = Colour(0x5f, 0x6b, 0x8c);

/// A verdict has the same colour on every page.
pub fn of(verdict: &str) -> Colour {
    match verdict {
        "cubic" => BLUE,
        "bbr" => ORANGE,
        "reno" => GREEN,
        "vegas" => PURPLE,
        "unknown" => SLATE,
        "undetermined" => GREY,
        "bic" => Colour(0x86, 0xb8, 0xf0),
        "cdg" => Colour(0xc6, 0xa3, 0xee),
        "highspeed" => Colour(0x8a, 0xa6, 0x2b),
        "dctcp" => Colour(0x4b, 0x55, 0xc8),
        "htcp" => PINK,
        "hybla" => Colour(0x74, 0xcc, 0x9a),
        "illinois" => Colour(0xa8, 0x76, 0x52),
        "nv" => Colour(0xa8, 0x3f, 0xa0),
        "scalable" => Colour(0xf0, 0x9a, 0x86),
        "veno" => TEAL,
        "westwood" => YELLOW,
        "yeah" => Colour(0x2c, 0x80, 0x86),
        _ => Colour(0xc2, 0x55, 0x3a),
    }
}

/// The shade of the stretches that `cause` held. A full path is the usual case, and has none.
pub fn of_cause(cause: Cause) -> Option<Colour> {
    Some(match cause {
        Cause::Capacity => return None,
        Cause::Policer => RED,
        Cause::RandomLoss => PINK,
        Cause::SlowStart => GREEN,
        Cause::ReceiveWindow => YELLOW,
        Cause::SlowReader => ORANGE,
        Cause::ApplicationWindow => TEAL,
        Cause::SendBuffer => BLUE,
        Cause::PacingLimit => PURPLE,
        Cause::Application => GREY,
    })
}
