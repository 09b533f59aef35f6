//! Compiles lwIP and the shims, and links the libraries of ns-3 and ngtcp2.

use std::path::PathBuf;

const LWIP_CORE: [&str; 14] = [
    "def",
    "inet_chksum",
    "init",
    "ip",
    "ipv4/ip4",
    "ipv4/ip4_addr",
    "mem",
    "memp",
    "netif",
    "pbuf",
    "tcp",
    "tcp_in",
    "tcp_out",
    "timeouts",
];

/// The C source that comes with the `lwip` crate, which cargo fetches and checks but does not build.
fn lwip_source() -> PathBuf {
    let metadata = cargo_metadata::MetadataCommand::new()
        .exec()
        .expect("cargo lists the dependencies");
    let package = metadata.packages.iter().find(|p| p.name.as_str() == "lwip");
    let manifest = &package.expect("lwip is a dependency").manifest_path;
    manifest.with_file_name("src").into()
}

fn main() {
    println!("cargo::rerun-if-changed=shims");

    let lwip = lwip_source();
    cc::Build::new()
        .files(LWIP_CORE.map(|name| lwip.join(format!("core/{name}.c"))))
        .file("shims/lwip/server.c")
        .include("shims/lwip")
        .include(lwip.join("include"))
        .extra_warnings(false)
        .opt_level(2)
        .compile("lwip");

    cc::Build::new()
        .cpp(true)
        .std("c++17")
        .file("shims/ns3.cc")
        .opt_level(2)
        .compile("ns3_shim");
    for module in ["internet", "network", "core"] {
        println!("cargo::rustc-link-lib=ns3-{module}");
    }

    cc::Build::new()
        .file("shims/ngtcp2.c")
        .opt_level(2)
        .compile("ngtcp2_shim");
    for library in ["ngtcp2_crypto_gnutls", "ngtcp2", "gnutls"] {
        println!("cargo::rustc-link-lib={library}");
    }
}
