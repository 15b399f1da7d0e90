"""The slow tier: NVIDIA's own archive and Debian's packages of the driver, with real compilers and a real kernel."""
