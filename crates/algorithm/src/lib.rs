//! The algorithms, by their Linux names.

/// The label, and the verdict, for behaviour that fits no known algorithm.
pub const UNKNOWN: &str = "unknown";

/// Each algorithm of the built-in model, and its default weight: a rough share, in percent, of
/// bulk senders on the Internet.
pub const ALGORITHMS: [(&str, f64); 15] = [
    ("cubic", 52.0),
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
];
const RARE: f64 = 0.3;

/// Names that a file can be labelled with, beyond [`ALGORITHMS`].
const OTHERS: [&str; 5] = ["bbr2", "bbr3", "dctcp", "lp", "prague"];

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
