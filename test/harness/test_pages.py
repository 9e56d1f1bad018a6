"""The reports, in Chromium."""

import shutil

import pytest

from copark_ros.cli.main import main

playwright_api = pytest.importorskip("playwright.sync_api")
expect, sync_playwright = playwright_api.expect, playwright_api.sync_playwright

NAME = "<script>alert(1)"
BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


@pytest.mark.skipif(not BROWSER, reason="Chromium is not installed")
def test_a_replay_plays_and_scrubs_offline_and_a_name_stays_text(tmp_path, open_lot):
    scene, out = tmp_path / f"{NAME}.json", tmp_path / "out"
    scene.write_text(open_lot(goal=(2, 0, 0), name="</script><script>alert(2)</script>").model_dump_json())
    assert main(["eval", str(scene), "--out", str(out), "--policy", "copark"]) == 0
    with sync_playwright() as playwright:
        page, alarms, fetched = playwright.chromium.launch(executable_path=BROWSER).new_page(offline=True), [], []
        page.on("dialog", lambda dialog: alarms.append(dialog.dismiss()))
        page.on("pageerror", lambda error: alarms.append(error.message))
        page.on("request", lambda request: fetched.append(request.url.partition(":")[0]))
        page.goto((out / "report.html").as_uri())
        page.get_by_role("link", name=NAME).click()
        expect(page.locator("h1")).to_have_text(f"{NAME}: parked")
        expect(page.locator("#time")).not_to_have_value("0")

        def shown_at(frame):
            page.locator("#time").fill(frame)
            return page.locator("#status").inner_text(), page.evaluate("document.getElementById('top').toDataURL()")

        (early, before), (late, after) = shown_at("5"), shown_at(page.locator("#time").get_attribute("max"))
        assert (early.startswith("1.0 s"), float(late.split()[0]) > 5, before != after) == (True, True, True)
        assert page.locator("#cameras").evaluate("picture => picture.decode().then(() => picture.naturalWidth)") == 640
        page.get_by_role("button", name="Play").click()
        expect(page.locator("#status")).not_to_have_text(late)
    assert (alarms, set(fetched) - {"data"}) == ([], {"file"})
