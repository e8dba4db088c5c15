"""Ruby frames, among the native ones, and the causes of Ruby's waits."""
import collections
import math
import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from harness.basics import run, wait_for
from harness.figures import MIN_SAMPLES, SIGMAS, functions, rows_by, warning
from harness.lab import FOREVER
from harness.moments import next_edge, window
from harness.runtimes import (PROGRAMS, assert_split, conda_program, hottest_line, names, under,
                              with_conda)
from harness.servers import start_puma
from harness.unwinding import assert_marked, count, readelf, settled, stacks_of
from harness.waits import from_now, main_causes, start_recording, wait_for_seconds

SPLIT, WAYS, WAITS = (PROGRAMS / f"{name}.rb" for name in ("split", "ways", "waits"))
SPIN = "Object#spin"
# Structs may change in a patch release.
VERSIONS = ["debian", *with_conda(*(f"ruby={number}" for number in (
    "3.1.0", "3.2", "3.3.3", "3.3", "3.4.1", "3.4", "4.0.2", "4.0")))]
RECENT = with_conda("ruby=3.3", "ruby=3.4", "ruby=4.0")
# Debian builds YJIT for one processor only.
WITH_YJIT = [pytest.param("debian", marks=pytest.mark.x86_64), *RECENT]
ENDS = ["debian", *with_conda("ruby=4.0")]
# Debian's would take a long time to clear its usual 256 MiB.
YJIT = "--yjit-call-threshold=1", "--yjit-exec-mem-size=16"
BUSY = {"cpu", "runqueue"}


def ruby(which):
    return Path("/usr/bin/ruby") if which == "debian" else conda_program(which, "ruby")


def start(lab, which, *arguments):
    return lab.start(ruby(which), "--disable-gems", *arguments)


def library_of(which):
    return Path(re.search(r"libruby\S* => (\S+)", run("ldd", ruby(which)).stdout)[1])


def record_until(daemon, job, *wanted, samples=MIN_SAMPLES):
    """Ends the job once each function has its samples, and returns its stacks."""
    def has_enough():
        answer = daemon.ask("stacks", "--pid", job.pid, "--children")
        return all(count(under(answer, "ruby", name)) >= samples for name in wanted)

    wait_for(has_enough, f"samples in {wanted}")
    answer = stacks_of(daemon, job)
    job.kill()
    return answer


def spinning(answer):
    stacks = [stack for stack in under(answer, "ruby", SPIN) if stack.get("cut") != "ring_full"]
    assert stacks
    return stacks


def ruby_frames(stack):
    return [frame for frame in stack["frames"] if frame["kind"] == "ruby"]


def assert_ruby_split(daemon, job):
    answer = record_until(daemon, job, SPIN, samples=3 * MIN_SAMPLES)
    assert_split(answer, "ruby", lambda name: name if "." in name else f"Object#{name}", "Shop.ten")
    return answer


def assert_nearly_all_whole(answer):
    stacks = [stack for stack in answer["stacks"] if stack.get("cut") != "ring_full"]
    others = [stack for stack in stacks
              if not stack["complete"] or "[unknown]" in functions(stack)]
    assert count(others) <= 0.01 * count(stacks), [functions(stack)[:8] for stack in others[:20]]
    assert count(stack for stack in stacks if names(stack, "ruby")) >= 0.9 * count(stacks)


def line_of(text, source=SPLIT):
    return source.read_text().splitlines().index(text) + 1


@pytest.mark.parametrize("version", VERSIONS)
def test_shares_callers_and_lines(lab, daemon, version):
    for stack in spinning(assert_ruby_split(daemon, start(lab, version, SPLIT, FOREVER))):
        frames = {frame["function"]: frame for frame in stack["frames"]}
        assert frames[SPIN]["object"] == "split.rb" and frames[SPIN]["file"] == str(SPLIT)
        assert names(stack, "ruby")[-1] == "<main>" and functions(stack)[-1] == "_start"
        if "Object#sixty" in frames:
            assert frames["Object#sixty"]["line"] == line_of("  spin(6 * UNIT)")
            assert frames["Object#main"]["line"] == line_of("    sixty")
    assert "value * 31" in hottest_line(daemon, SPIN, SPLIT)


@pytest.mark.parametrize("version", WITH_YJIT)
def test_shares_with_yjit(lab, daemon, version):
    answer = assert_ruby_split(daemon, start(lab, version, *YJIT, SPLIT, FOREVER))
    first_line = line_of("def spin(count)")
    assert count(stack for stack in spinning(answer)
                 if ruby_frames(stack)[0].get("line") == first_line) >= MIN_SAMPLES / 4, "compiled"


@pytest.mark.parametrize("version", VERSIONS)
def test_names(lab, daemon, version):
    defined = line_of("    define_method(:defined) { spin(UNIT) }", WAYS)
    wanted = {
        "Pricing#mixed_in", "Shop::Order#größe", "block (2 levels) in Shop::Order#blocks",
        "block in Shop::Order#sorts", "Shop::Order#matches", "rescue in Shop::Order#rescues",
        f"block in <class:Order> at ways.rb:{defined}", "Late#named", "anonymous",
        "Shop::Order#a_name_that_is_too_long_to_be_kept_inside_its_string_or_in_a_fingerprint"}
    answer = record_until(daemon, start(lab, version, WAYS, "names", FOREVER), *wanted, samples=5)
    assert {names(stack, "ruby")[1] for stack in spinning(answer)} == wanted
    for stack in under({"stacks": spinning(answer)}, "ruby", "Shop::Order#sorts"):
        order = functions(stack)
        assert order.index("block in Shop::Order#sorts") < order.index("qsort_r") == \
            order.index("Array#sort") - 1 == order.index("Shop::Order#sorts") - 2


@pytest.mark.extended
@pytest.mark.parametrize("version", ENDS)
def test_every_line_of_a_long_method(lab, daemon, version):
    answer = record_until(daemon, start(lab, version, WAYS, "lines", FOREVER), SPIN)
    lines = {(callee["function"], caller["line"])
             for _, callee, caller, *_ in map(ruby_frames, spinning(answer))}
    assert len(lines) >= 20 and all(name == f"Object#from_{line}" for name, line in lines)


@pytest.mark.extended
@pytest.mark.parametrize("version", VERSIONS)
def test_each_thread_has_its_own_frames(lab, daemon, version):
    answer = record_until(daemon, start(lab, version, WAYS, "threads", FOREVER), SPIN,
                          "Zlib.deflate")
    compressing = [stack for stack in answer["stacks"] if "deflate" in functions(stack)]
    assert compressing
    for stack in compressing:
        assert stack["complete"] and names(stack, "ruby")[:2] == ["Zlib.deflate", "Object#right"]
    for stack in spinning(answer):
        assert stack["complete"] and names(stack, "ruby")[1] == "Object#left"


@pytest.mark.parametrize("version", VERSIONS)
def test_only_the_collecting_thread_is_in_the_collector(lab, daemon, version):
    answer = record_until(daemon, start(lab, version, WAYS, "garbage", FOREVER), "(GC)", SPIN,
                          "Zlib.deflate", samples=MIN_SAMPLES / 2)
    forced = under(answer, "ruby", "Object#litters")
    assert count(under({"stacks": forced}, "ruby", "(GC)")) >= 0.8 * count(forced)
    for stack in under(answer, "ruby", "(GC)"):
        assert not {SPIN, "deflate"} & set(functions(stack))


@pytest.mark.extended
@pytest.mark.parametrize("version", VERSIONS)
def test_each_ractor_has_its_own_frames(lab, daemon, version):
    answer = record_until(daemon, start(lab, version, WAYS, "ractors", FOREVER), "Object#left",
                          "Object#in_ractor")
    assert {(stack["complete"], names(stack, "ruby")[1], names(stack, "ruby")[-1] == "<main>")
            for stack in spinning(answer)} == {(True, "Object#left", True),
                                               (True, "Object#in_ractor", False)}


@pytest.mark.parametrize("version", VERSIONS)
def test_each_fiber_has_its_own_frames(lab, daemon, version):
    answer = record_until(daemon, start(lab, version, WAYS, "fibers", FOREVER), "Object#in_fiber",
                          "Object#in_resumer", samples=MIN_SAMPLES / 2)
    assert {(stack["complete"], names(stack, "ruby")[1], names(stack, "ruby")[-1])
            for stack in spinning(answer)} == {(True, "Object#in_fiber", "block in Object#fibers"),
                                               (True, "Object#in_resumer", "<main>")}


@pytest.mark.extended
def test_a_forked_worker(lab, daemon):
    job = start(lab, "debian", WAYS, "forked", FOREVER)
    stacks = spinning(record_until(daemon, job, "Object#in_child"))
    assert all(stack["pid"] != job.pid and stack["complete"] for stack in stacks)


@pytest.mark.extended
def test_a_container_that_was_already_running(lab):
    script = f"mount -t tmpfs none /mnt && cp {library_of('debian')} /mnt && " \
             "LD_LIBRARY_PATH=/mnt exec ruby --disable-gems \"$@\""
    job = lab.start("unshare", "--mount", "--pid", "--fork", "--mount-proc", "sh", "-c", script,
                    "sh", SPLIT, FOREVER)
    assert_ruby_split(lab.start_daemon(), job)


@pytest.mark.parametrize("version", RECENT)
def test_a_stripped_build(lab, daemon, version):
    library = library_of(version)
    run("strip", library, "-o", lab.folder / library.name)
    assert "ruby_current_ec" not in readelf(lab.folder / library.name, "--syms")
    job = lab.start("env", f"LD_PRELOAD={lab.folder / library.name}", ruby(version),
                    "--disable-gems", WAYS, "names", FOREVER)
    assert_nearly_all_whole(record_until(daemon, job, "Array#sort", "Late#named"))


@pytest.mark.extended
def test_deep_recursion(lab, daemon):
    for stack in spinning(record_until(daemon, start(lab, "debian", WAYS, "deep", FOREVER), SPIN)):
        assert stack["complete"] and names(stack, "ruby").count("Object#descend") == 601


@pytest.mark.extended
def test_recursion_past_the_limit_is_marked(lab, daemon):
    job = start(lab, "debian", WAYS, "bottomless", FOREVER)
    for stack in spinning(record_until(daemon, job, SPIN, samples=20)):
        assert_marked(stack, "too_deep")


def assert_short_calls(lab, daemon, version, *options):
    ways = {"Block", "Sort", "Throw", "Send"}
    job = start(lab, version, *options, WAYS, "calls", FOREVER)
    answer = record_until(daemon, job, *(f"Object#via{way}" for way in ways),
                          samples=MIN_SAMPLES / 2)
    stacks = under(answer, "ruby", "Object#calls")
    assert_nearly_all_whole({"stacks": stacks})
    for stack in stacks:
        seen = re.findall(r"#(leaf|via)(\w+)", " ".join(names(stack, "ruby")))
        assert len({way for _, way in seen}) <= 1, names(stack, "ruby")
        assert not seen or seen[-1][0] == "via", names(stack, "ruby")


@pytest.mark.extended
@pytest.mark.parametrize("version", ["debian", *RECENT])
def test_short_calls_have_their_true_callers(lab, daemon, version):
    assert_short_calls(lab, daemon, version)


@pytest.mark.parametrize("version", WITH_YJIT)
def test_short_calls_have_their_true_callers_with_yjit(lab, daemon, version):
    assert_short_calls(lab, daemon, version, *YJIT)


@pytest.mark.parametrize("version", VERSIONS)
def test_freed_or_moved_code_gets_its_true_name_or_none(lab, daemon, version):
    job = start(lab, version, WAYS, "churn", FOREVER)

    def made(answer):
        return [ruby_frames(stack)[1:3] for stack in under(answer, "ruby", SPIN)]

    wait_for(lambda: len({frame["function"] for frame, _ in made(
        daemon.ask("stacks", "--pid", job.pid))}) > 10, "names")
    for frame, caller in made(stacks_of(daemon, job.kill())):
        if "[unknown]" not in (frame["function"], caller["function"]):
            number = int(re.fullmatch(r"(?:Made#)?made_(\d+)", frame["function"])[1])
            assert frame["file"] == f"made_{number:06}.rb"
            assert caller["function"] == f"Object#{'odd' if number % 2 else 'even'}_caller"


def test_a_version_that_is_not_known_keeps_its_native_frames(lab, daemon):
    library = Path(shutil.copy(library_of("debian"), lab.folder))
    # Under the same build id it would share what is known of the real one.
    build_id = bytes.fromhex(re.search(r"Build ID: (\w+)", readelf(library, "--notes"))[1])
    library.write_bytes(re.sub(rb"(ruby \d\.\d\.\d)...", rb"\1dev",
                               library.read_bytes().replace(build_id, build_id[::-1])))

    answer = stacks_of(daemon, lab.run("env", f"LD_LIBRARY_PATH={lab.folder}", "ruby",
                                       "--disable-gems", SPLIT, 0.2))
    assert not any(names(stack, "ruby") for stack in answer["stacks"])
    assert under(answer, "user", "rb_vm_exec")
    assert re.match(r"the Ruby frames of pid \d+ \(ruby\) .* CRuby 3.1 to 4.0",
                    warning(answer, "missing_frames"))
    row = rows_by(settled(daemon, "symbols"), "path")[str(library)]
    assert any("before its release" in remedy for remedy in row["remedies"]), row["remedies"]


@pytest.mark.parametrize("version", VERSIONS)
def test_causes_of_waits(lab, version):
    daemon = start_recording(lab, "bpf", "--wait-frequency", 20)
    job = start(lab, version, WAITS, "causes")

    def at_rest():
        chosen = "--pid", job.pid, *from_now()
        wait_for_seconds(daemon, 0.3, *chosen)
        own = {name: cause for name, cause in main_causes(daemon, *chosen).items() if "-" in name}
        return len(own) == 13 and not BUSY & set(own.values()) and (chosen, own)

    chosen, causes = wait_for(at_rest, "the threads to come to rest")
    assert causes == {name: name.partition("-")[0] for name in causes}
    assert {row["by"]["function"] for row in settled(daemon, "blame", *chosen)["rows"]
            if row["evidence"] == "owner" and row["target"].startswith("Mutex")} == {
        "block (2 levels) in Object#hold", "Object#causes"}


@pytest.mark.parametrize("version", VERSIONS)
def test_the_only_thread_waits_for_the_network(lab, version):
    """Up to 3.2, it polls for signals too."""
    daemon = start_recording(lab, "bpf", "--wait-frequency", 20)
    job = start(lab, version, WAITS, "socket")
    wait_for(lambda: any(row["cause"] == "network" and "127.0.0.1" in row["target"]
                         for row in daemon.ask("waits", "--pid", job.pid)["rows"]), "the wait")


@pytest.mark.extended
@pytest.mark.parametrize("version", VERSIONS)
def test_a_deadlock(lab, version):
    daemon = start_recording(lab, "bpf", "--wait-frequency", 20)
    start(lab, version, WAITS, "deadlock")
    row, = wait_for(lambda: [row for row in daemon.ask("blame")["rows"] if row["deadlock"]], "it")
    assert row["waiter"]["function"] == row["by"]["function"] == "Object#take_both"


@pytest.mark.parametrize("version", VERSIONS)
def test_a_fight_for_the_gvl(lab, version):
    daemon = start_recording(lab, "bpf", "--wait-frequency", 20)
    job = start(lab, version, WAITS, "gvl")
    daemon.wait_for_samples(1, "--pid", job.pid, "--through", SPIN)
    chosen = "--pid", job.pid, "--thread", "worker", *from_now()
    wait_for_seconds(daemon, 1, *chosen)

    answer = settled(daemon, "waits", *chosen, "--idle", "--by", "cause,target")
    rows = [row for row in answer["rows"] if row["cause"] not in BUSY]
    assert (rows[0]["cause"], rows[0]["target"]) == ("lock", "GVL"), rows
    rows = [row for row in settled(daemon, "blame", *chosen)["rows"] if row["cause"] == "lock"]
    assert sum(row["seconds"] for row in rows if row["evidence"] == "owner"
               and row["by"]["function"] == SPIN) > 0.5 * sum(row["seconds"] for row in rows), rows


@pytest.mark.extended
@pytest.mark.parametrize("trouble, workers, verdict", [
    ("encode", 1, "cpu"), ("encode", 4, "lock"), ("reserve", 4, "lock"), ("litter", 1, "gc")])
def test_why_names_the_programs_own_method(lab, trouble, workers, verdict):
    daemon = lab.start_daemon("--wait-frequency", 10, "--frequency", 99)
    job = start(lab, "debian", PROGRAMS / "troubled.rb", trouble, workers)
    daemon.wait_for_samples(1, "--pid", job.pid, "--through", "Kernel#loop")
    since = [next_edge() for _ in range(6)][0]
    os.kill(job.pid, signal.SIGUSR1)

    def incidents():
        answer = daemon.ask("why", *window(since, next_edge()), "--pid", job.pid)
        return [found for found in answer["incidents"] if found["verdict"] == verdict]

    assert wait_for(incidents, "the incident")[0]["function"].endswith(f"Store.{trouble}")


def assert_rdoc_is_whole(lab, daemon, version, option):
    sources = run(ruby(version), "-e", "print RbConfig::CONFIG['rubylibdir']").stdout
    done = lab.folder / "done"
    # It stays, because a process that ends loses the names of its last moment.
    script = f"at_exit {{ File.write('{done}', ''); sleep }}; load ARGV.shift"
    job = lab.start(ruby(version), option, "-e", script, ruby(version).with_name("rdoc"), "--quiet",
                    "--output", lab.folder / "manual", f"{sources}/net", f"{sources}/rubygems")
    wait_for(done.exists, "RDoc to finish")
    stacks = [stack for stack in stacks_of(daemon, job)["stacks"]
              if "ruby_options" not in functions(stack)]
    assert_nearly_all_whole({"stacks": stacks})
    return stacks


@pytest.mark.extended
@pytest.mark.parametrize("option", ["-W0", "--yjit"])
@pytest.mark.parametrize("version", ENDS)
def test_rdoc(lab, daemon, version, option):
    assert_rdoc_is_whole(lab, daemon, version, option)


@pytest.mark.parametrize("version", with_conda("ruby=4.0"))
def test_rdoc_with_zjit(lab, daemon, version):
    """Each of its thousands of templates is new code, which the next collection frees."""
    templates = [stack for stack in assert_rdoc_is_whole(lab, daemon, version, "--zjit")
                 if "ERB#result" in functions(stack)]
    unnamed = [stack for stack in templates if "[unknown]" in functions(stack)]
    assert count(unnamed) < 0.005 * count(templates)


@pytest.mark.extended
def test_puma(lab, daemon):
    """Debian's interpreter is stripped, so its time has to count for the methods."""
    job, _ = start_puma(lab)
    answer = record_until(daemon, job, "Shop#render", samples=5 * MIN_SAMPLES)
    assert_nearly_all_whole(answer)
    for stack in under(answer, "ruby", "Shop#call"):
        inner = functions(stack)[:functions(stack).index("Shop#call")]
        assert not any(name.startswith("libruby") for name in inner), inner


@pytest.mark.parametrize("version", with_conda("ruby=3.3"))
def test_shares_agree_with_rbspy(lab, daemon, version):
    spy, raw = conda_program("rbspy", "rbspy"), lab.folder / "raw"
    job = start(lab, version, SPLIT, FOREVER)
    wait_for(lambda: under(daemon.ask("stacks"), "ruby", SPIN), "the script to start")
    run(spy, "record", "--pid", job.pid, "--rate", 250, "--duration", 2, "--silent", "--format",
        "collapsed", "--file", raw, "--raw-file", lab.folder / "raw.gz")
    ours, theirs = collections.Counter(), collections.Counter()
    for caller, samples in re.findall(r"(\w+) - [^;]*;[\w#]*spin - [^;]* (\d+)$", raw.read_text(),
                                      re.M):
        theirs[caller] += int(samples)
    for stack in spinning(stacks_of(daemon, job.kill())):
        ours[re.split("[#.]", names(stack, "ruby")[1])[1]] += stack["samples"]

    sizes = [sum(counter.values()) for counter in (ours, theirs)]
    assert min(sizes) >= MIN_SAMPLES / 2 and len(ours) == 3 and set(ours) == set(theirs)
    for caller in ours:
        share = ours[caller] / sizes[0]
        spread = math.sqrt(share * (1 - share) * sum(1 / size for size in sizes))
        assert abs(theirs[caller] / sizes[1] - share) <= SIGMAS * spread
