---
# An image serves nobody, so a failure needs no rollback. The next run finishes the job.
- name: Install and seal
  block:
    - name: Install the driver and the toolkit
      gpuready.k8s.run_steps:
        phase: activate
    - name: Check the image
      gpuready.k8s.run_steps:
        phase: prove
    - name: Remove the restore point and the downloads
      gpuready.k8s.run_steps:
        phase: prove
        tidy_up: true
  rescue:
    - name: Halt
      ansible.builtin.import_tasks: halt.yml
