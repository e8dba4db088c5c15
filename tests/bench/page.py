"""Times the web page in headless Chromium, on a window with 100,000 distinct stacks."""
import statistics

from harness.basics import SOURCE_DIR, run
from harness.browser import ROW_PIXELS, Browser
from harness.workloads import FLAGS

STACKS = 100_000
FREQUENCY_HZ = 4999
ROUNDS = 5

# The page draws in the next animation frame, and a timer set there runs once that is painted.
PAINTED = "const painted = (then) => requestAnimationFrame(() => setTimeout(then));"
FIRST_DRAW = PAINTED + """
    const look = () => document.querySelector('.headline')
        ? painted(() => arguments[0](performance.now())) : setTimeout(look, 20);
    look();"""
TIMED = PAINTED + """
    const canvas = document.querySelector('#flame canvas'), box = canvas.getBoundingClientRect();
    const point = (type, y) => canvas.dispatchEvent(
        new PointerEvent(type, {clientX: box.x + 0.4 * box.width, clientY: box.y + y}));
    const search = document.querySelector('[type=search]'), start = performance.now();
    %s;
    painted(() => arguments[0](performance.now() - start));"""
ACTIONS = {
    "hover": f"point('pointermove', {8.5 * ROW_PIXELS})",
    "search": "search.value = 'step_15'; search.dispatchEvent(new Event('input'))",
    "zoom": f"point('click', {8.5 * ROW_PIXELS})",
    "invert": "document.querySelector('[data-key=Invert]').click()",
}


def record_many_stacks(lab):
    """Returns the daemon, and the number of distinct stacks that it has."""
    program = lab.folder / "many_stacks"
    run("gcc", *FLAGS, "-I", SOURCE_DIR / "tests/workloads",
        SOURCE_DIR / "tests/bench/many_stacks.c", "-o", program)
    daemon = lab.start_daemon("--listen", "127.0.0.1:0", "--frequency", FREQUENCY_HZ,
                              "--bucket", "5s")
    stacks = 0
    while stacks < STACKS:
        lab.run(program, min(5, 0.2 + (STACKS - stacks) / FREQUENCY_HZ))
        stacks = daemon.profctl("export", "--since", "30m").stdout.count("\n")
    return daemon, stacks


def time_page(lab, daemon):
    """For each action, its milliseconds in each round: by the clock, and of the page's thread."""
    times = {name: [] for name in ("first draw", *ACTIONS)}
    with Browser(lab.folder) as page:
        def cpu_milliseconds():
            metrics = page.driver.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
            return 1000 * next(one["value"] for one in metrics if one["name"] == "ThreadTime")

        for _ in range(ROUNDS):
            page.driver.switch_to.new_window("tab")
            page.driver.execute_cdp_cmd("Performance.enable", {"timeDomain": "threadTicks"})
            page.driver.get(daemon.ask("ui")["url"])
            times["first draw"].append((page.driver.execute_async_script(FIRST_DRAW),
                                        cpu_milliseconds()))
            for name, action in ACTIONS.items():
                page.settle()
                before = cpu_milliseconds()
                times[name].append((page.driver.execute_async_script(TIMED % action),
                                    cpu_milliseconds() - before))
            page.driver.get("about:blank")
    return times


def show_page(lab):
    daemon, stacks = record_many_stacks(lab)
    nodes = daemon.ask("tree", "--since", "30m", "--limit", 1)["total_rows"]
    print(f"  {stacks:,} stacks, {nodes:,} nodes; median of {ROUNDS} rounds")
    for name, times in time_page(lab, daemon).items():
        clock, cpu = map(statistics.median, zip(*times))
        print(f"  {name:<12} {clock:6.0f} ms {cpu:6.0f} ms of the page's CPU")
