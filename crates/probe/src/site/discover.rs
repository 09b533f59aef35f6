//! Finds the resource to download: the named one, or the largest that its page names.

use std::collections::VecDeque;

use http::{Method, StatusCode};
use tokio::task::spawn_blocking;

use super::links::{self, MAX_LINKS};
use super::resource::{AMPLE_BYTES, MAX_REQUESTS, Resource};
use super::robots::Robots;
use crate::Url;
use crate::client::{Client, Reply, content_length, keeps_alive};
use crate::failure::{Failure, FailureKind, Result};

/// How much of a page is searched for links.
const MAX_PAGE_BYTES: usize = 500_000;
/// A body without a length is read this far to learn its size, and beyond that counts as large.
const MAX_COUNTED_BYTES: usize = 300_000;
/// The share of the time left that sizing a page's resources may take.
const SIZING_SHARE: f64 = 1.0 / 3.0;

pub(super) async fn find_resource(client: &mut Client, named: &Url) -> Result<Resource> {
    let mut reply = fetch_named(client, named).await?.success()?;
    if !reply.is_html() {
        return Ok(size_body(client, reply).await);
    }
    let (html, is_whole) = client.read(&mut reply, MAX_PAGE_BYTES).await;
    let has_ended = is_whole || html.len() < MAX_PAGE_BYTES;
    let page = resource(&reply, has_ended.then_some(html.len()));
    let parsed = spawn_blocking(move || links::resources(&html, &reply.url)).await;

    let held_back = client.budget.time_left().mul_f64(1.0 - SIZING_SHARE);
    client.budget.take_time(held_back);
    let largest = largest(client, page, parsed.unwrap_or_default().into()).await;
    client.budget.add_time(held_back);
    largest
}

/// A bare name that has no HTTPS is tried over HTTP.
async fn fetch_named(client: &mut Client, named: &Url) -> Result<Reply> {
    let secure = client.follow(Method::GET, &named.parsed).await;
    let lacks_https = secure.as_ref().is_err_and(|failure| {
        let is_closed = matches!(failure.kind, FailureKind::Refused | FailureKind::Timeout);
        client.server.is_none() && (is_closed || *failure == Failure::not_tls())
    });
    let Some(plain) = named.without_tls().filter(|_| lacks_https) else {
        return secure;
    };
    match client.follow(Method::GET, &plain).await {
        Err(_) if client.server.is_none() => secure,
        plain => plain,
    }
}

fn resource(reply: &Reply, counted: Option<usize>) -> Resource {
    Resource {
        url: reply.url.clone(),
        size: content_length(&reply.head).or(counted.map(|bytes| bytes as u64)),
        keeps_alive: keeps_alive(&reply.head),
    }
}

/// Sizes the response to a GET, with as little of its body as will do.
async fn size_body(client: &mut Client, mut reply: Reply) -> Resource {
    if content_length(&reply.head).is_some() {
        client.close().await;
        return resource(&reply, None);
    }
    let (body, _) = client.read(&mut reply, MAX_COUNTED_BYTES).await;
    let counted = Some(body.len()).filter(|&bytes| bytes <= MAX_COUNTED_BYTES);
    resource(&reply, counted)
}

/// The largest of a page and its `links`. A link that fails is passed over.
async fn largest(
    client: &mut Client,
    page: Resource,
    mut links: VecDeque<url::Url>,
) -> Result<Resource> {
    let (mut robots, mut largest) = (Robots::default(), page.clone());
    // Redirects add links.
    for _ in 0..2 * MAX_LINKS {
        let Some(link) = links.pop_front() else {
            break;
        };
        // Another origin may be another server, so it is only asked for what this one lacks.
        let is_needless = match link.origin() == page.url.origin() {
            true => largest.size >= Some(AMPLE_BYTES),
            false => largest.supply(MAX_REQUESTS) >= AMPLE_BYTES,
        };
        if is_needless {
            continue;
        }
        match size_link(client, &mut robots, &link).await {
            Ok(Link::Resource(found)) if found.bytes() > largest.bytes() => largest = found,
            Ok(Link::Moved(to)) if links::is_same_site(&to, &page.url) => links.push_front(to),
            Ok(_) => {}
            Err(failure) => match failure.kind {
                FailureKind::RateLimited | FailureKind::Local => return Err(failure),
                _ if client.budget.ending().is_some() => break,
                _ => {}
            },
        }
    }
    Ok(largest)
}

enum Link {
    Resource(Resource),
    Moved(url::Url),
    Unusable,
}

async fn size_link(client: &mut Client, robots: &mut Robots, link: &url::Url) -> Result<Link> {
    if !robots.allows(client, link).await? {
        return Ok(Link::Unusable);
    }
    let mut reply = client.request(Method::HEAD, link).await?;
    client.skip(&mut reply).await;
    let needs_get = match reply.head.status() {
        StatusCode::METHOD_NOT_ALLOWED | StatusCode::NOT_IMPLEMENTED => true,
        status if status.is_success() => match content_length(&reply.head) {
            Some(1..) => return Ok(Link::Resource(resource(&reply, None))),
            _ => true,
        },
        _ => false,
    };
    if needs_get {
        reply = client.request(Method::GET, link).await?;
        if reply.head.status().is_success() {
            return Ok(Link::Resource(size_body(client, reply).await));
        }
        client.skip(&mut reply).await;
    }
    Ok(reply.redirect()?.map_or(Link::Unusable, Link::Moved))
}
