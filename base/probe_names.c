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

bool probe_module_matches(const char *pattern, const char *provider, const char *module)
{
    if (glob_matches(pattern, module))
        return true;
    if (!probe_is_in_process(provider))
        return false;
    if (strcmp(pattern, "a.out") == 0)
        return !is_library(module);
    size_t length = strlen(pattern);
    return strncmp(pattern, module, length) == 0 && module[length] == '.';
}
