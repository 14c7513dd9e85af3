"""The status page, in headless Chromium."""

import json
import re

from harness.scenes import HOSTILE_NAME, MIXED_VERDICTS, start_leader, start_mixed_backlog
from harness.segments import chunk, day
from harness.support import wait_until

ENTER, RIGHT_ARROW = "\ue007", "\ue014"


def open_page(browser, tamp):
    browser.open(f"http://{tamp.config['listen']}/")


def legend(browser):
    entries = [text.replace(",", "").split() for text in browser.texts("#legend li")]
    return {words[0]: int(words[1]) for words in entries if len(words) == 2}


def test_the_page_agrees_with_the_rest_and_explains_what_is_clicked(tamp, overlord, browser):
    """Scenario 28."""
    daemon = start_mixed_backlog(tamp, overlord)
    open_page(browser, tamp)
    browser.wait_for_text("#summary", "10 of 14 managed intervals")
    assert legend(browser) == MIXED_VERDICTS and len(browser.texts("#legend li")) == 13

    browser.click(".strip canvas", at=10.5 / 14)
    browser.wait_for_text("#detail", "inputSegmentSizeBytes")
    browser.type(".strip canvas", RIGHT_ARROW)
    assert "the task was made to fail" in browser.wait_for_text("#detail", "quarantined")

    browser.drag(".strip canvas", 12 / 14, 0.999)
    browser.click(".strip canvas", at=0.75)
    assert "2020-01-14 → 2020-01-15" in browser.wait_for_text("#detail", "too_recent")

    overlord.end(overlord.running()[0])
    browser.wait_for_text("#summary", "11 of 14 managed intervals")
    assert browser.take_complaints() == []
    requested = browser.run("return performance.getEntriesByType('resource').map((entry) => entry.name)")
    assert all(url.startswith(f"http://{tamp.config['listen']}/") for url in requested)

    daemon.stop()
    browser.wait_for_text("#offline", "out of date")


def test_verdicts_differ_without_their_colours_in_both_schemes(tamp, browser):
    start_leader(tamp)
    open_page(browser, tamp)
    browser.wait_for_text("#legend", "due")

    def swatches():
        return browser.run("""return [...document.querySelectorAll('#legend canvas')].map((canvas) =>
            [...new Uint32Array(canvas.getContext('2d').getImageData(0, 0, 16, 16).data.buffer)])""")

    light = swatches()
    browser.prefer_scheme("dark")
    dark = wait_until(lambda: (now := swatches()) != light and now, "the dark scheme")
    browser.prefer_scheme("light")
    for scheme in (light, dark):
        assert len({tuple(map(pixels.index, pixels)) for pixels in scheme}) == 13


def test_a_task_is_drawn_as_a_gantt_chart(tamp, sandbox, tmp_path, browser):
    tamp.manage("nulls", **sandbox.load_case("nulls", tmp_path)["config"])
    tamp.once()
    start_leader(tamp)
    open_page(browser, tamp)
    browser.wait_for_text("#tasks", "succeeded")
    browser.click("#tasks tbody tr")

    task = tamp.json("tasks", tamp.tasks()[-1]["id"])
    browser.wait_for_text("#detail", task["id"])
    assert browser.texts(".gantt > span:not(.number)") == [phase["name"] for phase in task["report"]["phases"]]
    assert browser.run("""return [...document.querySelectorAll('.gantt .track')].every((track) => {
        const [outer, bar] = [track, track.firstChild].map((each) => each.getBoundingClientRect());
        return bar.width > 0 && bar.left >= outer.left && bar.right <= outer.right + 1; })""")
    assert browser.take_complaints() == []


def test_a_hostile_name_stays_text(tamp, overlord, browser):
    start_mixed_backlog(tamp, overlord, HOSTILE_NAME)
    open_page(browser, tamp)
    shown = HOSTILE_NAME.replace("\n", "\\n").replace("\x1b", "\\u001b")
    browser.wait_for_text(".strip .name", shown)
    browser.click(".strip canvas", at=11.5 / 14)
    assert shown in browser.wait_for_text("#detail", "quarantined")
    browser.click("#detail tbody tr")
    browser.wait_for_text("#detail h2", f"Task on {shown}")
    assert browser.run("return document.querySelectorAll('main img').length") == 0
    assert browser.take_complaints() == []


def test_the_page_asks_for_the_token(tamp, database, browser):
    database.insert_segments(chunk("wiki", day(1), 3))
    (tamp.folder / "token").write_text("right")
    tamp.configure(api={"tokenFile": "token"})
    start_leader(tamp)
    open_page(browser, tamp)
    browser.wait_for_text("#sign-in", "needs a token")
    browser.type("#token", "wrong" + ENTER)
    browser.wait_for_text("#sign-in", "refused")
    browser.run("document.getElementById('token').value = ''")
    browser.type("#token", "right" + ENTER)
    browser.wait_for_text(".strip .name", "wiki")


def test_fifty_datasources_of_5000_intervals(tamp, database, browser):
    template = json.dumps(chunk("%1$s", "%2$s/%3$s", 1)[0] | {"loadSpec": {}})
    database.query("""
        ALTER TABLE druid_segments DROP CONSTRAINT druid_segments_pkey, SET UNLOGGED;
        DO $$ DECLARE name text; BEGIN
            FOR name IN SELECT indexname FROM pg_indexes WHERE tablename = 'druid_segments' LOOP
                EXECUTE format('DROP INDEX %%I', name);
            END LOOP;
        END $$;
        WITH hours AS MATERIALIZED (
            SELECT to_char(at, %s) AS start, to_char(at + '1 hour', %s) AS stop
            FROM generate_series('2020-01-01'::timestamp, '2020-01-01'::timestamp + '9998 hours', '2 hours') AS at)
        INSERT INTO druid_segments (id, datasource, created_date, start, "end", partitioned, version, used, payload,
                                    used_status_last_updated)
        SELECT name || start, name, start, start, stop, true, '2020-01-01T00:00:00.000Z', true,
               convert_to(format(%s, name, start, stop), 'UTF8'), start
        FROM hours, (SELECT 'ds' || n AS name FROM generate_series(10, 59) AS n) AS names""",
                   *['YYYY-MM-DD"T"HH24:00:00.000"Z"'] * 2, template)
    for number in range(10, 60):
        tamp.manage(f"ds{number}")
    tamp.configure(pollPeriod="PT1H")
    start_leader(tamp)

    open_page(browser, tamp)
    browser.wait_for_text("#summary", "of 250,000 managed intervals")
    assert legend(browser) == {"due": 250_000} and len(browser.texts(".strip")) == 50
    assert browser.run("return document.querySelectorAll('*').length") < 1000
    assert len(tamp.get("/v1/strips")) < 24 * 250_000

    browser.type("#filter", "S59")
    assert browser.texts(".strip .name") == ["ds59"]
    browser.click(".strip canvas")
    assert re.search(r"2020-07-2\d \d\d:00 →", browser.wait_for_text("#detail", "due"))


def test_a_loss_is_shown_on_the_strip_and_in_the_detail(tamp, database, browser):
    database.insert_segments(chunk("wiki", day(1), 3))
    tamp.manage("wiki", dimensionsSpec={"dimensions": ["user"]}, tamp={"shadow": True})
    start_leader(tamp)
    open_page(browser, tamp)
    browser.wait_for_text(".strip .note", 'dimensionsSpec.dimensions will drop "page"')
    browser.click(".strip canvas", at=0.5)
    browser.wait_for_text("#detail", 'dimensionsSpec.dimensions will drop "page"')
    assert browser.take_complaints() == []
