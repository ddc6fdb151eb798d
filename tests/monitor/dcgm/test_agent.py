"""A real agent, started by the bundle's script, against a stand-in EC2 and workspace."""

import re
import socket
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import yaml

from tests.support.bundles import ODD, written
from tests.support.prometheus import api, eventually
from tests.support.tools import tool

TYPES = {"i-p5": "p5.48xlarge", "i-gr6": "gr6.4xlarge", "i-amd": "g4ad.xlarge", "i-c7": "c7g.large"}
INSTANCES = "".join(
    f"<item><instanceId>{name}</instanceId><instanceType>{kind}</instanceType>"
    "<imageId>ami-1</imageId><privateIpAddress>127.0.0.1</privateIpAddress>"
    "<instanceState><name>running</name></instanceState>"
    "<placement><availabilityZone>eu-west-1a</availabilityZone></placement></item>"
    for name, kind in TYPES.items()
)
REPLY = (
    f"<Reply><reservationSet><item><instancesSet>{INSTANCES}</instancesSet></item>"
    "</reservationSet></Reply>"
)


class Aws(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply(200, "")

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/write":
            self.server.signatures.append(self.headers["Authorization"])
            return self.reply(200, "")
        call = dict(parse_qsl(body.decode()))
        if call["Action"] != "DescribeInstances":  # The bundle's policy allows nothing else.
            return self.reply(403, "")
        self.server.filters.add((call["Filter.1.Name"], call["Filter.1.Value.1"]))
        return self.reply(200, REPLY)

    def reply(self, status, text):
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_arguments):
        pass


@contextmanager
def aws():
    with ThreadingHTTPServer(("127.0.0.1", 0), Aws) as server:
        server.signatures, server.filters = [], set()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def agent(bundle, port):
    """With every address in its configuration moved to the stand-in's port."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
    path = bundle / "prometheus-agent.yml"
    config = yaml.safe_load(path.read_text())
    config["remote_write"][0]["url"] = f"http://127.0.0.1:{port}/write"
    for job in config["scrape_configs"]:
        for discovery in job.get("ec2_sd_configs", ()):
            discovery.update(endpoint=f"http://127.0.0.1:{port}", port=port)
        for static in job.get("static_configs", ()):
            static["targets"] = [f"127.0.0.1:{port}"]
    path.write_text(yaml.safe_dump(config))
    flags = [f"--config.file={path}", f"--web.listen-address={address}"]
    process = subprocess.Popen([bundle / "run-agent.sh", tool("prometheus"), *flags], cwd=bundle)
    try:
        yield f"http://{address}"
    finally:
        process.kill()
        process.wait()


def test_it_finds_gpu_nodes_by_tag_keeps_the_name_and_signs(tmp_path):
    bundle = written(tmp_path, "slurm", region="eu-west-1", scrape_seconds=1)
    gpu_nodes = ["i-p5", "i-gr6"]
    hosts = {"dcgm": gpu_nodes, "efa": gpu_nodes, "node": TYPES}
    hosts |= {"slurm": ["agent"], "agent": ["agent"]}
    with aws() as server, agent(bundle, server.server_port) as url:

        def all_are_found_and_written():
            labels = [each["labels"] for each in api(url, "targets")["activeTargets"]]
            assert {(each["cluster"], each["job"], each["instance"]) for each in labels} == {
                (ODD, job, host) for job in hosts for host in hosts[job]
            }
            assert server.signatures

        eventually(all_are_found_and_written)

    assert re.match(r"AWS4-HMAC-SHA256 Credential=\w+/\d+/eu-west-1/aps/", server.signatures[0])
    ((name, value),) = server.filters
    assert name == "tag:parallelcluster:cluster-name"
    assert not {"*", "?"} & set(re.sub(r"\\.", "", value))
    assert re.sub(r"\\(.)", r"\1", value) == ODD
