//! Stores each sentence's words once, since the rows of a large report differ mostly in numbers.

use std::collections::HashMap;

use serde_json::{Value, json};

/// A shorter text is left as it is.
const SHORTEST: usize = 32;

/// Texts with a `0` in place of each run of digits. `assets/senders.js` fills the digits back in.
#[derive(Default)]
pub struct Phrases {
    indices: HashMap<String, usize>,
    /// The size that the phrases add to a page.
    pub bytes: usize,
}

impl Phrases {
    /// Replaces each long text in `value` with `{"its phrase's index": "its runs of digits"}`.
    pub fn shorten(&mut self, value: &mut Value) {
        match value {
            Value::Array(cells) => cells.iter_mut().for_each(|cell| self.shorten(cell)),
            Value::String(text) if text.len() >= SHORTEST => {
                let mut phrase: Vec<_> = text
                    .chars()
                    .map(|it| if it.is_ascii_digit() { '0' } else { it })
                    .collect();
                phrase.dedup_by(|a, b| [*a, *b] == ['0'; 2]);
                let next = self.indices.len();
                let index = *self
                    .indices
                    .entry(String::from_iter(phrase))
                    .or_insert_with_key(|phrase| {
                        self.bytes += json!(phrase).to_string().len() + 1;
                        next
                    });
                let runs = text.split(|it: char| !it.is_ascii_digit());
                let runs: Vec<_> = runs.filter(|run| !run.is_empty()).collect();
                *value = json!({index.to_string(): runs.join(" ")});
            }
            _ => {}
        }
    }

    /// The phrases, in the order of their indices.
    pub fn into_list(self) -> Vec<String> {
        let mut phrases: Vec<_> = self.indices.into_iter().collect();
        phrases.sort_unstable_by_key(|&(_, index)| index);
        phrases.into_iter().map(|(phrase, _)| phrase).collect()
    }
}
