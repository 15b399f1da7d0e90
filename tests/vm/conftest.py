from lab_fixtures import lab, site  # noqa: F401
