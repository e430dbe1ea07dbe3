#include "base/units.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/macros.h"

struct unit {
    const char *name, *long_name;
    uint64_t scale;
};

static const struct unit time_units[] = {
    {"ns", "nsec", 1},
    {"us", "usec", NS_PER_US},
    {"ms", "msec", NS_PER_MS},
    {"s", "sec", NS_PER_SECOND},
    {"m", "min", 60 * NS_PER_SECOND},
    {"h", "hour", 3600 * NS_PER_SECOND},
    {"d", "day", 86400 * NS_PER_SECOND},
};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* Returns what follows the digits, or NULL if there are none or they overflow. */
static const char *parse_whole(const char *text, uint64_t *value)
{
    if (!is_digit(*text))
        return NULL;
    for (*value = 0; is_digit(*text); text++)
        if (__builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, *text - '0', value))
            return NULL;
    return text;
}

static uint64_t time_scale(const char *suffix)
{
    for (size_t i = 0; i < COUNT_OF(time_units); i++)
        if (!strcasecmp(suffix, time_units[i].name) || !strcasecmp(suffix, time_units[i].long_name))
            return time_units[i].scale;
    return 0;
}

static bool scale_to(uint64_t value, uint64_t scale, uint64_t *result)
{
    return scale != 0 && !__builtin_mul_overflow(value, scale, result) && *result <= INT64_MAX;
}

bool units_parse_duration(const char *text, uint64_t *nanoseconds)
{
    uint64_t whole;
    const char *rest = parse_whole(text, &whole);
    if (!rest)
        return false;
    const char *fraction = *rest == '.' ? rest + 1 : rest;
    const char *suffix = fraction + strspn(fraction, "0123456789");
    uint64_t scale = *suffix ? time_scale(suffix) : NS_PER_SECOND;
    if (!scale_to(whole, scale, nanoseconds))
        return false;
    for (; fraction < suffix; fraction++) {
        scale /= 10;
        *nanoseconds += scale * (uint64_t)(*fraction - '0');
    }
    return *nanoseconds <= INT64_MAX;
}

bool units_parse_period(const char *text, uint64_t *nanoseconds)
{
    uint64_t value;
    const char *suffix = parse_whole(text, &value);
    if (!suffix || value == 0)
        return false;
    if (*suffix && strcasecmp(suffix, "hz") != 0)
        return scale_to(value, time_scale(suffix), nanoseconds);
    *nanoseconds = NS_PER_SECOND / value;
    return *nanoseconds != 0;
}

bool units_parse_size(const char *text, uint64_t *bytes)
{
    static const char prefixes[] = "kmgt";
    uint64_t value;
    const char *suffix = parse_whole(text, &value);
    if (!suffix)
        return false;
    uint64_t scale = 1;
    const char *prefix = *suffix ? strchr(prefixes, *suffix | 0x20) : NULL;
    if (prefix) {
        scale <<= 10 * (prefix - prefixes + 1);
        suffix += strcasecmp(suffix + 1, "ib") ? 1 : 2;
    }
    return (!*suffix || !strcasecmp(suffix, "b")) && scale_to(value, scale, bytes);
}

static struct unit_text scaled_text(uint64_t value, uint64_t scale, const char *unit)
{
    struct unit_text result;
    double scaled = (double)value / (double)scale;
    if (scaled >= 999.5)
        snprintf(result.text, sizeof result.text, "%.0f %s", scaled, unit);
    else
        snprintf(result.text, sizeof result.text, "%.3g %s", scaled, unit);
    return result;
}

struct unit_text units_duration_text(uint64_t nanoseconds)
{
    const struct unit *unit = time_units;
    while (unit->scale < NS_PER_SECOND && nanoseconds >= unit[1].scale)
        unit++;
    return scaled_text(nanoseconds, unit->scale, unit->name);
}

struct unit_text units_size_text(uint64_t bytes)
{
    static const char *const names[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    size_t step = 0;
    while (step + 1 < COUNT_OF(names) && bytes >> (10 * (step + 1)))
        step++;
    return scaled_text(bytes, UINT64_C(1) << (10 * step), names[step]);
}
