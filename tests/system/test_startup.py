"""A daemon takes only the places that are free, and leaves others' alone."""
import os
import socket

from harness.basics import run


def test_a_second_daemon_on_the_socket_is_refused(lab, daemon):
    message = run(*lab.profd_command("--state-dir", lab.folder / "second"), status=1).stderr
    assert f"already running on {lab.socket}" in message
    assert daemon.ask("status")["pid"] == daemon.process.pid


def test_a_second_daemon_in_the_state_folder_is_refused(lab, daemon):
    other = lab.folder / "second.sock"
    message = run(*lab.profd_command("--socket", other), status=1).stderr
    assert f"already running in {lab.state_dir}" in message
    assert not other.exists()
    assert daemon.ask("status")["pid"] == daemon.process.pid


def test_a_stale_socket_is_replaced(lab, daemon):
    daemon.kill()
    assert lab.socket.is_socket()
    assert "no daemon" in daemon.profctl("status", status=3).stderr

    successor = lab.start_daemon()
    assert successor.ask("status")["pid"] == successor.process.pid


def test_a_file_in_the_place_of_the_socket_is_left_alone(lab):
    lab.socket.write_text("precious")
    assert f"{lab.socket} exists, and is not a socket" in run(*lab.profd_command(), status=1).stderr
    assert lab.socket.read_text() == "precious"


def test_a_port_in_use_is_named_with_a_remedy(lab):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
        message = run(*lab.profd_command("--listen", f"127.0.0.1:{port}"), status=1).stderr
    assert f"port {port}" in message and "set listen" in message
    assert not lab.socket.exists()


def test_missing_folders_are_made(lab):
    lab.socket, lab.state_dir = lab.folder / "run/profd/sock", lab.folder / "var/lib/profd"
    lab.start_daemon()
    assert lab.socket.is_socket() and (lab.state_dir / "profd.db").is_file()


def test_without_the_right_to_sample_it_says_what_is_needed(lab):
    powerless = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    message = run(*powerless, *lab.profd_command("--capture", "bpf"), status=1).stderr
    assert "run profd as root" in message
    assert not lab.socket.exists()


def test_flags_win_over_the_file_in_a_running_daemon(lab):
    config = lab.folder / "profd.conf"
    config.write_text("frequency = 7\nhost-name = from-file\n")
    status = lab.start_daemon("--config", config, "--frequency", 49).ask("status")
    assert (status["frequency"], status["host"]) == (49, "from-file")
