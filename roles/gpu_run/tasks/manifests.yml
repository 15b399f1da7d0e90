---
- name: Read the node
  gpuready.k8s.glance_at_host:

- name: Write the manifests  # noqa: run-once[task]
  gpuready.k8s.render_manifests:
  run_once: true
