//! What an evaluation reports: the rates, the confusion matrix and the breakdowns.

use whichcca_identify::evaluate::{CONFIDENT, Confusion, Group, Outcome, Question, Rate, Scores};

use crate::chart::{Line, Panel, chart};
use crate::listing::{Cell, cells, percent};
use crate::page::{card, page, problems};
use crate::{Listing, colour};

/// A model's answers on a dataset.
#[derive(Clone, Copy)]
pub struct Evaluation<'a> {
    /// One line that names the data, the model and its weights.
    pub subject: &'a str,
    /// The answers.
    pub outcomes: &'a [Outcome<'a>],
    /// Each column that they are broken down by, and its groups.
    pub breakdowns: &'a [(String, Vec<Group>)],
    /// Files that could not be used.
    pub problems: &'a [String],
}

fn share(rate: Rate) -> String {
    rate.share().map_or_else(|| "-".into(), percent)
}

fn interval(rate: Rate) -> String {
    let bounds = |(low, high): (f64, f64)| format!("{:.1} to {:.1}", low * 100.0, high * 100.0);
    rate.interval().map_or_else(|| "-".into(), bounds)
}

impl Evaluation<'_> {
    /// The rates, the confusion matrices and each breakdown.
    pub fn listings(&self) -> Vec<Listing> {
        let breakdowns = self
            .breakdowns
            .iter()
            .map(|(name, groups)| breakdown(name, groups));
        let verdicts = confusion("Verdicts for each label", Confusion::of(self.outcomes));
        let causes = Confusion::of_answers(self.outcomes, Question::Cause);
        let causes = (!causes.rows.is_empty())
            .then(|| confusion("Causes found for each true cause", causes));
        [self.rates(), verdicts]
            .into_iter()
            .chain(self.answers())
            .chain(causes)
            .chain(breakdowns)
            .collect()
    }

    /// The captures whose verdict or cause is not their label's, each with its reason.
    pub fn misses(&self) -> Listing {
        let has_causes = self
            .outcomes
            .iter()
            .any(|outcome| outcome.item.cause.is_some());
        let missed = self.outcomes.iter().filter(|outcome| outcome.is_miss());
        let rows = missed.map(|outcome| {
            let decision = &outcome.assessment.decision;
            let mut row = cells![
                outcome.item.path.display(),
                &outcome.item.cca,
                &decision.verdict,
                decision.confidence.map_or_else(|| "-".into(), percent),
                decision.also_possible.join(","),
            ];
            if has_causes {
                let causes = [
                    Question::Cause.truth(outcome),
                    Question::Cause.answer(outcome),
                ];
                row.extend(causes.map(|cause| Cell::new(cause.unwrap_or("-"))));
            }
            row.push(Cell::new(&outcome.assessment.reason));
            row
        });
        let mut header = vec!["file", "label", "verdict", "confidence", "also possible"];
        if has_causes {
            header.extend(["cause", "cause found"]);
        }
        header.push("reason");
        Listing::new("Not right", &header, 3..4, rows)
    }

    /// The listings, the misses, and accuracy against confidence.
    pub fn page(&self) -> String {
        let mut cards: Vec<_> = self.listings().iter().map(Listing::html).collect();
        cards.insert(2, self.confidence_plot());
        if self.outcomes.iter().any(Outcome::is_miss) {
            cards.push(self.misses().html());
        }
        page(
            "Evaluation",
            self.subject,
            &(problems(self.problems) + &cards.concat()),
            "",
        )
    }

    fn rates(&self) -> Listing {
        let scores = Scores::of(self.outcomes);
        let confident = format!("a name with confidence {CONFIDENT} or more");
        let rates = [
            ("accuracy", scores.right, "the verdict is the label"),
            ("wrong", scores.wrong, "it names another algorithm"),
            (
                "declined",
                scores.declined(),
                "undetermined, or unknown for a named label",
            ),
            (
                "covered",
                scores.covered,
                "the label is the verdict or also possible",
            ),
            ("single", scores.single, "a name with nothing else possible"),
            ("confident", scores.confident, &confident),
            (
                "confident right",
                scores.confident_right,
                "of the confident, those that are right",
            ),
            (
                "changes found",
                scores.changes_found,
                "of switches, those reported within 3 s",
            ),
            (
                "false changes",
                scores.false_changes,
                "a change reported where there was none",
            ),
        ];
        let rows =
            rates
                .into_iter()
                .filter(|(_, rate, _)| rate.total > 0)
                .map(|(name, rate, meaning)| {
                    cells![
                        name,
                        share(rate),
                        interval(rate),
                        format!("{} of {}", rate.hits, rate.total),
                        meaning
                    ]
                });
        Listing::new(
            "Scores",
            &["measure", "share", "95 % interval", "captures", "meaning"],
            1..4,
            rows,
        )
    }

    /// The further questions that the labels can answer, if there are any.
    fn answers(&self) -> Option<Listing> {
        let scores = Scores::of(self.outcomes);
        let asked = Question::ALL.map(|question| (question.name(), scores.answers(question)));
        let asked = asked
            .into_iter()
            .filter(|(_, answers)| answers.right.total > 0);
        let rows: Vec<_> = asked
            .map(|(name, answers)| {
                cells![
                    name,
                    answers.right.total,
                    share(answers.right),
                    interval(answers.right),
                    share(answers.wrong),
                    share(answers.none)
                ]
            })
            .collect();
        let header = [
            "field",
            "captures",
            "right",
            "95 % interval",
            "wrong",
            "none",
        ];
        (!rows.is_empty()).then(|| Listing::new("Other answers", &header, 1..6, rows))
    }

    fn confidence_plot(&self) -> String {
        let (mut answered, mut right) = (Vec::new(), Vec::new());
        for threshold in (0..100).map(f64::from) {
            let sure = self.outcomes.iter().filter(|outcome| {
                let confidence = outcome.assessment.decision.confidence;
                confidence.is_some_and(|confidence| confidence * 100.0 >= threshold)
            });
            let rate = Scores::of(sure).right;
            answered.push((
                threshold,
                100.0 * rate.total as f64 / self.outcomes.len() as f64,
            ));
            right.push((threshold, 100.0 * rate.share().unwrap_or(f64::NAN)));
        }
        let panel = Panel {
            title: "Per cent".into(),
            height: 180,
            lines: vec![
                Line::new(
                    "captures named with that confidence",
                    colour::BLUE,
                    answered,
                ),
                Line::new("of those, right", colour::GREEN, right),
            ],
            ..Panel::default()
        };
        card(
            "Accuracy against confidence",
            &chart("least confidence, %", &[panel]),
            "",
        )
    }
}

fn confusion(title: &str, Confusion { verdicts, rows }: Confusion) -> Listing {
    let rows = rows.iter().map(|(label, counts)| {
        let total = counts.iter().sum::<usize>() as f64;
        let counts = counts.iter().zip(&verdicts).map(move |(&count, verdict)| {
            let colour = match verdict.as_str() {
                _ if count == 0 => return Cell::new("."),
                right if right == label => colour::GREEN,
                "unknown" | "undetermined" | Confusion::NONE => colour::GREY,
                _ => colour::RED,
            };
            Cell::new(count).tinted(colour, count as f64 / total)
        });
        [Cell::new(label)].into_iter().chain(counts).collect()
    });
    let header: Vec<_> = ["label"]
        .into_iter()
        .chain(verdicts.iter().map(String::as_str))
        .collect();
    Listing::new(title, &header, 1..header.len(), rows)
}

fn breakdown(name: &str, groups: &[Group]) -> Listing {
    let causes = |group: &Group| group.scores.answers(Question::Cause).right;
    let has_causes = groups.iter().any(|group| causes(group).total > 0);
    let rows = groups.iter().map(|group @ Group { value, scores, .. }| {
        let mut row = cells![
            if value.is_empty() { "(empty)" } else { value },
            scores.right.total,
            share(scores.right),
            interval(scores.right),
            share(scores.wrong),
            share(scores.declined()),
            share(scores.covered),
            share(scores.answers(Question::Family).right),
        ];
        row.extend(has_causes.then(|| Cell::new(share(causes(group)))));
        row
    });
    let mut header = vec![
        name,
        "captures",
        "accuracy",
        "95 % interval",
        "wrong",
        "declined",
        "covered",
        "family right",
    ];
    header.extend(has_causes.then_some("cause right"));
    Listing::new(format!("By {name}"), &header, 1..header.len(), rows)
}
