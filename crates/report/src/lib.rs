//! Draws flows, training runs and evaluations as self-contained pages.
