---
- name: Boot the image as a node, with every repository switched off
  hosts: localhost
  gather_facts: false
  vars:
    labels: "{{ (lookup('file', gpu_report_dir ~ '/report.json') | from_json).nodes[0].labels }}"
  tasks:
    - name: Run the lab's commands
      ansible.builtin.command:
        cmd: ../build/venv/bin/python -m lab {{ item }}
        chdir: "{{ playbook_dir }}/../../tests"
      loop:
        - air-gap
        - launch image {{ labels.items() | map('join', '=') | join(' ') }}
      changed_when: true

- name: Deploy the device plugin, and prove the node
  ansible.builtin.import_playbook: gpuready.k8s.site

- name: Verify that the node needed nothing else
  hosts: localhost
  gather_facts: false
  vars:
    node: "{{ (lookup('file', gpu_report_dir ~ '/report.json') | from_json).nodes[0] }}"
  tasks:
    - name: Check its steps
      ansible.builtin.assert:
        that: node.result == 'proved' and node.steps | map(attribute='phase') | unique == ['prove']
        fail_msg: "{{ node.steps | map(attribute='summary') }}"
        quiet: true
