//! The algorithms, by their Linux names.

/// The label, and the verdict, for behaviour that fits no known algorithm.
pub const UNKNOWN: &str = "unknown";
/// The verdict for a flow that does not show its algorithm, and the label of such flows in training.
pub const UNDETERMINED: &str = "undetermined";

/// What an algorithm takes as the sign of congestion.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Family {
    /// Losses or marks: Reno, Cubic and their relatives, and DCTCP.
    LossBased,
    /// Queueing delay: Vegas, NV and CDG.
    DelayBased,
    /// Its own estimates of the path's rate and RTT: BBR.
    ModelBased,
}

impl Family {
    /// Every family.
    pub const ALL: [Self; 3] = [Self::LossBased, Self::DelayBased, Self::ModelBased];

    /// The family of an algorithm, if it is one that this crate knows.
    pub fn of(name: &str) -> Option<Self> {
        match name {
            "bbr" | "bbr2" | "bbr3" => Some(Self::ModelBased),
            "vegas" | "nv" | "cdg" | "lp" => Some(Self::DelayBased),
            _ if name == "prague" || ALGORITHMS.iter().any(|(known, _)| *known == name) => {
                Some(Self::LossBased)
            }
            _ => None,
        }
    }

    /// The name in output.
    pub fn name(self) -> &'static str {
        match self {
            Self::LossBased => "loss_based",
            Self::DelayBased => "delay_based",
            Self::ModelBased => "model_based",
        }
    }
}

/// The version that an algorithm's plain name stands for among a model's classes.
pub fn first_variant(name: &str) -> Option<&'static str> {
    (name == "bbr").then_some("bbr1")
}

/// A model's class for an algorithm in one version: `bbr` for the first, and `bbr/bbr3` for a later one.
pub fn class_of(name: &str, variant: Option<&str>) -> String {
    match variant.filter(|&variant| Some(variant) != first_variant(name)) {
        Some(variant) => format!("{name}/{variant}"),
        None => name.into(),
    }
}

/// The algorithm and the later version that [`class_of`] joined. Any other class is a name as it is.
pub fn split_class(class: &str) -> (&str, Option<&str>) {
    let parts = class
        .split_once('/')
        .filter(|(name, _)| Family::of(name).is_some());
    parts.map_or((class, None), |(name, variant)| (name, Some(variant)))
}

/// Each algorithm of the built-in model, and its default weight: a rough share, in percent, of
/// bulk senders on the Internet.
pub const ALGORITHMS: [(&str, f64); 16] = [
    ("cubic", 51.7),
    ("bbr", 31.0),
    ("reno", 11.0),
    ("vegas", 2.4),
    ("htcp", RARE),
    ("bic", RARE),
    ("highspeed", RARE),
    ("scalable", RARE),
    ("illinois", RARE),
    ("westwood", RARE),
    ("yeah", RARE),
    ("veno", RARE),
    ("hybla", RARE),
    ("nv", RARE),
    ("cdg", RARE),
    ("dctcp", RARE),
];
const RARE: f64 = 0.3;

/// Names that a file can be labelled with, beyond [`ALGORITHMS`].
const OTHERS: [&str; 4] = ["bbr2", "bbr3", "lp", "prague"];

/// The default weight of any class. [`UNKNOWN`], and any that the table lacks, counts as rare.
pub fn internet_weight(name: &str) -> f64 {
    let known = ALGORITHMS.iter().find(|(known, _)| *known == name);
    known.map_or(RARE, |&(_, weight)| weight)
}

/// The Linux name for a name as people write it: `TCP Cubic`, `NewReno`, `BBRv1`, `H-TCP`.
pub fn normalize(name: &str) -> String {
    let lower = name.trim().to_lowercase();
    let bare = lower
        .strip_prefix("tcp")
        .filter(|rest| rest.starts_with([' ', '_', '-']));
    let bare = bare.map_or(lower.as_str(), |rest| &rest[1..]);
    match bare.replace([' ', '_', '-'], "").as_str() {
        "newreno" => "reno",
        "bbr1" | "bbrv1" => "bbr",
        "bbrv2" => "bbr2",
        "bbrv3" => "bbr3",
        "htcp" => "htcp",
        "hstcp" | "highspeed" => "highspeed",
        "westwood+" => "westwood",
        _ => bare,
    }
    .to_owned()
}

/// The algorithms that `text` names as whole words, each once. A number may follow a name.
pub fn named_in(text: &str) -> Vec<&'static str> {
    let known = |word: &str| {
        let word = normalize(word);
        ALGORITHMS
            .iter()
            .map(|&(name, _)| name)
            .chain(OTHERS)
            .find(|&name| name == word)
    };
    let mut names: Vec<_> = text
        .split(|letter: char| !letter.is_alphanumeric())
        .filter_map(|word| {
            known(word).or_else(|| known(word.trim_matches(|letter: char| letter.is_ascii_digit())))
        })
        .collect();
    names.sort_unstable();
    names.dedup();
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_counts_only_as_a_whole_word() {
        assert_eq!(named_in("2027-01-02_0600_CUBIC.pcap"), ["cubic"]);
        assert_eq!(named_in("run-bic07.pcap.gz"), ["bic"]);
        assert_eq!(named_in("BBRv1 and bbr3"), ["bbr", "bbr3"]);
        assert!(named_in("renovation.pcap").is_empty());
    }

    #[test]
    fn spellings_become_linux_names() {
        let written = ["TCP Cubic", " NewReno", "H-TCP", "tcp_bbr", "My CCA"];
        assert_eq!(
            written.map(normalize),
            ["cubic", "reno", "htcp", "bbr", "my cca"]
        );
    }

    #[test]
    fn the_default_weights_are_percentages() {
        let total: f64 = ALGORITHMS.iter().map(|(_, weight)| weight).sum();
        assert!((total + internet_weight(UNKNOWN) - 100.0).abs() < 1e-9);
    }
}
