//! Turns a scenario's constants, choices and ranges into values.

use anyhow::{Context, Result, bail, ensure};
use fastrand::Rng;
use serde::Deserialize;
use toml::{Table, Value};

use super::conditions::four_digits;

/// A condition written as a table.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Draw {
    chance: Option<f64>,
    value: Option<Value>,
    log: Option<[f64; 2]>,
    uniform: Option<[f64; 2]>,
}

/// Groups of conditions, of which a transfer takes some.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Mix {
    chance: Option<f64>,
    /// The number of groups to take is drawn from this list. It is 1 if the list is empty.
    #[serde(default)]
    take: Vec<usize>,
    groups: Vec<Table>,
}

fn happens(chance: Option<f64>, rng: &mut Rng) -> Result<bool> {
    let chance = chance.unwrap_or(1.0);
    ensure!(
        (0.0..=1.0).contains(&chance),
        "chance is {chance}, outside 0 to 1"
    );
    Ok(rng.f64() < chance)
}

/// `None` when the condition's chance did not come up.
fn draw(written: &Value, rng: &mut Rng) -> Result<Option<Value>> {
    let form: Draw = match written {
        Value::Array(choices) => {
            return draw(rng.choice(choices).context("the choice is empty")?, rng);
        }
        Value::Table(table) => table.clone().try_into()?,
        constant => return Ok(Some(constant.clone())),
    };
    let value = match (form.value, form.log, form.uniform) {
        (Some(value), None, None) => draw(&value, rng)?,
        (None, Some([low, high]), None) => {
            ensure!(
                0.0 < low && low <= high,
                "a log range needs 0 < low <= high"
            );
            Some(four_digits(low * (high / low).powf(rng.f64())).into())
        }
        (None, None, Some([low, high])) => {
            ensure!(low <= high, "a uniform range needs low <= high");
            Some(four_digits(low + (high - low) * rng.f64()).into())
        }
        _ => bail!("give exactly one of value, log and uniform"),
    };
    Ok(if happens(form.chance, rng)? {
        value
    } else {
        None
    })
}

/// Draws each condition of `layer` into `drawn`, where it replaces any earlier value.
pub(super) fn apply(layer: &Table, drawn: &mut Table, rng: &mut Rng) -> Result<()> {
    // Sorted here, because a table's order depends on how the toml crate was built.
    let mut layer: Vec<_> = layer.iter().collect();
    layer.sort_by_key(|(name, _)| *name);
    for (name, written) in layer {
        if let Some(value) = draw(written, rng).with_context(|| format!("condition {name}"))? {
            drawn.insert(name.clone(), value);
        }
    }
    Ok(())
}

impl Mix {
    pub(super) fn apply(&self, drawn: &mut Table, rng: &mut Rng) -> Result<()> {
        let take = *rng.choice(&self.take).unwrap_or(&1);
        ensure!(
            take <= self.groups.len(),
            "a mix takes {take} of {} groups",
            self.groups.len()
        );
        if happens(self.chance, rng)? {
            let mut groups: Vec<_> = self.groups.iter().collect();
            rng.shuffle(&mut groups);
            for group in &groups[..take] {
                apply(group, drawn, rng)?;
            }
        }
        Ok(())
    }
}
