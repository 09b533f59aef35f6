//! How `whichcca probe` behaves towards sites, and what it makes of their quirks.

use std::fs;
use std::time::Instant;

use serde_json::Value;

use crate::probe::{number, row};
use crate::process::{fail, json_rows, read, succeed};
use crate::testbed::{Host, PUBLIC, SERVER, Testbed};

/// One site over plain HTTP, at the address that ends in `site`.
fn site(site: u8, block: &str) -> String {
    format!("server {{ listen {PUBLIC}.{site}:80; {block} }}\n")
}

fn page(html: &str) -> String {
    format!("location = / {{ default_type text/html; return 200 '{html}'; }}")
}

/// The rows of a census that cuts each site short, in the order of `sites`.
fn census(bed: &Testbed, sites: &[String], flags: &str) -> Vec<Value> {
    fs::write(bed.path("list"), sites.join("\n")).unwrap();
    fs::File::options()
        .create(true)
        .append(true)
        .open(bed.path("hosts"))
        .unwrap();
    let census = format!("probe --list list --format json --max-bytes 100kB {flags}");
    let mut rows = json_rows(&succeed(&mut bed.whichcca_with_hosts(&census)));
    rows.sort_by_key(|row| sites.iter().position(|site| row["url"] == **site).unwrap());
    assert_eq!(rows.len(), sites.len());
    rows
}

fn urls(sites: impl IntoIterator<Item = u8>) -> Vec<String> {
    let url = |site| format!("http://{PUBLIC}.{site}/");
    sites.into_iter().map(url).collect()
}

/// One line of nginx's log.
struct Request {
    connection: u32,
    host: String,
    path: String,
    time_s: f64,
}

fn requests(bed: &Testbed) -> Vec<Request> {
    let parse = |line: &str| {
        let fields: Vec<_> = line.split(' ').collect();
        Request {
            connection: fields[0].parse().unwrap(),
            host: fields[1].into(),
            path: fields[3].into(),
            time_s: fields[5].parse().unwrap(),
        }
    };
    read(bed.path("access.log")).lines().map(parse).collect()
}

#[test]
#[ignore = "system test: needs root, iproute2, nginx and openssl"]
fn a_public_site_cannot_lead_the_probe_inward() {
    const LINK_LOCAL: &str = "169.254.7.7";
    let targets = [
        SERVER,
        "127.0.0.1",
        LINK_LOCAL,
        "inner.pages.sites.test",
        "[::ffff:a00:102]",
    ];
    let redirect = |(number, to)| site(number, &format!("return 302 http://{to}/medium;"));
    let mut servers: String = (1..).zip(targets).map(redirect).collect();
    servers += &site(6, &page("<img src=//inner.pages.sites.test/medium>"));
    let bed = Testbed::with_sites(&servers);
    bed.sh(Host::Server, &format!("ip addr add {LINK_LOCAL} dev lo"));
    bed.sh(
        Host::Router,
        &format!("ip route add {LINK_LOCAL} via {SERVER}"),
    );
    let hosts = format!("{PUBLIC}.6 pages.sites.test\n{SERVER} inner.pages.sites.test\n");
    fs::write(bed.path("hosts"), hosts).unwrap();

    let sites = [urls(1..=5), vec!["http://pages.sites.test".into()]].concat();
    let rows = census(&bed, &sites, "");
    for row in &rows[..5] {
        assert_eq!(row["error"], "private_address", "{row}");
    }
    assert_eq!(rows[5]["error"], "too_small");
    assert!(requests(&bed).iter().all(|request| request.path == "/"));
    let named = census(&bed, &["http://inner.pages.sites.test/medium".into()], "");
    assert!(number(&named[0], "bytes") > 50e3, "{}", named[0]);
}

#[test]
#[ignore = "system test: needs root, iproute2, nginx and openssl"]
fn robots_txt_binds_the_links_that_the_probe_chooses() {
    let links = page("<img src=large><img src=medium>");
    let robots = |answer| format!("{links} location = /robots.txt {{ return {answer}; }}");
    let rules = r#"200 "User-agent: *\nDisallow: /\n\nUser-agent: whichcca\nDisallow: /l\n""#;
    let servers = [
        site(1, &robots(rules)),
        site(2, &robots("503")),
        site(3, &links),
    ];
    let bed = Testbed::with_sites(&servers.concat());
    let rows = census(&bed, &urls(1..=3), "");
    for ((row, url), chosen) in rows.iter().zip(urls(1..=3)).zip(["medium", "", "large"]) {
        assert_eq!(row["resource"], url + chosen);
    }
    let is_forbidden = |it: &Request| it.path == "/large" && !it.host.ends_with(".3");
    assert!(!requests(&bed).iter().any(is_forbidden));
}

#[test]
#[ignore = "system test: needs root, iproute2, nginx and openssl"]
fn an_address_gets_one_connection_at_a_time_and_a_rest_after_429() {
    let servers = [
        site(1, &page("<img src=medium>")),
        site(2, "add_header Retry-After 3 always; return 429;"),
        site(3, "add_header Retry-After 3600 always; return 429;"),
    ];
    let bed = Testbed::with_sites(&servers.concat());
    let shared = ["a", "b", "c"].map(|name| format!("{name}.sites.test"));
    fs::write(
        bed.path("hosts"),
        format!("{PUBLIC}.1 {}\n", shared.join(" ")),
    )
    .unwrap();
    let sites = [urls(2..=3), shared.map(|it| format!("http://{it}")).into()].concat();
    let rows = census(&bed, &sites, "");
    assert_eq!([&rows[0]["error"], &rows[1]["error"]], ["http_429"; 2]);
    assert!(rows[2..].iter().all(|row| number(row, "bytes") > 50e3));

    let log = requests(&bed);
    let to = |ending| Vec::from_iter(log.iter().filter(|it| it.host.ends_with(ending)));
    assert!(to(".test").is_sorted_by_key(|request| request.connection));
    assert_eq!([to(".2").len(), to(".3").len()], [3, 1]);
    assert!(to(".2").is_sorted_by(|a, b| b.time_s - a.time_s >= 2.99));
}

#[test]
#[ignore = "system test: needs root, iproute2, nginx and openssl"]
fn the_webs_quirks_do_not_stop_a_download() {
    let links = page("<img src=medium>");
    let servers = [
        format!("server {{ listen {PUBLIC}.1:80 http2; {links} }}"),
        site(
            2,
            &format!("{links} if ($http_x_key != yes) {{ return 403; }}"),
        ),
        site(
            3,
            &format!("{links} if ($request_method = HEAD) {{ return 405; }}"),
        ),
        site(
            4,
            &format!("{links} location = /medium {{ return 302 /large; }}"),
        ),
        // A page of 4 GB, of which only the start may be read.
        site(
            5,
            "location = / { default_type text/html; try_files /large =404; }",
        ),
        format!("server {{ listen {PUBLIC}.6:8080; {links} }}"),
    ];
    let bed = Testbed::with_sites(&servers.concat());
    let sites = [urls(1..=4), vec![format!("{PUBLIC}.6:8080")]].concat();
    for row in census(&bed, &sites, "--header X-Key:yes") {
        assert!(number(&row, "bytes") > 20e3, "{row}");
    }
    let found = row(&mut bed.whichcca(&format!("probe http://{PUBLIC}.5/ --max-bytes 600kB")));
    assert!(number(&found, "bytes") > 20e3, "{found}");
}

#[test]
#[ignore = "system test: needs root, iproute2, nginx and openssl"]
fn silent_ipv6_addresses_cost_a_moment() {
    let bed = Testbed::new();
    bed.sh(Host::Router, "ip route add blackhole 2001:db8:dead::/48");
    // With a global address of its own, the client prefers IPv6.
    bed.sh(Host::Client, "ip addr add 2001:db8:2::2/64 dev eth0 nodad");
    let silent = (1..=3).map(|last| format!("2001:db8:dead::{last} dual.sites.test\n"));
    let hosts = silent.collect::<String>() + &format!("{PUBLIC}.1 dual.sites.test\n");
    fs::write(bed.path("hosts"), hosts).unwrap();
    let started = Instant::now();
    // One address's time limit alone is longer than this.
    let rows = census(&bed, &["dual.sites.test/medium".into()], "-k --max-time 5");
    assert_eq!(rows[0]["src"], format!("{PUBLIC}.1"), "{}", rows[0]);
    assert!(started.elapsed().as_millis() >= 250);
}

#[test]
#[ignore = "system test: needs root, iproute2, nginx and openssl"]
fn an_authoritys_own_certificate_is_explained() {
    let mut bed = Testbed::new();
    let certificate = format!(
        "openssl req -x509 -key key.pem -subj /CN=server -addext subjectAltName=IP:{SERVER} \
         -addext basicConstraints=CA:TRUE -out authority.pem"
    );
    bed.sh(Host::Server, &certificate);
    let mut server = bed.command(Host::Server, "openssl");
    server.args("s_server -quiet -www -accept 8443 -key key.pem -cert authority.pem".split(' '));
    bed.serve(server.stderr(std::process::Stdio::null()), 8443);
    let probe = format!("probe {SERVER}:8443 --cacert authority.pem");
    fail(&mut bed.whichcca(&probe), 1, "basicConstraints=CA:FALSE");
}

#[test]
#[ignore = "system test: needs root, iproute2, nginx and openssl"]
fn a_limit_of_the_sites_own_is_reported() {
    let bed = Testbed::with_sites(&site(1, "limit_rate 30k;"));
    let found = row(&mut bed.whichcca(&format!("probe http://{PUBLIC}.1/large --max-time 6")));
    assert_eq!(found["limited_by"], "application", "{found}");
}
