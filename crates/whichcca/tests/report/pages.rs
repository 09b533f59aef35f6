//! The pages in a browser, as a reader uses them.

use super::browser::Browser;
use super::*;

const FIRST_TIME: &str = "#flow .ticks span";
const READOUT: &str = "#flow .panel output";
const Y_LABELS: &str = "$$('#flow .axis')[0].innerText";
const VERDICTS: &str = "$$('#senders tbody td:nth-child(3) .key').map((cell) => cell.innerText)";

/// A report of several algorithms, under enough warnings to fill a window.
fn report(folder: &Path) -> PathBuf {
    let data = folder.join("data");
    fs::create_dir(&data).unwrap();
    for name in ["cubic", "bbr", "reno"].map(|name| format!("{name}.sender.pcap.xz")) {
        fs::copy(Path::new(FIXTURES).join(&name), data.join(name)).unwrap();
    }
    fs::copy(EXAMPLE, data.join("download.pcap.gz")).unwrap();
    for number in 0..15 {
        fs::write(data.join(format!("{number}.pcap")), "this is no capture").unwrap();
    }
    whichcca(folder, "report data -o page.html").code(1);
    folder.join("page.html")
}

fn is_in_view(browser: &mut Browser, selector: &str) -> bool {
    let test = format!(
        "(({{top, bottom}}) => top >= 0 && bottom <= innerHeight)($({selector:?}).getBoundingClientRect())"
    );
    browser.value(&test) == true
}

/// The elements that stick out of their card, or whose content a scroll bar hides.
fn overflowing(browser: &mut Browser, selector: &str) -> Value {
    browser.value(&format!(
        "$$({selector:?}).filter((it) => it.getBoundingClientRect().right > it.closest('.card').getBoundingClientRect().right
            || it.matches('.scroll') && (it.scrollWidth > it.clientWidth || it.scrollHeight > it.clientHeight)).map((it) => it.outerHTML.slice(0, 80))"
    ))
}

#[test]
#[ignore = "system test: needs chromium"]
fn the_address_holds_what_is_shown_through_a_link_back_and_a_reload() {
    let folder = TempDir::new().unwrap();
    let (page, mut browser) = (report(folder.path()), Browser::start());
    browser.emulate("screen", 1200, 500);
    browser.open(&page);
    let view = |browser: &mut Browser| {
        let filter = browser.value("$('input').value").to_string();
        [
            browser.text("#flow article"),
            browser.text("#senders tbody"),
            filter,
            browser.text(FIRST_TIME),
        ]
    };
    assert_eq!(browser.value("$('#warnings').open"), false);
    let mut views = vec![view(&mut browser)];

    browser.click("#senders th:nth-child(3)");
    views.push(view(&mut browser));
    browser.type_into("input", "download");
    views.push(view(&mut browser));
    browser.click("#senders tbody td");
    assert!(
        is_in_view(&mut browser, "#flow h2") && browser.text("#flow").contains("download.pcap.gz")
    );
    views.push(view(&mut browser));
    let whole_axis = browser.value(Y_LABELS);
    browser.drag("#flow .data", 0.5, 0.75);
    assert_ne!(browser.value(Y_LABELS), whole_axis);
    let zoomed = view(&mut browser);
    assert_ne!(zoomed[3], "0");

    browser.reload();
    assert_eq!(view(&mut browser), zoomed);
    let link = browser.value("location.hash");
    // Opening the flow that was open already is no step.
    views.dedup();
    while let Some(earlier) = views.pop() {
        browser.back();
        assert_eq!(view(&mut browser), earlier);
    }

    let with = |fragment: &str| PathBuf::from(format!("{}{fragment}", page.display()));
    browser.open(&with(link.as_str().unwrap()));
    assert!(view(&mut browser) == zoomed && is_in_view(&mut browser, "#flow h2"));
    browser.open(&with("#flow=999&sort=__proto__&zoom=9_1.2.3&versus=x"));
    assert_eq!(browser.text(FIRST_TIME), "0");
    browser.assert_quiet();
}

#[test]
#[ignore = "system test: needs chromium"]
fn senders_are_chosen_compared_and_read_by_keyboard_and_touch() {
    let folder = TempDir::new().unwrap();
    let mut browser = Browser::start();
    browser.open(&report(folder.path()));
    browser.type_into("input", "bic");
    assert_eq!(browser.value(VERDICTS), json!([]));
    browser.type_into("input", "cubic");
    assert_eq!(browser.value(VERDICTS), json!(["cubic", "cubic"]));

    browser.value("$('#senders tbody [tabindex=\"0\"]').focus()");
    browser.press("Home");
    let first = browser.text("#flow article");
    browser.press("ArrowDown");
    assert_ne!(browser.text("#flow article"), first);
    browser.press("Enter");
    assert_eq!(browser.value("document.activeElement.id"), "flow");

    browser.value("$('#flow .chart').focus()");
    let mut readings = Vec::new();
    // The first moves the cursor, and the last pans.
    for key in ["ArrowRight", "ArrowRight", "+", "ArrowRight"] {
        browser.press(key);
        readings.push(browser.text(READOUT));
    }
    assert!(
        readings
            .iter()
            .all(|reading| reading.contains(" at ") && reading.ends_with(" s"))
    );
    assert!(
        readings[0] != readings[1] && readings[2] != readings[3],
        "{readings:?}"
    );
    browser.press("Escape");
    assert_eq!(browser.text(FIRST_TIME), "0");
    let middle = browser.text(READOUT);
    browser.tap("#flow .data", 0.2);
    assert!(![middle, String::new()].contains(&browser.text(READOUT)));

    browser.click("#compare");
    browser.press("ArrowUp");
    assert_eq!(browser.value("$$('#flow article').length"), 2);
    assert_eq!(
        browser.value("$$('#flow .data')[0].querySelectorAll('.trace').length"),
        2
    );
    browser.assert_quiet();
}

#[test]
#[ignore = "system test: needs chromium"]
fn paper_and_a_phone_show_everything() {
    let folder = TempDir::new().unwrap();
    let (page, mut browser) = (report(folder.path()), Browser::start());
    let scores = folder.path().join("scores.html");
    whichcca(
        Path::new(FIXTURES),
        &format!("evaluate . --among all --report {}", scores.display()),
    )
    .success();

    browser.emulate("screen", 375, 700);
    browser.open(&page);
    assert_eq!(
        overflowing(&mut browser, "#flow :not(svg *), #shares *, input"),
        json!([])
    );
    assert_eq!(
        browser.value("document.documentElement.scrollWidth <= innerWidth"),
        true
    );

    // A4 within its margins.
    browser.emulate("print", 700, 1000);
    assert!(is_in_view(&mut browser, "#flow h2") && is_in_view(&mut browser, "#flow .ticks"));
    let swatches =
        "$$('.key i').every((it) => getComputedStyle(it).webkitPrintColorAdjust === 'exact')";
    assert_eq!(browser.value(swatches), true);
    assert_eq!(overflowing(&mut browser, ".scroll, table"), json!([]));
    browser.open(&scores);
    assert_eq!(browser.value("$('.wide').rows[0].cells.length > 12"), true);
    assert_eq!(overflowing(&mut browser, ".scroll, table"), json!([]));
}

#[test]
#[ignore = "system test: needs chromium"]
fn markup_in_a_files_name_stays_text_on_every_page() {
    const MARKUP: &str = "<img src=x onerror=alert(1)>\"'<!--<script>&amp;";
    let folder = TempDir::new().unwrap();
    let data = folder.path().join("data");
    // A folder named `<` puts a closing tag in the path.
    fs::create_dir_all(data.join("<")).unwrap();
    let name = format!("</script>{MARKUP} bbr.pcap.gz");
    fs::copy(EXAMPLE, data.join(&name)).unwrap();
    write_senders(data.join("reno.pcapng"), 2, 50);
    fs::write(
        data.join(format!("{MARKUP} vegas.pcap")),
        "this is no capture",
    )
    .unwrap();
    whichcca(folder.path(), "report data -o flows.html").code(1);
    whichcca(folder.path(), "evaluate data --report scores.html").code(1);
    whichcca(
        folder.path(),
        "train data -o model --epochs 3 --report run.html",
    )
    .code(1);

    let mut browser = Browser::start();
    browser.open(&folder.path().join("flows.html"));
    let files = "$$('#senders td:last-child').map(cell => cell.title)";
    assert_eq!(browser.value(files)[0], format!("data/{name}"));
    browser.click("#senders th:nth-child(5)");
    assert_eq!(browser.value(files)[2], format!("data/{name}"));

    browser.click("#senders tbody tr:first-child td");
    assert!(browser.text("#flow").contains("reno.pcapng"));
    browser.click("#senders tbody tr:last-child td");
    assert!(browser.text("#flow").contains(&name));
    browser.assert_quiet();

    for page in ["flows.html", "scores.html", "run.html"] {
        browser.open(&folder.path().join(page));
        assert!(
            browser
                .value("$('ul').textContent")
                .as_str()
                .unwrap()
                .contains(MARKUP),
            "{page}"
        );
        assert_eq!(browser.value("$$('img').length"), 0, "{page}");
        assert_eq!(
            browser.value("$$('.ticks span').length > 2"),
            true,
            "{page}"
        );
        browser.assert_quiet();
    }
}

#[test]
#[ignore = "system test: needs chromium"]
fn the_last_of_many_senders_has_the_sentences_of_identify() {
    let folder = TempDir::new().unwrap();
    write_senders(folder.path().join("in.pcapng"), 2000, 5);
    whichcca(folder.path(), "report in.pcapng -o page.html").success();
    let run = whichcca(
        folder.path(),
        "identify in.pcapng --port 3023 --format json",
    )
    .success();
    let row: Value = serde_json::from_slice(&run.get_output().stdout).unwrap();
    let filter = row["wireshark_filter"].as_str().unwrap();
    // The page holds this row's texts as phrases and digits.
    assert!(
        !fs::read_to_string(folder.path().join("page.html"))
            .unwrap()
            .contains(&filter.replace('<', "\\u003c"))
    );

    let mut browser = Browser::start();
    browser.open(&folder.path().join("page.html#flow=2000"));
    assert_eq!(browser.text("#flow code"), filter);
    assert!(
        browser
            .text("#flow")
            .contains(row["reason"].as_str().unwrap())
    );
}
