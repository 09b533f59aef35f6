//! Drives headless Chromium over its DevTools pipe. `$WHICHCCA_CHROMIUM` names another binary.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
    --disable-background-networking --disable-component-update --remote-debugging-pipe \
    --window-size=1200,1400";

pub struct Browser {
    child: Child,
    replies: BufReader<ChildStdout>,
    session: Option<Value>,
    calls: u64,
    events: Vec<Value>,
    _profile: TempDir,
}

impl Browser {
    pub fn start() -> Self {
        let profile = TempDir::new().unwrap();
        let is_root = profile.path().metadata().unwrap().uid() == 0;
        // Chromium reads commands from descriptor 3, and replies on 4.
        let mut child = Command::new("sh")
            .args(["-c", r#"exec timeout 300 "$@" 3<&0 4>&1 >/dev/null"#, "sh"])
            .arg(std::env::var_os("WHICHCCA_CHROMIUM").unwrap_or("chromium".into()))
            .args(FLAGS.split_whitespace())
            .args(is_root.then_some("--no-sandbox"))
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let replies = BufReader::new(child.stdout.take().unwrap());
        let mut browser = Self {
            child,
            replies,
            session: None,
            calls: 0,
            events: Vec::new(),
            _profile: profile,
        };
        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attach = json!({"targetId": tab["targetId"], "flatten": true});
        browser.session = Some(browser.call("Target.attachToTarget", attach)["sessionId"].take());
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser
    }

    fn receive(&mut self) -> Value {
        let mut message = Vec::new();
        self.replies.read_until(0, &mut message).unwrap();
        assert_eq!(message.pop(), Some(0), "Chromium ended; is it installed?");
        serde_json::from_slice(&message).unwrap()
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut request = json!({"id": self.calls, "method": method, "params": params});
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        write!(self.child.stdin.as_ref().unwrap(), "{request}\0").unwrap();
        loop {
            let mut message = self.receive();
            if message["id"] == self.calls {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    /// Loads a page afresh. Its name may end in a `#` and a fragment.
    pub fn open(&mut self, page: &Path) {
        self.load("Page.navigate", json!({"url": "about:blank"}));
        self.load(
            "Page.navigate",
            json!({"url": format!("file://{}", page.display())}),
        );
    }

    pub fn reload(&mut self) {
        self.load("Page.reload", json!({}));
    }

    pub fn back(&mut self) {
        self.value("new Promise((done) => { addEventListener('popstate', () => done(), {once: true}); history.back(); })");
    }

    fn load(&mut self, method: &str, params: Value) {
        self.events.clear();
        self.call(method, params);
        while self.events("Page.loadEventFired").is_empty() {
            let event = self.receive();
            self.events.push(event);
        }
    }

    fn events(&self, method: &str) -> Vec<&Value> {
        self.events
            .iter()
            .filter(|event| event["method"] == method)
            .collect()
    }

    /// The value of a JavaScript expression, in which `$` and `$$` select one element and all.
    pub fn value(&mut self, expression: &str) -> Value {
        let params = json!({"expression": expression, "returnByValue": true, "awaitPromise": true, "includeCommandLineAPI": true});
        let mut reply = self.call("Runtime.evaluate", params);
        assert!(reply["exceptionDetails"].is_null(), "{expression}: {reply}");
        reply["result"]["value"].take()
    }

    /// The text that an element shows.
    pub fn text(&mut self, selector: &str) -> String {
        let text = self.value(&format!("$({selector:?}).innerText"));
        text.as_str().unwrap().to_owned()
    }

    /// Gives the element's left, top, width and height.
    fn scroll_to(&mut self, selector: &str) -> [f64; 4] {
        let place = self.value(&format!("$({selector:?}).scrollIntoView({{block: 'center'}}); $({selector:?}).getBoundingClientRect().toJSON()"));
        ["x", "y", "width", "height"].map(|side| place[side].as_f64().unwrap())
    }

    /// Presses a key with one of the names in `KeyboardEvent.key`.
    pub fn press(&mut self, key: &str) {
        for kind in ["rawKeyDown", "keyUp"] {
            self.call("Input.dispatchKeyEvent", json!({"type": kind, "key": key}));
        }
    }

    pub fn type_into(&mut self, selector: &str, text: &str) {
        self.value(&format!(
            "$({selector:?}).focus(); $({selector:?}).select()"
        ));
        self.call("Input.insertText", json!({"text": text}));
    }

    /// Touches an element at a share of its width.
    pub fn tap(&mut self, selector: &str, at: f64) {
        let [x, y, width, height] = self.scroll_to(selector);
        let finger = json!([{"x": x + at * width, "y": y + height / 2.0}]);
        for (kind, points) in [("touchStart", finger), ("touchEnd", json!([]))] {
            self.call(
                "Input.dispatchTouchEvent",
                json!({"type": kind, "touchPoints": points}),
            );
        }
    }

    /// Lays pages out for `media`, `screen` or `print`, in a window of this size.
    pub fn emulate(&mut self, media: &str, width: u32, height: u32) {
        let metrics =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", metrics);
        self.call("Emulation.setEmulatedMedia", json!({"media": media}));
    }

    /// Presses the mouse at one share of an element's width, and releases it at another.
    pub fn drag(&mut self, selector: &str, from: f64, to: f64) {
        let [x, y, width, height] = self.scroll_to(selector);
        for (kind, share) in [
            ("mousePressed", from),
            ("mouseMoved", to),
            ("mouseReleased", to),
        ] {
            let event = json!({"type": kind, "x": x + share * width, "y": y + height / 2.0, "button": "left", "clickCount": 1});
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    pub fn click(&mut self, selector: &str) {
        self.drag(selector, 0.5, 0.5);
    }

    /// The page has said nothing on the console, and asked for nothing but itself.
    pub fn assert_quiet(&mut self) {
        self.value("0");
        for method in [
            "Runtime.exceptionThrown",
            "Runtime.consoleAPICalled",
            "Log.entryAdded",
        ] {
            assert_eq!(self.events(method), [] as [&Value; 0]);
        }
        assert_eq!(self.events("Network.requestWillBeSent").len(), 1);
    }
}

impl Drop for Browser {
    /// Waiting closes the pipe, which ends Chromium.
    fn drop(&mut self) {
        let _ = self.child.wait();
    }
}
