//! How the network's classes become algorithms.
//!
//! A class is an algorithm, a later version of one (`bbr/bbr3`), `unknown`, or `undetermined`:
//! flows in which no algorithm shows.

use crate::algorithm::{self, UNDETERMINED};

/// The share of any algorithm's flows taken to show nothing of it. This is a judgement: the higher
/// it is, the more a flow that may be held by something else is doubted.
const SHOWS_NOTHING: f64 = 0.25;

#[derive(Debug)]
pub(super) struct Classes {
    /// The algorithms, perhaps with `unknown`.
    pub names: Vec<String>,
    /// For each of `names`, the network's classes and the version that each stands for.
    versions: Vec<Vec<(usize, Option<String>)>>,
    /// The position of `undetermined` among the network's classes.
    nothing: Option<usize>,
}

/// The logarithm of the weighted sum of some exponentials.
pub(super) fn log_mix(parts: impl Iterator<Item = (f64, f64)> + Clone) -> f64 {
    let most = parts
        .clone()
        .map(|(_, value)| value)
        .fold(f64::MIN, f64::max);
    most + parts
        .map(|(weight, value)| weight * (value - most).exp())
        .sum::<f64>()
        .ln()
}

impl Classes {
    pub fn new(network_classes: &[String]) -> Self {
        let mut classes = Self {
            names: Vec::new(),
            versions: Vec::new(),
            nothing: None,
        };
        for (position, class) in network_classes.iter().enumerate() {
            if class == UNDETERMINED {
                classes.nothing = Some(position);
                continue;
            }
            let (name, variant) = algorithm::split_class(class);
            let place = classes.names.iter().position(|known| known == name);
            let place = place.unwrap_or_else(|| {
                classes.names.push(name.into());
                classes.versions.push(Vec::new());
                classes.names.len() - 1
            });
            classes.versions[place].push((position, variant.map(String::from)));
        }
        classes
    }

    /// Whether the model has learned what a flow that shows nothing looks like.
    pub fn has_undetermined(&self) -> bool {
        self.nothing.is_some()
    }

    /// Mixes the log-likelihood of one algorithm or version with that of `undetermined`, as any
    /// algorithm's flow may show nothing.
    fn or_nothing(&self, shown: f64, of_classes: &[f64]) -> f64 {
        self.nothing.map_or(shown, |nothing| {
            let parts = [
                (1.0 - SHOWS_NOTHING, shown),
                (SHOWS_NOTHING, of_classes[nothing]),
            ];
            log_mix(parts.into_iter())
        })
    }

    /// The log-likelihood of each of `names`, given those of the network's classes. A flow that
    /// shows nothing fits all algorithms equally.
    pub fn fold(&self, of_classes: &[f64]) -> Vec<f64> {
        let of_algorithm = |versions: &Vec<(usize, _)>| {
            let weight = 1.0 / versions.len() as f64;
            let shown = log_mix(
                versions
                    .iter()
                    .map(|(class, _)| (weight, of_classes[*class])),
            );
            self.or_nothing(shown, of_classes)
        };
        self.versions.iter().map(of_algorithm).collect()
    }

    /// The likeliest version of the algorithm `name` and its probability, if it has several.
    pub fn variant(&self, name: &str, of_classes: &[f64]) -> Option<(String, f64)> {
        let versions = &self.versions[self.names.iter().position(|known| known == name)?];
        let fit = |class: usize| self.or_nothing(of_classes[class], of_classes);
        let (best, variant) = versions
            .iter()
            .max_by(|a, b| fit(a.0).total_cmp(&fit(b.0)))?;
        let variant = variant.as_deref().or(algorithm::first_variant(name))?;
        let all = log_mix(versions.iter().map(|(class, _)| (1.0, fit(*class))));
        (versions.len() > 1).then(|| (variant.into(), (fit(*best) - all).exp()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn classes() -> Classes {
        Classes::new(&["bbr", "bbr/bbr3", "cubic", "undetermined"].map(String::from))
    }

    #[test]
    fn versions_count_for_their_algorithm_and_are_told_apart() {
        let (classes, fits_bbr3) = (classes(), [-9.0, 0.0, -9.0, -9.0]);
        assert_eq!(classes.names, ["bbr", "cubic"]);
        let folded = classes.fold(&fits_bbr3);
        assert!(folded[0] > folded[1] + 7.0);
        let (variant, probability) = classes.variant("bbr", &fits_bbr3).unwrap();
        assert!(variant == "bbr3" && probability > 0.99);
        assert_eq!(
            classes.variant("bbr", &[0.0, -9.0, -9.0, -9.0]).unwrap().0,
            "bbr1"
        );
        assert_eq!(classes.variant("cubic", &fits_bbr3), None);
    }

    #[test]
    fn a_flow_that_shows_nothing_favours_no_algorithm() {
        let folded = classes().fold(&[-8.0, -8.0, -20.0, 0.0]);
        assert!((folded[0] - folded[1]).abs() < 0.01);
    }
}
