#include "format/moment.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "format/lacks.h"

#define SECOND ((int64_t)NS_PER_SECOND)
#define DAY (86400 * SECOND)

/* Clocks come from an untrusted file, so sums are taken in 128 bits and clamped. */
static uint64_t clamp(__int128 time)
{
    return time < 0 ? 0 : time > UINT64_MAX ? UINT64_MAX : (uint64_t)time;
}

static bool accept(const char **at, char c)
{
    if (**at != c)
        return false;
    (*at)++;
    return true;
}

static bool number(const char **at, int least_digits, int most_digits, int64_t most, int64_t *value)
{
    int digits = 0;
    for (*value = 0; digits < most_digits && **at >= '0' && **at <= '9'; digits++)
        *value = *value * 10 + (*(*at)++ - '0');
    return digits >= least_digits && *value <= most;
}

/* fraction: ["." digits] */
static bool fraction(const char **at, int64_t *nanoseconds)
{
    *nanoseconds = 0;
    if (!accept(at, '.'))
        return true;
    const char *start = *at;
    if (!number(at, 1, 9, SECOND, nanoseconds))
        return false;
    for (ptrdiff_t digits = *at - start; digits < 9; digits++)
        *nanoseconds *= 10;
    return true;
}

/* time: H[H] ":" MM [":" SS fraction] */
static bool time_of_day(const char **at, int64_t *nanoseconds)
{
    int64_t hours, minutes, seconds = 0, rest = 0;
    if (!number(at, 1, 2, 23, &hours) || !accept(at, ':') || !number(at, 2, 2, 59, &minutes))
        return false;
    if (accept(at, ':') && !(number(at, 2, 2, 60, &seconds) && fraction(at, &rest)))
        return false;
    *nanoseconds = ((hours * 60 + minutes) * 60 + seconds) * SECOND + rest;
    return true;
}

static int64_t leap_years_before(int64_t year)
{
    return (year - 1) / 4 - (year - 1) / 100 + (year - 1) / 400;
}

/* date: YYYY "-" MM "-" DD, in the years that 64 bits of nanoseconds hold */
static bool date(const char **at, int64_t *nanoseconds)
{
    int64_t lengths[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    int64_t year, month, day;
    if (!number(at, 4, 4, 2261, &year) || !accept(at, '-') || !number(at, 2, 2, 12, &month) ||
        !accept(at, '-') || !number(at, 2, 2, 31, &day) || year < 1970 || month < 1 || day < 1)
        return false;
    lengths[1] += leap_years_before(year + 1) - leap_years_before(year);
    int64_t days = (year - 1970) * 365 + leap_years_before(year) - leap_years_before(1970);
    for (int64_t earlier = 0; earlier < month - 1; earlier++)
        days += lengths[earlier];
    *nanoseconds = (days + day - 1) * DAY;
    return day <= lengths[month - 1];
}

/* zone: [" "] ("Z" | "UTC" | ("+" | "-") HH [[":"] MM]), or nothing; then the end */
static bool zone(const char *at, struct moment *moment)
{
    if (*at == '\0')
        return true;
    moment->has_zone = true;
    accept(&at, ' ');
    if (strcmp(at, "Z") == 0 || strcmp(at, "UTC") == 0)
        return true;
    int64_t hours, minutes = 0, sign = accept(&at, '-') ? -1 : accept(&at, '+');
    if (sign == 0 || !number(&at, 2, 2, 23, &hours))
        return false;
    if ((accept(&at, ':') || *at != '\0') && !number(&at, 2, 2, 59, &minutes))
        return false;
    moment->utc_offset = (int32_t)(sign * (hours * 60 + minutes) * 60);
    return *at == '\0';
}

static bool parse_offset(const char *at, struct moment *moment)
{
    *moment = (struct moment){.kind = accept(&at, '-') ? MOMENT_BEFORE_END : MOMENT_AFTER_START};
    if (moment->kind == MOMENT_AFTER_START)
        accept(&at, '+');
    uint64_t offset;
    if (!units_parse_duration(at, &offset))
        return false;
    moment->nanoseconds = (int64_t)MIN_OF(offset, (uint64_t)INT64_MAX);
    return true;
}

static bool parse_epoch(const char *at, struct moment *moment)
{
    int64_t seconds, rest;
    if (!accept(&at, '@') || !number(&at, 1, 10, INT64_MAX / SECOND - 1, &seconds) ||
        !fraction(&at, &rest))
        return false;
    *moment = (struct moment){MOMENT_DATE, seconds * SECOND + rest, .has_zone = true};
    return *at == '\0';
}

static bool parse_time_of_day(const char *at, struct moment *moment)
{
    *moment = (struct moment){.kind = MOMENT_TIME_OF_DAY};
    return time_of_day(&at, &moment->nanoseconds) && zone(at, moment);
}

static bool parse_date(const char *at, struct moment *moment)
{
    *moment = (struct moment){.kind = MOMENT_DATE};
    int64_t time = 0;
    if (!date(&at, &moment->nanoseconds))
        return false;
    if ((accept(&at, 'T') || accept(&at, ' ')) && !time_of_day(&at, &time))
        return false;
    moment->nanoseconds += time;
    return zone(at, moment);
}

bool moment_parse(const char *text, struct moment *moment, struct error *error)
{
    if (parse_offset(text, moment) || parse_epoch(text, moment) ||
        parse_time_of_day(text, moment) || parse_date(text, moment))
        return true;
    error_begin(error, 0, "'%s' is not a time", text);
    return error_hint(error, "give 90s from the start, -1s from the end, 03:12:45, or "
                             "2026-03-01T03:12:45Z");
}

static __int128 day_nearest(__int128 time, const struct capture_status *status)
{
    __int128 start = status->start_time;
    __int128 later = start + ((time - start) % DAY + DAY) % DAY;
    __int128 end = status->is_seekable ? status->end_time : start;
    return later - end <= start - (later - DAY) ? later : later - DAY;
}

bool moment_resolve(const struct moment *moment, const struct capture_info *info,
                    const struct capture_status *status, int64_t wall_offset, uint64_t *time,
                    struct error *error)
{
    __int128 exact = moment->nanoseconds;
    if (moment->kind == MOMENT_AFTER_START) {
        exact += status->start_time;
    } else if (moment->kind == MOMENT_BEFORE_END) {
        if (!status->is_seekable) {
            error_begin(error, 0, "the end of a pipe is not known until it comes");
            return error_hint(error, "save the capture to a file, or count from the start");
        }
        exact = status->end_time - exact;
    } else if (capture_lacks(info, LACKS_WALL_CLOCK)) {
        error_begin(error, 0, "this capture has no wall-clock times: it was imported from perf");
        return error_hint(error, "count from its start, as in 90s, or give perf -k monotonic");
    } else {
        exact -= (__int128)(moment->has_zone ? moment->utc_offset : info->utc_offset) * SECOND;
        exact -= wall_offset;
    }
    *time = clamp(moment->kind == MOMENT_TIME_OF_DAY ? day_nearest(exact, status) : exact);
    return true;
}

struct unit_text moment_offset_text(uint64_t time, uint64_t start_time)
{
    uint64_t milliseconds = (time > start_time ? time - start_time : 0) / NS_PER_MS;
    struct unit_text result;
    snprintf(result.text, sizeof result.text, "%" PRIu64 ".%03us", milliseconds / 1000,
             (unsigned)(milliseconds % 1000));
    return result;
}

struct unit_text moment_clock_text(uint64_t time, int64_t wall_offset,
                                   const struct capture_info *info)
{
    uint64_t local = time + (uint64_t)wall_offset + (uint64_t)info->utc_offset * NS_PER_SECOND;
    unsigned second = (unsigned)(local / NS_PER_SECOND % (24 * 3600));
    struct unit_text result;
    snprintf(result.text, sizeof result.text, "%02u:%02u:%02u.%06u", second / 3600,
             second / 60 % 60, second % 60, (unsigned)(local % NS_PER_SECOND / NS_PER_US));
    return result;
}
