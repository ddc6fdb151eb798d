"""URLs, credentials, redirects and limits, against servers on loopback."""

import base64
import gzip
import itertools
import json
import socket
import threading

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from smmigrate.monitor.check import fetch
from smmigrate.monitor.check.address import parse_address
from tests.support.gpu_exporter import Exporter, gpu, serving

SECRET = "s3cr3t-Zq"
HEALTHY = Exporter([gpu()])
WORKSPACE = "aps-workspaces.eu-west-1.amazonaws.com/workspaces/ws-1"
NO_SERIES = json.dumps({"status": "success", "data": {"resultType": "vector", "result": []}})


def guarded(header):
    def answer(request):
        sent = request.headers["Authorization"]
        return HEALTHY(request) if sent == header else (401, f"no entry for {sent}")

    return answer


@pytest.mark.parametrize(
    ("text", "url", "region"),
    [
        (" Node-1:9400\n", "http://node-1:9400", None),
        ("[::1]:9400/metrics/", "http://[::1]:9400/metrics", None),
        ("HTTPS://u:p@prom/prefix/graph?g0.expr=up#x", "https://prom/prefix", None),
        (f"https://{WORKSPACE}/api/v1/remote_write", f"https://{WORKSPACE}", "eu-west-1"),
        (f"{WORKSPACE}/", f"https://{WORKSPACE}", "eu-west-1"),
        (f"http://{WORKSPACE}/api/v1/query", f"https://{WORKSPACE}", "eu-west-1"),
        ("https://vpce-1.aps-workspaces.us-east-2.vpce.amazonaws.com", None, "us-east-2"),
        ("https://aps-workspaces.us-east-2.api.aws", None, "us-east-2"),
        ("https://aps-workspaces.us-east-2.amazonaws.com.example.org", None, None),
    ],
)
def test_a_url_is_read_as_people_paste_it(text, url, region):
    address = parse_address(text)
    assert (address.url, address.workspace_region) == (url or text, region)


@pytest.mark.parametrize(
    "url",
    [
        "",
        "file:///metrics.txt",
        "http://[::1",
        "http://localhost:99999",
        f"http://me:{SECRET}/x@localhost",
        f"http://localhost:1#{SECRET}@localhost",
        "local host",
    ],
)
def test_a_bad_url_is_refused_without_being_repeated(run, url):
    result = run(url)
    assert result.exit_code == 2
    assert "the URL cannot be read" in result.stderr
    assert SECRET not in result.output


@pytest.mark.parametrize("path", ["/gpu/metrics", "/gpu", "/custom"])
def test_an_exporter_is_found_behind_a_prefix(run, path):
    def answer(request):
        return (200, HEALTHY.page()) if request.path in ("/gpu/metrics", "/custom") else (404, "")

    with serving(answer) as url:
        assert run(url + path).exit_code == 0


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_token_is_read_however_it_was_saved(run, tmp_path, encoding):
    (tmp_path / "token").write_bytes(f"{SECRET}\r\n".encode(encoding))
    with serving(guarded(f"Bearer {SECRET}")) as url:
        assert run(url, "--token-file", tmp_path / "token").exit_code == 0


@pytest.mark.parametrize("content", [b"", b"s3cr3t\nmore", b"\xffs3cr3t", b"s3cr3t" * 20_000, "€"])
def test_a_file_that_is_no_token_is_refused_unsent(run, content):
    with serving(lambda _request: pytest.fail("it was sent")) as url:
        result = run(url, "--token-file", "-", input=content)
    assert result.exit_code == 2
    assert "--token-file" in result.stderr
    assert "s3cr3t" not in result.output


def test_a_password_signs_in_from_the_url_or_a_file_and_is_never_shown(run):
    encoded = base64.b64encode(f"me:{SECRET}/é".encode()).decode()
    with serving(guarded(f"Basic {encoded}")) as url:
        in_url = url.replace("//", f"//me:{SECRET}%2F%C3%A9@")
        results = [
            run(in_url),
            run(in_url, "--format", "json"),
            run(url, "--user", "me", "--password-file", "-", input=f"{SECRET}/é\n"),
            run(url, "--user", "you", "--password-file", "-", input=SECRET),
            run(url, "--token-file", "-", input=SECRET),
            run(url),
        ]
    assert [result.exit_code for result in results] == [0, 0, 0, 2, 2, 2]
    assert not any(SECRET in result.output for result in results)
    assert "Basic ***'. Check the user name and password." in results[3].stderr
    assert "Give --user" in results[5].stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ["--user", "me"],
        ["--token-file", "-", "--sigv4-region", "us-east-1"],
        ["--sigv4-region", "Ohio"],
        ["--aws-profile", "dev"],
    ],
)
def test_half_a_way_to_sign_in_or_two_ways_are_refused(run, arguments):
    with serving(HEALTHY) as url:
        result = run(url, *arguments, input=SECRET)
    assert result.exit_code == 2
    assert arguments[0] in result.stderr.splitlines()[-1]


def test_a_workspace_is_queried_with_a_signature_over_what_is_sent(run, monkeypatch):
    monkeypatch.setenv("AWS_SESSION_TOKEN", SECRET)
    seen = []

    def answer(request):
        headers = request.headers
        signed = {name: headers[name] for name in ("X-Amz-Date", "X-Amz-Security-Token")}
        again = AWSRequest("GET", f"http://{headers['Host']}{request.path}", signed)
        again.context["timestamp"] = headers["X-Amz-Date"]
        signer = SigV4Auth(Credentials("sandbox", "sandbox", SECRET), "aps", "eu-west-1")
        signature = signer.signature(
            signer.string_to_sign(again, signer.canonical_request(again)), again
        )
        seen.append(request.path.partition("?")[0])
        if headers["Authorization"].endswith(f"Signature={signature}"):
            return 200, NO_SERIES
        return 403, json.dumps({"message": f"The canonical string should have been {signed}"})

    with serving(answer) as url:
        workspace = f"{url}/workspaces/ws-1/api/v1/remote_write"
        good = run(workspace, "--sigv4-region", "eu-west-1", "--cluster", 'a b+c~é/"d"')
        bad = run(workspace, "--sigv4-region", "us-east-1")
    assert seen[:2] == ["/workspaces/ws-1/api/v1/query", "/workspaces/ws-1/api/v1/rules"]
    assert (good.exit_code, bad.exit_code) == (1, 2)
    assert "aps:QueryMetrics" in bad.stderr
    assert SECRET not in bad.output


def test_signing_without_credentials_says_how_to_get_them(run, monkeypatch):
    monkeypatch.setattr("boto3.Session.get_credentials", lambda _session: None)
    with serving(HEALTHY) as url:
        result = run(url, "--sigv4-region", "us-east-1")
    assert result.exit_code == 2
    assert "aws sso login" in result.stderr


def test_a_redirect_is_followed_only_within_the_origin(run):
    reached = []

    def elsewhere(request):
        reached.append(request.path)
        return HEALTHY(request)

    with serving(elsewhere) as other:
        moves = {
            "/old/metrics": "/metrics",
            "/loop/metrics": "/loop/metrics",
            "/away/metrics": f"{other}/metrics?state={SECRET}",
        }

        def answer(request):
            if request.path in moves:
                return 302, "", {"Location": moves[request.path]}
            return guarded(f"Bearer {SECRET}")(request)

        with serving(answer) as url:
            old, loop, away = (run(url + path, "--token-file", "-", input=SECRET) for path in moves)
    assert (old.exit_code, loop.exit_code, away.exit_code, reached) == (0, 2, 2, [])
    assert "in a loop" in loop.stderr
    assert other in away.stderr
    assert SECRET not in away.output


def test_a_reply_that_trickles_is_given_up_on(run):
    done = threading.Event()

    def trickle():
        while not done.wait(0.05):
            yield "#"

    with serving(lambda _request: (200, trickle())) as url:
        result = run(url, "--timeout", 1)
        done.set()
    assert result.exit_code == 2
    assert "within 1 s" in result.stderr


@pytest.mark.parametrize("packed", [False, True])
def test_a_reply_past_the_size_limit_is_refused(run, monkeypatch, packed):
    monkeypatch.setattr(fetch, "MOST_BYTES", 2**20)
    endless = (200, itertools.repeat(b"#" * 2**16))
    small = (200, gzip.compress(b"#" * 2**22), {"Content-Encoding": "gzip"})
    with serving(lambda _request: small if packed else endless) as url:
        result = run(url)
    assert result.exit_code == 2
    assert "more than 1 MiB" in result.stderr


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ((200, "<html>Grafana</html>"), "serves no DCGM metrics"),
        ((200, "node_load1 0.5\n"), "serves no DCGM metrics"),
        ((200, bytes(range(256))), "serves no DCGM metrics"),
        ((200, '{"x":' + "[" * 100_000), "serves no DCGM metrics"),
        ((200, "\n" * 60_000), "more than 50,000 lines"),
        ((200, "cut", {"Content-Length": "100"}), "could not be read"),
        ((404, "nothing"), "HTTP 404"),
        ((503, "\x1b[2J"), "HTTP 503: '\\x1b[2J'"),
        ((422, '{"status": "error", "error": "too many samples"}'), "too many samples"),
    ],
)
def test_another_kind_of_reply_gets_one_clear_line(run, reply, message):
    with serving(lambda _request: reply) as url:
        result = run(url)
    assert (result.exit_code, result.stdout) == (2, "")
    [line] = result.stderr.splitlines()
    assert message in line


def test_a_closed_port_and_the_wrong_scheme_are_explained(run):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        assert "Check that it is running" in run(f"127.0.0.1:{unheard.getsockname()[1]}").stderr
    with serving(HEALTHY) as url:
        assert "Try http://" in run(url.replace("http:", "https:")).stderr
