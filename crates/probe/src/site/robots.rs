//! What robots.txt allows (RFC 9309). It binds the links that the probe chooses.

use std::collections::HashMap;

use http::Method;
use texting_robots::Robot;
use tokio::task::spawn_blocking;
use url::{Origin, Url};

use crate::client::Client;
use crate::failure::{Failure, Result};

/// The name in a `User-agent` line.
const PRODUCT_TOKEN: &str = "whichcca";
/// The least that a crawler must parse (RFC 9309, 2.5).
const MAX_BYTES: usize = 500 << 10;
/// `texting_robots` compiles each rule with a `$` into a regular expression of up to 42 KiB, and a
/// file has room for 50,000 such rules. This many take about 20 MB at most.
const MAX_END_ANCHORS: usize = 500;

enum Rules {
    AllowAll,
    DisallowAll,
    Of(Box<Robot>),
}

impl Rules {
    fn parse(text: &[u8]) -> Self {
        if text.iter().filter(|&&byte| byte == b'$').count() > MAX_END_ANCHORS {
            return Self::DisallowAll;
        }
        Robot::new(PRODUCT_TOKEN, text).map_or(Self::DisallowAll, |robot| Self::Of(robot.into()))
    }
}

/// The rules of each origin that has been asked about.
#[derive(Default)]
pub(super) struct Robots(HashMap<Origin, Rules>);

impl Robots {
    pub async fn allows(&mut self, client: &mut Client, url: &Url) -> Result<bool> {
        let origin = url.origin();
        if !self.0.contains_key(&origin) {
            // If the file cannot be fetched, everything is disallowed (RFC 9309, 2.3.1.4).
            self.0.insert(origin.clone(), Rules::DisallowAll);
            self.0.insert(origin.clone(), fetch(client, url).await?);
        }
        Ok(match &self.0[&origin] {
            Rules::AllowAll => true,
            Rules::DisallowAll => false,
            Rules::Of(robot) => robot.allowed(url.as_str()),
        })
    }
}

async fn fetch(client: &mut Client, link: &Url) -> Result<Rules> {
    let url = link.join("/robots.txt").map_err(Failure::broken)?;
    let mut reply = client.follow(Method::GET, &url).await?;
    let status = reply.head.status();
    if !status.is_success() {
        client.skip(&mut reply).await;
        return Ok(match status.is_server_error() {
            true => Rules::DisallowAll,
            false => Rules::AllowAll,
        });
    }
    let (text, is_whole) = client.read(&mut reply, MAX_BYTES).await;
    if !is_whole && text.len() < MAX_BYTES {
        return Ok(Rules::DisallowAll);
    }
    let parsed = spawn_blocking(move || Rules::parse(&text)).await;
    Ok(parsed.unwrap_or(Rules::DisallowAll))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_with_too_many_patterns_to_compile_allows_nothing() {
        let parse = |patterns| {
            let text = "User-agent: *\n".to_owned() + &"Disallow: /a$\n".repeat(patterns);
            Rules::parse(text.as_bytes())
        };
        assert!(matches!(parse(2), Rules::Of(robot) if robot.allowed("/ab")));
        assert!(matches!(parse(MAX_END_ANCHORS + 1), Rules::DisallowAll));
    }
}
