---
- name: Activate and prove
  block:
    - name: Run gpu_before_drain_tasks
      ansible.builtin.include_tasks: user_tasks.yml
      when: gpu_before_drain_tasks | default('', true) != ''
      vars:
        __gpu_run_phase: activate

    - name: Drain and change the node
      gpuready.k8s.run_steps:
        phase: activate
    - name: Prove that a pod gets a GPU
      gpuready.k8s.run_steps:
        phase: prove

    - name: Run gpu_after_proof_tasks
      ansible.builtin.include_tasks: user_tasks.yml
      when: gpu_after_proof_tasks | default('', true) != ''
      vars:
        __gpu_run_phase: prove
  rescue:
    - name: Ask the doctor
      gpuready.k8s.examine_host:
        after_failure: true
    - name: Take the node back to where it was
      gpuready.k8s.roll_back:
  always:
    - name: Uncordon the node
      gpuready.k8s.run_steps:
        phase: prove
        tidy_up: true
