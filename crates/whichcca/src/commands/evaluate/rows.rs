//! An evaluation as rows for programs.

use std::collections::BTreeMap;

use whichcca_identify::Assessment;
use whichcca_identify::evaluate::{Group, Outcome, Question, Rate, Scores};
use whichcca_table::{Column, Kind, Value};

use crate::output::view::View;
use crate::output::{Format, OutputArgs};

/// The scores of one group of captures.
struct Scored {
    /// The column of the labels that the captures were grouped by.
    by: String,
    group: Group,
}

/// A capture whose verdict or cause is not its label's.
struct Miss {
    file: String,
    label: String,
    assessment: Assessment,
    true_cause: Option<String>,
    found_cause: Option<String>,
}

fn write<T>(
    to: &OutputArgs,
    columns: &[Column<T>],
    mut rows: impl Iterator<Item = T>,
) -> anyhow::Result<()> {
    let mut output = to.open(Format::Json, [], columns, |_| View::new(Vec::new()))?;
    rows.try_for_each(|row| output.write(&row))?;
    Ok(output.finish(&[])?)
}

fn counts(counts: &BTreeMap<String, usize>) -> Value<'_> {
    counts
        .iter()
        .flat_map(|(name, &count)| [Value::from(name), (count as f64).into()])
        .collect()
}

/// One row for all outcomes, then one for each group.
pub fn scores(
    to: &OutputArgs,
    outcomes: &[Outcome<'_>],
    breakdowns: &[(String, Vec<Group>)],
) -> anyhow::Result<()> {
    let count = |name, doc, rate: fn(&Scores) -> Rate| {
        Column::new(name, Kind::Int, doc, move |row: &Scored| {
            rate(&row.group.scores).hits.into()
        })
    };
    let accuracy = |name, doc, figure: fn(Rate) -> Option<f64>| {
        Column::new(name, Kind::Float, doc, move |row: &Scored| {
            figure(row.group.scores.right).into()
        })
        .decimals(4)
    };
    let mut columns = vec![
        Column::new(
            "by",
            Kind::Text,
            "The labels' column, or `all`.",
            |row: &Scored| (&row.by).into(),
        ),
        Column::new(
            "value",
            Kind::Text,
            "The group's value in it.",
            |row: &Scored| (&row.group.value).into(),
        ),
        Column::new(
            "captures",
            Kind::Int,
            "The group's size.",
            |row: &Scored| row.group.scores.right.total.into(),
        ),
        accuracy("accuracy", "The share that is right.", Rate::share),
        accuracy("accuracy_low", "Its 95 % interval's low end.", |rate| {
            Some(rate.interval()?.0)
        }),
        accuracy("accuracy_high", "Its 95 % interval's high end.", |rate| {
            Some(rate.interval()?.1)
        }),
        count("right", "The verdict is the label.", |scores| scores.right),
        count("wrong", "It names another algorithm.", |scores| {
            scores.wrong
        }),
        count("declined", "Neither right nor wrong.", Scores::declined),
        count("undetermined", "It is `undetermined`.", |scores| {
            scores.undetermined
        }),
        count("unknown", "It is `unknown`.", |scores| scores.unknown),
        count(
            "covered",
            "The label is the verdict or also possible.",
            |scores| scores.covered,
        ),
        count("single", "A name with nothing else possible.", |scores| {
            scores.single
        }),
        count(
            "confident",
            "A name with confidence 0.9 or more.",
            |scores| scores.confident,
        ),
        count("confident_right", "Confident and right.", |scores| {
            scores.confident_right
        }),
        Column::new(
            "changes",
            Kind::Int,
            "Flows that switch algorithm.",
            |row: &Scored| row.group.scores.changes_found.total.into(),
        ),
        count("changes_found", "Switches reported within 3 s.", |scores| {
            scores.changes_found
        }),
        count(
            "false_changes",
            "Changes reported where there was none.",
            |scores| scores.false_changes,
        ),
        Column::new(
            "verdicts",
            Kind::FloatMap,
            "How often each verdict was given.",
            |row: &Scored| counts(&row.group.verdicts),
        ),
    ];
    for question in Question::ALL {
        let answers = move |row: &Scored| row.group.scores.answers(question);
        let name = |outcome: &str| format!("{}_{outcome}", question.name());
        columns.extend([
            Column::new(
                name("right"),
                Kind::Int,
                "That answer is the label's.",
                move |row: &Scored| answers(row).right.hits.into(),
            ),
            Column::new(
                name("wrong"),
                Kind::Int,
                "It is another.",
                move |row: &Scored| answers(row).wrong.hits.into(),
            ),
            Column::new(
                name("none"),
                Kind::Int,
                "None was given.",
                move |row: &Scored| answers(row).none.hits.into(),
            ),
        ]);
    }
    columns.push(Column::new(
        "causes",
        Kind::FloatMap,
        "How often each cause was found.",
        |row: &Scored| counts(&row.group.causes),
    ));
    let scored = |by: &str, group| Scored {
        by: by.into(),
        group,
    };
    let all = scored("all", Group::of("all".into(), outcomes.iter()));
    let groups = breakdowns
        .iter()
        .flat_map(|(by, groups)| groups.iter().map(move |group| scored(by, group.clone())));
    write(to, &columns, [all].into_iter().chain(groups))
}

/// One row for each capture whose verdict or cause is not its label's.
pub fn misses(to: &OutputArgs, outcomes: &[Outcome<'_>]) -> anyhow::Result<()> {
    let columns: [Column<Miss>; _] = [
        Column::new("file", Kind::Text, "The capture.", |row: &Miss| {
            (&row.file).into()
        }),
        Column::new("cca", Kind::Text, "Its label.", |row: &Miss| {
            (&row.label).into()
        }),
        Column::new("verdict", Kind::Text, "The answer.", |row: &Miss| {
            row.assessment.decision.verdict.as_str().into()
        }),
        Column::new(
            "confidence",
            Kind::Float,
            "Of a named verdict.",
            |row: &Miss| row.assessment.decision.confidence.into(),
        ),
        Column::new(
            "also_possible",
            Kind::TextList,
            "Not ruled out.",
            |row: &Miss| (&row.assessment.decision.also_possible).into(),
        ),
        Column::new(
            "reason",
            Kind::Text,
            "The evidence, or why there is none.",
            |row: &Miss| (&row.assessment.reason).into(),
        ),
        Column::new("cause", Kind::Text, "The label's cause.", |row: &Miss| {
            row.true_cause.as_ref().into()
        }),
        Column::new(
            "cause_found",
            Kind::Text,
            "The cause that was found.",
            |row: &Miss| row.found_cause.as_ref().into(),
        ),
    ];
    let missed = outcomes.iter().filter(|outcome| outcome.is_miss());
    let rows = missed.map(|outcome| Miss {
        file: outcome.item.path.display().to_string(),
        label: outcome.item.cca.clone(),
        assessment: outcome.assessment.clone(),
        true_cause: Question::Cause.truth(outcome).map(str::to_owned),
        found_cause: Question::Cause.answer(outcome).map(str::to_owned),
    });
    write(to, &columns, rows)
}
