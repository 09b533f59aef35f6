//! The resources that a page names on its own site.

use html5gum::{DefaultEmitter, StartTag, Token, Tokenizer};
use url::Url;

use crate::client::{as_sent, is_web};

/// The most links that are taken from a page. Each costs a request to learn its size.
pub(super) const MAX_LINKS: usize = 40;
/// No server need accept a longer URL (RFC 9110, 4.1). The limit also bounds the work of copying a
/// page's `<base>` into each of its links.
const MAX_URL_BYTES: usize = 8_000;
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

/// The first [`MAX_LINKS`] resources of `page`, if those of its own origin and those that tend to
/// be large are put first.
pub(super) fn resources(html: &[u8], page: &Url) -> Vec<Url> {
    let mut emitter = DefaultEmitter::default();
    // Without this, tags inside a script's text would count.
    emitter.naively_switch_states(true);
    let (mut base, mut best) = (page.clone(), Vec::<((bool, Kind), Url)>::new());
    let mut has_base_tag = false;
    for Ok(token) in Tokenizer::new_with_emitter(html, emitter) {
        let Token::StartTag(tag) = token else {
            continue;
        };
        if &tag.name[..] == b"base"
            && !has_base_tag
            && let Some(url) = attribute(&tag, "href").and_then(|href| resolve(page, href))
        {
            (base, has_base_tag) = (url, true);
        }
        for (kind, link) in links(&tag) {
            let url = resolve(&base, link).filter(|url| is_web(url) && is_same_site(url, page));
            let is_new = |url: &Url| url != page && best.iter().all(|(_, known)| known != url);
            if let Some(url) = url.map(|url| as_sent(&url)).filter(is_new) {
                let rank = (url.origin() != page.origin(), kind);
                let position = best.partition_point(|(other, _)| *other <= rank);
                best.insert(position, (rank, url));
                best.truncate(MAX_LINKS);
            }
        }
    }
    best.into_iter().map(|(_, url)| url).collect()
}

fn resolve(base: &Url, link: &str) -> Option<Url> {
    let url = base.join(link).ok()?;
    (url.as_str().len() <= MAX_URL_BYTES).then_some(url)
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

    #[test]
    fn a_huge_base_is_ignored_and_a_late_video_outranks_many_images() {
        let images: String = (0..1000).map(|name| format!("<img src={name}>")).collect();
        let html = format!("<base href=/{}/>{images}<video src=v>", "a".repeat(20_000));
        let found = resources(html.as_bytes(), &"https://example.org/".parse().unwrap());
        let paths: Vec<_> = found.iter().map(Url::path).collect();
        assert_eq!(
            (paths.len(), &paths[..3]),
            (MAX_LINKS, &["/v", "/0", "/1"][..])
        );
    }
}
