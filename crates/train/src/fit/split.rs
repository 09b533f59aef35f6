//! Divides a corpus into training, validation and test.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::corpus::{Corpus, Sample};
use super::examples::{Examples, Piece};
use super::{Recipe, Split};
use whichcca_error::{Error, Result};
use whichcca_judge::features::Inputs;

/// A fresh network of the default size needs about this many steps of the optimiser.
const MIN_OPTIMISER_STEPS: usize = 400;

impl Corpus {
    /// The transfers that training, validation and test draw on. Split by window, they overlap.
    pub fn transfers(&self, recipe: &Recipe) -> Result<[BTreeSet<&str>; 3]> {
        Ok(split(self, recipe)?.map(|side| {
            let samples = side.pieces.iter().flat_map(|piece| match piece {
                Piece::Cropped(sample) => vec![*sample],
                Piece::Fixed(parts) => parts.iter().map(|part| part.0).collect(),
            });
            samples.map(|sample| sample.transfer.as_str()).collect()
        }))
    }

    /// The recipe's epochs, or more if the corpus is so small that they would teach too little.
    pub fn enough_epochs(&self, recipe: &Recipe) -> Result<usize> {
        let [training, ..] = split(self, recipe)?;
        let batches = training.pieces.len().div_ceil(recipe.fit.batch_size.max(1));
        Ok(MIN_OPTIMISER_STEPS
            .div_ceil(batches.max(1))
            .max(recipe.fit.epochs))
    }
}

pub(super) fn split<'a>(corpus: &'a Corpus, recipe: &Recipe) -> Result<[Examples<'a>; 3]> {
    let mut rng = Rng::with_seed(recipe.fit.seed);
    let sides = match recipe.split {
        Split::Transfer => by_transfer(corpus, recipe, &mut rng),
        Split::Window { stride } => by_window(corpus, recipe, stride, &mut rng)?,
    };
    let inputs = Inputs::named(recipe.features, &recipe.input_names())?;
    Ok(sides.map(|pieces| Examples {
        corpus,
        pieces,
        window: recipe.window,
        inputs: inputs.clone(),
    }))
}

/// Shuffles `units` and deals them by `shares`. Training gets at least one.
fn deal<T>(mut units: Vec<T>, shares: [f64; 3], rng: &mut Rng) -> [Vec<T>; 3] {
    rng.shuffle(&mut units);
    let count =
        |share: f64| (units.len() as f64 * share / shares.iter().sum::<f64>()).round() as usize;
    let (validation, test) = (count(shares[1]), count(shares[2]));
    let mut take =
        |count: usize| units.split_off(units.len().saturating_sub(count).max(1).min(units.len()));
    let (test, validation) = (take(test), take(validation));
    [units, validation, test]
}

fn by_transfer<'a>(corpus: &'a Corpus, recipe: &Recipe, rng: &mut Rng) -> [Vec<Piece<'a>>; 3] {
    let mut transfers: BTreeMap<&str, Vec<&Sample>> = BTreeMap::new();
    for sample in &corpus.samples {
        transfers.entry(&sample.transfer).or_default().push(sample);
    }
    let mut by_class = vec![Vec::new(); corpus.classes().len()];
    for samples in transfers.into_values() {
        by_class[samples[0].class].push(samples);
    }
    let mut sides: [Vec<Vec<Piece<'a>>>; 3] = Default::default();
    for transfers in by_class {
        for (side, (classes, transfers)) in sides
            .iter_mut()
            .zip(deal(transfers, recipe.shares, rng))
            .enumerate()
        {
            // The test score is about captures as they were taken.
            let samples = transfers
                .into_iter()
                .flatten()
                .filter(|sample| side < 2 || !sample.is_copy);
            classes.push(samples.flat_map(|sample| pieces(sample, recipe)).collect());
        }
    }
    sides.map(|mut classes| {
        let smallest = classes
            .iter()
            .map(Vec::len)
            .filter(|&count| count > 0)
            .min();
        if let Some(smallest) = smallest.filter(|_| recipe.balance) {
            classes
                .iter_mut()
                .for_each(|pieces| pieces.truncate(smallest));
        }
        classes.into_iter().flatten().collect()
    })
}

/// A short transfer is one short sequence, and a long one is cut into equal ones.
fn pieces<'a>(sample: &'a Sample, recipe: &Recipe) -> Vec<Piece<'a>> {
    if recipe.crop {
        // One stretch would rarely meet a given part of a long flow, or the moment of a change.
        let more =
            (sample.steps / (6 * recipe.window)).min(2) + usize::from(sample.switch.is_some());
        return vec![Piece::Cropped(sample); 1 + more];
    }
    let (steps, count) = (sample.steps, sample.steps.div_ceil(recipe.window));
    (0..count)
        .map(|part| {
            Piece::Fixed(vec![(
                sample,
                part * steps / count..(part + 1) * steps / count,
            )])
        })
        .collect()
}

fn by_window<'a>(
    corpus: &'a Corpus,
    recipe: &Recipe,
    stride: usize,
    rng: &mut Rng,
) -> Result<[Vec<Piece<'a>>; 3]> {
    // Each class's samples, with the row at which each ends once they are joined.
    let mut joined: Vec<Vec<(usize, &Sample)>> = vec![Vec::new(); corpus.classes().len()];
    let rows = |samples: &[(usize, &Sample)]| samples.last().map_or(0, |&(end, _)| end);
    for sample in &corpus.samples {
        let end = rows(&joined[sample.class]) + sample.steps;
        joined[sample.class].push((end, sample));
    }
    let smallest = joined
        .iter()
        .map(|samples| rows(samples))
        .min()
        .unwrap_or(0);
    if smallest < recipe.window {
        return Err(Error::Setting(format!(
            "an algorithm has only {smallest} rows, fewer than one window of {}",
            recipe.window
        )));
    }
    let mut sides: [Vec<Piece<'a>>; 3] = Default::default();
    for samples in &joined {
        let window = |start: usize| {
            let end = start + recipe.window;
            let from = &samples[samples.partition_point(|&(last, _)| last <= start)..];
            let parts = from
                .iter()
                .map(|&(last, sample)| (last - sample.steps, last, sample));
            let parts = parts.take_while(|&(first, ..)| first < end);
            Piece::Fixed(
                parts
                    .map(|(first, last, sample)| {
                        (sample, start.saturating_sub(first)..end.min(last) - first)
                    })
                    .collect(),
            )
        };
        let kept = if recipe.balance {
            smallest
        } else {
            rows(samples)
        };
        let windows = (0..=kept - recipe.window)
            .step_by(stride)
            .map(window)
            .collect();
        for (side, windows) in sides.iter_mut().zip(deal(windows, recipe.shares, rng)) {
            side.extend(windows);
        }
    }
    Ok(sides)
}
