---
argument_specs:
  main:
    short_description: Give a node a Python that suits Ansible and this collection
    description:
      - Uses the node's own Python if it suits, and otherwise copies a portable one to C(/var/lib/gpuready/python).
      - Later tasks use it. An C(ansible_python_interpreter) that you set wins. The role needs root.
      - It checks all of the host's C(gpu_*) variables, and turns on C(ansible_pipelining) for the play.
    options:
      gpu_python_url:
        description: The URL, or the path on the controller, of a C(.tar.gz) with C(python/bin/python3).
        type: str
      gpu_python_sha256:
        description: That archive's SHA-256, unless it is a copy of the default one.
        type: str
      gpu_cache_dir:
        description: Where the controller keeps the download.
        type: path
        default: ~/.cache/gpuready
