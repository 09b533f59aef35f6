//! A dataset's senders, read into memory.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use whichcca_capture::Segment;

use super::Recipe;
use super::augment::Damage;
use crate::subject::{Largest, Subject, load_each};
use whichcca_dataset::{Dataset, Label};
use whichcca_error::{Error, Result};
use whichcca_judge::algorithm::class_of;
use whichcca_judge::features::FeatureSet;
use whichcca_judge::statistics::mean;
use whichcca_scan::{Batcher, Scanner, Selection, Source, Tracking};

/// A flow with fewer steps teaches nothing.
const MIN_STEPS: usize = 3;
/// With its copies, a long flow keeps only this many steps, so that a large corpus fits in memory.
const KEPT_STEPS: usize = 2_048;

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

/// An item's sender and then its worse copies, each with its number of steps, from one reading of the file.
fn views(item: &Label, recipe: &Recipe, seed: u64) -> Result<Vec<(Subject, usize)>> {
    let subjects = if recipe.copies == 0 || whichcca_table::is_table(&item.path) {
        vec![Subject::load(item, recipe.features)?]
    } else {
        with_copies(item, recipe, seed)?
    };
    let counted = |subject: Subject| {
        let steps = subject.series(recipe.features).len();
        (subject, steps)
    };
    let mut views: Vec<_> = subjects.into_iter().map(counted).collect();
    if views[0].1 < MIN_STEPS {
        return Err(Error::dataset(
            &item.path,
            format!(
                "its transfer has only {} steps, too few to train on",
                views[0].1
            ),
        ));
    }
    views.retain(|&(_, steps)| steps >= MIN_STEPS);
    Ok(views)
}

fn with_copies(item: &Label, recipe: &Recipe, seed: u64) -> Result<Vec<Subject>> {
    let damages = (0..recipe.copies as u64)
        .map(|copy| Damage::draw(seed.wrapping_add(copy), item.sender_port));
    let damages = damages.filter(|damage| item.switch.is_none() || damage.keeps_start());
    let mut damages: Vec<_> = [None].into_iter().chain(damages.map(Some)).collect();
    let mut senders: Vec<_> = damages.iter().map(|_| Largest::new(item)).collect();
    let mut settings = recipe.features.settings();
    if item.switch.is_none() {
        settings.max_steps = KEPT_STEPS;
    }
    let trackers = senders
        .iter_mut()
        .map(|largest| Tracking::new(settings, |it| largest.offer(it)));
    let mut batchers: Vec<_> = trackers
        .map(|it| Batcher::new(Selection::default(), it))
        .collect();
    let scanner = Scanner {
        read_ahead: false,
        ..Scanner::default()
    };
    let scan = scanner.segments(Source::Path(&item.path), &mut |segment: &Segment<'_>| {
        for (damage, batcher) in damages.iter_mut().zip(&mut batchers) {
            let damaged = damage
                .as_mut()
                .map_or(Some(*segment), |it| it.apply(segment));
            damaged.iter().for_each(|segment| batcher.push(segment));
        }
        ControlFlow::Continue(())
    });
    if let Some(error) = scan.errors.into_iter().next() {
        return Err(error);
    }
    for batcher in batchers {
        batcher.finish().finish();
    }
    let mut subjects = senders.into_iter().map(Largest::finish);
    let original = subjects.next().transpose()?;
    Ok(original.into_iter().chain(subjects.flatten()).collect())
}
