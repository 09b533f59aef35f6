//! Splitting a dataset, and fitting a model to it.

mod synthetic;

use std::ops::ControlFlow;

use tempfile::TempDir;
use whichcca_dataset::Dataset;
use whichcca_judge::{Classifier, Prior};
use whichcca_train::evaluate::{Scores, evaluate};
use whichcca_train::fit::{Corpus, Recipe, Split, Trained, train};

/// Each transfer is captured twice.
fn captures(transfers: u32) -> (TempDir, Dataset) {
    let folder = TempDir::new().unwrap();
    let mut labels = String::from("file,cca,transfer\n");
    for transfer in 0..transfers {
        let cca = ["reno", "vegas"][transfer as usize % 2];
        for tap in ["a", "b"] {
            let file = format!("{transfer}{tap}.pcapng");
            synthetic::write_capture(&folder.path().join(&file), cca, transfer);
            labels += &format!("{file},{cca},t{transfer}\n");
        }
    }
    std::fs::write(folder.path().join("labels.csv"), labels).unwrap();
    let dataset = Dataset::open(folder.path()).unwrap();
    (folder, dataset)
}

/// Ten tables of each algorithm: 400 rows of reno and 800 of vegas.
fn tables() -> (TempDir, Dataset) {
    let folder = TempDir::new().unwrap();
    for variant in 0..10 {
        for (cca, rows) in [("reno", 40), ("vegas", 80)] {
            synthetic::write_table(
                &folder.path().join(format!("{cca}_{variant}.csv")),
                cca,
                variant,
                rows,
            );
        }
    }
    let dataset = Dataset::open(folder.path()).unwrap();
    (folder, dataset)
}

fn small(mut recipe: Recipe, epochs: usize) -> Recipe {
    (recipe.hidden, recipe.layers) = (8, 1);
    (recipe.fit.epochs, recipe.fit.learning_rate) = (epochs, 0.02);
    recipe
}

fn load(dataset: &Dataset, recipe: &Recipe) -> Corpus {
    let corpus = Corpus::load(dataset, recipe, &|| ()).unwrap();
    assert!(corpus.problems.is_empty(), "{:?}", corpus.problems);
    corpus
}

fn fit(dataset: &Dataset, recipe: &Recipe, start: Option<&Classifier>) -> Trained {
    train(&load(dataset, recipe), recipe, start, |_| {
        ControlFlow::Continue(())
    })
    .unwrap()
}

#[test]
fn a_split_by_transfer_never_shares_a_transfer() {
    let (_folder, dataset) = captures(20);
    for (seed, crop) in (0..20).zip([true, false].into_iter().cycle()) {
        let mut recipe = Recipe {
            copies: 2,
            window: 16,
            crop,
            ..Recipe::default()
        };
        recipe.fit.seed = seed;
        let corpus = load(&dataset, &recipe);
        let [training, validation, test] = corpus.transfers(&recipe).unwrap();
        assert_eq!([training.len(), validation.len(), test.len()], [16, 2, 2]);
        assert!(
            training.is_disjoint(&validation)
                && training.is_disjoint(&test)
                && validation.is_disjoint(&test)
        );
    }
}

#[test]
fn a_split_by_window_cuts_classes_to_the_smallest_and_shares_transfers() {
    let (_folder, dataset) = tables();
    let recipe = Recipe {
        split: Split::Window { stride: 7 },
        ..small(Recipe::paper(), 1)
    };
    // Each class has (400 - 60) / 7 + 1 = 49 windows.
    assert_eq!(fit(&dataset, &recipe, None).sequences, [68, 10, 20]);
    let corpus = load(&dataset, &recipe);
    let [training, _, test] = corpus.transfers(&recipe).unwrap();
    assert!(!training.is_disjoint(&test));
}

#[test]
fn tables_labelled_by_their_names_train_a_model() {
    let (_folder, dataset) = tables();
    let recipe = small(Recipe::paper(), 60);
    let summary = load(&dataset, &recipe).summary();
    let counts: Vec<_> = summary
        .iter()
        .map(|class| (&*class.name, class.files, class.steps))
        .collect();
    assert_eq!(counts, [("reno", 10, 400), ("vegas", 10, 800)]);
    assert!((summary[1].mbps - 8.4).abs() < 1e-9);
    assert_eq!(fit(&dataset, &recipe, None).test.unwrap().accuracy, 1.0);
}

#[test]
fn a_model_from_captures_names_them_and_fine_tunes() {
    let (_folder, dataset) = captures(20);
    let classifier = fit(&dataset, &small(Recipe::default(), 40), None).classifier;
    let mut gentle = small(Recipe::default(), 1);
    gentle.fit.learning_rate = 1e-5;
    let tuned = fit(&dataset, &gentle, Some(&classifier)).classifier;
    for classifier in [classifier, tuned] {
        let (outcomes, _) = evaluate(
            &dataset,
            &classifier.among(Prior::All).unwrap(),
            None,
            &|| (),
        );
        let reasons: Vec<_> = outcomes
            .iter()
            .filter(|it| !it.is_right())
            .map(|it| &it.assessment.reason)
            .collect();
        assert_eq!(Scores::of(&outcomes).right.hits, 40, "{reasons:?}");
    }
}

#[test]
fn a_seed_repeats_its_model_and_another_does_not() {
    let (_folder, dataset) = captures(8);
    let bytes = |seed| {
        let mut recipe = small(Recipe::default(), 2);
        recipe.fit.seed = seed;
        fit(&dataset, &recipe, None)
            .classifier
            .model()
            .to_bytes()
            .unwrap()
    };
    assert!(bytes(1) == bytes(1));
    assert!(bytes(1) != bytes(2));
}

#[test]
fn only_a_small_corpus_gets_more_epochs() {
    let (_folder, dataset) = captures(20);
    let mut recipe = Recipe {
        copies: 0,
        ..Recipe::default()
    };
    let corpus = load(&dataset, &recipe);
    assert!(corpus.enough_epochs(&recipe).unwrap() >= 200);
    recipe.fit.batch_size = 1;
    assert_eq!(corpus.enough_epochs(&recipe).unwrap(), 30);
}
