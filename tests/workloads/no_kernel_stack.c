/*
 * A library to preload into the recorder. Its BPF programs get an error in place of each kernel
 * stack, as they do when the kernel's buffer for stacks is in use.
 */
/* flags: -shared -fPIC */
#include <dlfcn.h>
#include <errno.h>
#include <linux/bpf.h>
#include <stdlib.h>

typedef int loader(int type, const char *name, const char *license, struct bpf_insn *code,
                   size_t count, const void *options);
loader bpf_prog_load;

/* The traced command must not inherit the library. */
__attribute__((constructor)) static void begin(void)
{
    unsetenv("LD_PRELOAD");
}

int bpf_prog_load(int type, const char *name, const char *license, struct bpf_insn *code,
                  size_t count, const void *options)
{
    for (size_t i = 0; i < count; i++)
        if (code[i].code == (BPF_JMP | BPF_CALL) && code[i].src_reg == 0 &&
            code[i].imm == BPF_FUNC_get_stack)
            code[i] = (struct bpf_insn){.code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = -EFAULT};
    loader *load;
    *(void **)&load = dlsym(RTLD_NEXT, "bpf_prog_load");
    return load(type, name, license, code, count, options);
}
