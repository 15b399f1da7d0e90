---
- name: Begin your tasks
  gpuready.k8s.note_tasks:
    phase: "{{ __gpu_run_phase }}"
    state: begun
  register: __gpu_run_tasks

- name: Your tasks
  when: __gpu_run_tasks.path is string
  block:
    - name: Run your tasks
      ansible.builtin.include_tasks: "{{ __gpu_run_tasks.path }}"

    - name: End your tasks
      gpuready.k8s.note_tasks:
        phase: "{{ __gpu_run_phase }}"
        state: done
  rescue:
    - name: Fail the step
      gpuready.k8s.note_tasks:
        phase: "{{ __gpu_run_phase }}"
        state: failed
