"""Reads /metrics, both directly and through a real Prometheus."""
import json
import re
from urllib.parse import urlencode

from .basics import run, wait_for
from .daemon import http_get

LABEL = r'(\w+)="((?:[^"\\]|\\.)*)"'
SERIES = re.compile(rf"(?P<name>\w+)(?P<labels>\{{(?:{LABEL},?)*\}})? (?P<value>\S+)")


class Scrape:
    """One answer of /metrics that promtool accepts, and in which no series comes twice."""

    def __init__(self, daemon):
        response = daemon.get("/metrics")
        assert response.status == 200
        run("promtool", "check", "metrics", input=response.text)
        self.series = {}
        for line in response.text.removesuffix("\n").split("\n"):
            if not line.startswith("#"):
                match = SERIES.fullmatch(line)
                labels = frozenset((name, json.loads(f'"{value}"'))
                                   for name, value in re.findall(LABEL, match["labels"] or ""))
                assert (match["name"], labels) not in self.series, line
                self.series[match["name"], labels] = float(match["value"])

    def total(self, metric, **wanted):
        return sum(value for (name, labels), value in self.series.items()
                   if name == metric and labels >= wanted.items())

    def label_values(self, metric, label):
        return {dict(labels)[label] for name, labels in self.series if name == metric}


class Prometheus:
    """A server on loopback that scrapes one daemon."""

    def __init__(self, lab, daemon):
        config, log_path = lab.folder / "prometheus.yml", lab.folder / "prometheus.log"
        config.write_text(json.dumps({"scrape_configs": [{
            "job_name": "profd", "scrape_interval": "2s", "scrape_timeout": "2s",
            "static_configs": [{"targets": [daemon.ask("status")["listen"]]}],
        }]}))
        with log_path.open("w") as log:
            process = lab.start_outside("prometheus", f"--config.file={config}",
                                        f"--storage.tsdb.path={lab.folder / 'tsdb'}",
                                        "--web.listen-address=127.0.0.1:0", stderr=log)

        def find_address():
            text = log_path.read_text()
            assert process.poll() is None, text
            return "Server is ready" in text and re.search(r"address=(127.0.0.1:[1-9]\d*)", text)

        self._address = wait_for(find_address, "Prometheus to start")[1]

    def query(self, expression):
        """Returns the labels and the value of each series."""
        response = http_get(self._address, "/api/v1/query?" + urlencode({"query": expression}))
        assert response.status == 200, response.text
        return [(item["metric"], float(item["value"][1]))
                for item in json.loads(response.text)["data"]["result"]]

    def own_metrics(self):
        return http_get(self._address, "/metrics").text
