---
- name: Render the cluster's objects, for Argo CD or Flux
  ansible.builtin.import_playbook: gpuready.k8s.manifests
