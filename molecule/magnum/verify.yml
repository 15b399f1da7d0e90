---
- name: Verify that a pod gets a GPU
  ansible.builtin.import_playbook: ../shared/verify.yml

- name: Verify that what Magnum has set up is as it was
  hosts: gpu_nodes
  gather_facts: false
  become: true
  tasks:
    - name: Look at the node
      ansible.builtin.raw: "{{ item }}"
      loop:
        - grep -q 'bin_dir = "/opt/cni/bin/"' /etc/containerd/config.toml
        - test "$(grep -c 'SystemdCgroup = true' /etc/containerd/config.toml)" = 0
        - grep -q 'enabled = false' /etc/zincati/config.d/90-disable-auto-updates.toml
        - readlink "/proc/$(systemctl show --property=MainPID --value containerd)/exe" | grep -q local/bin/containerd
      changed_when: false

- name: Verify that the lab's add-ons have outlived the drain
  hosts: "{{ 'localhost' if lookup('env', 'GPUREADY_USE_LAB') == 'yes' else '!all' }}"
  gather_facts: false
  vars_files: [add-ons.yml]
  tasks:
    - name: Find them running
      ansible.builtin.import_tasks: tasks/await-add-ons.yml
