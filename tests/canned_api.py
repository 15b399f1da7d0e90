"""An API client whose server has fixed answers, for code that only reads."""

from ansible_collections.gpuready.k8s.plugins.plugin_utils._cluster.api import Api, ApiError


class CannedApi(Api):
    """An answer is an object, the items of a list, or an HTTP status. A list's key may end in `?LABEL_SELECTOR`."""

    def __init__(self, answers):
        self.answers, self.requests = answers, []

    def call(self, method, path, body=None, **query):
        assert method == "GET"
        self.requests.append(path)
        answer = self.answers.get("?".join(filter(None, (path, query.get("labelSelector")))), 404)
        if isinstance(answer, int):
            error = ApiError(f"{path}: {answer}")
            error.status = answer
            raise error
        return {"metadata": {}, "items": answer} if isinstance(answer, list) else answer
