//! `whichcca._native`: runs a query without the GIL, and hands its rows over as an Arrow stream.

mod options;

use std::ffi::OsString;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{RecordBatch, RecordBatchIterator};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use whichcca_identify::rows::{
    Anonymizer, AsnCensus, Batch, Census, Event, Flows, Hosts, Names, Query, RoundFeatures, Sorted,
};
use whichcca_identify::{Error, capture};
use whichcca_table::BatchBuilder;

use crate::options::{Input, Options};

/// Keeps a batch's text far below the 2 GiB that Arrow's offsets reach.
const BATCH_ROWS: usize = 65_536;
/// How often the GIL is taken to look for Ctrl-C.
const SIGNAL_CHECK: Duration = Duration::from_millis(50);

/// What a run gave.
#[pyclass(frozen, module = "whichcca._native")]
#[derive(Default)]
struct Results {
    /// At least one, so that there is a schema.
    batches: Vec<RecordBatch>,
    /// The capture, the message, and the system's error number if it could not even be opened.
    #[pyo3(get)]
    errors: Vec<(String, String, Option<i32>)>,
    #[pyo3(get)]
    warnings: Vec<String>,
    /// The warnings again, each with the name of its capture.
    #[pyo3(get)]
    capture_warnings: Vec<(String, String)>,
}

#[pymethods]
impl Results {
    /// The Arrow PyCapsule interface, which lets a producer ignore the requested schema.
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        drop(requested_schema);
        let batches = self.batches.clone().into_iter().map(Ok);
        let reader = RecordBatchIterator::new(batches, self.batches[0].schema());
        let stream = FFI_ArrowArrayStream::new(Box::new(reader));
        PyCapsule::new_with_value(py, stream, c"arrow_array_stream")
    }
}

/// Makes the table that `options` name. With `strict`, it stops at the first unreadable capture.
#[pyfunction]
fn run(py: Python<'_>, captures: Vec<Input>, options: Options, strict: bool) -> PyResult<Results> {
    py.detach(|| {
        let batch = options.batch(&captures).map_err(refusal)?;
        let job = Job {
            batch: &batch,
            sort: options.sort.as_deref(),
            strict,
        };
        let senders = || options.senders().map_err(refusal);
        let census = |prefixes| senders().map(|senders| Census { senders, prefixes });
        match options.table.as_str() {
            "flow" => job.collect(senders()?),
            "host" => job.collect(Hosts(senders()?)),
            "name" => job.collect(Names(senders()?)),
            "asn" => job.collect(AsnCensus(senders()?)),
            "prefix" => job.collect(census(Some(options.prefixes().map_err(refusal)?))?),
            "all" => job.collect(census(None)?),
            "connections" => job.collect(Flows),
            "paper" => job.collect(options.paper()),
            "rounds" => job.collect(RoundFeatures { all: options.all }),
            other => Err(PyValueError::new_err(format!("no table `{other}`"))),
        }
    })
}

/// What the rows call each of `names` when they are anonymised with `key`.
#[pyfunction]
fn tokens(key: &[u8], names: Vec<String>) -> PyResult<Vec<String>> {
    let anonymizer = Anonymizer::keyed(key).map_err(refusal)?;
    Ok(names.iter().map(|name| anonymizer.name(name)).collect())
}

/// The files that the command line reads in a local folder, and a line on each kind that it does not.
#[pyfunction]
fn list_folder(py: Python<'_>, folder: PathBuf) -> PyResult<(Vec<OsString>, Vec<String>)> {
    let batch = py.detach(|| Batch::new(vec![folder.into()], false));
    let batch = batch.map_err(refusal)?;
    let mut files: Vec<_> = batch.paths().map(OsString::from).collect();
    let mut notes = batch.passed_over();
    for (name, problem) in batch.missing() {
        if Path::new(name).is_dir() {
            notes.push(format!("passed over {name}: {problem}"));
        } else {
            // Such as a broken link, which is an error once it is opened.
            files.push(name.into());
        }
    }
    Ok((files, notes))
}

/// Whether a file that starts with these bytes may be a capture, compressed or not.
#[pyfunction]
fn may_be_capture(start: &[u8]) -> bool {
    use capture::ErrorKind::{NotACapture, TooShort};
    let read = capture::Reader::new().read_bytes(start, |_| ControlFlow::Break(()));
    !read.is_err_and(|error| matches!(error.kind, NotACapture | TooShort))
}

fn refusal(error: Error) -> PyErr {
    PyValueError::new_err(error.to_string())
}

struct Job<'a> {
    batch: &'a Batch<'a>,
    sort: Option<&'a str>,
    strict: bool,
}

impl Job<'_> {
    fn collect<Q: Query>(&self, query: Q) -> PyResult<Results> {
        let query = Sorted::new(query, self.sort).map_err(refusal)?;
        let mut builder = BatchBuilder::new(&query.columns());
        let mut results = Results::default();
        let mut checked = Instant::now();
        let mut take = |event: Event<Q::Row>| -> PyResult<bool> {
            if checked.elapsed() >= SIGNAL_CHECK {
                Python::attach(|py| py.check_signals())?;
                checked = Instant::now();
            }
            match event {
                Event::Rows(rows) => {
                    for row in &rows {
                        builder.push(row)?;
                        if builder.rows() == BATCH_ROWS {
                            results.batches.push(builder.take()?);
                        }
                    }
                }
                Event::Done(account) => {
                    results.warnings.extend(account.warning());
                    let own = account
                        .warning()
                        .into_iter()
                        .chain(account.totals.warnings());
                    let named = own.map(|message| (account.name.clone(), message));
                    results.capture_warnings.extend(named);
                    let described =
                        |error: &Error| (account.name.clone(), error.to_string(), errno(error));
                    results.errors.extend(account.errors.iter().map(described));
                }
                Event::Tick => {}
            }
            Ok(!self.strict || results.errors.is_empty())
        };
        let mut go_on = Ok(true);
        let totals = query.run(self.batch, &mut |event| {
            go_on = take(event);
            match go_on {
                Ok(true) => ControlFlow::Continue(()),
                _ => ControlFlow::Break(()),
            }
        });
        go_on?;
        results
            .warnings
            .extend(totals.unwrap_or_default().warnings());
        results.batches.push(builder.take()?);
        Ok(results)
    }
}

fn errno(error: &Error) -> Option<i32> {
    match error {
        Error::Capture { cause, .. } if cause.offset == 0 => match &cause.kind {
            capture::ErrorKind::Io(cause) => cause.raw_os_error(),
            _ => None,
        },
        _ => None,
    }
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<Results>()?;
    module.add_function(wrap_pyfunction!(list_folder, module)?)?;
    module.add_function(wrap_pyfunction!(may_be_capture, module)?)?;
    module.add_function(wrap_pyfunction!(tokens, module)?)?;
    module.add_function(wrap_pyfunction!(run, module)?)
}
