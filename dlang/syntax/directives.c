#include "dlang/syntax/directives.h"

#include <ctype.h>
#include <strings.h>

#include "dlang/library/load.h"
#include "dlang/syntax/macros.h"

enum {
    MAX_WORDS = 32
};

struct words {
    struct d_location line;
    struct d_location items[MAX_WORDS];
    size_t count;
};

static const char *text_at(struct d_location where)
{
    return where.text->text + where.offset;
}

static bool is_word(const struct words *words, size_t index, const char *text)
{
    return index < words->count && words->items[index].length == strlen(text) &&
           strncmp(text_at(words->items[index]), text, strlen(text)) == 0;
}

static bool starts_comment(const char *text)
{
    return text[0] == '/' && (text[1] == '*' || text[1] == '/');
}

/* The words after the #, up to a comment. */
static struct words split_words(struct d_location line)
{
    struct words words = {.line = line};
    const char *text = line.text->text;
    uint32_t offset = line.offset + 1, end = line.offset + line.length;
    while (words.count < MAX_WORDS) {
        while (offset < end && isspace((unsigned char)text[offset]))
            offset++;
        if (offset == end || starts_comment(text + offset))
            break;
        uint32_t start = offset;
        while (offset < end && !isspace((unsigned char)text[offset]))
            offset++;
        words.items[words.count++] = (struct d_location){line.text, start, offset - start};
    }
    return words;
}

/* Options that are lists of arguments for the compiler's own work. */
static bool collect_argument(struct d_compiler *compiler, const char *setting)
{
    static const struct {
        const char *prefix, *flag;
    } lists[] = {{"define=", "-D"}, {"undef=", "-U"}, {"incdir=", "-I"}, {"libdir=", ""}};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        size_t size = strlen(lists[i].prefix);
        if (strncmp(setting, lists[i].prefix, size) != 0)
            continue;
        const char *argument = d_print(compiler, "%s%s", lists[i].flag, setting + size);
        if (*lists[i].flag)
            return argument && D_PUSH(compiler, &compiler->preprocessor_arguments, argument);
        return argument && D_PUSH(compiler, &compiler->library_directories, argument);
    }
    return true;
}

void d_widen_for_companion(struct d_compiler *compiler)
{
    static const enum d_option widening[] = {
        D_OPTION_STRSIZE,     D_OPTION_STACKFRAMES, D_OPTION_USTACKFRAMES, D_OPTION_JSTACKFRAMES,
        D_OPTION_NOFILTER,    D_OPTION_ALLFDS,      D_OPTION_BYFILE,       D_OPTION_ZDEFS,
        D_OPTION_DEFAULTARGS, D_OPTION_CPP,         D_OPTION_DESTRUCTIVE};
    int64_t *values = compiler->program.options.values;
    for (const enum d_option *option = widening; option < widening + COUNT_OF(widening); option++)
        values[*option] = MAX_OF(values[*option], compiler->companion_options->values[*option]);
    if (compiler->companion_options->is_set[D_OPTION_LONGWAIT])
        values[D_OPTION_LONGWAIT] = MIN_OF(values[D_OPTION_LONGWAIT],
                                           compiler->companion_options->values[D_OPTION_LONGWAIT]);
    compiler->basic[D_STRING].size = (uint32_t)values[D_OPTION_STRSIZE];
}

bool d_set_option(struct d_compiler *compiler, const char *setting, struct d_location where)
{
    struct d_options *options = &compiler->program.options;
    struct error cause;
    if (!setting)
        return false;
    if (!d_options_parse(compiler->companion ? compiler->companion_options : options, setting,
                         &cause)) {
        d_report_cause(compiler, where, "D_PRAGMA_OPTSET", &cause);
        return false;
    }
    if (compiler->companion)
        d_widen_for_companion(compiler);
    for (size_t i = 0; !compiler->companion && i < D_OPTION_COUNT; i++) {
        if (compiler->requested.is_set[i])
            options->values[i] = compiler->requested.values[i];
    }
    compiler->basic[D_STRING].size = (uint32_t)options->values[D_OPTION_STRSIZE];
    return collect_argument(compiler, setting);
}

static bool refuse_form(struct d_lexer *lexer, const struct words *words, const char *form)
{
    return d_refuse(lexer->compiler, words->line, "D_PRAGMA_MALFORM", "write this as #pragma D %s",
                    form);
}

static bool obey_option(struct d_lexer *lexer, const struct words *words)
{
    if (words->count != 4)
        return refuse_form(lexer, words, "option NAME or option NAME=VALUE, without spaces");
    char *setting = d_expand_macros(lexer->compiler, words->items[3]);
    if (setting)
        setting[strcspn(setting, ";")] = '\0';
    return d_set_option(lexer->compiler, setting, words->items[3]);
}

static bool obey_error(struct d_lexer *lexer, const struct words *words)
{
    return d_refuse(lexer->compiler, words->line, "D_PRAGERR",
                    "the program stops here with #error");
}

/* Providers and modules that a library depends on show themselves when a probe is matched. */
static bool obey_depends_on(struct d_lexer *lexer, const struct words *words)
{
    bool is_library = is_word(words, 3, "library");
    if (words->count != 5 ||
        !(is_library || is_word(words, 3, "provider") || is_word(words, 3, "module")))
        return refuse_form(lexer, words, "depends_on library|provider|module NAME");
    if (!is_library)
        return true;
    if (lexer->text->flag != 'L')
        return d_refuse(lexer->compiler, words->line, "D_PRAGMA_DEPEND",
                        "only a library can depend on a library; -L DIRECTORY loads all of them");
    return d_library_require(lexer->compiler, words->items[4]);
}

static bool are_attributes(struct d_location word)
{
    static const char *const known[] = {
        "Internal", "Private", "Obsolete", "External", "Unstable", "Evolving", "Stable",
        "Standard", "Unknown", "CPU",      "Platform", "Group",    "ISA",      "Common",
    };
    for (const char *part = text_at(word), *end = part + word.length; part < end; part++) {
        size_t size = strcspn(part, "/ \t\r\n"), i = 0;
        while (i < COUNT_OF(known) &&
               (strlen(known[i]) != size || strncasecmp(known[i], part, size) != 0))
            i++;
        if (i == COUNT_OF(known))
            return false;
        part += size;
    }
    return true;
}

/* Stability attributes change nothing here, but a mistake in them is still a mistake. */
static bool obey_attributes(struct d_lexer *lexer, const struct words *words)
{
    if (words->count < 5)
        return refuse_form(lexer, words, "attributes NAME/DATA/CLASS IDENTIFIER");
    if (!are_attributes(words->items[3]))
        return d_refuse(lexer->compiler, words->items[3], "D_PRAGMA_INVAL",
                        "these are not stability attributes such as Stable/Stable/Common");
    if (is_word(words, 4, "provider") || is_word(words, 4, "translator"))
        return true;
    const char *text = text_at(words->items[4]);
    struct d_name *name = d_name_of(lexer->compiler, text, d_identifier_size(text));
    if (name && name->external)
        return d_refuse(lexer->compiler, words->line, "D_PRAGMA_UNUSED",
                        "attributes apply to variables and inlines, and %s is neither", name->text);
    return name != NULL;
}

static bool obey_binding(struct d_lexer *lexer, const struct words *words)
{
    return words->count >= 5 || refuse_form(lexer, words, "binding \"VERSION\" IDENTIFIER");
}

static bool obey_recorded(struct d_lexer *lexer, const struct words *words)
{
    lexer->are_recorded = true;
    return lexer->compiler->in_standard_library ||
           d_refuse(lexer->compiler, words->line, "D_PRAGMA_INVAL",
                    "only the standard library has this pragma");
}

static const struct {
    const char *name;
    bool (*obey)(struct d_lexer *lexer, const struct words *words);
} pragmas[] = {
    {"option", obey_option},         {"error", obey_error},     {"depends_on", obey_depends_on},
    {"attributes", obey_attributes}, {"binding", obey_binding}, {"recorded", obey_recorded},
};

/* As in C, a pragma for someone else is ignored. */
static bool obey_pragma(struct d_lexer *lexer, const struct words *words)
{
    if (words->count == 1 && lexer->offset == lexer->text->size)
        return d_refuse(lexer->compiler, words->line, "D_PRAGMA_MALFORM",
                        "the program ends inside this #pragma");
    if (!is_word(words, 1, "D") || is_word(words, 2, "ident") || is_word(words, 2, "line"))
        return true;
    for (size_t i = 0; i < COUNT_OF(pragmas); i++) {
        if (is_word(words, 2, pragmas[i].name))
            return pragmas[i].obey(lexer, words);
    }
    return d_refuse(lexer->compiler, words->line, "D_PRAGCTL_INVAL",
                    "#pragma D takes option, depends_on, attributes, binding or error");
}

bool d_directive_obey(struct d_lexer *lexer, struct d_location line)
{
    struct words words = split_words(line);
    char second = text_at(line)[1];
    if (is_word(&words, 0, "pragma"))
        return obey_pragma(lexer, &words);
    if (words.count == 0 || isblank((unsigned char)second) || second == '!' || second == '#' ||
        is_word(&words, 0, "ident") || is_word(&words, 0, "line"))
        return true;
    if (is_word(&words, 0, "error"))
        return obey_error(lexer, &words);
    return d_refuse(lexer->compiler, words.items[0], "D_PRAGCTL_INVAL",
                    "#%.*s needs the preprocessor: add -C, or start a comment with \"# \"",
                    (int)words.items[0].length, text_at(words.items[0]));
}

/* The option that a letter of the #! line stands for. Those that end in = or are empty take a
 * value. */
static const char *flag_setting(char letter)
{
    static const struct {
        char letter;
        const char *setting;
    } flags[] = {
        {'q', "quiet"},  {'F', "flowindent"}, {'Z', "zdefs"},    {'w', "destructive"},
        {'C', "cpp"},    {'x', ""},           {'b', "bufsize="}, {'D', "define="},
        {'U', "undef="}, {'I', "incdir="},    {'L', "libdir="},
    };
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        if (flags[i].letter == letter)
            return flags[i].setting;
    }
    return NULL;
}

/* Returns how many words it took. */
static size_t obey_flags(struct d_compiler *compiler, const struct words *words, size_t index)
{
    struct d_location word = words->items[index];
    for (uint32_t i = 1; i < word.length && !strchr("socpdnPmfi-", text_at(word)[i]); i++) {
        const char *setting = flag_setting(text_at(word)[i]);
        if (!setting)
            continue;
        if (*setting && !strchr(setting, '=')) {
            d_set_option(compiler, setting, word);
            continue;
        }
        bool takes_next = i + 1 == word.length && index + 1 < words->count;
        struct d_location value = {word.text, word.offset + i + 1, word.length - i - 1};
        if (takes_next)
            value = words->items[index + 1];
        d_set_option(compiler,
                     d_print(compiler, "%s%.*s", setting, (int)value.length, text_at(value)),
                     value);
        return 1 + takes_next;
    }
    return 1;
}

bool d_directive_obey_interpreter_line(struct d_compiler *compiler, const struct d_text *text)
{
    if (strncmp(text->text, "#!", 2) != 0)
        return true;
    struct words words =
        split_words((struct d_location){text, 0, (uint32_t)strcspn(text->text, "\n")});
    for (size_t i = 1; i < words.count && !compiler->failed;)
        i += *text_at(words.items[i]) == '-' ? obey_flags(compiler, &words, i) : 1;
    return !compiler->failed;
}
