/* What programs see of recorded events. */
#include <stdio.h>

#include "tests/support/scene.h"
#include "tests/support/unit.h"

#define USER UINT64_C(0x7f0000001000)
#define KERNEL UINT64_C(0xffff888000001000)

struct stage {
    struct scene scene;
    struct showing showing;
    bool is_finished;
};

static int set_up(void **state)
{
    struct stage *stage = test_calloc(1, sizeof(*stage));
    scene_open(&stage->scene);
    *state = stage;
    return 0;
}

static int tear_down(void **state)
{
    struct stage *stage = *state;
    showing_free(&stage->showing);
    scene_close(&stage->scene);
    test_free(stage);
    return 0;
}

#define SCENE (&((struct stage *)*state)->scene)
#define SHOWING (&((struct stage *)*state)->showing)

/* `wanted` is the output without the newline that ends every run. */
static void expect(void **state, const char *program, const char *wanted)
{
    struct stage *stage = *state;
    if (!stage->is_finished)
        scene_finish(&stage->scene);
    stage->is_finished = true;
    showing_free(SHOWING);
    *SHOWING = (struct showing){.muted_until = SHOWING->muted_until, .tick_count = 1};
    if (!scene_show(SCENE, program, SHOWING))
        fail_msg("%s", SHOWING->error.message);
    SHOWING->output.size--;
    assert_string_equal(buffer_text(&SHOWING->output), wanted);
}

static void open_file(struct scene *scene, const char *path)
{
    SCENE_FIRE(scene, SCENE_OPEN_ENTRY, 3, USER, scene_text(scene, path));
}

UNIT(clauses_run_in_order_and_share_locals_for_one_firing)
{
    SCENE_FIRE(SCENE, SCENE_OPEN_RETURN, 5, 0);
    SCENE_FIRE(SCENE, SCENE_OPEN_RETURN, UINT64_MAX, 2);
    expect(state,
           "syscall:::return /errno/ { this->e = errno; printf(\"first \"); }"
           "syscall::openat: { printf(\"%d %d %d;\", arg0, arg5, this->e); }",
           "5 0 0;first -1 0 2;");
}

UNIT(thread_locals_follow_the_incarnation)
{
    open_file(SCENE, "/a");
    scene_become(SCENE, 2, 200, "app");
    SCENE_FIRE(SCENE, SCENE_OPEN_RETURN, 0, 0);
    scene_next_segment(SCENE);
    SCENE->cpu = 1;
    scene_become(SCENE, 3, 100, "same-tid");
    SCENE_FIRE(SCENE, SCENE_OPEN_RETURN, 0, 0);
    scene_become(SCENE, 1, 100, "after-exec");
    SCENE_FIRE(SCENE, SCENE_OPEN_RETURN, 0, 0);
    expect(state,
           "syscall:::entry { self->t = timestamp; self->who = execname; self->a[7] = 9; }"
           "syscall:::return /!self->t/ { printf(\"%s %d none;\", execname, self->a[7]); }"
           "syscall:::return /self->t/ { printf(\"%s was %s %d on %d after %d;\","
           "    execname, self->who, self->a[7], cpu, timestamp - self->t); }",
           "app 0 none;same-tid 0 none;after-exec was app 9 on 1 after 4000;");
}

UNIT(nothing_counts_after_exit_and_end_still_runs)
{
    for (uint64_t i = 1; i <= 10; i++)
        SCENE_FIRE(SCENE, SCENE_OPEN_RETURN, i, 0);
    expect(state,
           "syscall:::return /arg0 == 4/ { exit(7); } syscall:::return { n++; }"
           "tick-1s { n = 99; } END { trace(n); }",
           "3");
    assert_int_equal(SHOWING->exit_status, 7);
}

UNIT(muted_events_set_variables_and_show_nothing)
{
    open_file(SCENE, "/early");
    SHOWING->muted_until = SCENE->time + 1;
    SCENE_FIRE(SCENE, SCENE_OPEN_RETURN, 0, 0);
    expect(state,
           "syscall:::entry { self->p = copyinstr(arg1); @ = count(); trace(1); }"
           "syscall:::entry { trace(1 / (arg0 - 3)); }"
           "syscall:::return { @ = count(); trace(self->p); } END { printa(\" %@d\", @); }",
           "/early 1");
    assert_int_equal(SHOWING->notes.size, 0);
}

UNIT(state_from_before_a_loss_is_counted_as_stale)
{
    open_file(SCENE, "/a");
    scene_lose_events(SCENE);
    SCENE_FIRE(SCENE, SCENE_OPEN_RETURN, 0, 0);
    open_file(SCENE, "/b");
    SCENE_FIRE(SCENE, SCENE_OPEN_RETURN, 0, 0);
    expect(state,
           "syscall:::entry { self->t = timestamp; }"
           "syscall:::return /self->t/ { trace(self->t != 0); self->t = 0; }",
           "11");
    assert_int_equal(SHOWING->counts.stale_reads, 1);
}

UNIT(a_string_is_present_truncated_unreadable_or_not_taken)
{
    open_file(SCENE, "/whole");
    SCENE_FIRE(SCENE, SCENE_OPEN_ENTRY, 3, USER, scene_bytes(SCENE, "/cut", 4, true));
    SCENE_FIRE(SCENE, SCENE_OPEN_ENTRY, 3, USER, FACT_UNREADABLE);
    SCENE_FIRE(SCENE, SCENE_OPEN_ENTRY, 3, USER, FACT_NOT_TAKEN);
    SCENE_FIRE(SCENE, SCENE_OPEN_ENTRY, 3, 0, FACT_NOT_TAKEN);
    expect(state,
           "syscall:::entry { printf(\"<\"); printf(\"%s %s>\", copyinstr(arg1), copyinstr(arg1 + "
           "1, 2)); }"
           "ERROR { printf(\"[%d %d %x %s]\", arg1, arg4, arg5, execname); }",
           "</whole wh></cut cu>[10 1 7f0000001000 app][10 1 0 app]");
    assert_int_equal(SHOWING->counts.truncations, 1);
    assert_int_equal(SHOWING->counts.faults, 2);
    assert_int_equal(SHOWING->counts.skips, 1);
    assert_string_equal(SHOWING->missing, "user memory");
}

UNIT(a_long_path_is_cut_only_by_strsize)
{
    char path[3001] = "";
    open_file(SCENE, memset(path, 'p', 3000));
    expect(state, "syscall:::entry { trace(strlen(copyinstr(arg1))); }", "256");
    expect(state,
           "#pragma D option strsize=4k\nsyscall:::entry { trace(strlen(copyinstr(arg1))); }",
           "3000");
    assert_int_equal(SHOWING->counts.truncations, 0);
}

UNIT(a_path_is_still_there_at_the_return)
{
    open_file(SCENE, "/kept");
    scene_next_segment(SCENE);
    scene_become(SCENE, 1, 100, "app");
    SCENE_FIRE(SCENE, SCENE_OPEN_RETURN, 0, 0);
    SCENE_FIRE(SCENE, SCENE_OPEN_RETURN, 0, 0);
    expect(state,
           "syscall:::entry { self->p = arg1; } syscall:::return { trace(copyinstr(self->p)); }",
           "/kept");
    assert_int_equal(SHOWING->counts.skips, 1);
}

UNIT(copyin_finds_any_part_of_what_was_taken)
{
    SCENE_FIRE(SCENE, SCENE_WRITE_ENTRY, 1, USER, 8, scene_bytes(SCENE, "\1\0\0\0hi\0x", 8, false));
    expect(state,
           "syscall::write: { printf(\"%d %s \", *(int *)copyin(arg1, 4), copyinstr(arg1 + 4)); }"
           "syscall::write: { this->p = (char *)alloca(8); copyinto(arg1 + 7, 1, this->p); "
           "trace(stringof(this->p)); }"
           "syscall::write: { trace(*(char *)copyin(arg1, 9)); }",
           "1 hi x");
    assert_int_equal(SHOWING->counts.skips, 1);
}

UNIT(kernel_memory_is_read_and_never_written)
{
    uint64_t blob = scene_bytes(SCENE, "\xfe\xff\0\0name\0\0\0", 12, false);
    SCENE_FIRE(SCENE, SCENE_SAMPLE, KERNEL + 64, blob);
    SCENE_FIRE(SCENE, SCENE_KERNEL, KERNEL, blob);
    expect(state,
           "struct job { short level; short unused; char name[8]; long past; };"
           "fbt::: { this->j = (struct job *)arg0; printf(\"%d %s \", this->j->level, "
           "this->j->name); }"
           "fbt::: { trace(this->j->past); }"
           "fbt::: { this->j->level = 1; }"
           "tick-1s { trace(stringof((char *)0xffff888000001044)); }",
           "-2 name name");
    assert_int_equal(SHOWING->counts.skips, 1);
    assert_int_equal(SHOWING->counts.faults, 1);
}

UNIT(files_and_thread_facts)
{
    SCENE_FIRE(SCENE, SCENE_WRITE_ENTRY, 4, USER, 0, FACT_NOT_TAKEN, 4, scene_text(SCENE, "/log"));
    expect(state,
           "syscall::write: { printf(\"%s %s %d%d%d\", fds[arg0].fi_pathname, cwd, progenyof(100), "
           "progenyof(7), progenyof(8)); }"
           "syscall::write: { trace(fds[arg0 + 1].fi_pathname); }"
           "syscall::write: { trace(curpsinfo->pr_psargs); }"
           "syscall::write: { trace(vtimestamp); }",
           "/log /home 110");
    assert_int_equal(SHOWING->counts.skips, 3);
}

UNIT(stacks_and_callers)
{
    struct capture_writer *writer = SCENE->writer;
    uint32_t file = capture_define_file(writer, &(struct capture_file){.path = "/bin/app"});
    capture_define_symbol(writer, &(struct capture_symbol){file, 0x1100, 0x100, "leaf"});
    capture_define_symbol(writer, &(struct capture_symbol){file, 0x1200, 0x100, "main"});
    capture_define_mapping(writer,
                           &(struct capture_mapping){1, 0, 0x400000, 0x401000, 0x1000, file});
    const struct capture_frame frames[] = {{file, 0x1110}, {file, 0x1280}};
    uint32_t stack =
        capture_define_stack(writer, &(struct capture_stack){frames, 2, .end = STACK_WHOLE});
    SCENE_FIRE(SCENE, SCENE_PROFILE, 0, 0x400110, stack);
    SCENE_FIRE(SCENE, SCENE_PROFILE, 0, 0x400110, stack);
    SCENE_FIRE(SCENE, SCENE_PROFILE, 0, 0x400110, FACT_NOT_TAKEN);
    expect(state,
           "profile-99 { seen[ustack()]++; @[ufunc(arg1), ucaller, ustackdepth] = "
           "max(seen[ustack()]); }"
           "END { printa(\"%A %x %d %@d\", @); }",
           "app`leaf 400280 2 2");
    assert_string_equal(SHOWING->missing, "ustack");
}

UNIT(a_caller_that_was_not_reached_is_not_taken)
{
    const struct capture_frame leaf = {0, 0x1110};
    SCENE_FIRE(SCENE, SCENE_PROFILE, 0, 0x1110,
               capture_define_stack(SCENE->writer,
                                    &(struct capture_stack){&leaf, 1, .end = STACK_BROKEN}));
    expect(state, "profile-99 { printf(\"%d\", ucaller); }", "");
    assert_string_equal(SHOWING->missing, "caller");
}

UNIT(the_depth_of_a_broken_stack_is_said_to_be_short)
{
    const struct capture_frame leaf = {0, 0x1110};
    SCENE_FIRE(SCENE, SCENE_PROFILE, 0, 0x1110,
               capture_define_stack(SCENE->writer,
                                    &(struct capture_stack){&leaf, 1, .end = STACK_BROKEN}));
    expect(state, "profile-99 { printf(\"%d\", ustackdepth); }", "1");
    assert_int_equal(SHOWING->counts.cut_stacks, 1);
}

UNIT(strings_that_variables_hold_survive_collections)
{
    for (uint64_t i = 0; i < 60000; i++)
        SCENE_FIRE(SCENE, SCENE_OPEN_RETURN, i, 0);
    expect(state,
           "syscall:::return /arg0 == 0/ { g = lltostr(111); self->s = lltostr(222);"
           "    a[lltostr(333)] = lltostr(444); @[lltostr(555)] = count(); strtok(lltostr(60777), "
           "\"0\"); }"
           "syscall:::return { strjoin(\"some garbage that is long enough to fill the table soon, "
           "as each of these strings is new and nothing holds on to any of them: \", "
           "lltostr(-arg0)); }"
           "syscall:::return /arg0 == 59999/ { printf(\"%s %s %s %s %s \", g, self->s, "
           "a[lltostr(333)],"
           "    strtok(NULL, \"0\"), execname); printa(\"%s %@d\", @); }",
           "111 222 444 777 app 555 1");
}

UNIT(traced_text_stays_text_in_a_command)
{
    static const char text[] = "a b'; echo \"$HOME\" `id` $(id) * \\";
    open_file(SCENE, text);
    expect(state,
           "syscall:::entry { this->p = copyinstr(arg1);"
           "    system(\"%s '[%%s]' %s '<%s>' \\\"%s\\\" %d\", \"printf\", this->p, this->p, "
           "this->p, arg0); }",
           "");
    char wanted[256];
    char got[256] = "";
    (void)snprintf(wanted, sizeof(wanted), "[%s][<%s>][%s][3]", text, text, text);
    FILE *shell = popen(buffer_text(&SHOWING->commands), "r"); /* NOLINT(cert-env33-c) */
    assert_non_null(fgets(got, sizeof(got), shell));
    assert_int_equal(pclose(shell), 0);
    assert_string_equal(got, wanted);
}

UNIT(a_large_program_is_compiled_as_its_probes_fire)
{
    SCENE_FIRE(SCENE, SCENE_WRITE_ENTRY, 1, USER, 77, scene_text(SCENE, "late"));
    struct buffer program = {0};
    buffer_add_string(&program, "syscall::openat:entry {");
    for (int i = 0; i < 26000; i++)
        buffer_add_string(&program, "x+=arg0*arg1;");
    buffer_add_string(&program, "} syscall::write: { trace(arg2); trace(copyinstr(arg1, 4)); }");
    expect(state, buffer_text(&program), "77late");
    buffer_free(&program);
}

#define STAGED(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        STAGED(clauses_run_in_order_and_share_locals_for_one_firing),
        STAGED(thread_locals_follow_the_incarnation),
        STAGED(nothing_counts_after_exit_and_end_still_runs),
        STAGED(muted_events_set_variables_and_show_nothing),
        STAGED(state_from_before_a_loss_is_counted_as_stale),
        STAGED(a_string_is_present_truncated_unreadable_or_not_taken),
        STAGED(a_long_path_is_cut_only_by_strsize),
        STAGED(a_path_is_still_there_at_the_return),
        STAGED(copyin_finds_any_part_of_what_was_taken),
        STAGED(kernel_memory_is_read_and_never_written),
        STAGED(files_and_thread_facts),
        STAGED(stacks_and_callers),
        STAGED(a_caller_that_was_not_reached_is_not_taken),
        STAGED(the_depth_of_a_broken_stack_is_said_to_be_short),
        STAGED(strings_that_variables_hold_survive_collections),
        STAGED(a_large_program_is_compiled_as_its_probes_fire),
        STAGED(traced_text_stays_text_in_a_command),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
