//! Scales a model's logits so that its probabilities hold on flows that it was not trained on.

use rayon::prelude::*;

use super::examples::Examples;
use crate::Classifier;

/// With few flows a model may be right on all by luck, so it is only ever made less sure.
const FLOWS_TO_SHARPEN: usize = 2_000;

/// The temperature that gives whole validation flows the least cross-entropy.
pub(super) fn temperature(classifier: &Classifier, validation: &Examples<'_>) -> f64 {
    let mut samples: Vec<_> = validation
        .pieces
        .iter()
        .map(|piece| piece.sample())
        .filter(|sample| sample.switch.is_none())
        .collect();
    samples.dedup_by_key(|sample| std::ptr::from_ref(*sample));
    let flows: Vec<(usize, Vec<f32>)> = samples
        .par_iter()
        .filter_map(|sample| {
            let reading = classifier.read(
                &sample.subject.series(classifier.manifest().features),
                false,
            )?;
            Some((sample.class, reading.pool(0..reading.len())))
        })
        .collect();
    let loss = |temperature: f64| -> f64 {
        let flow_loss = |(class, logits): &(usize, Vec<f32>)| {
            let scaled: Vec<f32> = logits
                .iter()
                .map(|logit| logit / temperature as f32)
                .collect();
            -f64::from(whichcca_gru::softmax(&scaled)[*class].max(f32::MIN_POSITIVE)).ln()
        };
        flows.iter().map(flow_loss).sum()
    };
    let lowest = if flows.len() < FLOWS_TO_SHARPEN {
        0
    } else {
        -16
    };
    let candidates = (lowest..=48).map(|step| (f64::from(step) / 16.0).exp2());
    candidates
        .map(|temperature| (loss(temperature), temperature))
        .min_by(|a, b| a.0.total_cmp(&b.0))
        .map_or(1.0, |best| best.1)
}
