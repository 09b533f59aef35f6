//! What must hold of any connection, whatever its packets were.

use std::sync::LazyLock;

use whichcca_identify::features::{FeatureSet, paper};
use whichcca_identify::flow::Connection;
use whichcca_identify::{Classifier, limit_sentence};

static CLASSIFIER: LazyLock<Classifier> = LazyLock::new(Classifier::built_in);

/// Numbers of every size from one byte, so that small mutations reach the extremes.
pub fn spread(byte: u8, shift: u8) -> i64 {
    i64::from(byte as i8) << (shift % 56)
}

/// Gives the connection's packets.
pub fn check(connection: &Connection) -> u64 {
    assert!(connection.end >= connection.start);
    for (_, _, sender) in connection.directions() {
        assert!(
            sender
                .rtt
                .is_none_or(|rtt| 0.0 <= rtt.min && rtt.min <= rtt.median && rtt.median <= rtt.p95)
        );
        for features in [
            FeatureSet::Rounds,
            FeatureSet::Paper(paper::Options::default()),
        ] {
            let series = features.series(sender);
            assert!(
                series
                    .inputs(0..series.len())
                    .iter()
                    .all(|value| value.is_finite())
            );
        }
        let decision = CLASSIFIER.judge(sender).decision;
        assert!(
            decision
                .probabilities
                .iter()
                .all(|(_, probability)| (0.0..=1.0001).contains(probability))
        );
        limit_sentence(sender);
    }
    connection.c2s.packets + connection.s2c.packets
}
