---
# Stands for NVIDIA's driver and toolkit roles, which run 21 tasks on a node that is already right.
- name: Ordinary tasks that change nothing
  hosts: gpu_nodes
  become: true
  vars:
    ansible_pipelining: true
  tasks:
    - name: Install dkms
      ansible.builtin.package:
        name: dkms
    - name: Install gcc
      ansible.builtin.package:
        name: gcc
    - name: Install nvidia-kernel-dkms
      ansible.builtin.package:
        name: nvidia-kernel-dkms
    - name: Install nvidia-container-toolkit
      ansible.builtin.package:
        name: nvidia-container-toolkit
    - name: Write the file blacklist
      ansible.builtin.copy:
        content: blacklist
        dest: /etc/bench-blacklist.conf
        mode: "0644"
    - name: Write the file module
      ansible.builtin.copy:
        content: module
        dest: /etc/bench-module.conf
        mode: "0644"
    - name: Write the file runtime
      ansible.builtin.copy:
        content: runtime
        dest: /etc/bench-runtime.conf
        mode: "0644"
    - name: Write the file persistence
      ansible.builtin.copy:
        content: persistence
        dest: /etc/bench-persistence.conf
        mode: "0644"
    - name: Look for /dev/nvidia0
      ansible.builtin.stat:
        path: /dev/nvidia0
        get_checksum: false
    - name: Look for /dev/nvidiactl
      ansible.builtin.stat:
        path: /dev/nvidiactl
        get_checksum: false
    - name: Look for /usr/bin/nvidia-smi
      ansible.builtin.stat:
        path: /usr/bin/nvidia-smi
        get_checksum: false
    - name: Look for /usr/bin/nvidia-ctk
      ansible.builtin.stat:
        path: /usr/bin/nvidia-ctk
        get_checksum: false
    - name: Look for /etc/containerd/config.toml
      ansible.builtin.stat:
        path: /etc/containerd/config.toml
        get_checksum: false
    - name: Start containerd
      ansible.builtin.service:
        name: containerd
        state: started
    - name: Start nvidia-persistenced
      ansible.builtin.service:
        name: nvidia-persistenced
        state: started
    - name: Start ssh
      ansible.builtin.service:
        name: ssh
        state: started
    - name: Run uname -r
      ansible.builtin.command: uname -r
      changed_when: false
    - name: Run uname -m
      ansible.builtin.command: uname -m
      changed_when: false
    - name: Run cat /proc/modules
      ansible.builtin.command: cat /proc/modules
      changed_when: false
    - name: Run cat /proc/driver/nvidia/version
      ansible.builtin.command: cat /proc/driver/nvidia/version
      changed_when: false
    - name: Run containerd --version
      ansible.builtin.command: containerd --version
      changed_when: false
