---
argument_specs:
  main:
    short_description: Prove that a pod gets a GPU
    description: Internal to the playbook gpuready.k8s.site. It takes the steps that gpu_plan has planned.
    options: {}
  report:
    short_description: Print the table, write report.json and set the exit status
    options: {}
  roll_back:
    short_description: Take a node whose change has failed back to where it was
    options: {}
