/*
 * Bytes from malloc(), calloc() and realloc() that were never freed while recording, by stack.
 * The most come last.
 *
 *     dtrec -s leaks.d -p PID -d 60s -o leaks.dtr
 *
 * realloc() may call malloc(), so a block is booked to the innermost call that returns it. calloc()
 * may end by jumping to memset(), and the block is then the argument that it passes on.
 */

#pragma D option quiet

self uint64_t wanted;
uint64_t size[uint64_t];

pid$target:libc:malloc:entry { self->wanted = arg0; }
pid$target:libc:calloc:entry { self->wanted = arg0 * arg1; }
pid$target:libc:realloc:entry { self->wanted = arg1; }

pid$target:libc:malloc:return,
pid$target:libc:calloc:return,
pid$target:libc:realloc:return
/self->wanted && (this->block = probefunc == "calloc" && arg3 ? arg3 : arg1)/
{
    size[this->block] = self->wanted;
    origin[this->block] = ustack(0, 1); /* the string size adds interpreted frames */
    @bytes[origin[this->block]] = sum(self->wanted);
    self->wanted = 0;
}

pid$target:libc:free:entry,
pid$target:libc:realloc:entry
/size[arg0]/
{
    @bytes[origin[arg0]] = sum(-size[arg0]);
    size[arg0] = 0;
}

END
{
    trunc(@bytes, 20);
    printa("%k%@d bytes\n", @bytes);
}
