"""A selector that matches nothing says what is near, of what its caller may see."""
from types import SimpleNamespace

import pytest

from harness.basics import as_user, parse_json, run, wait_for, PROFCTL
from harness.figures import warning
from harness.lab import FOREVER


@pytest.fixture(scope="module")
def scene(shared_lab):
    lab = shared_lab
    daemon = lab.start_daemon()
    top = lab.make_cgroup()
    jobs = {comm: lab.run(*top.child(unit).enter(), lab.build("spin", name=comm), 0.1)
            for unit, comm in [("postgresql@15-main.service", "postgres"),
                               ("php8.2-fpm.service", "php-fpm8.2"),
                               ("shop.service", "node-MainThread")]}
    sleeper = lab.start("sleep", FOREVER)
    wait_for(lambda: daemon.samples("--kind", "wall", "--pid", sleeper.pid, "--through",
                                    "clock_nanosleep"), "the sleeper to be seen")
    return SimpleNamespace(daemon=daemon, jobs=jobs)


def test_a_unit_matches_its_instances(scene):
    assert scene.daemon.pids("--unit", "postgresql") == {scene.jobs["postgres"].pid}


@pytest.mark.parametrize("selectors, advice", [
    (["--comm", "php-fpm"], "Did you mean --comm php-fpm8.2?"),
    (["--comm", "node"], "Did you mean --comm node-MainThread?"),
    (["--comm", "postgresql"], "Did you mean --comm postgres?"),
    (["--unit", "php-fpm"], "Did you mean --unit php8.2-fpm?"),
    (["--unit", "sohp"], "Did you mean --unit shop?"),
    (["--unit", "node"], "Did you mean --comm node-MainThread?"),
    (["--comm", "postgres", "--unit", "postgres"], "Did you mean --unit postgresql@15-main?"),
    (["--comm", "postgres", "--through", "mian"], "did you mean main"),
    (["--comm", "postgres", "--unit", "shop"], "shows the scope"),
    (["--comm", "unheard-of"], "shows the scope"),
])
def test_near_names(scene, selectors, advice):
    assert warning(scene.daemon.ask("top", *selectors), "no_samples").endswith(advice)


def test_what_only_waits_needs_wall_time(scene):
    since = f"--since=@{scene.daemon.ask('status')['now'] + 1:.3f}"
    wait_for(lambda: scene.daemon.ask("status")["now"] > float(since[9:]) + 1, "quiet buckets")
    for question in ["top", "--through", "clock_nanosleep"], ["callers", "clock_nanosleep"]:
        answer = scene.daemon.ask(*question, since, "--comm", "sleep")
        assert warning(answer, "no_samples").endswith("add --kind wall")


def test_no_other_users_names_are_suggested(scene):
    done = run(*as_user(61001), PROFCTL, "top", "--json", "--socket", scene.daemon.socket,
               "--comm", "php-fpm")
    assert "php" not in warning(parse_json(done.stdout), "no_samples")
