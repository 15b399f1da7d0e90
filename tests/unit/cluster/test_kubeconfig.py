"""What reaches a server for a kubeconfig as people have them."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import yaml

from ansible_collections.gpuready.k8s.plugins.plugin_utils._cluster.api import Api
from ansible_collections.gpuready.k8s.plugins.plugin_utils._errors import CollectionError
from ansible_collections.gpuready.k8s.plugins.plugin_utils._settings.schema import Settings

EXEC = "client.authentication.k8s.io/v1beta1"


class Echo(BaseHTTPRequestHandler):
    """It passes nothing on when it is asked as a proxy."""

    def do_GET(self):
        body = json.dumps({"path": self.path, **{key.lower(): self.headers.get_all(key) for key in self.headers}})
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def host():
    with HTTPServer(("127.0.0.1", 0), Echo) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.fixture
def text(host):
    def render(user=None, name="c", **cluster):
        config = {"current-context": name, "contexts": [{"name": name, "context": {"cluster": name, "user": name}}]}
        config["clusters"] = [{"name": name, "cluster": {"server": f"http://{host}", **cluster}}]
        config["users"] = [{"name": name, "user": {"token": "hunter2"} if user is None else user}]
        return yaml.safe_dump(config)

    return render


@pytest.fixture
def connect(tmp_path):
    def with_files(*contents):
        paths = [tmp_path / f"config{number}" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return Api(Settings(kubeconfig=":".join(map(str, paths))), retry_seconds=0)

    return with_files


@pytest.fixture
def plugin(tmp_path):
    def install(script):
        (tmp_path / "login").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "login").chmod(0o755)
        return {"exec": {"apiVersion": EXEC, "command": "./login", "provideClusterInfo": True}}

    return install


def answer(**status):
    return f"echo '{json.dumps({'apiVersion': EXEC, 'kind': 'ExecCredential', 'status': status})}'"


def asked(api):
    return api.call("GET", "/version")


SPELLINGS = {
    "plain": str,
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "bom": lambda text: text.encode("utf-8-sig"),
    "trailing ---": lambda text: f"---\n{text}---\n",
    "tabs after values": lambda text: text.replace("hunter2", "\thunter2\t"),
    "json with tabs": lambda text: json.dumps(yaml.safe_load(text), indent="\t"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_the_token_is_sent_however_the_file_was_saved(connect, text, spelling):
    assert asked(connect(SPELLINGS[spelling](text())))["authorization"] == ["Bearer hunter2"]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("    token", "\ttoken", "line 14 has a tab"),
        ("hunter2", "hunter2: a", "line 14 is not valid YAML: mapping values"),
        ("hunter2", "!hunter2 a", "line 14 is not valid YAML: a value needs quotes"),
        ("hunter2", "hunter2\0", "not text in UTF-8"),
        ("- name: c\n  user:", "- user:", "is not a kubeconfig"),
        ("current-context: c", "", "no current context. It has: c."),
        ("http://", "http://bob:a/hunter2@", "is not an address"),
        ("token: hunter2", "auth-provider: {name: azure}", "auth-provider azure gave no token"),
    ],
)
def test_a_fault_is_named_and_not_quoted(connect, text, old, new, cause):
    with pytest.raises(CollectionError, match=cause) as refusal:
        connect(text().replace(old, new))
    assert "hunter" not in str(refusal.value)


def test_the_first_of_several_files_decides(connect, text):
    assert asked(connect("", text({"token": "one"}, "a"), text({"token": "two"}, "b")))["authorization"] == [
        "Bearer one"
    ]


def test_a_token_file_beside_it(connect, text, tmp_path):
    (tmp_path / "token").write_text("hunter2\n")
    assert asked(connect(text({"tokenFile": "token"})))["authorization"] == ["Bearer hunter2"]


def test_a_login_in_the_server_is_sent_and_not_shown(connect, text, host):
    api = connect(text({}, server=f"http://bob:x@{host}/?token=y"))
    assert (api.server, asked(api)["authorization"]) == (f"http://{host}", ["Basic Ym9iOng="])


def test_impersonation(connect, text):
    user = {"as": "bob", "as-uid": "7", "as-groups": ["a", "b"], "as-user-extra": {"x.example/y": ["1", "2"]}}
    assert {key: value for key, value in asked(connect(text(user))).items() if "impersonate" in key} == {
        "impersonate-user": ["bob"],
        "impersonate-uid": ["7"],
        "impersonate-group": ["a", "b"],
        "impersonate-extra-x.example%2fy": ["1", "2"],
    }


def test_an_exec_plugin_gives_the_token(connect, text, plugin):
    assert asked(connect(text(plugin(answer(token="t")))))["authorization"] == ["Bearer t"]


@pytest.mark.parametrize(
    ("script", "cause"), [("echo please log in >&2; exit 3", "returned 3. please log in"), (answer(), "missing token")]
)
def test_a_failing_exec_plugin_is_no_anonymous_request(connect, text, plugin, script, cause):
    with pytest.raises(CollectionError, match=f"exec plugin .*login failed: .*{cause}"):
        connect(text(plugin(script)))


def test_an_exec_plugin_that_fails_when_its_token_has_expired(connect, text, plugin):
    api = connect(text(plugin(answer(token="t", expirationTimestamp="2020-01-01T00:00:00Z"))))
    plugin("exit 1")
    with pytest.raises(CollectionError, match="exec plugin"):
        asked(api)


def test_this_machine_is_reached_without_the_proxy(connect, text, host, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://{host}")
    assert asked(connect(text()))["path"] == "/version"


def test_the_kubeconfigs_own_proxy_and_its_login(connect, text, host, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    found = asked(connect(text(**{"proxy-url": f"http://bob:x@{host}"})))
    assert (found["path"], found["proxy-authorization"]) == (f"http://{host}/version", ["Basic Ym9iOng="])


@pytest.mark.parametrize(
    ("server", "variables", "is_proxied"),
    [
        ("api.invalid", {"HTTPS_PROXY": "{}"}, True),
        ("api.invalid", {"https_proxy": "http://{}", "no_proxy": "other.invalid"}, True),
        ("api.invalid", {"http_proxy": "http://{}"}, False),
        ("api.invalid", {"https_proxy": "http://{}", "no_proxy": "a, .invalid"}, False),
        ("api.invalid", {"https_proxy": "http://{}", "NO_PROXY": "*"}, False),
        ("192.0.2.7", {"https_proxy": "http://{}", "NO_PROXY": "192.0.2.0/24"}, False),
    ],
)
def test_the_proxy_of_the_environment(connect, text, host, monkeypatch, server, variables, is_proxied):
    """Nothing is sent."""
    for name, value in variables.items():
        monkeypatch.setenv(name, value.format(host))
    proxy = connect(text(server=f"https://{server}:6443"))._pool.proxy
    assert (proxy and proxy.netloc) == (host if is_proxied else None)
