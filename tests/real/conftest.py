from lab_fixtures import lab  # noqa: F401
