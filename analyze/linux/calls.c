#include "analyze/linux/calls.h"

#include <inttypes.h>

#include "analyze/engine/subroutines/address.h"
#include "analyze/linux/errors.h"
#include "analyze/linux/signals.h"
#include "analyze/linux/signatures.h"

enum {
    SHOWN_BYTES = 32,
    SHOWN_STRINGS = 32,
};

/* Linux's numbers, which are the same on every architecture that can be recorded. */
enum {
    CURRENT_DIRECTORY = -100,
    OPEN_CREATES = 0x40 | 0x400000,
    FAMILY_UNIX = 1,
    FAMILY_NETLINK = 16,
    LEVEL_IP = 0,
    LEVEL_SOCKET = 1,
    LEVEL_TCP = 6,
    LEVEL_IPV6 = 41,
    MREMAP_TO_ADDRESS = 2,
    IOCTL_CLEAR_CLOEXEC = 0x5450,
    IOCTL_SET_CLOEXEC = 0x5451,
    IOCTL_CLONE = 0x40049409,
    CLONE_SIGNAL_BITS = 0xff,
    CLONE_TAKES_TLS = 0x80000,
    CLONE_TAKES_PARENT_TID = 0x100000 | 0x1000,
    CLONE_TAKES_CHILD_TID = 0x200000 | 0x1000000,
};

enum {
    FCNTL_DUPLICATE,
    FCNTL_GET_FD,
    FCNTL_SET_FD,
    FCNTL_GET_FLAGS,
    FCNTL_SET_FLAGS,
    FCNTL_SET_OWNER = 8,
    FCNTL_GET_OWNER,
    FCNTL_DUPLICATE_CLOEXEC = 1030,
    FCNTL_SET_PIPE_SIZE,
    FCNTL_GET_PIPE_SIZE,
};

/* Text */

static void write_escaped(const char *bytes, size_t size, const char *specials, struct buffer *out)
{
    static const char controls[] = "\t\n\v\f\r";
    for (size_t i = 0; i < size; i++) {
        unsigned char byte = (unsigned char)bytes[i];
        bool precedes_digit = i + 1 < size && bytes[i + 1] >= '0' && bytes[i + 1] <= '7';
        if (byte == '"' || byte == '\\')
            buffer_printf(out, "\\%c", byte);
        else if (byte >= ' ' && byte <= '~' && !strchr(specials, byte))
            buffer_add_char(out, (char)byte);
        else if (byte && strchr(controls, byte))
            buffer_printf(out, "\\%c", "tnvfr"[byte - '\t']);
        else
            buffer_printf(out, precedes_digit ? "\\%03o" : "\\%o", byte);
    }
}

static void write_quoted(const char *bytes, size_t size, bool goes_on, struct buffer *out)
{
    buffer_add_char(out, '"');
    write_escaped(bytes, size, "", out);
    buffer_add_string(out, goes_on ? "\"..." : "\"");
}

static void write_address(uint64_t address, struct buffer *out)
{
    buffer_printf(out, address ? "%#" PRIx64 : "NULL", address);
}

static void write_file(const char *name, struct buffer *out)
{
    if (!name)
        return;
    buffer_add_char(out, '<');
    write_escaped(name, strlen(name), "<>", out);
    buffer_add_char(out, '>');
}

static void write_descriptor(const struct linux_call *call, int64_t descriptor, struct buffer *out)
{
    const struct linux_evidence *evidence = call->evidence;
    buffer_printf(out, "%" PRId64, descriptor);
    write_file(evidence && descriptor >= 0 ? evidence->file(evidence->context, descriptor) : NULL,
               out);
}

/* Memory. Each of these writes nothing and gives false if the capture has too little of it. */

static const struct capture_blob *memory_at(const struct linux_call *call, uint64_t address)
{
    const struct linux_evidence *evidence = call->evidence;
    return evidence && address ? evidence->memory(evidence->context, address) : NULL;
}

static uint64_t number_at(const void *bytes, size_t offset, size_t size)
{
    uint64_t number = 0;
    for (size_t i = size; i-- > 0;)
        number = number << 8 | ((const uint8_t *)bytes)[offset + i];
    return number;
}

static bool write_text(const struct linux_call *call, uint64_t address, size_t most,
                       struct buffer *out)
{
    const struct capture_blob *text = memory_at(call, address);
    if (!text)
        return false;
    size_t size = strnlen(text->bytes, text->size);
    write_quoted(text->bytes, MIN_OF(size, most), size > most || text->truncated, out);
    return true;
}

static bool write_bytes(const struct linux_call *call, uint64_t address, uint64_t count,
                        struct buffer *out)
{
    const struct capture_blob *bytes = memory_at(call, address);
    if (!bytes && (count > 0 || !address))
        return false;
    size_t size = bytes ? (size_t)MIN_OF(MIN_OF(count, bytes->size), (uint64_t)SHOWN_BYTES) : 0;
    write_quoted(bytes ? bytes->bytes : "", size, size < count, out);
    return true;
}

static bool write_time_span(const struct linux_call *call, uint64_t address, struct buffer *out)
{
    const struct capture_blob *span = memory_at(call, address);
    size_t word = call->is_32_bit ? 4 : 8;
    if (!span || span->size < 2 * word)
        return false;
    buffer_printf(out, "{tv_sec=%" PRId64 ", tv_nsec=%" PRIu64 "}",
                  (int64_t)number_at(span->bytes, 0, word), number_at(span->bytes, word, word));
    return true;
}

static bool write_strings(const struct linux_call *call, uint64_t address, struct buffer *out)
{
    size_t word = call->is_32_bit ? 4 : 8;
    if (!memory_at(call, address))
        return false;
    buffer_add_char(out, '[');
    for (size_t i = 0;; i++) {
        const struct capture_blob *slot = memory_at(call, address + i * word);
        bool is_known = slot && slot->size >= word;
        uint64_t pointer = is_known ? number_at(slot->bytes, 0, word) : 0;
        if (is_known && pointer == 0)
            break;
        buffer_add_string(out, i ? ", " : "");
        if (!is_known || i == SHOWN_STRINGS) {
            buffer_add_string(out, "...");
            break;
        }
        if (!write_text(call, pointer, SHOWN_BYTES, out))
            write_address(pointer, out);
    }
    buffer_add_char(out, ']');
    return true;
}

static void write_unix_address(const char *path, size_t size, struct buffer *out)
{
    bool is_abstract = path[0] == '\0';
    buffer_add_string(out, is_abstract ? ", sun_path=@" : ", sun_path=");
    write_quoted(path + is_abstract, is_abstract ? size - 1 : strnlen(path, size), false, out);
}

bool linux_write_socket_address(const uint8_t *bytes, size_t size, struct buffer *out)
{
    char room[ADDRESS_TEXT_SIZE];
    if (size < 2)
        return false;
    uint32_t family = (uint32_t)number_at(bytes, 0, 2);
    buffer_add_string(out, "{sa_family=");
    linux_write_constant(SET_ADDRESS_FAMILY, LINUX_X86, family, out);
    if (family == FAMILY_UNIX && size > 2) {
        write_unix_address((const char *)bytes + 2, size - 2, out);
    } else if (family == ADDRESS_FAMILY_IPV4 && size >= 8) {
        struct span text = address_ipv4_text(bytes + 4, room);
        buffer_printf(out, ", sin_port=htons(%u), sin_addr=inet_addr(\"%.*s\")",
                      bytes[2] << 8 | bytes[3], (int)text.size, text.bytes);
    } else if (family == ADDRESS_FAMILY_IPV6 && size >= 28) {
        struct span text = address_ipv6_text(bytes + 8, room);
        buffer_printf(out,
                      ", sin6_port=htons(%u), sin6_flowinfo=htonl(%" PRIu32
                      "), inet_pton(AF_INET6, "
                      "\"%.*s\", &sin6_addr), sin6_scope_id=%" PRIu64,
                      bytes[2] << 8 | bytes[3], __builtin_bswap32((uint32_t)number_at(bytes, 4, 4)),
                      (int)text.size, text.bytes, number_at(bytes, 24, 4));
    } else if (family == FAMILY_NETLINK && size >= 12) {
        buffer_printf(out, ", nl_pid=%" PRIu64 ", nl_groups=%#08" PRIx64, number_at(bytes, 4, 4),
                      number_at(bytes, 8, 4));
    } else if (size > 2) {
        buffer_add_string(out, ", sa_data=");
        write_quoted((const char *)bytes + 2, size - 2, false, out);
    }
    buffer_add_char(out, '}');
    return true;
}

static bool write_memory(const struct linux_call *call, uint32_t index, enum linux_form form,
                         struct buffer *out)
{
    uint64_t address = call->values[index];
    uint64_t next = index + 1 < LINUX_MAX_ARGUMENTS ? call->values[index + 1] : 0;
    const struct capture_blob *blob;
    if (form >= OUT && call->error)
        return false;
    switch (form) {
    case BYTES:
        return write_bytes(call, address, next, out);
    case OUT_BYTES:
        return write_bytes(call, address, (uint64_t)call->result, out);
    case SOCKET_ADDRESS:
    case OUT_SOCKET_ADDRESS:
        return (blob = memory_at(call, address)) &&
               linux_write_socket_address(
                   (const uint8_t *)blob->bytes,
                   form == SOCKET_ADDRESS ? MIN_OF(blob->size, (uint32_t)next) : blob->size, out);
    case TIME_SPAN:
        return write_time_span(call, address, out);
    case STRINGS:
        return write_strings(call, address, out);
    default:
        return false;
    }
}

/* Forms that depend on an earlier argument */

static unsigned fcntl_form(uint64_t command)
{
    switch (command) {
    case FCNTL_GET_FD:
    case FCNTL_GET_FLAGS:
    case FCNTL_GET_OWNER:
    case FCNTL_GET_PIPE_SIZE:
        return OMITTED;
    case FCNTL_SET_FD:
        return FIRST_SET + SET_FD_FLAGS;
    case FCNTL_SET_FLAGS:
        return FIRST_SET + SET_OPEN;
    case FCNTL_DUPLICATE:
    case FCNTL_DUPLICATE_CLOEXEC:
    case FCNTL_SET_OWNER:
    case FCNTL_SET_PIPE_SIZE:
        return DECIMAL;
    default:
        return HEX;
    }
}

/* For each operation, the forms of the four arguments after it. */
static unsigned futex_form(uint64_t operation, uint32_t index)
{
    static const uint8_t forms[][4] = {
        {BY_TYPE, TIME_SPAN, OMITTED, OMITTED},
        {BY_TYPE, OMITTED, OMITTED, OMITTED},
        {BY_TYPE, OMITTED, OMITTED, OMITTED},
        {BY_TYPE, DECIMAL, ADDRESS, OMITTED},
        {BY_TYPE, DECIMAL, ADDRESS, DECIMAL},
        {BY_TYPE, DECIMAL, ADDRESS, HEX},
        {OMITTED, TIME_SPAN, OMITTED, OMITTED},
        {OMITTED, OMITTED, OMITTED, OMITTED},
        {OMITTED, OMITTED, OMITTED, OMITTED},
        {BY_TYPE, TIME_SPAN, OMITTED, FIRST_SET + SET_FUTEX_MATCH},
        {BY_TYPE, OMITTED, OMITTED, FIRST_SET + SET_FUTEX_MATCH},
    };
    operation &= 0x7f;
    return operation < COUNT_OF(forms) ? forms[operation][index - 2] : BY_TYPE;
}

/* The options that take one argument or none. */
static unsigned prctl_form(uint64_t option, uint32_t index)
{
    static const uint8_t forms[] = {
        [1] = SIGNAL,   [2] = ADDRESS,  [3] = OMITTED,  [4] = DECIMAL,  [7] = OMITTED,
        [8] = DECIMAL,  [15] = ADDRESS, [16] = ADDRESS, [21] = OMITTED, [23] = DECIMAL,
        [24] = DECIMAL, [29] = DECIMAL, [30] = OMITTED, [36] = DECIMAL, [37] = ADDRESS};
    if (option >= COUNT_OF(forms) || forms[option] == BY_TYPE)
        return HEX;
    return index == 1 ? forms[option] : OMITTED;
}

static unsigned socket_option_form(uint32_t level)
{
    return level == LEVEL_SOCKET ? FIRST_SET + SET_SOCKET_OPTION
           : level == LEVEL_TCP  ? FIRST_SET + SET_TCP_OPTION
           : level == LEVEL_IP   ? FIRST_SET + SET_IP_OPTION
           : level == LEVEL_IPV6 ? FIRST_SET + SET_IPV6_OPTION
                                 : DECIMAL;
}

static unsigned protocol_form(uint32_t family)
{
    return family == ADDRESS_FAMILY_IPV4 || family == ADDRESS_FAMILY_IPV6
               ? FIRST_SET + SET_IP_PROTOCOL
           : family == FAMILY_NETLINK ? FIRST_SET + SET_NETLINK_PROTOCOL
                                      : DECIMAL;
}

static unsigned ioctl_form(uint32_t request)
{
    if (request == IOCTL_SET_CLOEXEC || request == IOCTL_CLEAR_CLOEXEC)
        return OMITTED;
    return request == IOCTL_CLONE ? DECIMAL : HEX;
}

static unsigned form_of(const struct linux_call *call, uint32_t index)
{
    const uint64_t *values = call->values;
    unsigned form = call->signature->forms[index];
    switch (form) {
    case CREATION_MODE:
        return values[index - 1] & OPEN_CREATES ? MODE : OMITTED;
    case FCNTL_ARGUMENT:
        return fcntl_form((uint32_t)values[1]);
    case FUTEX_ARGUMENT:
        return futex_form(values[1], index);
    case IOCTL_ARGUMENT:
        return ioctl_form((uint32_t)values[1]);
    case MREMAP_ADDRESS:
        return values[index - 1] & MREMAP_TO_ADDRESS ? ADDRESS : OMITTED;
    case PRCTL_ARGUMENT:
        return prctl_form(values[0], index);
    case SOCKET_OPTION:
        return socket_option_form((uint32_t)values[1]);
    case SOCKET_PROTOCOL:
        return protocol_form((uint32_t)values[0]);
    default:
        return form;
    }
}

/* Arguments */

/* A first argument of type int that the capture has a file for is a descriptor. */
static void write_by_type(const struct linux_call *call, uint32_t index, struct buffer *out)
{
    const char *type = call->arguments ? call->arguments[index].type : "long";
    uint64_t value = call->values[index];
    bool is_id = strcmp(type, "uid_t") == 0 || strcmp(type, "gid_t") == 0;
    if (strchr(type, '*')) {
        if (strcmp(type, "char *") != 0 || !write_text(call, value, SIZE_MAX, out))
            write_address(value, out);
    } else if (strcmp(type, "int") == 0 && index == 0) {
        write_descriptor(call, (int32_t)value, out);
    } else if (strcmp(type, "mode_t") == 0) {
        buffer_printf(out, "%#03o", (unsigned)(uint16_t)value);
    } else if (strcmp(type, "unsigned int") == 0 || (is_id && (uint32_t)value != UINT32_MAX)) {
        buffer_printf(out, "%" PRIu32, (uint32_t)value);
    } else if (strcmp(type, "size_t") == 0 || strcmp(type, "unsigned long") == 0) {
        buffer_printf(out, "%" PRIu64, value);
    } else {
        buffer_printf(out, "%" PRId64, is_id ? -1 : (int64_t)value);
    }
}

static void write_argument(const struct linux_call *call, uint32_t index, unsigned form,
                           struct buffer *out)
{
    uint64_t value = call->values[index];
    if (form >= FIRST_SET) {
        linux_write_constant(form - FIRST_SET, call->architecture, (uint32_t)value, out);
    } else if (form == BY_TYPE) {
        write_by_type(call, index, out);
    } else if (form == DIRECTORY && (int32_t)value == CURRENT_DIRECTORY) {
        buffer_add_string(out, "AT_FDCWD");
        write_file(call->evidence ? call->evidence->directory : NULL, out);
    } else if (form == DIRECTORY || form == DESCRIPTOR) {
        write_descriptor(call, (int32_t)value, out);
    } else if (form == DECIMAL) {
        buffer_printf(out, "%" PRId32, (int32_t)value);
    } else if (form == HEX) {
        buffer_printf(out, "%#" PRIx64, value);
    } else if (form == MODE) {
        buffer_printf(out, "%#03o", (unsigned)(uint16_t)value);
    } else if (form == SIGNAL) {
        buffer_add_string(out, linux_signal_name((uint32_t)value).text);
    } else if (form != OMITTED && !write_memory(call, index, form, out)) {
        write_address(value, out);
    }
}

void linux_write_lone_argument(const struct linux_signature *signature,
                               enum linux_architecture architecture, uint32_t index, uint64_t value,
                               struct buffer *out)
{
    struct linux_call call = {.signature = signature, .architecture = architecture};
    unsigned form = signature->forms[index];
    call.values[index] = value;
    if (form == CREATION_MODE)
        form = MODE;
    else if (form == BYTES || form == OUT_BYTES)
        form = ADDRESS;
    write_argument(&call, index, form > CREATION_MODE && form < OUT ? BY_TYPE : form, out);
}

/* clone() takes its last two arguments in another order on x86-64 than anywhere else. */
static void write_clone(const struct linux_call *call, struct buffer *out)
{
    uint32_t flags = (uint32_t)call->values[0], signal = flags & CLONE_SIGNAL_BITS;
    uint32_t tls = call->architecture == LINUX_X86 && !call->is_32_bit ? 4 : 3;
    buffer_add_string(out, "child_stack=");
    write_address(call->values[1], out);
    buffer_add_string(out, ", flags=");
    if (flags != signal || !signal)
        linux_write_constant(SET_CLONE, call->architecture, flags - signal, out);
    if (signal)
        buffer_printf(out, "%s%s", flags != signal ? "|" : "", linux_signal_name(signal).text);
    if (flags & CLONE_TAKES_PARENT_TID)
        buffer_printf(out, ", parent_tid=%#" PRIx64, call->values[2]);
    if (flags & CLONE_TAKES_TLS)
        buffer_printf(out, ", tls=%#" PRIx64, call->values[tls]);
    if (flags & CLONE_TAKES_CHILD_TID)
        buffer_printf(out, ", child_tidptr=%#" PRIx64, call->values[7 - tls]);
}

static uint32_t first_output(const struct linux_call *call)
{
    uint32_t index = 0;
    while (index < call->argument_count &&
           (form_of(call, index) < OUT || form_of(call, index) >= FIRST_SET))
        index++;
    return index;
}

static void write_arguments(const struct linux_call *call, uint32_t first, uint32_t end,
                            struct buffer *out)
{
    for (uint32_t i = first; i < end; i++) {
        if (form_of(call, i) == OMITTED)
            continue;
        buffer_add_string(out, i > first ? ", " : "");
        write_argument(call, i, form_of(call, i), out);
    }
}

void linux_write_inputs(const struct linux_call *call, struct buffer *out)
{
    uint32_t end = first_output(call);
    if (strcmp(call->name, "clone") == 0) {
        write_clone(call, out);
        return;
    }
    write_arguments(call, 0, end, out);
    buffer_add_string(out, end > 0 && end < call->argument_count ? ", " : "");
}

void linux_write_outputs(const struct linux_call *call, struct buffer *out)
{
    write_arguments(call, first_output(call), call->argument_count, out);
}

/* Results */

bool linux_call_never_returns(const struct linux_call *call)
{
    return call->signature->result == GIVES_NOTHING;
}

bool linux_call_forks(const struct linux_call *call)
{
    return call->signature->result == GIVES_CHILD;
}

static void write_error(uint64_t number, struct buffer *out)
{
    const struct linux_error *error = linux_error(number);
    if (error)
        buffer_printf(out, "%s %s (%s)", number >= LINUX_FIRST_RESTART ? "?" : "-1", error->name,
                      error->text);
    else
        buffer_printf(out, "-1 (errno %" PRIu64 ")", number);
}

static void write_fcntl_result(const struct linux_call *call, struct buffer *out)
{
    uint32_t command = (uint32_t)call->values[1];
    bool is_known = call->argument_count > 1;
    if (is_known && (command == FCNTL_GET_FLAGS || (command == FCNTL_GET_FD && call->result))) {
        buffer_printf(out, "%#" PRIx64 " (flags ", (uint64_t)call->result);
        linux_write_constant(command == FCNTL_GET_FD ? SET_FD_FLAGS : SET_OPEN, call->architecture,
                             (uint32_t)call->result, out);
        buffer_add_char(out, ')');
    } else if (is_known && (command == FCNTL_DUPLICATE || command == FCNTL_DUPLICATE_CLOEXEC)) {
        write_descriptor(call, call->result, out);
    } else {
        buffer_printf(out, "%" PRId64, call->result);
    }
}

void linux_write_result(const struct linux_call *call, struct buffer *out)
{
    enum linux_result kind = call->signature->result;
    if (call->error)
        write_error(call->error, out);
    else if (kind == GIVES_ADDRESS)
        buffer_printf(out, "%#" PRIx64, (uint64_t)call->result);
    else if (kind == GIVES_DESCRIPTOR)
        write_descriptor(call, call->result, out);
    else if (kind == GIVES_MODE)
        buffer_printf(out, "%#03" PRIo64, (uint64_t)call->result);
    else if (kind == GIVES_BY_COMMAND)
        write_fcntl_result(call, out);
    else
        buffer_printf(out, "%" PRId64 "%s", call->result,
                      kind == GIVES_READY_COUNT && call->result == 0 ? " (Timeout)" : "");
}
