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

enum Rules {
    AllowAll,
    DisallowAll,
    Of(Box<Robot>),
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
    let parsed = spawn_blocking(move || Robot::new(PRODUCT_TOKEN, &text)).await;
    Ok(match parsed {
        Ok(Ok(robot)) => Rules::Of(robot.into()),
        _ => Rules::DisallowAll,
    })
}
