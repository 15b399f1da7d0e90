---
argument_specs:
  main:
    short_description: Prove that a pod gets a GPU
    description: Internal to the playbook gpuready.k8s.site. It takes the steps that gpu_plan has planned.
    options: {}
  stage:
    short_description: Pull the proof's images while the node still serves
    options: {}
  report:
    short_description: Print the table, write report.json and set the exit status
    options: {}
  roll_back:
    short_description: Take a node whose change has failed back to where it was
    options: {}
