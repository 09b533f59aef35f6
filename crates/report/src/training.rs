//! What a training run reports: its data, its losses and its score.

use whichcca_gru::Epoch;
use whichcca_identify::features::{FeatureSet, Series};
use whichcca_identify::train::{Corpus, Recipe, Split, Trained};

use crate::chart::{Line, Look, Panel, Point, chart, thin};
use crate::listing::{cells, percent};
use crate::page::{card, page, problems};
use crate::{Listing, colour};

/// The most points in a line.
const POINTS: usize = 1_000;

/// A finished training run.
#[derive(Clone, Copy)]
pub struct Training<'a> {
    /// Its data.
    pub corpus: &'a Corpus,
    /// Its settings.
    pub recipe: &'a Recipe,
    /// Its result.
    pub trained: &'a Trained,
    /// Files that could not be used.
    pub problems: &'a [String],
}

impl Training<'_> {
    /// The samples, throughput and RTT of each algorithm, and the scores.
    pub fn listings(&self) -> [Listing; 2] {
        [self.data(), self.scores()]
    }

    /// The listings, the loss curves, and each algorithm's size and RTT.
    pub fn page(&self) -> String {
        let [data, scores] = self.listings().map(|listing| listing.html());
        let classes = self.corpus.classes().iter().enumerate();
        let plots: String = classes
            .map(|(class, name)| self.class_plot(class, name))
            .collect();
        let body = format!(
            r#"{}<div class="columns">{scores}{data}</div>{}<div class="columns" id="transfers">{plots}</div>"#,
            problems(self.problems),
            self.losses(),
        );
        let shape = self.trained.classifier.model().shape();
        let subtitle = format!(
            "{} bidirectional layers of {}, {} epochs, seed {}",
            shape.layers,
            shape.hidden,
            self.trained.history.len(),
            self.recipe.fit.seed
        );
        page("Training", &subtitle, &body, "")
    }

    fn step_name(&self) -> &'static str {
        match self.recipe.features {
            FeatureSet::Rounds => "round trip",
            FeatureSet::Paper(_) => "100 ms",
        }
    }

    fn data(&self) -> Listing {
        let summary = self.corpus.summary();
        let total: usize = summary.iter().map(|class| class.steps).sum();
        let rows = summary.iter().map(|class| {
            cells![
                &class.name,
                class.files,
                class.steps,
                percent(class.steps as f64 / total.max(1) as f64),
                format!("{:.1}", class.mbps),
                class
                    .rtt_ms
                    .map_or_else(|| "-".into(), |rtt| format!("{rtt:.3}")),
            ]
        });
        let header = [
            "algorithm",
            "files",
            "samples",
            "share",
            "mean Mbit/s",
            "mean RTT ms",
        ];
        Listing::new("Data", &header, 1..6, rows)
            .note(format!("There is one sample per {}.", self.step_name()))
    }

    fn scores(&self) -> Listing {
        let Trained {
            history,
            kept_epoch,
            sequences,
            test,
            ..
        } = self.trained;
        let kept = history.iter().find(|epoch| epoch.number == *kept_epoch);
        let scores = [
            kept.map(|epoch| epoch.train),
            kept.and_then(|epoch| epoch.validation),
            *test,
        ];
        let (how, warning) = match self.recipe.split {
            Split::Transfer => ("by transfer".to_owned(), "No transfer is on two sides."),
            Split::Window { stride } => (
                format!("by window, stride {stride}"),
                "Windows of one transfer are on all sides, so this overstates the accuracy on new transfers.",
            ),
        };
        let sides = ["training", "validation", "test"]
            .into_iter()
            .zip(sequences)
            .zip(scores);
        let rows = sides.map(|((side, count), score)| {
            let side = format!("{side} ({how})");
            score.map_or_else(
                || cells![&side, count, "-", "-"],
                |score| {
                    let accuracy = format!("{:.2} %", score.accuracy * 100.0);
                    cells![&side, count, accuracy, format!("{:.4}", score.loss)]
                },
            )
        });
        let title = format!("Scores after epoch {kept_epoch}");
        Listing::new(
            title,
            &["side", "sequences", "accuracy", "loss"],
            1..4,
            rows,
        )
        .note(warning)
    }

    fn losses(&self) -> String {
        let line = |name, colour, loss: fn(&Epoch) -> Option<f64>| {
            let epochs = self.trained.history.iter();
            let points: Vec<_> = epochs
                .filter_map(|epoch| Some((epoch.number as f64, loss(epoch)?)))
                .collect();
            (!points.is_empty()).then(|| Line::new(name, colour, thin(&points, POINTS)))
        };
        let lines = [
            line("training", colour::BLUE, |epoch| Some(epoch.train.loss)),
            line("validation", colour::ORANGE, |epoch| {
                Some(epoch.validation?.loss)
            }),
        ];
        let panel = Panel {
            title: "Cross-entropy, log scale".into(),
            height: 220,
            look: Look::Logarithmic,
            lines: lines.into_iter().flatten().collect(),
        };
        card("Loss", &chart("epoch", &[panel]), "")
    }

    /// The transfer with the median number of steps stands for its algorithm.
    fn class_plot(&self, class: usize, name: &str) -> String {
        let subjects = self.corpus.subjects(class);
        let mut all: Vec<_> = subjects
            .map(|subject| subject.series(self.recipe.features))
            .collect();
        all.sort_by_key(Series::len);
        let Some(series) = all.get(all.len() / 2) else {
            return String::new();
        };
        let values = |step: usize| match series {
            Series::Paper(rows) => [rows[step].size, rows[step].rtt_ms.unwrap_or(f64::NAN)],
            Series::Rounds(trace) => {
                let step = &trace.steps()[step];
                [step.sent, step.rtt * 1e3].map(f64::from)
            }
        };
        let panel = |title: String, value: usize| {
            let points: Vec<Point> = (0..series.len())
                .map(|step| (series.time(step), values(step)[value]))
                .collect();
            let lines = vec![Line::new("", colour::of(name), thin(&points, POINTS))];
            Panel {
                title,
                height: 90,
                lines,
                ..Panel::default()
            }
        };
        let panels = [
            panel(format!("Size, bytes per {}", self.step_name()), 0),
            panel("RTT, ms".into(), 1),
        ];
        let note = format!("The transfer of median length, of {}.", all.len());
        card(name, &chart("seconds", &panels), &note)
    }
}
