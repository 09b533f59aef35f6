//! Results as rows of typed columns.
