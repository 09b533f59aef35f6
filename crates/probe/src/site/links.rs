//! The resources that a page names on its own site.

use std::collections::HashSet;

use html5gum::{DefaultEmitter, StartTag, Token, Tokenizer};
use url::Url;

use crate::client::{as_sent, is_web};

/// Each is a request to learn its size.
pub(super) const MAX_LINKS: usize = 40;
/// A link to one of these fetches a file. Other links may be pages that do something.
const FILE_ENDINGS: [&str; 22] = [
    "bin", "bz2", "dmg", "exe", "gif", "gz", "iso", "jpeg", "jpg", "mov", "mp3", "mp4", "ogg",
    "pdf", "png", "tar", "tgz", "webm", "webp", "xz", "zip", "zst",
];

/// Kinds of resources, from the one that tends to be largest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Media,
    ImageOrScript,
    Other,
}

/// Whether `link` is on the host of `page`, or under its domain without `www`.
pub(super) fn is_same_site(link: &Url, page: &Url) -> bool {
    let (Some(link_domain), Some(page_domain)) = (link.domain(), page.domain()) else {
        return link.host() == page.host();
    };
    let bare = page_domain.strip_prefix("www.");
    let site = bare.filter(|it| it.contains('.')).unwrap_or(page_domain);
    let subdomain = link_domain.strip_suffix(site);
    subdomain.is_some_and(|it| it.is_empty() || it.ends_with('.'))
}

/// The resources of `page`, those of its own origin and those that tend to be large first.
pub(super) fn resources(html: &[u8], page: &Url) -> Vec<Url> {
    let mut emitter = DefaultEmitter::default();
    // Without this, tags inside a script's text would count.
    emitter.naively_switch_states(true);
    let (mut base, mut found, mut seen) = (None, Vec::new(), HashSet::new());
    for Ok(token) in Tokenizer::new_with_emitter(html, emitter) {
        let Token::StartTag(tag) = token else {
            continue;
        };
        if &tag.name[..] == b"base" && base.is_none() {
            base = attribute(&tag, "href").and_then(|href| page.join(href).ok());
        }
        for (kind, link) in links(&tag) {
            let url = base.as_ref().unwrap_or(page).join(link).ok();
            let url = url.filter(|url| is_web(url) && is_same_site(url, page));
            let url = url.map(|url| as_sent(&url));
            if let Some(url) = url.filter(|url| url != page && seen.insert(url.clone())) {
                found.push((url.origin() != page.origin(), kind, url));
            }
        }
    }
    found.sort_by_key(|&(is_elsewhere, kind, _)| (is_elsewhere, kind));
    let urls = found.into_iter().map(|(.., url)| url);
    urls.take(MAX_LINKS).collect()
}

fn attribute<'t>(tag: &'t StartTag<()>, name: &str) -> Option<&'t str> {
    str::from_utf8(tag.attributes.get(name.as_bytes())?).ok()
}

fn links(tag: &StartTag<()>) -> impl Iterator<Item = (Kind, &str)> {
    let is_file = |href: &str| {
        let path = href.split(['?', '#']).next().unwrap_or_default();
        let ending = path.rsplit_once('.').map(|it| it.1.to_ascii_lowercase());
        ending.is_some_and(|ending| FILE_ENDINGS.contains(&&*ending))
    };
    let is_loaded = |rel: &str| {
        let rel = rel.to_ascii_lowercase();
        (["stylesheet", "preload", "icon"].iter()).any(|word| rel.contains(word))
    };
    let (kind, names): (_, &[&str]) = match &tag.name[..] {
        b"video" | b"audio" | b"source" | b"embed" => (Kind::Media, &["src", "poster"]),
        b"object" => (Kind::Media, &["data"]),
        b"a" if attribute(tag, "href").is_some_and(is_file) => (Kind::Media, &["href"]),
        b"img" | b"script" => (Kind::ImageOrScript, &["src", "data-src"]),
        b"link" if attribute(tag, "rel").is_some_and(is_loaded) => (Kind::Other, &["href"]),
        _ => (Kind::Other, &[]),
    };
    // A set's last image is nearly always its largest.
    let largest = attribute(tag, "srcset").and_then(|set| {
        let mut images = set.rsplit(", ").flat_map(|it| it.split_whitespace().next());
        Some((Kind::ImageOrScript, images.next()?))
    });
    let named = names.iter().filter_map(|name| attribute(tag, name));
    named.map(move |link| (kind, link)).chain(largest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_sites_own_files_are_taken_and_the_likely_large_come_first() {
        let html = br#"<BASE href=/a/><link rel=canonical href=/c><link rel=stylesheet href=s.css>
            <img src="//static.example.org/i.png"><img src="https://notexample.org/i.png">
            <script src='j.js?a=1&amp;b=2'>"<img src=fake.png>"</script><!-- <img src=old.png> -->
            <img src="data:image/png;base64,AAAA" srcset="1.jpg 1x, 2.jpg 2x"><img src="2.jpg#x">
            <a href=/logout>out</a> <a href="Report.PDF?v=1">report</a> <video src=v.mp4"#;
        let page = "https://www.example.org/".parse().unwrap();
        let found: Vec<_> = resources(html, &page).iter().map(Url::to_string).collect();
        let expected = [
            "https://www.example.org/a/Report.PDF?v=1",
            "https://www.example.org/a/j.js?a=1&b=2",
            "https://www.example.org/a/2.jpg",
            "https://www.example.org/a/s.css",
            "https://static.example.org/i.png",
        ];
        assert_eq!(found, expected);
    }
}
