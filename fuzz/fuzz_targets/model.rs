//! Any bytes as a model file, and a verdict from whatever loads.

#![no_main]

use whichcca_gru::Model;
use whichcca_identify::Classifier;
use whichcca_identify::flow::{Direction, Step};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(Ok(classifier)) = Model::from_bytes(bytes).map(Classifier::from_model) else {
        return;
    };
    let step = |index| {
        let mut step = Step::default();
        (step.index, step.flight, step.duration, step.rtt) = (index, 1e4, 0.1, 0.1);
        step
    };
    let mut sender = Direction::default();
    sender.steps = (0..20).map(step).collect();
    let decision = classifier.judge(&sender).decision;
    assert!(
        decision
            .probabilities
            .iter()
            .all(|(_, probability)| (0.0..=1.0001).contains(probability))
    );
});
