//! The sequences that one side of a split gives the network.

use std::ops::Range;

use whichcca_gru::{Dataset, Example, Rng};

use super::corpus::{Corpus, Sample};
use crate::subject::Subject;
use whichcca_judge::features::{FeatureSet, Inputs, Series, rounds::Trace};

/// The shortest random stretch, unless the flow itself is shorter.
const MIN_CROP: f32 = 6.0;

/// Where one sequence comes from.
#[derive(Clone)]
pub(super) enum Piece<'a> {
    /// Another stretch of this sample in each epoch.
    Cropped(&'a Sample),
    /// These steps of one or more samples of a class, end to end.
    Fixed(Vec<(&'a Sample, Range<usize>)>),
}

impl<'a> Piece<'a> {
    pub fn sample(&self) -> &'a Sample {
        match self {
            Self::Cropped(sample) => sample,
            Self::Fixed(parts) => parts[0].0,
        }
    }
}

pub(super) struct Examples<'a> {
    pub corpus: &'a Corpus,
    pub pieces: Vec<Piece<'a>>,
    pub window: usize,
    pub inputs: Inputs,
}

impl Examples<'_> {
    /// The inputs of at most `count` examples.
    pub fn spread_inputs(&self, count: usize) -> impl Iterator<Item = Vec<f32>> {
        (0..self.len())
            .step_by(self.len().div_ceil(count).max(1))
            .map(|index| {
                let mut example = Example::default();
                self.fill(index, 0, &mut Rng::with_seed(index as u64), &mut example);
                example.inputs
            })
    }

    /// The samples that the examples come from. One that gives several in a row is listed once.
    pub fn samples(&self) -> Vec<&Sample> {
        let mut samples: Vec<_> = self.pieces.iter().map(Piece::sample).collect();
        samples.dedup_by_key(|sample| std::ptr::from_ref(*sample));
        samples
    }

    /// Each class's share of the samples, counting one more of each so that none is 0.
    pub fn class_shares(&self) -> Vec<f64> {
        let mut counts = vec![1.0; self.corpus.classes().len()];
        self.samples()
            .iter()
            .for_each(|sample| counts[sample.class] += 1.0);
        let total: f64 = counts.iter().sum();
        counts.iter().map(|count| count / total).collect()
    }

    /// A window of a long flow, the start of a flow that ends early, or a capture that joins late.
    fn crop(&self, sample: &Sample, rng: &mut Rng, example: &mut Example) {
        let longest = self.window.min(sample.steps);
        let shorter = MIN_CROP * (self.window as f32 / MIN_CROP).powf(rng.f32().sqrt());
        let length = if rng.f32() < 0.65 {
            longest
        } else {
            (shorter as usize).clamp(1, longest)
        };
        let latest = sample.steps - length;
        let start = match sample.switch {
            Some((time, _)) if rng.bool() => {
                let series = sample.subject.series(self.corpus.features);
                let change = (0..sample.steps)
                    .take_while(|&step| series.time(step) < time)
                    .count();
                change.saturating_sub(rng.usize(..length)).min(latest)
            }
            _ if rng.f32() < 0.3 => 0,
            _ => rng.usize(..=latest),
        };
        // The network never reads across a gap in a thinned flow.
        let gap = (start + 1..start + length)
            .filter(|_| self.corpus.features == FeatureSet::Rounds)
            .find(|&step| sample.subject.follows_gap(step));
        let start = gap.map_or(start, |gap| gap.min(latest));
        let range = start..start + length;
        match &sample.subject {
            // Features look at the whole flow, so a short capture must not see past its own ends.
            Subject::Flow { sender, .. }
                if length < longest && self.corpus.features == FeatureSet::Rounds =>
            {
                let skipped =
                    whichcca_flow::seconds(sender.steps[start].start - sender.steps[0].start);
                append(
                    sample,
                    &Series::Rounds(Trace::part(sender, range)),
                    0..length,
                    skipped,
                    example,
                );
            }
            subject => append(
                sample,
                &subject.series(self.corpus.features),
                range,
                0.0,
                example,
            ),
        }
    }
}

/// `skipped` is the seconds from the sample's first step to that of `series`.
fn append(
    sample: &Sample,
    series: &Series<'_>,
    range: Range<usize>,
    skipped: f64,
    example: &mut Example,
) {
    example.inputs.extend(series.inputs(range.clone()));
    example
        .step_classes
        .extend(range.map(|step| match sample.switch {
            Some((time, class)) if series.time(step) + skipped >= time => class,
            _ => sample.class,
        }));
}

impl Dataset for Examples<'_> {
    fn len(&self) -> usize {
        self.pieces.len()
    }

    fn fill(&self, index: usize, _: usize, rng: &mut Rng, example: &mut Example) {
        match &self.pieces[index] {
            Piece::Cropped(sample) => self.crop(sample, rng, example),
            Piece::Fixed(parts) => {
                for (sample, range) in parts {
                    append(
                        sample,
                        &sample.subject.series(self.corpus.features),
                        range.clone(),
                        0.0,
                        example,
                    );
                }
            }
        }
        example.inputs = self.inputs.select(std::mem::take(&mut example.inputs));
        example
            .offsets
            .clone_from(&self.corpus.offsets[self.pieces[index].sample().stack]);
        // A sequence across a change of algorithm has only its steps' classes.
        let classes = &example.step_classes;
        example.class = classes
            .first()
            .copied()
            .filter(|first| classes.iter().all(|class| class == first));
    }
}
