#include "base/probe_names.h"

#include <ctype.h>
#include <string.h>

#include "base/glob.h"

bool probe_is_in_process(const char *provider)
{
    return *provider && isdigit((unsigned char)provider[strlen(provider) - 1]);
}

bool probe_is_of_pid_provider(const char *provider)
{
    return strncmp(provider, "pid", 3) == 0 && provider[3] &&
           !provider[3 + strspn(provider + 3, "0123456789")];
}

static bool is_library(const char *module)
{
    for (const char *at = module; (at = strstr(at, ".so")); at++)
        if (at[3] == '\0' || at[3] == '.')
            return true;
    return false;
}

/* What Solaris and macOS call the kernel's own module. */
static bool names_kernel(const char *pattern)
{
    return strcmp(pattern, "genunix") == 0 || strcmp(pattern, "unix") == 0 ||
           strcmp(pattern, "mach_kernel") == 0;
}

bool probe_module_matches(const char *pattern, const char *provider, const char *module)
{
    if (glob_matches(pattern, module))
        return true;
    if (!probe_is_in_process(provider))
        return names_kernel(pattern) && strcmp(module, "vmlinux") == 0;
    if (strcmp(pattern, "a.out") == 0)
        return !is_library(module);
    size_t length = strlen(pattern);
    return strncmp(pattern, module, length) == 0 && module[length] == '.';
}
