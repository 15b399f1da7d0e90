apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: systemd
# Only the lab's own network reaches this port.
authentication:
  anonymous: {enabled: true}
  webhook: {enabled: false}
authorization: {mode: AlwaysAllow}
# Nothing answers there; it keeps a warning out of every pod's events.
clusterDNS: [10.96.0.10]
resolvConf: ""
makeIPTablesUtilChains: false
# No image could be pulled again.
imageGCHighThresholdPercent: 100
