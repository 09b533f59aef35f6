//! The columns that a table gains with `--names` and `--asn`.

use whichcca_identify::names::Name;
use whichcca_identify::rows::{Filter, Label, Lookups};
use whichcca_table::{Column, Kind};

use super::view::Field;

/// The most characters of an autonomous system, whose operator can fill half a screen.
const SYSTEM_WIDTH: usize = 32;

/// Which of these columns the user asked for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Extras {
    names: bool,
    systems: bool,
}

impl Extras {
    pub fn of(lookups: &Lookups, filter: &Filter) -> Self {
        Self {
            names: lookups.reads_names(filter),
            systems: lookups.asn.is_some(),
        }
    }

    /// The fields of a row's name, and of the autonomous system in its `label`.
    pub fn fields<R: 'static>(
        self,
        name: fn(&R) -> Option<&Name>,
        label: fn(&R) -> &Label,
    ) -> impl Iterator<Item = Field<R>> {
        let name = Field::text("Name", 0, move |row| name(row).map(Name::to_string));
        (self.names.then_some(name).into_iter()).chain(self.systems.then(|| system(label)))
    }
}

/// The field of the autonomous system in a row's `label`.
pub fn system<R: 'static>(label: fn(&R) -> &Label) -> Field<R> {
    let cell = move |row: &R| {
        let text = label(row).system.as_ref()?.to_string();
        Some(match text.char_indices().nth(SYSTEM_WIDTH) {
            Some((end, _)) => format!("{}…", &text[..end]),
            None => text,
        })
    };
    let numbers = Column::new("AS", Kind::Int, "", move |row| {
        label(row).system.as_ref().map(|it| it.number).into()
    });
    Field::text("AS", 0, cell).sorted_by(numbers)
}
