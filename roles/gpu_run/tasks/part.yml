---
# site.yml's plays, as the tasks of one batch of the user's play.
- name: Plan
  ansible.builtin.import_tasks: plan.yml

- name: Fetch OS updates, and plan for their kernels
  ansible.builtin.include_tasks: fetch.yml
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

- name: Tidy up and report
  ansible.builtin.include_tasks: tidy_up.yml
  when: "'finish' in __gpu_run_plan.work"
