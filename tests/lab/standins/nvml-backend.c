/* What real programs reach through the lab's libnvidia-ml.so.1. NVIDIA's mock answers every call, but it starts
 * whatever the state of the driver. So this goes first, and refuses to start where labnode.nvml.init does. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { NO_PERMISSION = 4, DRIVER_NOT_LOADED = 9, VERSION_MISMATCH = 18 };

/* Reads a small file, and returns its size. */
static size_t slurp(const char *path, char *buffer, size_t size)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        return 0;
    size = fread(buffer, 1, size, file);
    fclose(file);
    return size;
}

/* The driver's library is loaded before the mock. */
static int find_library(struct dl_phdr_info *info, size_t size, void *path)
{
    *(const char **)path = info->dlpi_name;
    return strstr(info->dlpi_name, "/libnvidia-ml.so") != NULL;
}

static int refusal(void)
{
    char line[64] = "version=", library[4096];
    const char *path;

    if (!slurp("/run/lab/kernel/sys/module/nvidia/version", line + 8, 32) || access("/dev/nvidiactl", F_OK))
        return DRIVER_NOT_LOADED;
    if (access("/dev/nvidiactl", R_OK | W_OK))
        return NO_PERMISSION;
    dl_iterate_phdr(find_library, &path);
    return memmem(library, slurp(path, library, sizeof library), line, strlen(line)) ? 0 : VERSION_MISMATCH;
}

#define GUARDED(name) \
    int name(unsigned flags) \
    { \
        return refusal() ?: ((int (*)(unsigned))dlsym(RTLD_NEXT, #name))(flags); \
    }

GUARDED(nvmlInit) GUARDED(nvmlInit_v2) GUARDED(nvmlInitWithFlags)
