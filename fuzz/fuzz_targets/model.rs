//! Any bytes as a model file, and a verdict from whatever loads.

#![no_main]

use whichcca_identify::Classifier;
use whichcca_identify::flow::{Direction, Step};
use whichcca_identify::gru::Model;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(Ok(classifier)) = Model::from_bytes(bytes).map(Classifier::from_model) else {
        return;
    };
    let step = |index| Step {
        index,
        flight: 1e4,
        duration: 0.1,
        rtt: 0.1,
        ..Step::default()
    };
    let sender = Direction {
        steps: (0..20).map(step).collect(),
        ..Direction::default()
    };
    let decision = classifier.judge(&sender).decision;
    assert!(
        decision
            .probabilities
            .iter()
            .all(|(_, probability)| (0.0..=1.0001).contains(probability))
    );
});
