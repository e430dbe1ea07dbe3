#include <arpa/inet.h>
#include <libgen.h>
#include <stdio.h>

#include "analyze/engine/subroutines/address.h"
#include "analyze/engine/subroutines/container.h"
#include "analyze/engine/subroutines/json.h"
#include "analyze/engine/subroutines/number.h"
#include "analyze/engine/subroutines/path.h"
#include "analyze/engine/subroutines/search.h"
#include "base/hash.h"
#include "base/macros.h"
#include "tests/support/unit.h"

static void expect(struct span got, const char *wanted)
{
    char text[256] = "(null)";
    if (got.bytes)
        (void)snprintf(text, sizeof(text), "%.*s", (int)got.size, got.bytes);
    assert_string_equal(text, wanted ? wanted : "(null)");
}

UNIT(basename_and_dirname_agree_with_the_c_library)
{
    for (unsigned code = 0; code < 4096; code++) {
        char path[8] = "";
        for (unsigned i = 0; i < 6; i++)
            path[i] = "\0/a."[(code >> (2 * i)) % 4];
        if (path[0] == '/' && path[1] == '/')
            continue; /* POSIX lets a system give "//" a meaning */
        char copy[8];
        expect(path_basename(span_of(path)), basename(memcpy(copy, path, sizeof(path))));
        expect(path_dirname(span_of(path)), dirname(memcpy(copy, path, sizeof(path))));
    }
}

UNIT(cleaning_a_path)
{
    static const char *const cases[][2] = {
        {"", ""},
        {"/usr//lib/./x/", "/usr/lib/x"},
        {"/usr/../../etc", "/etc"},
        {"src/../../../x/y/..", "../../x"},
        {"src/..", "."},
        {".../..a/b..", ".../..a/b.."},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char room[32];
        expect((struct span){room, path_clean(span_of(cases[i][0]), room)}, cases[i][1]);
    }
}

UNIT(substrings_at_the_extremes)
{
    struct span text = span_of("rewind");
    expect(search_substr(text, 2, INT64_MAX), "wind");
    expect(search_substr(text, INT64_MAX, INT64_MAX), "");
    expect(search_substr(text, INT64_MIN, INT64_MAX), "rewin");
    expect(search_substr(text, 1, INT64_MIN), "");
    expect(search_substr(text, -8, 4), "re");
    assert_int_equal(search_index(text, span_of(""), INT64_MAX), 6);
    assert_int_equal(search_index(text, span_of("w"), INT64_MIN), 2);
    assert_int_equal(search_rindex(text, span_of("rewinds"), INT64_MAX), -1);
}

UNIT(numbers_come_back_in_every_base)
{
    for (uint64_t i = 0; i < 2000; i++) {
        int64_t value = i < 2 ? INT64_MIN - -(int64_t)i : (int64_t)hash_integer(i) >> (i % 64);
        unsigned base = 2 + (unsigned)(i % 35);
        char room[NUMBER_TEXT_SIZE];
        assert_int_equal(number_from_text(number_to_text(value, base, room), base), value);
    }
}

UNIT(ipv6_text_is_read_back_by_the_c_library)
{
    for (unsigned zeros = 0; zeros < 256; zeros++) {
        uint8_t bytes[16];
        for (unsigned i = 0; i < 16; i++)
            bytes[i] = (zeros >> (i / 2)) & 1 ? 0 : (uint8_t)(i == 10 || i == 11 ? 0xff : i + 1);
        char room[ADDRESS_TEXT_SIZE];
        char text[ADDRESS_TEXT_SIZE] = "";
        struct span ours = address_ipv6_text(bytes, room);
        uint8_t parsed[16];
        assert_int_equal(inet_pton(AF_INET6, memcpy(text, ours.bytes, ours.size), parsed), 1);
        assert_memory_equal(parsed, bytes, 16);
    }
}

UNIT(json_values)
{
    static const char document[] = " {\"skip\": {\"a\": \"}]\\\"\"}, \"a\": [1, -2.5e3, {\"b\": "
                                   "null}], \"s\": \"x\\ny\", \"cut\": 12";
    static const char *const cases[][2] = {
        {"a[0]", "1"},  {"a[1]", "-2.5e3"}, {"a[2].b", "null"}, {"a[2]", "{\"b\": null}"},
        {"s", "x\\ny"}, {"a[3]", NULL},     {"a.b", NULL},      {"s.t", NULL},
        {"b", NULL},    {"cut", NULL},      {"", NULL},         {"skip.a", "}]\\\""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect(json_select(span_of(document), span_of(cases[i][0])), cases[i][1]);
    expect(json_select(span_of("{\"a\": nope}"), span_of("a")), NULL);
}

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

UNIT(containers_in_cgroups)
{
    static const char *const cases[][2] = {
        {"/system.slice/docker-" ID ".scope", "0123456789ab"},
        {"/kubepods/burstable/pod12/" ID, "0123456789ab"},
        {"/lxc.payload.web/system.slice", "web"},
        {"/machine.slice/systemd-nspawn@db.service/payload", "db"},
        {"/user.slice/user-1000.slice", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect(container_of_cgroup(span_of(cases[i][0])), cases[i][1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(basename_and_dirname_agree_with_the_c_library),
        cmocka_unit_test(cleaning_a_path),
        cmocka_unit_test(substrings_at_the_extremes),
        cmocka_unit_test(numbers_come_back_in_every_base),
        cmocka_unit_test(ipv6_text_is_read_back_by_the_c_library),
        cmocka_unit_test(json_values),
        cmocka_unit_test(containers_in_cgroups),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
