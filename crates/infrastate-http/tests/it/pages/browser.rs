//! The pages in a real browser, by keyboard, with HTML in every name and value.

use std::path::Path;
use std::time::{Duration, Instant};

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use infrastate_http::StateApi;
use infrastate_model::{Lock, StateQuery};
use infrastate_storage::{Engine, Key, LockOptions, StateStorage};
use infrastate_test_support::data;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::webdriver::{Browser, ENTER, TAB};
use super::{assert_has, disk, output, store, store_bytes};
use crate::harness::{memory, prod, role_tokens};
use crate::server::bind;

const HTML: &str =
    r#""'><img class=injected src=x onerror=document.title=1><script>document.title=2</script>"#;

async fn fill(storage: &Engine) {
    let query = StateQuery::new("..", HTML).and_then(|it| it.with_tenant("<i>acme</i>"));
    let key = Key::state(query.unwrap());
    for size in [10, 20] {
        let attributes = json!({
            "id": "d-1", "size": size, "master": "hunter2", "kms_key": null,
            "tags": {HTML: format!("{HTML}{size}")}, "unbroken": "x".repeat(300),
            "script": "#!/bin/sh\n</code></td></table><b class=injected>\nexit 0",
        });
        let mut main = disk("main", attributes, &["master"]);
        main["instances"][0]["index_key"] = HTML.into();
        let outputs = json!({HTML: output(HTML, false), "master": output("hunter2", true)});
        store(storage, &key, json!([main]), outputs).await;
    }
    let lock = Lock::new("OperationTypeApply").with_who("<u>ann</u>@laptop").with_info(HTML);
    storage.lock(&key, &lock, LockOptions::new()).await.unwrap();
    store_bytes(storage, &prod(), data::read("states/tofu-network-stack.tfstate")).await;
}

/// Presses Tab until the focused element satisfies the JavaScript `test` on `it`.
fn tab_to(browser: &Browser, test: &str) {
    let is_there = format!("(it => {test})(document.activeElement)");
    let found = (0..40).any(|_| {
        browser.press([TAB]);
        browser.evaluate(&is_there) == true
    });
    assert!(found, "Tab does not reach {test}");
    assert_eq!(browser.evaluate("getComputedStyle(document.activeElement).outlineStyle"), "solid");
}

/// Presses Enter, and waits for the next page.
fn enter(browser: &Browser) {
    browser.evaluate("window.isLeft = true");
    browser.press([ENTER]);
    let start = Instant::now();
    while browser.evaluate("!window.isLeft && document.readyState == 'complete'") != true {
        assert!(start.elapsed() < Duration::from_secs(60), "Enter leads nowhere");
        std::thread::sleep(Duration::from_millis(20));
    }
}

fn follow(browser: &Browser, label: &str) {
    tab_to(browser, &format!("it.matches('a') && it.textContent.startsWith({})", json!(label)));
    enter(browser);
}

/// Checks the open page at two widths. `$INFRASTATE_SCREENSHOTS` names a folder for pictures of it.
fn check(browser: &Browser, name: &str, pieces: &[&str]) {
    let text = browser.evaluate("document.body.textContent");
    assert_has(text.as_str().unwrap(), pieces);
    assert!(!text.as_str().unwrap().contains("hunter2"), "{name}");
    for claim in [
        "document.title.endsWith(' · infrastate')",
        "!document.querySelector('.injected, img, script, i, u, b')",
        "document.querySelectorAll('h1').length == 1",
        "[...document.querySelectorAll('input:not([type=hidden]), select')].every(it => it.labels.length)",
        "getComputedStyle(document.body).margin == '0px'",
    ] {
        assert_eq!(browser.evaluate(claim), true, "{name}: {claim}");
    }
    for (width, scheme) in [(340, "dark"), (1280, "light")] {
        let screen =
            json!({"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": false});
        browser.tools("Emulation.setDeviceMetricsOverride", screen);
        let features = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        browser.tools("Emulation.setEmulatedMedia", features);
        let fits = "(it => it.scrollWidth <= it.clientWidth)(document.documentElement)";
        assert_eq!(browser.evaluate(fits), true, "{name} is wider than {width}");
        if let Some(folder) = std::env::var_os("INFRASTATE_SCREENSHOTS") {
            let picture = browser.tools("Page.captureScreenshot", json!({}));
            let picture = BASE64_STANDARD.decode(picture["data"].as_str().unwrap()).unwrap();
            std::fs::write(Path::new(&folder).join(format!("{name}-{width}.png")), picture)
                .unwrap();
        }
    }
}

/// The address of each request that a page has tried to make.
fn requests(browser: &Browser) -> Vec<String> {
    let events = browser.log("performance").into_iter();
    let events = events.map(|text| serde_json::from_str::<Value>(&text).unwrap()["message"].take());
    let sent = events.filter(|event| event["method"] == "Network.requestWillBeSent");
    let sent = sent.filter(|it| it["params"]["documentURL"].as_str().unwrap().starts_with("http"));
    sent.map(|event| event["params"]["request"]["url"].as_str().unwrap().to_owned()).collect()
}

#[test]
#[ignore = "needs Chromium: run scripts/services.sh"]
fn chromium_reaches_every_page_by_keyboard_and_runs_none_of_its_text() {
    let (runtime, storage) = (Runtime::new().unwrap(), memory());
    runtime.block_on(fill(&storage));
    let server = runtime.block_on(bind(StateApi::new(storage, role_tokens())));
    let host = server.local_addr();
    runtime.spawn(server.run(std::future::pending()));

    // The browser sends these only when it is challenged, and then remembers them.
    let browser = &Browser::start();
    browser.open(&format!("http://ann:read-token@{host}/ui/"));
    browser.open(&format!("http://{host}/ui"));
    browser.log("browser");
    check(browser, "states", &[HTML, "tenant <i>acme</i>", "Locked by <u>ann</u>@laptop"]);
    tab_to(browser, "it.textContent == 'Skip to content' && it.getBoundingClientRect().top > 0");
    browser.press([ENTER, TAB]);
    assert_eq!(browser.evaluate("document.activeElement.name"), "filter");
    browser.press("<img".chars());
    enter(browser);
    check(browser, "filtered", &["1 state, 1 locked"]);

    for (label, name, pieces) in [
        ("..", "resources", &["Locked by <u>ann</u>@laptop", "disk.main["][..]),
        ("disk.main", "resource", &["mastersensitive", "</td></table>"]),
        ("Blame", "blame", &["size20Revision 2", "idd-1Revision 1"]),
        ("Outputs", "outputs", &[HTML, "mastersensitive"]),
        ("History", "history", &["Revision 1", "alice"]),
        ("Diff", "diff", &["1 changed", "size1020"]),
    ] {
        follow(browser, label);
        check(browser, name, pieces);
    }
    tab_to(browser, "it.textContent == 'Compare'");
    enter(browser);
    check(browser, "diff", &["size1020"]);
    follow(browser, "Search");
    tab_to(browser, "it.name == 'value'");
    browser.press("<img".chars().chain([TAB, ' ']));
    enter(browser);
    check(browser, "search", &["disk.main[", "reference", "output"]);
    assert_eq!(browser.log("browser"), [""; 0]);

    let link = format!("http://{host}/ui/state?project=shop&stack=prod");
    browser.open(&format!("data:text/html,<a href='{link}'>From another site</a>"));
    browser.press([TAB]);
    enter(browser);
    check(browser, "linked", &["shop / prod", "Address contains"]);

    let requests = requests(browser);
    assert!(requests.len() > 12, "{requests:?}");
    for request in requests.iter().map(|url| url.replace("ann:read-token@", "")) {
        assert!(
            request.starts_with(&format!("http://{host}/ui")) || request == "data:,",
            "{request}"
        );
    }
}
