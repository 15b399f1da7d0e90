---
gpu_target_gpus: T4
