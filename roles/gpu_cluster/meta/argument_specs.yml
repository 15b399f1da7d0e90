---
argument_specs:
  main:
    short_description: Deploy the device plugin and GPU feature discovery
    description: Internal to the playbook gpuready.k8s.site. It takes the steps that gpu_plan has planned.
    options: {}
  release:
    short_description: Lift our own cordon
    options: {}
