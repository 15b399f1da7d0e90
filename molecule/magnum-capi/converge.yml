---
# On a real cloud, give the inventory gpu_magnum_cluster, and export OS_CLOUD.
- name: Run the hook as a tenant would, with all its output
  hosts: gpu_nodes[0]
  gather_facts: false
  vars:
    names: "{{ query('ansible.builtin.varnames', '^gpu_') | difference(['gpu_kubeconfig']) | sort }}"
    report: "{{ lookup('ansible.builtin.file', gpu_report_dir ~ '/report.json') | from_json }}"
  tasks:
    - name: Run magnum.yml without an inventory or a kubeconfig
      ansible.builtin.command:
        argv: >-
          {{ ['ansible-playbook', '-vvvv', '--diff', 'magnum.yml'] + (['--check'] if ansible_check_mode else [])
             + ['--extra-vars', dict(names | zip(query('ansible.builtin.vars', *names))) | to_json] }}
        chdir: "{{ playbook_dir }}/../.."
      environment: "{{ magnum_environment | default({}) }}"
      delegate_to: localhost
      register: hook
      check_mode: false
      changed_when: hook.stdout is search(' changed=[1-9]')

    - name: Check that it needed neither SSH nor a reboot, and showed no key
      ansible.builtin.assert:
        that:
          - report.nodes | map(attribute='result') | unique == ['planned' if ansible_check_mode else 'proved']
          - "'reboot' not in report.nodes | map(attribute='steps') | flatten | map(attribute='disruption')"
          - "'SSH:' not in hook.stdout ~ hook.stderr"
          - "'PRIVATE KEY' not in hook.stdout and 'client-key-data' not in hook.stdout"
        quiet: true
