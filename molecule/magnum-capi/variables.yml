---
gpu_cluster_mode: device-plugin
