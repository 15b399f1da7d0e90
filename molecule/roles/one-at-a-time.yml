---
- name: Run the roles one at a time
  hosts: gpu_nodes
  gather_facts: false
  tasks:
    - name: Try a role too early
      block:
        - name: Configure the runtime
          ansible.builtin.import_role:
            name: gpuready.k8s.gpu_runtime
      rescue:
        - name: Go on
          ansible.builtin.debug:
            var: gpu_runtime_result.blockers

    - name: Check that it named the role to begin with
      ansible.builtin.assert:
        that: "'gpuready.k8s.gpu_driver' in gpu_runtime_result.blockers[0].fix"
        quiet: true

    - name: Check, run and repeat each
      ansible.builtin.include_tasks: tasks/role.yml
      loop: [gpu_driver, gpu_toolkit, gpu_runtime, gpu_cluster, gpu_validate]
      loop_control:
        loop_var: role

    - name: Ask the doctor
      ansible.builtin.import_role:
        name: gpuready.k8s.gpu_doctor

    - name: Check its verdict
      ansible.builtin.assert:
        that: gpu_doctor_result.result == 'healthy'
        quiet: true
