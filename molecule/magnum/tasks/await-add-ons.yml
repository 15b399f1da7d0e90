---
- name: Wait for the add-ons that run on workers
  ansible.builtin.command: >-
    kubectl --namespace=kube-system rollout status {{ item.kind }}/{{ item.name }} --timeout=120s
  loop: "{{ magnum_add_ons | rejectattr('masters_only', 'defined') }}"
  loop_control:
    label: "{{ item.name }}"
  changed_when: false
