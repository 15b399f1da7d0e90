import pytest

from ansible_collections.gpuready.k8s.plugins.plugin_utils._errors import CollectionError
from ansible_collections.gpuready.k8s.plugins.plugin_utils._settings.load import disagreements, ignored, load
from ansible_collections.gpuready.k8s.plugins.plugin_utils._settings.schema import Settings


def read(**variables):
    return load(variables, variables.get)


@pytest.mark.parametrize(
    ("name", "typed", "value"),
    [
        ("driver_branch", 580, 580),
        ("driver_branch", "580", 580),
        ("driver_branch", "R580", 580),
        ("driver_branch", "", None),
        ("driver_version", "550.90.07", "550.90.07"),
        ("driver_version", "550.78", "550.78"),
        ("driver_flavor", "Open", "open"),
        ("toolkit_version", "v1.20.0", "1.20.0"),
        ("toolkit_version", "1.20.0-1", "1.20.0"),
        ("cluster_mode", "Host_Only", "host-only"),
        ("drain", "yes", True),
        ("drain", "False", False),
        ("drain", False, False),
        ("drain_timeout", "90s", 90),
        ("max_unavailable", "25%", "25%"),
        ("image_pull_secrets", "a, b", ("a", "b")),
        ("mirrors", {"koji": "http://mirror/koji/"}, {"koji": "http://mirror/koji"}),
        ("key_fingerprints", {"epel7": "91E9 " * 10}, {"epel7": "91e9" * 10}),
        ("python_url", "file:///srv/python.tar.gz", "/srv/python.tar.gz"),
    ],
)
def test_as_people_type_them(name, typed, value):
    settings, problems = read(**{f"gpu_{name}": typed})
    assert (getattr(settings, name), problems) == (value, [])


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"gpu_driver_version": 550.90}, "ambiguous"),
        ({"gpu_toolkit_version": 1.20}, "ambiguous"),
        ({"gpu_driver_version": 550}, "a whole version"),
        ({"gpu_driver_branch": "550.90.07"}, "goes in gpu_driver_version"),
        ({"gpu_driver_branch": 535, "gpu_driver_version": "550.78"}, "not in gpu_driver_branch 535"),
        ({"gpu_driver_flavour": "open"}, "Did you mean gpu_driver_flavor?"),
        ({"gpu_kube_config": "x"}, "Did you mean gpu_kubeconfig?"),
        ({"gpu_drian": True}, "Did you mean gpu_drain?"),
        ({"gpu_drain": "maybe"}, "true or false"),
        ({"gpu_max_unavailable": 0}, "a number of nodes"),
        ({"gpu_namespace": "GPU stuff"}, "lower-case"),
        ({"gpu_mirrors": {"kojii": "http://x"}}, "kojii"),
        ({"gpu_mirrors": {"koji": "http://x\ngpgcheck=0"}}, "one line"),
        ({"gpu_toolkit_version": "1.17.8"}, "critical CVEs"),
        ({"gpu_toolkit_version": "1.19.0"}, "gpu_accept_cves: [CVE-2026-24260]"),
        ({"gpu_device_plugin_version": "0.17.2"}, "CVE-2025-23266"),
    ],
)
def test_wrong_values(variables, words):
    (problem,) = read(**variables)[1]
    assert words in str(problem)


def test_a_password_is_refused_and_not_repeated():
    (problem,) = read(gpu_proxy="http://me:hunter2@proxy:3128")[1]
    assert "password" in str(problem)
    assert "hunter2" not in str(problem)


def test_a_cve_can_be_accepted_by_name():
    assert read(gpu_toolkit_version="1.19.0", gpu_accept_cves="cve-2026-24260")[1] == []


def test_other_gpu_variables_are_the_users():
    names = ("gpu_node", "gpu_nodes", "gpu_count", "gpu_type", "gpu_model", "gpu_driver", "gpu_flavor", "gpu_name")
    assert read(**dict.fromkeys(names, 1)) == (Settings(), [])


def test_shared_variables_must_agree():
    hosts = {"a": read(gpu_namespace="one", gpu_driver_branch=550)[0], "b": read(gpu_namespace="two")[0]}
    (problem,) = disagreements(hosts)
    assert "gpu_namespace is 'one' on a and 'two' on b" in str(problem)


def test_mappings_agree_in_any_order_and_are_never_shown():
    def with_values(**values):
        return read(gpu_operator_values=values)[0]

    assert disagreements({"a": with_values(x=1, y=2), "b": with_values(y=2, x=1)}) == []
    (problem,) = disagreements({"a": with_values(key="hunter2"), "b": with_values()})
    assert problem.cause == "gpu_operator_values differs on a and b."


def test_a_name_that_is_only_similar_is_a_notice():
    assert read(gpu_driver_vendor="nvidia") == (Settings(), [])
    (notice,) = ignored(["gpu_drain_time", "gpu_drain", "gpu_count", "gpu_driver_result"], Settings())
    assert ": gpu_count, gpu_drain_time (did you mean gpu_drain_timeout?). " in notice


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("time_slicing", "time_slices"), ("mig", "mig_layout"), ("mig_profile", "mig_layout"), ("dcgm", "dcgm_exporter")],
)
def test_a_name_from_other_tools_is_not_ignored_in_silence(typed, meant):
    assert f"gpu_{typed} (did you mean gpu_{meant}?)" in ignored([f"gpu_{typed}"], Settings())[0]


def test_users_can_declare_their_own_variables():
    theirs = {"gpu_taints": [], "gpu_site_rack": 4}
    assert "gpu_own_variables" in read(**theirs)[1][0].fix
    settings, problems = read(**theirs, gpu_own_variables="gpu_taints, gpu_site_*")
    assert (problems, ignored(theirs, settings)) == ([], [])


@pytest.mark.parametrize(
    ("name", "typed", "clean"),
    [
        ("accept_cves", "[CVE-2025-23266, CVE-2025-23267]", ["CVE-2025-23266", "CVE-2025-23267"]),
        ("status_fail_on", "[]", []),
        ("mig_layout", "[3g.40gb, '2g.20gb']", ["3g.40gb", "2g.20gb"]),
        ("mig_layout", "{1g.10gb: 2}", {"1g.10gb": 2}),
        ("tolerations", "[{key: a, operator: Exists}, b:NoSchedule]", ["a", "b:NoSchedule"]),
        ("magnum_node_groups", "[no, 010]", ["no", "010"]),
        ("mirrors", "{cuda: http://a}", {"cuda": "http://a"}),
        ("drain_timeout", "10m", 600),
        ("drain_timeout", "1h 30min", 5400),
        ("job_timeout", "90s", 90),
    ],
)
def test_what_an_ini_inventory_leaves_as_text(name, typed, clean):
    assert read(**{f"gpu_{name}": typed}) == (read(**{f"gpu_{name}": clean})[0], [])


@pytest.mark.parametrize(
    ("name", "typed"), [("accept_cves", "[CVE-2025-23266,"), *(("drain_timeout", t) for t in ("0m", "1h30", "500ms"))]
)
def test_such_text_that_is_cut_or_unclear_is_refused(name, typed):
    assert read(**{f"gpu_{name}": typed})[1][0].cause.startswith(f"gpu_{name} ")


def test_a_mirror_follows_its_sibling_unless_it_is_set():
    assert read(gpu_mirrors={"cuda": "http://a"})[0].mirror("cuda_el10") == "http://a"
    assert read(gpu_mirrors={"cuda": "http://a", "cuda_el10": "http://b"})[0].mirror("cuda_el10") == "http://b"


@pytest.mark.parametrize(
    "variables",
    [
        {"gpu_image_registry": "bob:hunter2@registry.example"},
        {"gpu_image_registry": "hunter2@registry.example"},
        {"gpu_image_registry": "https://bob:a' hunter2/?x@registry.example"},
        {"gpu_driver_image": "bob:hunter2@registry.example/driver:550"},
        {"gpu_mirrors": {"koji": "https://mirror.example/koji?token=hunter2"}},
        {"gpu_mirrors": {"koji": "mirror.example/koji?t=hunter2"}},
        {"gpu_proxy": "http://bob:[hunter2]@proxy:3128"},
        {"gpu_drain": {"password": "hunter2"}},
    ],
)
def test_a_refusal_quotes_no_login_or_token(variables):
    (problem,) = read(**variables)[1]
    assert next(iter(variables)) in str(problem)
    assert "hunter2" not in repr(problem)


def test_no_refusal_quotes_the_login_or_query_of_an_address():
    refusal = CollectionError(
        "https://bob:hunter2@a.example/x?t=hunter3: 403.", "Try bob:hunter4@proxy, or set token: x."
    )
    expected = "https://<removed>@a.example/x?<removed>: 403. Try <removed>@proxy, or set token: x."
    assert str(refusal) == expected
