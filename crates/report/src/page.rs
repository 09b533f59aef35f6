//! What every page has: its styles, its scripts and the policy that keeps it to itself.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
/// Users' text, made safe both between tags and in a quoted attribute.
pub use html_escape::encode_quoted_attribute as text;
use sha2::{Digest, Sha256};
use whichcca_identify::units::count;

const STYLE: &str = concat!(
    include_str!("assets/page.css"),
    include_str!("assets/print.css")
);
const SHARED_SCRIPT: &str = concat!(
    include_str!("assets/page.js"),
    include_str!("assets/panel.js"),
    include_str!("assets/chart.js")
);

/// A whole page. `body` is HTML, and `script` runs after the script that all pages share.
pub fn page(title: &str, subtitle: &str, body: &str, script: &str) -> String {
    // A browser hashes a script with its line ends normalised, whatever a checkout made of them.
    let script = format!("{SHARED_SCRIPT}{script}").replace('\r', "");
    let hash = STANDARD.encode(Sha256::digest(&script));
    let (title, subtitle) = (text(title), text(subtitle));
    let version = env!("CARGO_PKG_VERSION");
    format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; base-uri 'none'; form-action 'none'; style-src 'unsafe-inline'; script-src 'sha256-{hash}'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}: {subtitle}</title>
<style>{STYLE}</style>
</head>
<body>
<header><h1>{title}</h1><p>{subtitle}</p></header>
<noscript><p class="card">This page needs JavaScript. It loads nothing.</p></noscript>
<main>
{body}
</main>
<footer>Made by whichcca {version}.</footer>
<script>{script}</script>
</body>
</html>
"#
    )
}

/// A titled section around some HTML, with a note in plain text.
pub fn card(title: &str, body: &str, note: &str) -> String {
    let (title, note) = (text(title), text(note));
    format!(r#"<section class="card"><h2>{title}</h2>{body}<p class="note">{note}</p></section>"#)
}

/// An element that holds JSON for the page's script. `attributes` is HTML.
pub fn data(attributes: &str, json: &str) -> String {
    // Without a `<`, no text can end the element or open a comment.
    let json = json.replace('<', "\\u003c");
    format!(r#"<script type="application/json" {attributes}>{json}</script>"#)
}

/// The inputs that could not be used, if there are any. More than a few start folded.
pub fn problems(messages: &[String]) -> String {
    const SHOWN: usize = 50;
    const UNFOLDED: usize = 2;
    if messages.is_empty() {
        return String::new();
    }
    let item = |message: &String| format!("<li>{}</li>", text(message));
    let items: String = messages.iter().take(SHOWN).map(item).collect();
    let note = match messages.len().saturating_sub(SHOWN) {
        0 => String::new(),
        more => format!("And {more} more."),
    };
    let title = count(messages.len() as u64, "warning");
    let open = if messages.len() <= UNFOLDED {
        " open"
    } else {
        ""
    };
    format!(
        r#"<details class="card" id="warnings"{open}><summary>{title}</summary><ul>{items}</ul><p class="note">{note}</p></details>"#
    )
}
