//! A bidirectional GRU with attention: inference, training and model files.
