//! Rebuilds a TCP sender's view of its connection from any capture point.
