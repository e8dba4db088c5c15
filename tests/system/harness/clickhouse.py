"""ClickHouse on loopback, alone or as shards, and a proxy that misbehaves.

It is Debian's server, or else the current release inside chDB, if $PROFD_CHDB_PYTHON has that."""
import contextlib
import http.client
import http.server
import os
import shutil
import socket
import ssl
import subprocess
import threading
import urllib.parse

from .basics import PATIENCE_SECONDS, SOURCE_DIR, require, wait_for

TABLES = SOURCE_DIR / "schema/clickhouse.sql"

USER, PASSWORD = "shipper", "s3cret:with'quotes"

CONFIG = """<yandex>
  <logger><level>warning</level><log>{folder}/log</log></logger>
  <listen_host>127.0.0.1</listen_host>
  <http_port>{http}</http_port><tcp_port>{tcp}</tcp_port>
  <path>{folder}/data/</path><tmp_path>{folder}/tmp/</tmp_path>
  <users_config>{folder}/users.xml</users_config>
  <mark_cache_size>5368709120</mark_cache_size><timezone>UTC</timezone>
  <remote_servers><profd>{shards}</profd></remote_servers>
</yandex>"""
SHARD = "<shard><replica><host>127.0.0.1</host><port>{}</port></replica></shard>"
ACCOUNT = "<{0}><password>{1}</password><networks><ip>127.0.0.1</ip></networks>" \
    "<profile>default</profile><quota>default</quota></{0}>"
USERS = "<yandex><profiles><default><connect_timeout_with_failover_ms>2000" \
    "</connect_timeout_with_failover_ms></default></profiles><quotas><default/></quotas><users>" \
    + ACCOUNT.format("default", "") + ACCOUNT.format(USER, PASSWORD) + "</users></yandex>"

# It reads config.xml from its working folder, and listens for as long as the query runs.
CHDB_SERVER = """from chdb import _chdb
_chdb.query("SYSTEM START LISTEN TCP; SYSTEM START LISTEN HTTP; SELECT count() FROM system.numbers"
            " WHERE sleep(1) SETTINGS max_block_size = 1", path="data")"""


def server_command(folder):
    if python := os.environ.get("PROFD_CHDB_PYTHON"):
        return [python, "-c", CHDB_SERVER]
    program = shutil.which("clickhouse-server") or "/usr/sbin/clickhouse-server"
    require(shutil.which(program), "clickhouse-server is not installed")
    return [program, f"--config-file={folder}/config.xml"]


def hold_port(stack):
    """Bound and not listening: nobody else is given it, and yet a server may take it."""
    holder = stack.enter_context(socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder.getsockname()[1]


def post(port, path, body, headers=None):
    link = http.client.HTTPConnection("127.0.0.1", port, timeout=10 * PATIENCE_SECONDS)
    with contextlib.closing(link):
        link.request("POST", path, body, headers or {})
        response = link.getresponse()
        return response.status, response.read()


class Server:
    def __init__(self, folder, stack):
        self.folder = folder
        self.http, self.tcp = hold_port(stack), hold_port(stack)
        self.url = f"http://127.0.0.1:{self.http}"
        self.process = None
        stack.callback(self.kill)

    def launch(self, cluster):
        self.folder.mkdir(exist_ok=True)
        (self.folder / "users.xml").write_text(USERS)
        (self.folder / "config.xml").write_text(CONFIG.format(
            folder=self.folder, http=self.http, tcp=self.tcp,
            shards="".join(SHARD.format(server.tcp) for server in cluster)))
        self.process = subprocess.Popen(server_command(self.folder), cwd=self.folder,
                                        stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                                        stderr=subprocess.DEVNULL)

    def wait_until_ready(self):
        def answers():
            assert self.process.poll() is None, (self.folder / "log").read_text()
            with contextlib.suppress(ConnectionError):
                return self.sql("SELECT 1")

        wait_for(answers, "ClickHouse")

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def sql(self, statement, database="default"):
        settings = f"database={database}&insert_distributed_sync=1&default_format=TabSeparated"
        status, text = post(self.http, f"/?{settings}", statement.encode())
        assert status == 200, text
        return text.decode().strip()

    def run_script(self, path, database):
        self.sql(f"CREATE DATABASE IF NOT EXISTS {database}")
        for statement in path.read_text().split(";")[:-1]:
            self.sql(statement, database)


@contextlib.contextmanager
def two_shards(folder, tables=TABLES):
    """The database `profd` is the cluster's. In any other, each is a server by itself."""
    with contextlib.ExitStack() as stack:
        shards = [Server(folder / name, stack) for name in ("shard-1", "shard-2")]
        for server in shards:
            server.launch(shards)
        for server in shards:
            server.wait_until_ready()
            server.run_script(tables, "profd_shard")
            server.run_script(SOURCE_DIR / "schema/clickhouse-cluster.sql", "profd")
        yield shards


class Request:
    def __init__(self, handler, server):
        self.body = handler.rfile.read(int(handler.headers.get("Content-Length", 0)))
        self.headers = dict(handler.headers)
        self.path, self._server = handler.path, server
        query = urllib.parse.parse_qs(urllib.parse.urlsplit(handler.path).query)
        self.statement = query.get("query", [""])[0]
        self.is_samples = self.statement.startswith("INSERT INTO samples")

    def forward(self, body=None):
        """Returns the status and the body of the answer."""
        body = self.body if body is None else body
        return post(self._server.http, self.path, body,
                    {**self.headers, "Content-Length": len(body)})


@contextlib.contextmanager
def proxy(server, handle=Request.forward, certificate=None):
    """Gives its URL. `handle` returns a request's answer, or None to hang up."""
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            if answer := handle(Request(self, server)):
                self.send_response(answer[0])
                self.send_header("Content-Length", len(answer[1]))
                self.end_headers()
                self.wfile.write(answer[1])

        def log_message(self, *arguments):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            listener.socket = context.wrap_socket(listener.socket, server_side=True)
        threading.Thread(target=listener.serve_forever, args=[0.05]).start()
        try:
            yield f"{'https' if certificate else 'http'}://127.0.0.1:{listener.server_port}"
        finally:
            listener.shutdown()
