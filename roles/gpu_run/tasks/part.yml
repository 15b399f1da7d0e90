---
# site.yml's plays, as the tasks of one batch of the user's play.
# None has run_once, which the role's `when` would skip for all hosts if it leaves the first one out.
- name: Check the variables and read the host
  gpuready.k8s.observe_host:
    goal: "{{ __gpu_run_goal }}"

- name: Plan the batch
  gpuready.k8s.plan_run:
    batch: true
  register: __gpu_run_plan

- name: Fetch OS updates, and plan for their kernels
  ansible.builtin.include_tasks: part_update.yml
  when: "'fetch' in __gpu_run_plan.work"

- name: Stage, while the nodes still serve
  ansible.builtin.include_tasks: stage.yml
  when: "'stage' in __gpu_run_plan.work"

- name: Deploy the cluster's components
  ansible.builtin.include_tasks: cluster.yml
  when: "'cluster' in __gpu_run_plan.work"

- name: Activate and prove
  ansible.builtin.include_tasks: activate.yml
  when: "'activate' in __gpu_run_plan.work"

- name: Tidy up
  ansible.builtin.include_tasks: tidy_up.yml
  when: "'finish' in __gpu_run_plan.work"

- name: Report
  gpuready.k8s.write_report:
  when: "'finish' in __gpu_run_plan.work"
