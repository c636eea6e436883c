"""Measure how many new pictures a second the playground draws on each preset."""

import tempfile
from pathlib import Path

import harness

SECONDS = 5
COUNT = """async seconds => {
    const epoch = document.getElementById("pg-epoch"), seen = new Set();
    const end = performance.now() + 1000 * seconds;
    while (await new Promise(requestAnimationFrame) < end) seen.add(epoch.textContent);
    return seen.size - 1;
}"""


def processor_seconds(tools):
    return sum(one["cpuTime"] for one in tools.send("SystemInfo.getProcessInfo")["processInfo"])


def measure(browser, address):
    reader, tools = harness.Reader(browser, address).open(), browser.new_browser_cdp_session()
    print(f"{'Preset':20} {'frames a second':>16} {'CPU ms a frame':>16}")
    for preset in reader["presets"].locator("button").all_text_contents():
        reader.press(preset)
        reader.step(5)
        reader["run"].click()
        before = processor_seconds(tools)
        frames = reader.page.evaluate(COUNT, SECONDS)
        spent = processor_seconds(tools) - before
        reader.press("Pause")
        print(f"{preset:20} {frames / SECONDS:16.0f} {1000 * spent / frames:16.0f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        result = harness.build(Path(folder), PLAYGROUND_REQUIRED="1")
        if result.returncode:
            raise SystemExit(result.stderr)
        with harness.serve(Path(folder, "site")) as (address, _), harness.launch() as browser:
            measure(browser, address)
