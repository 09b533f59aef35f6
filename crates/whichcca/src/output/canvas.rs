//! Lays cells and sentences out within a screen's width.

use std::fmt::Write as _;

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::view::{Cell, Field, Screen};
use crate::outcome::printable;

/// The spaces between two columns.
pub const GAP: usize = 2;

pub fn width(text: &str) -> usize {
    if text.is_ascii() {
        text.len()
    } else {
        text.width()
    }
}

/// Text on its way to a screen.
pub struct Canvas {
    pub text: String,
    pub screen: Screen,
}

impl Canvas {
    fn put(&mut self, spaces: usize, text: &str, style: Style) {
        self.text.extend(std::iter::repeat_n(' ', spaces));
        if self.screen.colour {
            let _ = write!(self.text, "{style}{text}{style:#}");
        } else {
            self.text.push_str(text);
        }
    }

    pub fn row<R>(&mut self, fields: &[Field<R>], layout: &[Option<usize>], cells: &[Cell]) {
        // Where the next field starts, and where the text of this line ends.
        let (mut start, mut end) = (0, 0);
        for ((field, room), Cell(text, style)) in fields.iter().zip(layout).zip(cells) {
            let Some(room) = room else { continue };
            let width = width(text);
            let spare = if field.right {
                room.saturating_sub(width)
            } else {
                0
            };
            let at = (start + spare).min(self.screen.width.saturating_sub(width));
            if end > 0 && at < end + GAP {
                self.text.push('\n');
                end = 0;
            }
            if width > 0 {
                self.put(at - end, text, *style);
                end = at + width;
            }
            start += room + GAP;
        }
        self.text.push('\n');
    }

    /// Wraps `text` at spaces. `indents` are for its first line and the others.
    pub fn paragraph(&mut self, text: &str, indents: [usize; 2], style: Style) {
        let text = printable(text);
        let (mut rest, mut indent) = (&*text, indents[0]);
        while !rest.is_empty() {
            let room = self.screen.width.saturating_sub(indent);
            let mut end = rest.len();
            if width(rest) > room {
                let mut spaces = rest.match_indices(' ').map(|(at, _)| at);
                let first = spaces.next().unwrap_or(end);
                let fitting = spaces.take_while(|&at| width(&rest[..at]) <= room);
                end = fitting.last().unwrap_or(first);
            }
            self.put(indent, &rest[..end], style);
            self.text.push('\n');
            (rest, indent) = (rest[end..].trim_start(), indents[1]);
        }
    }
}
