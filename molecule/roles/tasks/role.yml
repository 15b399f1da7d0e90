---
- name: Take the fingerprint
  ansible.builtin.script: ../shared/fingerprint.sh
  args:
    executable: sh
  become: true
  register: before
  changed_when: false

- name: Run in check mode
  ansible.builtin.include_role:
    name: gpuready.k8s.{{ role }}
    apply:
      check_mode: true
      diff: true

- name: Take the fingerprint again
  ansible.builtin.script: ../shared/fingerprint.sh
  args:
    executable: sh
  become: true
  register: after
  changed_when: false

- name: Check that it planned a change and made none
  ansible.builtin.assert:
    that:
      - lookup('vars', role ~ '_result').result == 'planned'
      - after.stdout_lines == before.stdout_lines
    quiet: true

- name: Run
  ansible.builtin.include_role:
    name: gpuready.k8s.{{ role }}

- name: Check that it did its part
  ansible.builtin.assert:
    that:
      - lookup('vars', role ~ '_result') is changed
      - lookup('vars', role ~ '_result').result == ('proved' if role == 'gpu_validate' else 'prepared')
    quiet: true

- name: Run again
  ansible.builtin.include_role:
    name: gpuready.k8s.{{ role }}

- name: Check that it found nothing to do
  ansible.builtin.assert:
    that:
      - lookup('vars', role ~ '_result') is not changed
      - lookup('vars', role ~ '_result').steps == []
    quiet: true
