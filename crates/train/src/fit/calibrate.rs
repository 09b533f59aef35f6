//! Scales a model's logits so that its probabilities hold on flows that it was not trained on.

use rayon::prelude::*;

use super::corpus::Sample;
use super::examples::Examples;
use whichcca_judge::Classifier;
use whichcca_judge::Manifest;

/// With fewer validation flows a model may be right on all by luck, so it is only made less sure.
const FLOWS_TO_SHARPEN: usize = 2_000;

/// The classifier's manifest, with the scaling that gives whole validation flows the least cross-entropy.
pub(super) fn calibrate(classifier: &Classifier, validation: &Examples<'_>) -> Manifest {
    let manifest = classifier.manifest();
    let flows: Vec<(&Sample, usize, Vec<f32>)> = validation
        .samples()
        .par_iter()
        .filter(|sample| sample.switch.is_none())
        .filter_map(|sample| {
            let series = sample.subject.series(manifest.features);
            let (logits, steps) = classifier.pooled_logits(&series)?;
            Some((*sample, steps, logits))
        })
        .collect();
    let loss = |manifest: &Manifest| -> f64 {
        let flow_loss = |(sample, steps, logits): &(&Sample, usize, Vec<f32>)| {
            let gain = manifest.gain(*steps) as f32;
            let offsets = &validation.corpus.offsets[sample.stack];
            let scaled: Vec<f32> = logits
                .iter()
                .zip(offsets)
                .map(|(logit, offset)| logit * gain + offset)
                .collect();
            -f64::from(whichcca_gru::softmax(&scaled)[sample.class].max(f32::MIN_POSITIVE)).ln()
        };
        flows.iter().map(flow_loss).sum()
    };
    // The grid has temperatures from 0.5 to 8 in sixteenths of an octave, and accumulations from 0
    // to 0.5 in twentieths.
    let (lowest_temperature, highest_accumulation) = if flows.len() < FLOWS_TO_SHARPEN {
        (0, 0)
    } else {
        (-16, 10)
    };
    let candidate = |(temperature, accumulation): (i32, i32)| Manifest {
        temperature: (f64::from(temperature) / 16.0).exp2(),
        accumulation: f64::from(accumulation) / 20.0,
        ..manifest.clone()
    };
    let grid = (lowest_temperature..=48).flat_map(|temperature| {
        (0..=highest_accumulation).map(move |accumulation| (temperature, accumulation))
    });
    let scored = grid
        .map(candidate)
        .map(|manifest| (loss(&manifest), manifest));
    scored
        .min_by(|a, b| a.0.total_cmp(&b.0))
        .map_or_else(|| manifest.clone(), |best| best.1)
}
