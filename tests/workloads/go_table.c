/*
 * A seed for fuzzing, for which a real Go program is far too large: a stripped file with a table
 * in the layout of Go 1.20. It has two functions of 16 bytes, and a call is inlined into the first.
 */
/* flags: -s -nostdlib -static -Wl,-e,text,-z,noseparate-code */
__asm__(".text\n"
        ".globl text\n"
        "text: .fill 32, 1, 0xc3\n"

        ".section .go.buildinfo, \"aw\"\n"
        ".quad 0\n"

        ".section .gopclntab, \"a\"\n"
        ".balign 8\n"
        "table: .long 0xfffffff1\n"
        ".byte 0, 0, 1, 8\n"
        ".quad 2, 1, 0, names - table, units - table, files - table, lists - table\n"
        ".quad index - table\n"
        "names: .asciz \"main.outer\"\n"
        "inner: .asciz \"main.inner\"\n"
        "switch: .asciz \"runtime.systemstack\"\n"
        "units: .long 0\n"
        "files: .asciz \"main.go\"\n"
        "lists: .byte 0\n"
        "sizes: .byte 2, 4, 16, 12, 0\n"
        "file: .byte 2, 16, 0\n"
        "lines: .byte 22, 8, 20, 8, 0\n"
        "calls: .byte 0, 8, 2, 8, 0\n"
        "index: .long 0, first - index, 16, second - index, 32, 0\n"
        "first: .long 0, 0, 0, 0, sizes - lists, file - lists, lines - lists, 3, 0, 10, 4 << 24\n"
        ".long 0, 0, calls - lists, -1, -1, -1, 0\n"
        "second: .long 16, switch - names, 0, 0, sizes - lists, file - lists, lines - lists\n"
        ".long 0, 0, 10, 2 << 8\n"
        "extras: .long 0, inner - names, 4, 20\n"

        ".section .noptrdata, \"aw\"\n"
        ".balign 8\n"
        ".quad table, names\n"
        ".fill 20, 8, 0\n"
        ".quad text\n"
        ".fill 17, 8, 0\n"
        ".quad extras\n"
        ".text\n");
