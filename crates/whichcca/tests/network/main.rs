//! System tests on the host's own kernel, between network namespaces that they make.
#![cfg(target_os = "linux")]

mod causes;
mod census;
mod collect;
mod download;
mod guest;
mod http3;
mod names;
mod probe;
mod process;
mod quic;
mod service;
mod testbed;
mod trials;
mod watch;
mod wire;
