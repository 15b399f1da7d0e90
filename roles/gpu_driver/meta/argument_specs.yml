---
argument_specs:
  main:
    short_description: Drain the node, and change its driver, toolkit, runtime and labels
    description: Internal to the playbook gpuready.k8s.site. It takes the steps that gpu_plan has planned.
    options: {}
  stage:
    short_description: Download and build what a serving node cannot notice
    options: {}
  finish:
    short_description: Resume automatic updates
    options: {}
  fetch:
    short_description: Fetch the newest OS
    options: {}
