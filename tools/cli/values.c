/* The kinds of value that an option can take. */
#include <errno.h>
#include <stdlib.h>

#include "base/units.h"
#include "tools/cli/options.h"

bool cli_take_flag(void *target, const char *value, struct error *error)
{
    (void)value;
    (void)error;
    *(bool *)target = true;
    return true;
}

bool cli_take_text(void *target, const char *value, struct error *error)
{
    (void)error;
    *(const char **)target = value;
    return true;
}

bool cli_take_list(void *target, const char *value, struct error *error)
{
    struct cli_list *list = target;
    return VECTOR_PUSH(&list->values, value) || error_no_memory(error);
}

bool cli_take_number(void *target, const char *value, struct error *error)
{
    char *end;
    errno = 0;
    *(uint64_t *)target = strtoull(value, &end, 10);
    if (value[0] < '0' || value[0] > '9' || *end != '\0')
        return error_set(error, "'%s' is not a whole number", value);
    return errno == 0 || error_set(error, "%s is too large", value);
}

bool cli_take_duration(void *target, const char *value, struct error *error)
{
    uint64_t *duration = target;
    return (units_parse_duration(value, duration) && *duration > 0) ||
           error_set(error, "'%s' is not a duration, such as 500ms, 30s or 2h", value);
}

bool cli_take_size(void *target, const char *value, struct error *error)
{
    uint64_t *size = target;
    return (units_parse_size(value, size) && *size > 0) ||
           error_set(error, "'%s' is not a size, such as 512k, 64m or 2g", value);
}
