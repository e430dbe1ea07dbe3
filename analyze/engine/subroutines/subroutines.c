#include "analyze/engine/subroutines/subroutines.h"

#include "analyze/engine/storage/access.h"
#include "analyze/engine/storage/recorded.h"
#include "analyze/engine/subroutines/address.h"
#include "analyze/engine/subroutines/json.h"
#include "analyze/engine/subroutines/number.h"
#include "analyze/engine/subroutines/path.h"
#include "analyze/engine/subroutines/search.h"
#include "analyze/linux/calls.h"
#include "analyze/linux/errors.h"
#include "analyze/linux/signals.h"
#include "base/hash.h"
#include "format/lacks.h"

/* The kernel's dev_t. */
enum {
    MINOR_BITS = 20
};

static bool give(struct call *call, uint64_t value)
{
    call->result = value;
    return true;
}

static bool give_text(struct call *call, struct span text)
{
    return engine_make_string(call->engine, text, &call->result);
}

static int64_t optional(const struct call *call, uint32_t index, int64_t otherwise)
{
    return index < call->node->child_count ? (int64_t)call->operands[index] : otherwise;
}

/* NULL after a fault. */
static char *text_room(struct call *call, size_t size)
{
    call->engine->text.size = 0;
    char *room = buffer_reserve(&call->engine->text, size);
    if (!room)
        fault_no_memory(call->engine);
    return room;
}

static bool call_basename(struct call *call)
{
    return give_text(call, path_basename(call->texts[0]));
}

static bool call_dirname(struct call *call)
{
    return give_text(call, path_dirname(call->texts[0]));
}

static bool call_cleanpath(struct call *call)
{
    char *room = text_room(call, call->texts[0].size);
    return room && give_text(call, (struct span){room, path_clean(call->texts[0], room)});
}

static bool call_index(struct call *call)
{
    return give(call, (uint64_t)search_index(call->texts[0], call->texts[1], optional(call, 2, 0)));
}

static bool call_rindex(struct call *call)
{
    int64_t start = optional(call, 2, INT64_MAX);
    return give(call, (uint64_t)search_rindex(call->texts[0], call->texts[1], start));
}

static bool call_strchr(struct call *call)
{
    return give_text(call, search_strchr(call->texts[0], (char)call->operands[1]));
}

static bool call_strrchr(struct call *call)
{
    return give_text(call, search_strrchr(call->texts[0], (char)call->operands[1]));
}

static bool call_strstr(struct call *call)
{
    return give_text(call, search_strstr(call->texts[0], call->texts[1]));
}

static bool call_substr(struct call *call)
{
    int64_t length = optional(call, 2, INT64_MAX);
    return give_text(call, search_substr(call->texts[0], (int64_t)call->operands[1], length));
}

static bool call_strlen(struct call *call)
{
    return give(call, call->texts[0].size);
}

static bool call_strjoin(struct call *call)
{
    struct span first = call->texts[0];
    struct span second = call->texts[1];
    char *room = text_room(call, first.size + second.size);
    if (!room)
        return false;
    memcpy(room, first.bytes, first.size);
    memcpy(room + first.size, second.bytes, second.size);
    return give_text(call, (struct span){room, first.size + second.size});
}

static bool call_strtok(struct call *call)
{
    struct engine *engine = call->engine;
    if (call->operands[0] != 0) {
        engine->tokens.word = call->operands[0];
        engine->tokens.offset = 0;
    }
    if (engine->tokens.word == 0)
        return fault_raise(engine, FAULT_BAD_ADDRESS, 0);
    struct span whole = engine_span(engine, engine->tokens.word);
    struct span rest = span_from(whole, engine->tokens.offset);
    struct span token = search_token(&rest, call->texts[1]);
    engine->tokens.offset = whole.size - rest.size;
    return give_text(call, token);
}

static bool change_case(struct call *call, char from, char to)
{
    struct span text = call->texts[0];
    char *room = text_room(call, text.size);
    if (!room)
        return false;
    for (size_t i = 0; i < text.size; i++) {
        int letter = text.bytes[i] - from;
        room[i] = (char)(letter >= 0 && letter < 26 ? to + letter : text.bytes[i]);
    }
    return give_text(call, (struct span){room, text.size});
}

static bool call_tolower(struct call *call)
{
    return change_case(call, 'A', 'a');
}

static bool call_toupper(struct call *call)
{
    return change_case(call, 'a', 'A');
}

static bool call_json(struct call *call)
{
    return give_text(call, json_select(call->texts[0], call->texts[1]));
}

static bool call_lltostr(struct call *call)
{
    char room[NUMBER_TEXT_SIZE];
    int64_t base = optional(call, 1, 10);
    if (!number_is_base(base))
        return fault_raise(call->engine, FAULT_ILLEGAL_OPERATION, 0);
    return give_text(call, number_to_text((int64_t)call->operands[0], (unsigned)base, room));
}

static bool call_strtoll(struct call *call)
{
    int64_t base = optional(call, 1, 10);
    if (!number_is_base(base))
        return fault_raise(call->engine, FAULT_ILLEGAL_OPERATION, 0);
    return give(call, number_from_text(call->texts[0], (unsigned)base));
}

/* Recorded machines are little-endian. */
static bool call_swap_bytes(struct call *call)
{
    return give(call, __builtin_bswap64(call->operands[0]) >> (64 - 8 * call->node->type->size));
}

static bool call_getmajor(struct call *call)
{
    return give(call, (uint32_t)call->operands[0] >> MINOR_BITS);
}

static bool call_getminor(struct call *call)
{
    return give(call, call->operands[0] & ((1U << MINOR_BITS) - 1));
}

static const uint8_t *bytes_at(struct call *call, uint64_t address, size_t size)
{
    return (const uint8_t *)access_read(call->engine, call->op, address, size);
}

static bool give_ipv4(struct call *call, uint64_t address)
{
    char room[ADDRESS_TEXT_SIZE];
    const uint8_t *bytes = bytes_at(call, address, 4);
    return bytes && give_text(call, address_ipv4_text(bytes, room));
}

static bool give_ipv6(struct call *call, uint64_t address, bool is_strict)
{
    char room[ADDRESS_TEXT_SIZE];
    const uint8_t *bytes = bytes_at(call, address, 16);
    if (bytes && !is_strict && address_holds_ipv4(bytes))
        return give_ipv4(call, address + 12);
    return bytes && give_text(call, address_ipv6_text(bytes, room));
}

/* Takes what has been put together in the engine's text. */
static bool give_built_text(struct call *call)
{
    struct buffer *text = &call->engine->text;
    return text->failed ? fault_no_memory(call->engine)
                        : give_text(call, (struct span){buffer_text(text), text->size});
}

static struct buffer *start_text(struct call *call)
{
    call->engine->text.size = 0;
    return &call->engine->text;
}

static bool call_sockaddr_ntop(struct call *call)
{
    enum {
        LARGEST_ADDRESS = 128
    };
    size_t size = (size_t)MIN_OF(call->operands[1], (uint64_t)LARGEST_ADDRESS);
    const uint8_t *bytes = bytes_at(call, call->operands[0], size);
    if (bytes)
        linux_write_socket_address(bytes, size, start_text(call));
    return bytes && give_built_text(call);
}

static bool call_signame(struct call *call)
{
    buffer_add_string(start_text(call), linux_signal_name(call->operands[0]).text);
    return give_built_text(call);
}

static bool call_strerror(struct call *call)
{
    const struct linux_error *error = linux_error(call->operands[0]);
    if (error || call->operands[0] == 0)
        buffer_add_string(start_text(call), error ? error->text : "Success");
    else
        buffer_printf(start_text(call), "Unknown error %d", (int)call->operands[0]);
    return give_built_text(call);
}

static bool call_strerrorname(struct call *call)
{
    const struct linux_error *error = linux_error(call->operands[0]);
    if (error)
        buffer_add_string(start_text(call), error->name);
    else
        buffer_printf(start_text(call), "%d", (int)call->operands[0]);
    return give_built_text(call);
}

static bool call_sysarg(struct call *call)
{
    const struct capture_info *info = call->engine->setup.info;
    uint64_t index = call->operands[1];
    if (index >= LINUX_MAX_ARGUMENTS)
        return fault_raise(call->engine, FAULT_ILLEGAL_OPERATION, 0);
    buffer_add(start_text(call), call->texts[0].bytes, call->texts[0].size);
    const struct linux_signature *signature = linux_signature(buffer_text(&call->engine->text));
    linux_write_lone_argument(signature, linux_architecture(info ? info->architecture : ""),
                              (uint32_t)index, call->operands[2], start_text(call));
    return give_built_text(call);
}

static bool call_inet_ntoa(struct call *call)
{
    return give_ipv4(call, call->operands[0]);
}

static bool call_inet_ntoa6(struct call *call)
{
    return give_ipv6(call, call->operands[0], optional(call, 1, 0) != 0);
}

static bool call_inet_ntop(struct call *call)
{
    if (call->operands[0] == ADDRESS_FAMILY_IPV4)
        return give_ipv4(call, call->operands[1]);
    if (call->operands[0] == ADDRESS_FAMILY_IPV6)
        return give_ipv6(call, call->operands[1], true);
    return fault_raise(call->engine, FAULT_ILLEGAL_OPERATION, 0);
}

static bool call_link_ntop(struct call *call)
{
    char room[ADDRESS_TEXT_SIZE];
    size_t size = address_link_size((int64_t)call->operands[0]);
    if (size == 0)
        return fault_raise(call->engine, FAULT_ILLEGAL_OPERATION, 0);
    const uint8_t *bytes = bytes_at(call, call->operands[1], size);
    return bytes && give_text(call, address_link_text(bytes, size, room));
}

static bool call_alloca(struct call *call)
{
    return access_allocate(call->engine, REGION_SCRATCH, call->operands[0], &call->result);
}

static bool call_bcopy(struct call *call)
{
    return access_copy(call->engine, call->op, call->operands[1], call->operands[0],
                       call->operands[2]);
}

static bool copy_in(struct call *call, uint64_t to)
{
    uint64_t size = call->operands[1];
    if (size == 0)
        return true;
    char *bytes = access_write(call->engine, to, size);
    return bytes && recorded_copy_user(call->engine, call->op, call->operands[0], bytes, size);
}

static bool call_copyin(struct call *call)
{
    return access_allocate(call->engine, REGION_SCRATCH, call->operands[1], &call->result) &&
           copy_in(call, call->result);
}

static bool call_copyinto(struct call *call)
{
    return copy_in(call, call->operands[2]);
}

static bool call_copyinstr(struct call *call)
{
    uint64_t most = MIN_OF((uint64_t)optional(call, 1, -1), call->engine->string_size);
    if (most == 0)
        return give(call, NAMES_EMPTY_TEXT);
    return recorded_string(call->engine, call->op, FIELD_USER_MEMORY, call->operands[0], most,
                           &call->result);
}

/* The process that it would write to is long gone. */
static bool call_copyout(struct call *call)
{
    return give(call, 0);
}

static bool call_progenyof(struct call *call)
{
    const struct thread_state *state = call->engine->now.thread;
    uint64_t pid = call->operands[0];
    if (pid == state->facts[THREAD_PID] || pid == state->facts[THREAD_PPID])
        return give(call, 1);
    if (state->id == 0)
        return give(call, 0);
    const struct capture_thread *thread = &call->engine->segment->threads[state->id];
    for (uint32_t i = 0; i < thread->ancestor_count; i++)
        if (thread->ancestors[i] == pid)
            return give(call, 1);
    if (capture_lacks(call->engine->setup.info, LACKS_THREAD_STATE) &&
        capture_lacks_ancestors(thread))
        return fault_not_taken(call->engine, "ancestry");
    if (capture_ancestors_are_cut(thread))
        return fault_not_taken(call->engine, "distant ancestry");
    return give(call, 0);
}

/* The same numbers on every run, so that a replay can be repeated. */
static bool call_rand(struct call *call)
{
    return give(call, hash_integer(++call->engine->random_count) >> 33);
}

static bool call_speculation(struct call *call)
{
    return speculations_start(&call->engine->speculations, &call->result) ||
           fault_no_memory(call->engine);
}

const struct subroutine subroutines[D_SUB_COUNT] = {
    [D_SUB_ALLOCA] = {.run = call_alloca, .allocates = true},
    [D_SUB_BASENAME] = {.run = call_basename},
    [D_SUB_BCOPY] = {.run = call_bcopy, .reads_pointer = true},
    [D_SUB_CLEANPATH] = {.run = call_cleanpath},
    [D_SUB_COPYIN] = {.run = call_copyin, .allocates = true},
    [D_SUB_COPYINSTR] = {.run = call_copyinstr},
    [D_SUB_COPYINTO] = {.run = call_copyinto},
    [D_SUB_COPYOUT] = {.run = call_copyout},
    [D_SUB_COPYOUTSTR] = {.run = call_copyout},
    [D_SUB_DIRNAME] = {.run = call_dirname},
    [D_SUB_GETMAJOR] = {.run = call_getmajor},
    [D_SUB_GETMINOR] = {.run = call_getminor},
    [D_SUB_HTONS] = {.run = call_swap_bytes},
    [D_SUB_HTONL] = {.run = call_swap_bytes},
    [D_SUB_HTONLL] = {.run = call_swap_bytes},
    [D_SUB_NTOHS] = {.run = call_swap_bytes},
    [D_SUB_NTOHL] = {.run = call_swap_bytes},
    [D_SUB_NTOHLL] = {.run = call_swap_bytes},
    [D_SUB_INDEX] = {.run = call_index},
    [D_SUB_RINDEX] = {.run = call_rindex},
    [D_SUB_INET_NTOA] = {.run = call_inet_ntoa, .reads_pointer = true},
    [D_SUB_INET_NTOA6] = {.run = call_inet_ntoa6, .reads_pointer = true},
    [D_SUB_INET_NTOP] = {.run = call_inet_ntop, .reads_pointer = true},
    [D_SUB_JSON] = {.run = call_json},
    [D_SUB_LINK_NTOP] = {.run = call_link_ntop, .reads_pointer = true},
    [D_SUB_LLTOSTR] = {.run = call_lltostr},
    [D_SUB_SIGNAME] = {.run = call_signame},
    [D_SUB_SOCKADDR_NTOP] = {.run = call_sockaddr_ntop, .reads_pointer = true},
    [D_SUB_STRERROR] = {.run = call_strerror},
    [D_SUB_STRERRORNAME] = {.run = call_strerrorname},
    [D_SUB_SYSARG] = {.run = call_sysarg},
    [D_SUB_PROGENYOF] = {.run = call_progenyof},
    [D_SUB_RAND] = {.run = call_rand},
    [D_SUB_SPECULATION] = {.run = call_speculation},
    [D_SUB_STRCHR] = {.run = call_strchr},
    [D_SUB_STRRCHR] = {.run = call_strrchr},
    [D_SUB_STRJOIN] = {.run = call_strjoin},
    [D_SUB_STRLEN] = {.run = call_strlen},
    [D_SUB_STRSTR] = {.run = call_strstr},
    [D_SUB_STRTOK] = {.run = call_strtok, .takes_null = true},
    [D_SUB_STRTOLL] = {.run = call_strtoll},
    [D_SUB_SUBSTR] = {.run = call_substr},
    [D_SUB_TOLOWER] = {.run = call_tolower},
    [D_SUB_TOUPPER] = {.run = call_toupper},
};
