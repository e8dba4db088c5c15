"""What a release stored, and the answers that it gave. Each format has a folder of such files."""
import contextlib
import functools
import json
import lzma
import sqlite3

from .basics import SOURCE_DIR
from .clickhouse import post

FLEET_TABLES = ("samples", "labels", "stacks", "frames")


def ask_all(daemon, questions):
    return [(question, daemon.ask(*question)) for question in questions]


class Released:
    def __init__(self, version):
        self.folder = SOURCE_DIR / f"tests/system/format{version}"
        self.tables = self.folder / "clickhouse.sql"

    def load(self, name):
        return lzma.decompress((self.folder / f"{name}.xz").read_bytes())

    @functools.cached_property
    def answers(self):
        """Pairs of a question and its answer, for the `history`, the `export` and the `fleet`."""
        return json.loads(self.load("answers.json"))

    def install(self, lab, name="history.db"):
        lab.state_dir.mkdir(exist_ok=True)
        for path in lab.state_dir.iterdir():
            path.unlink()
        lab.database.write_bytes(self.load(name))

    def save(self, lab, server, window, questions, fleet_questions):
        """Saves the lab's history, an export of the window, and the server's database `old`."""
        export = lab.folder / "export.db"
        daemon = lab.start_daemon("--serve-only", "--fleet-url", server.url,
                                  "--fleet-database", "old")
        answers = {"history": ask_all(daemon, [*questions, ["pin"]]),
                   "fleet": ask_all(daemon, fleet_questions)}
        daemon.profctl("export", "-o", export, *window)
        daemon.stop()
        daemon = lab.start_daemon("--serve-only", "--database", export)
        answers["export"] = ask_all(daemon, questions)
        daemon.stop()

        self._save_database("history.db", lab.database)
        self._save_database("export.db", export)
        self._save("answers.json", json.dumps(answers).encode())
        for table in FLEET_TABLES:
            self._save(f"{table}.native",
                       post(server.http, "/", f"SELECT * FROM old.{table} FORMAT Native")[1])

    def _save(self, name, contents):
        (self.folder / f"{name}.xz").write_bytes(lzma.compress(contents, preset=9))

    def _save_database(self, name, path):
        """The system's own machine code is not ours to pass on."""
        with contextlib.closing(sqlite3.connect(path)) as link:
            link.executescript(
                "DELETE FROM code WHERE identity IN"
                " (SELECT identity FROM objects WHERE path NOT LIKE '/tmp/%'); VACUUM")
        self._save(name, path.read_bytes())


FORMAT_1, FORMAT_2 = Released(1), Released(2)
