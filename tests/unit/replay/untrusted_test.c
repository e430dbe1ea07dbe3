/* A capture's program is a stranger's. */
#include "analyze/replay/catalog.h"
#include "format/writer.h"
#include "tests/support/unit.h"

static bool keep(void *buffer, const void *bytes, size_t size, struct error *error)
{
    (void)error;
    buffer_add(buffer, bytes, size);
    return true;
}

static bool compiles(const struct capture_source *source, bool is_embedded)
{
    static const char *const options[] = {"cpp"};
    struct buffer bytes = {0};
    struct error error;
    struct capture_info info = {
        .cpu_count = 1, .sources = source, .source_count = 1, .options = {options, 1}};
    struct capture_writer *writer =
        capture_writer_open(&info, (struct capture_sink){keep, &bytes}, &error);
    assert_true(writer && capture_writer_finish(writer, "done", &error));
    capture_writer_close(writer);

    struct capture_reader *reader =
        capture_reader_open_memory(bytes.data, bytes.size, NULL, &error);
    struct catalog catalog;
    assert_true(reader && catalog_open(&catalog, reader, &error));
    struct d_source given = {.flag = source->flag, .name = source->name, .text = source->text};
    struct d_request request = {
        .sources = &given, .source_count = !is_embedded, .options = {options, 1}};
    bool is_own;
    struct d_program *program = catalog_complete_request(&catalog, &request, &is_own, &error)
                                    ? catalog_compile(&catalog, &request, &error)
                                    : NULL;
    bool compiled = program != NULL;
    if (program)
        d_program_free(program);
    catalog_close(&catalog);
    capture_reader_close(reader);
    buffer_free(&bytes);
    return compiled;
}

UNIT(it_never_reaches_the_preprocessor)
{
    const struct capture_source source = {'s', "a.d",
                                          "#define STATUS 1\nBEGIN { exit(STATUS); }\n"};
    assert_true(compiles(&source, false));
    assert_false(compiles(&source, true));
}

UNIT(its_name_is_never_opened)
{
    assert_true(compiles(&(struct capture_source){'s', "/no/such/script.d", "BEGIN {}"}, true));
    assert_false(compiles(&(struct capture_source){'c', "", "BEGIN {}"}, true));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_never_reaches_the_preprocessor),
        cmocka_unit_test(its_name_is_never_opened),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
