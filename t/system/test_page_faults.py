"""The status page as an operator uses it, on a phone and on a laptop."""

import json
import signal
from datetime import UTC, datetime, timedelta

import pytest

from harness.fake_server import FakeServer, Reply
from harness.lab import sample_rows
from harness.proxy import Proxy
from harness.scenes import HOSTILE_NAME, start_leader, verdict_counts
from harness.segments import chunk, compaction_state, day, instant_text
from harness.support import wait_until

TAB, ENTER, ESCAPE, LEFT_ARROW, RIGHT_ARROW = "\ue004", "\ue007", "\ue00c", "\ue012", "\ue014"
SCREENS = {"phone": (390, 844), "laptop": (1280, 800)}
LONG_NAME = "a_datasource_whose_name_goes_on_" + "and_on_" * 8
CANVAS = ".strip canvas"


def on_each_screen(browser, tamp, address=""):
    """Opens the page afresh at each size."""
    for size in SCREENS.values():
        browser.open("about:blank")
        browser.resize(*size)
        browser.open(f"http://{tamp.config['listen']}/{address}")
        yield size
        assert browser.run("return document.documentElement.scrollWidth <= innerWidth")


def chosen(browser):
    return browser.run("return Object.fromEntries(new URLSearchParams(location.hash.slice(1)))")


def is_in_view(browser, selector):
    """All of it, and with nothing on top."""
    return browser.run("""const element = document.querySelector(arguments[0]), box = element?.getBoundingClientRect();
        return Boolean(element) && [box.top + 3, box.bottom - 3].every((y) => [box.left + 5, box.right - 5].every(
            (x) => element.contains(document.elementFromPoint(x, y))))""", selector)


def picture(browser):
    return browser.run("return document.querySelector(arguments[0]).toDataURL()", CANVAS)


def widths_of_colour(browser, verdict):
    """How many of the first strip's pixel columns show the verdict, and how many there are."""
    return browser.run("""const canvas = document.querySelector(arguments[0]), context = canvas.getContext('2d');
        context.fillStyle = getComputedStyle(canvas).getPropertyValue(`--${arguments[1]}`);
        const wanted = [1, 3, 5].map((at) => parseInt(context.fillStyle.slice(at, at + 2), 16));
        const {data} = context.getImageData(0, 20, canvas.width, 12), columns = new Set();
        for (let at = 0; at < data.length; at += 4)
            if (wanted.every((level, i) => data[at + i] === level)) columns.add(at / 4 % canvas.width);
        return [columns.size, canvas.width]""", CANVAS, verdict)


def recent_day(days_ago):
    start = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=days_ago)
    return f"{instant_text(start)}/{instant_text(start + timedelta(days=1))}"


def test_the_address_holds_the_view_and_back_undoes_one_gesture(tamp, database, browser):
    database.insert_segments(row for name in ("orders", "wiki") for ago in range(1, 60) for row in chunk(name, recent_day(ago), 2))
    start_leader(tamp)
    for _ in on_each_screen(browser, tamp):
        browser.wait_for_text(".strip .name", "wiki")
        browser.type("#filter", "orders ")
        assert browser.texts(".strip .name") == ["orders"] and browser.texts("#strips-rest") == [""]

        browser.click("#ranges [value='7d']")
        week = chosen(browser)
        browser.type(CANVAS, RIGHT_ARROW)
        assert chosen(browser)["interval"] == recent_day(7)
        browser.type(CANVAS, RIGHT_ARROW * 3 + LEFT_ARROW)
        assert chosen(browser)["interval"] == recent_day(5)
        browser.back()
        assert chosen(browser) == week

        browser.click("#ranges [value='30d']")
        browser.drag(CANVAS, 0.3, 0.6)
        browser.click(CANVAS, at=0.2)
        browser.wait_for_text("#detail", "unmanaged")
        zoomed, drawn = chosen(browser), picture(browser)
        assert zoomed.keys() == {"filter", "range", "zoom:orders", "dataSource", "interval"}

        wait_until(lambda: is_in_view(browser, CANVAS), "the strip to stand clear of the details")
        browser.click(CANVAS, at=0.9, times=2)
        assert chosen(browser) == {key: value for key, value in zoomed.items() if key != "zoom:orders"}
        browser.back()
        wait_until(lambda: picture(browser) == drawn, "the zoom to come back")

        address = browser.run("return location.href")
        browser.open("about:blank")
        browser.open(address)
        browser.wait_for_text("#detail", "unmanaged")
        assert picture(browser) == drawn and browser.texts(".strip .name") == ["orders"]
        assert browser.texts("#ranges [aria-pressed=true]") == ["30 d"]
        assert browser.run("return document.getElementById('filter').value") == "orders "
    assert browser.take_complaints() == []


def test_running_tasks_stay_listed_and_keep_their_focus(tamp, database, overlord, browser):
    database.insert_segments(row for number in range(1, 4) for row in chunk(LONG_NAME, day(number), 3))
    tamp.manage(LONG_NAME)
    tamp.configure(maxSlots=8)
    overlord.ending = lambda task: "hang" if task.datasource == LONG_NAME else "succeed"
    daemon = start_leader(tamp)
    daemon.wait_until(lambda: len(overlord.running()) == 3, "the long tasks")
    database.insert_segments(row for number in range(1, 21) for row in chunk("short", day(number), 3))
    tamp.manage("short")
    daemon.signal(signal.SIGHUP)
    tamp.settled_tasks(20)
    assert [task["dataSource"] for task in json.loads(tamp.get("/v1/tasks?open=true"))["tasks"]] == 3 * [LONG_NAME]

    for _ in on_each_screen(browser, tamp):
        browser.wait_for_text("#tasks", "succeeded")
        assert browser.texts("#running .tag") == 3 * ["running 0%"] and len(browser.texts("#tasks tbody tr")) == 15
        browser.click("#to-tasks")
        assert is_in_view(browser, "#tasks .tag")
        browser.type("#filter", "goes_on")
        assert browser.texts("#tasks tbody tr") == [] and len(browser.texts("#running tbody tr")) == 3

        browser.type("#running a", ENTER)
        assert "Running for" in browser.wait_for_text("#detail", "Task on")
        wait_until(lambda: is_in_view(browser, "#running .tag"), "the task to stand clear of its details")
        browser.press(TAB)
        assert browser.run("return document.activeElement.className") == "close"
        task_id = browser.run("const id = document.querySelector('#detail code'); getSelection().selectAllChildren(id); return id.innerText")
        before = browser.texts("#detail dl")
        wait_until(lambda: browser.texts("#detail dl") != before, "the time to move on")
        assert browser.run("return [document.activeElement.className, String(getSelection())]") == ["close", task_id]
        browser.press(ESCAPE)
        assert "task" not in chosen(browser)
        assert browser.run("return document.activeElement.closest('tr').dataset.key") == task_id

    overlord.end(overlord.tasks[task_id], "fail", "It was made to fail")
    browser.wait_for_text("#tasks", "failed")
    assert browser.run("return document.activeElement.closest('#tasks tr').dataset.key") == task_id
    assert browser.take_complaints() == []


def test_what_needs_a_person_leads_the_page_with_commands_that_run(tamp, database, overlord, browser):
    """The datasource sorts after 111 others, and its bad hour lies in a year of good days."""
    hour, future = "2020-01-12T00:00:00.000Z/2020-01-12T01:00:00.000Z", "2099-01-01T00:00:00.000Z/2099-01-02T00:00:00.000Z"
    name = "z's " + HOSTILE_NAME
    rows = [row for number in range(111) for row in chunk(f"ds{number}", day(1), 1)] + chunk(name, hour, 3)
    for interval in [day(number) for number in range(1, 366) if number != 12] + [future, "1970-01-01T00:00:00.000Z/1970-01-02T00:00:00.000Z"]:
        rows += chunk(name, interval, 1, state=compaction_state())
    database.insert_segments(rows)
    tamp.manage(name, tamp={"maxAttempts": 1})
    overlord.ending = "fail"
    daemon = start_leader(tamp)
    daemon.wait_until(lambda: "quarantined" in verdict_counts(tamp.json("status")), "the quarantine")

    for _ in on_each_screen(browser, tamp):
        browser.wait_for_text("#attention li", "quarantined")
        items = browser.texts("#attention li")
        assert is_in_view(browser, "#attention li") and "2020-01-12 00:00 → 2020-01-12 01:00" in items[0]
        assert "1970-01-01" in items[-2] and "2099-01-01" in items[-1]
        (pressing, width), (compacted, _) = (widths_of_colour(browser, verdict) for verdict in ("quarantined", "compacted"))
        assert pressing >= 6 and compacted > 0.8 * width

        browser.type("#attention li a", ENTER)
        details = browser.wait_for_text("#detail", "It failed too often")
        retry = browser.texts("#attention .command")[0]
        assert "`" not in details and browser.texts("#detail .command") == [retry]
        wait_until(lambda: is_in_view(browser, CANVAS) and is_in_view(browser, "#detail .bar h2"), "the strip beside its details")
        assert min(browser.run("const box = document.querySelector('.close').getBoundingClientRect(); return [box.width, box.height]")) >= 44

        browser.type("#attention li:last-child a", ENTER)
        browser.wait_for_text("#detail", "2099-01-01")
        assert widths_of_colour(browser, "quarantined")[0] == 0
        browser.click(".close")
        wait_until(lambda: browser.texts(".close") == [], "the details to close")
        browser.click("#legend [value=quarantined]")
        assert len(browser.texts(".strip")) == 1 and "It failed too often" in browser.texts("#meaning")[0]

    overlord.ending = "succeed"
    tamp.shell(retry)
    browser.wait_for_text("#requests", "retry")
    wait_until(lambda: not any("quarantined" in item for item in browser.texts("#attention li")), "the quarantine to end")


def test_a_shared_link_opens_beside_its_strip(tamp, database, browser):
    database.insert_segments(row for number in range(100, 212) for row in chunk(f"ds{number}", day(1), 1))
    start_leader(tamp)
    for _ in on_each_screen(browser, tamp, f"#dataSource=ds211&interval={day(1)}"):
        browser.wait_for_text("#detail", "The datasource has no config")
        assert browser.texts(".strip .name")[-1] == "ds211"
        wait_until(lambda: is_in_view(browser, ".strip:last-child canvas") and is_in_view(browser, "#detail .bar h2"),
                   "the strip beside its details")


def test_the_forecast_says_what_its_time_leaves_out(tamp, database, overlord, browser):
    sizes = {"paused": 250 * 10**9, "shadow": 10**9, "failing": 1000}
    database.insert_segments(row for name, size in sizes.items() for row in chunk(name, day(1), 2, size=size))
    tamp.manage("failing")
    tamp.manage("shadow", tamp={"shadow": True})
    overlord.ending = "fail"
    daemon = start_leader(tamp)
    tamp.ctl("pause", "paused")
    tamp.manage("paused")
    daemon.signal(signal.SIGHUP)
    daemon.wait_until(lambda: verdict_counts(tamp.json("status")) == {"paused": 1, "due": 1, "backing_off": 1}, "the verdicts")
    caveats = "without 500 GB that is paused; without the wait to retry 1 interval; with 2.0 GB in shadow, which will not run"
    assert caveats in " ".join(tamp.ctl("status").stdout.split())
    for _ in on_each_screen(browser, tamp):
        browser.wait_for_text("#summary", caveats)


def test_a_frozen_tampd_is_noticed_wherever_the_page_is_scrolled(tamp, database, browser):
    database.insert_segments(row for number in range(30) for row in chunk(f"ds{number}", day(1), 1))
    daemon = start_leader(tamp)
    for _ in on_each_screen(browser, tamp):
        browser.wait_for_text("#health", "leader")
        browser.click("#to-tasks")
        daemon.signal(signal.SIGSTOP)
        assert "silent" in browser.wait_for_text("#offline", "out of date")
        assert browser.run("return scrollY") > 1000 and is_in_view(browser, "#offline") and browser.texts("#health") == ["unreachable"]
        daemon.signal(signal.SIGCONT)
        browser.wait_for_text("#health", "leader")


def test_the_strip_follows_a_reload_that_changes_no_count(tamp, database, browser):
    database.insert_segments(row for number in range(1, 5) for row in chunk("wiki", day(number), 2))
    tamp.manage("wiki", skipIntervals=[day(1)])
    daemon = start_leader(tamp)
    for number, _ in enumerate(on_each_screen(browser, tamp), 2):
        browser.wait_for_text("#legend", "excluded")
        before = picture(browser)
        tamp.manage("wiki", skipIntervals=[day(number)])
        daemon.signal(signal.SIGHUP)
        wait_until(lambda: picture(browser) != before, "the strip to change", 30)


def test_an_outage_comes_before_errors_in_rows(tamp, database, browser):
    database.insert_segments(row for number in range(1, 13) for row in chunk("wiki", day(number), 1))
    database.query("UPDATE druid_segments SET payload = 'broken'")
    with Proxy(database.port) as proxy:
        tamp.configure(database={"conninfo": database.through(proxy.port).conninfo})
        start_leader(tamp)
        proxy.mode = "refuse"
        wait_until(lambda: tamp.health()["connections"]["catalog"]["state"] == "down", "the outage")
        for _ in on_each_screen(browser, tamp):
            browser.wait_for_text("#attention summary", "more")
            assert "database is out of reach" in browser.texts("#attention li")[0] and is_in_view(browser, "#attention li")
            shown = len(browser.texts("#attention li"))
            browser.click("#attention summary")
            assert len(browser.texts("#attention li")) > shown


def test_tasks_are_told_in_plain_facts(tamp, sandbox, tmp_path, browser):
    for name in ("nulls", "range-multi-value"):
        tamp.manage(name, **sandbox.load_case(name, tmp_path)["config"])
    tamp.once(status=1)
    start_leader(tamp)
    ids = {task["outcome"]: task["id"] for task in tamp.tasks()}
    for outcome, failed_phases in (("succeeded", 0), ("failed", 1)):
        for _ in on_each_screen(browser, tamp, f"#task={ids[outcome]}"):
            browser.wait_for_text("#detail", ids[outcome])
            assert browser.texts("#detail .lead") == [outcome] and {"Started because", "Took"} <= set(browser.texts("#detail dt"))
            assert len(browser.texts(".gantt .span.failed")) == failed_phases


@pytest.mark.druid37
def test_a_parallel_task_of_druid_is_drawn_phase_after_phase(tamp, datasource, tmp_path, browser):
    datasource.ingest(sample_rows(["2020-01-01"], 400), rows_per_segment=100)
    tamp.manage(datasource.name, tuningConfig={
        "partitionsSpec": {"type": "range", "partitionDimensions": ["channel"], "targetRowsPerSegment": 200},
        "maxNumConcurrentSubTasks": 2, "splitHintSpec": {"type": "maxSize", "maxNumFiles": 2}, "taskStatusCheckPeriodMs": 100})
    tamp.once()
    start_leader(tamp)
    (task,) = tamp.tasks()
    for width, _ in on_each_screen(browser, tamp, f"#task={task['id']}"):
        browser.wait_for_text("#detail", task["id"])
        browser.screenshot(tmp_path / f"{width}.png")
        assert browser.texts(".gantt > span:not(.number)") == ["queued", "determinePartitions", "buildSegments", "mergeSegments"]
        starts = browser.run("return [...document.querySelectorAll('.gantt .span')].map((bar) => bar.getBoundingClientRect().left)")
        assert len(starts) == 4 and starts[0] <= starts[1] < starts[2] < starts[3]
        assert "2/2" in browser.texts("#detail td") and browser.take_complaints() == []


def test_an_empty_cluster_and_the_links_behind_a_token_make_sense(tamp, browser):
    (tamp.folder / "token").write_text("right")
    tamp.configure(api={"tokenFile": "token"})
    start_leader(tamp)
    for _ in on_each_screen(browser, tamp):
        browser.run("sessionStorage.setItem('tamp-token', 'right')")
        browser.wait_for_text("#strips-rest", "No datasource has segments or a config yet.")
        browser.click("[data-document=metrics]")
        browser.wait_for_text("#detail pre", "\ntamp_polls_total ")
        browser.click("[data-document=status]")
        assert json.loads(browser.wait_for_text("#detail pre", '"dataSources"'))["version"] == 1


class BadGateway(FakeServer):
    """A proxy that still has the page's files, and has lost tampd."""

    def __init__(self, tamp):
        super().__init__()
        self.tamp = tamp

    def answer(self, request):
        if request.path.startswith("/v1/"):
            return Reply(502, "<html>Bad Gateway</html>")
        kinds = {"js": "text/javascript", "css": "text/css", "svg": "image/svg+xml", "/": "text/html"}
        return Reply(body=self.tamp.get(request.path), headers={"Content-Type": kinds[request.path.rpartition(".")[2]]})


def test_a_proxys_error_is_named(tamp, browser):
    start_leader(tamp)
    with BadGateway(tamp) as proxy:
        for size in SCREENS.values():
            browser.resize(*size)
            browser.open(proxy.url)
            browser.wait_for_text("#offline", "a proxy in front of it gave HTTP 502")
