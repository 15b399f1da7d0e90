---
gpu_driver_method: packages
