---
# The workloads that Magnum 22's Heat driver puts in kube-system by default, with metrics-server's chart 3.7.0.
# Each has what decides its place and its eviction: kind, name, replicas, selector, tolerations and emptyDir volumes.
magnum_add_ons:
  - kind: Deployment
    name: coredns
    replicas: 2
    tolerations: &anywhere
      - {effect: NoSchedule, operator: Exists}
      - {effect: NoExecute, operator: Exists}
    empty_dirs: [tmp]
  - kind: Deployment
    name: kube-dns-autoscaler
  - kind: Deployment
    name: kubernetes-dashboard
    tolerations: &masters_too
      - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
    empty_dirs: [tmp-volume]
  - kind: Deployment
    name: dashboard-metrics-scraper
    tolerations: *masters_too
    empty_dirs: [tmp-volume]
  - kind: Deployment
    name: magnum-metrics-server
    empty_dirs: [tmp]
  - kind: DaemonSet
    name: kube-flannel-ds
    tolerations:
      - {effect: NoSchedule, operator: Exists}
  - kind: DaemonSet
    name: npd
    tolerations:
      - {effect: NoExecute, operator: Exists}
  - kind: DaemonSet
    name: k8s-keystone-auth
    masters_only: true
    tolerations: *anywhere
  - kind: DaemonSet
    name: openstack-cloud-controller-manager
    masters_only: true
    tolerations: *anywhere
  # With the volume driver cinder.
  - kind: Deployment
    name: csi-cinder-controllerplugin
    masters_only: true
    tolerations:
      - {effect: NoSchedule, operator: Exists}
    empty_dirs: [socket-dir]
  - kind: DaemonSet
    name: csi-cinder-nodeplugin
    tolerations:
      - {operator: Exists}
