//! A dataset's senders, read into memory.

use std::collections::BTreeSet;

use super::Recipe;
use super::views::views;
use crate::subject::{Subject, load_each};
use whichcca_dataset::{Dataset, Label};
use whichcca_error::{Error, Result};
use whichcca_judge::algorithm::class_of;
use whichcca_judge::features::FeatureSet;
use whichcca_judge::statistics::mean;

/// One sender as one capture, or one worse copy of it, shows it.
pub(super) struct Sample {
    pub subject: Subject,
    pub steps: usize,
    pub class: usize,
    /// The sender's stack, as a position among those of the dataset.
    pub stack: usize,
    /// Seconds from the first step to a change of algorithm, and the class after it.
    pub switch: Option<(f64, usize)>,
    pub transfer: String,
    pub is_copy: bool,
}

/// What a model is trained on.
pub struct Corpus {
    pub(super) features: FeatureSet,
    pub(super) samples: Vec<Sample>,
    classes: Vec<String>,
    /// For each stack, see [`stack_offsets`].
    pub(super) offsets: Vec<Vec<f32>>,
    /// The files that were left out, and why.
    pub problems: Vec<Error>,
}

/// How much data one algorithm has, and how it fared.
#[derive(Clone, Debug, PartialEq)]
pub struct ClassSummary {
    /// The algorithm.
    pub name: String,
    /// Its captures or tables.
    pub files: usize,
    /// Their steps: rows of 100 ms, or round trips.
    pub steps: usize,
    /// The mean throughput of its files.
    pub mbps: f64,
    /// The mean RTT of those that have one.
    pub rtt_ms: Option<f64>,
}

impl Corpus {
    /// Reads every file on all cores, calling `on_item` after each.
    pub fn load(dataset: &Dataset, recipe: &Recipe, on_item: &(dyn Fn() + Sync)) -> Result<Self> {
        recipe.check()?;
        let (loaded, mut problems) = load_each(&dataset.items, on_item, |position, item| {
            views(
                item,
                recipe,
                recipe
                    .fit
                    .seed
                    .wrapping_mul(1 << 40)
                    .wrapping_add(position as u64 * 16),
            )
        });
        let labels = |item: &Label| {
            [
                Some(class_of(&item.cca, item.variant.as_deref())),
                item.switch.as_ref().map(|switch| switch.to.clone()),
            ]
        };
        let classes: BTreeSet<_> = loaded
            .iter()
            .flat_map(|(position, _)| labels(&dataset.items[*position]))
            .flatten()
            .collect();
        let classes = Vec::from_iter(classes);
        if classes.len() < 2 {
            let lone = || {
                Error::Setting(format!(
                    "training needs at least two algorithms, and the dataset has {}",
                    classes.first().map_or("none", String::as_str)
                ))
            };
            return Err(if loaded.is_empty() && !problems.is_empty() {
                problems.remove(0)
            } else {
                lone()
            });
        }
        let class = |name: &String| classes.partition_point(|class| class < name);
        let stacks = BTreeSet::from_iter(dataset.items.iter().map(|item| &item.stack));
        let stacks = Vec::from_iter(stacks);
        let mut samples = Vec::new();
        for (position, views) in loaded {
            let item = &dataset.items[position];
            for (view, (subject, steps)) in views.into_iter().enumerate() {
                let switch = item
                    .switch
                    .as_ref()
                    .map(|switch| (switch.time_s - subject.delay(), class(&switch.to)));
                samples.push(Sample {
                    subject,
                    steps,
                    class: class(&class_of(&item.cca, item.variant.as_deref())),
                    stack: stacks.partition_point(|stack| **stack < item.stack),
                    switch,
                    transfer: item.transfer.clone(),
                    is_copy: view > 0,
                });
            }
        }
        Ok(Self {
            offsets: stack_offsets(&samples, stacks.len(), classes.len()),
            features: recipe.features,
            samples,
            classes,
            problems,
        })
    }

    /// The algorithms, in alphabetical order.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// The senders of one of [`Self::classes`], without the worse copies.
    pub fn subjects(&self, class: usize) -> impl Iterator<Item = &Subject> {
        self.originals(class).map(|sample| &sample.subject)
    }

    fn originals(&self, class: usize) -> impl Iterator<Item = &Sample> {
        self.samples
            .iter()
            .filter(move |sample| sample.class == class && !sample.is_copy)
    }

    /// One line for each algorithm.
    pub fn summary(&self) -> Vec<ClassSummary> {
        let summarize = |(class, name): (usize, &String)| {
            let means: Vec<_> = self
                .subjects(class)
                .map(|subject| self.means(subject))
                .collect();
            ClassSummary {
                name: name.clone(),
                files: means.len(),
                steps: self.originals(class).map(|sample| sample.steps).sum(),
                mbps: mean(means.iter().filter_map(|means| means.0)).unwrap_or(0.0),
                rtt_ms: mean(means.iter().filter_map(|means| means.1)),
            }
        };
        self.classes.iter().enumerate().map(summarize).collect()
    }

    /// Mbit/s and RTT in ms, as the features have them.
    fn means(&self, subject: &Subject) -> (Option<f64>, Option<f64>) {
        use whichcca_judge::features::Series;
        match subject.series(self.features) {
            Series::Paper(rows) => (
                mean(rows.iter().map(|row| row.mbps)),
                mean(rows.iter().filter_map(|row| row.rtt_ms)),
            ),
            Series::Rounds(trace) => {
                let sum = |value: fn(&whichcca_flow::Step) -> f32| {
                    trace
                        .steps()
                        .iter()
                        .map(|step| f64::from(value(step)))
                        .sum::<f64>()
                };
                let rtt = mean(trace.steps().iter().map(|step| f64::from(step.rtt) * 1e3));
                (
                    Some(sum(|step| step.sent) * 8e-6 / sum(|step| step.duration)),
                    rtt,
                )
            }
        }
    }
}

/// For each stack and class, the logarithm of the class's share in that stack over its share in all.
///
/// Only Linux has the rare algorithms, so most Reno comes from elsewhere. Without these offsets, a
/// flow that looks like Linux's would count as evidence against Reno.
fn stack_offsets(samples: &[Sample], stacks: usize, classes: usize) -> Vec<Vec<f32>> {
    let mut counts = vec![vec![0.0_f32; classes]; stacks];
    samples
        .iter()
        .for_each(|sample| counts[sample.stack][sample.class] += 1.0);
    let overall =
        |class: usize| counts.iter().map(|of| of[class]).sum::<f32>() / samples.len() as f32;
    let offsets = |of_stack: &Vec<f32>| {
        let total: f32 = of_stack.iter().sum();
        let offset = |(class, &count): (usize, &f32)| {
            if count > 0.0 {
                (count / total / overall(class)).ln()
            } else {
                0.0
            }
        };
        of_stack.iter().enumerate().map(offset).collect()
    };
    counts.iter().map(offsets).collect()
}
