//! The table of `probe`.

use anstyle::AnsiColor;
use whichcca_identify::flow::Direction;
use whichcca_probe::SiteRow;

use crate::output::units::{figure, size};
use crate::output::view::{Cell, Field, Screen, View};
use crate::output::views;

pub fn sites(_: Screen) -> View<SiteRow> {
    let verdict = |row: &SiteRow| match &row.failure {
        Some(failure) => Cell(failure.kind.name().into(), AnsiColor::Red.on_default()),
        None => views::verdict(&row.sender.decision),
    };
    let window = |row: &SiteRow| views::window(&row.sender, 1);
    let server = |row: &SiteRow| row.server.map(|it| it.to_string());
    let seconds = |row: &SiteRow| row.sender.measures.as_ref().and_then(Direction::duration);
    View {
        notes,
        ..View::new(vec![
            Field::text("Site", 0, |row: &SiteRow| row.url.clone()),
            Field::text("Verdict", 0, verdict),
            Field::text("Server", 1, server),
            Field::text("Window", 3, window),
            Field::number("Size", 2, |row: &SiteRow| size(row.downloaded_bytes)),
            Field::measure("Seconds", 4, seconds, figure),
        ])
    }
}

fn notes(row: &SiteRow) -> Vec<String> {
    let mut notes = vec![row.sender.reason.clone()];
    if row.failure.is_none() {
        notes.extend(views::also_possible(&row.sender.decision));
        // Without a side, the limit was the probe's own.
        let limit = row.sender.finding.side.and(row.sender.limit.clone());
        notes.extend(limit.filter(|sentence| !row.sender.reason.contains(sentence)));
    }
    let found = row.resource.as_ref().filter(|it| ***it != *row.sender.file);
    notes.extend(found.map(|resource| format!("downloaded {resource}")));
    notes
}
