//! Downloads a URL over a path that shows the server's congestion control.
