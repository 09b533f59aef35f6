//! The views of one labelled sender that training learns from: as captured, and worse.

use std::ops::ControlFlow;

use whichcca_capture::{Datagram, Segment, Sink};
use whichcca_dataset::Label;
use whichcca_error::{Error, Result};
use whichcca_scan::{BatchSink, Batcher, Scanner, Secrets, Selection, Source, Tracking};

use super::Recipe;
use super::augment::Damage;
use crate::subject::{LargestSender, Subject, secrets};

/// A flow with fewer steps teaches nothing.
const MIN_STEPS: usize = 3;
/// With its copies, a long flow keeps only this many steps, so that a large corpus fits in memory.
const KEPT_STEPS: usize = 1_280;

/// An item's sender and then its worse copies, each with its number of steps, from one reading of the file.
pub(super) fn views(item: &Label, recipe: &Recipe, seed: u64) -> Result<Vec<(Subject, usize)>> {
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

/// Hands each packet of a capture to several trackers, each through its own damage, if any.
struct Copies<'a, S>(Vec<(Option<Damage>, Batcher<'a, S>)>);

impl<S: BatchSink> Sink for Copies<'_, S> {
    fn take(&mut self, segment: &Segment<'_>) -> ControlFlow<()> {
        for (damage, batcher) in &mut self.0 {
            let seen = damage
                .as_mut()
                .map_or(Some(*segment), |it| it.apply(segment));
            seen.iter().for_each(|segment| batcher.push(segment));
        }
        ControlFlow::Continue(())
    }

    fn take_datagram(&mut self, datagram: &Datagram<'_>) -> ControlFlow<()> {
        for (damage, batcher) in &mut self.0 {
            let seen = damage
                .as_mut()
                .map_or(Some(*datagram), |it| it.apply_to_datagram(datagram));
            seen.iter()
                .for_each(|datagram| batcher.push_datagram(datagram));
        }
        ControlFlow::Continue(())
    }

    fn take_secrets(&mut self, keylog: &[u8]) {
        for (_, batcher) in &mut self.0 {
            batcher.take_secrets(keylog);
        }
    }
}

/// A capture with a key log gives one more view, undamaged and without the secrets.
fn with_copies(item: &Label, recipe: &Recipe, seed: u64) -> Result<Vec<Subject>> {
    let secrets = secrets(item)?;
    let mut plans = vec![(None, &secrets)];
    plans.extend(item.keylog.as_ref().map(|_| (None, &Secrets::Ignored)));
    for copy in 0..recipe.copies as u64 {
        let damage = Damage::draw(seed.wrapping_add(copy), item.sender_port);
        let secrets = if damage.keeps_secrets() {
            &secrets
        } else {
            &Secrets::Ignored
        };
        if item.switch.is_none() || damage.keeps_start() {
            plans.push((Some(damage), secrets));
        }
    }
    let mut senders: Vec<_> = plans.iter().map(|_| LargestSender::new(item)).collect();
    let mut settings = recipe.features.settings();
    if item.switch.is_none() {
        settings.max_steps = KEPT_STEPS;
    }
    let copies = plans
        .into_iter()
        .zip(&mut senders)
        .map(|((damage, secrets), largest)| {
            let tracking = Tracking::new(settings, |connection| largest.offer(connection));
            (
                damage,
                Batcher::new(Selection::default(), tracking).secrets(secrets),
            )
        });
    let mut copies = Copies(copies.collect());
    let scanner = Scanner {
        read_ahead: false,
        ..Scanner::default()
    };
    let scan = scanner.segments(Source::Path(&item.path), &mut copies);
    if let Some(error) = scan.errors.into_iter().next() {
        return Err(error);
    }
    for (_, batcher) in copies.0 {
        batcher.finish().finish();
    }
    let mut subjects = senders.into_iter().map(LargestSender::finish);
    let original = subjects.next().transpose()?;
    Ok(original.into_iter().chain(subjects.flatten()).collect())
}
