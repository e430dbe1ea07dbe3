#include "record/machine.h"

#include <unistd.h>

#include "record/bpf/frame.h"
#include "record/bpf/load.h"

bool machine_keep(struct machine *machine, int fd, struct error *error)
{
    if (fd < 0)
        return false;
    if (VECTOR_PUSH(&machine->owned, fd))
        return true;
    close(fd);
    return error_no_memory(error);
}

bool machine_open(struct machine *machine, struct kernel_types *kernel,
                  const struct scope_options *scope, uint64_t ring_size, struct error *error)
{
    machine->kernel = kernel;
    if (!identity_find(&machine->identity, kernel, error))
        return false;
    machine->shared_fd =
        load_array("dtrec_shared", sizeof *machine->shared, 1, (void **)&machine->shared, error);
    if (machine->shared_fd < 0)
        return false;
    machine->storage_fd = load_task_storage(sizeof(struct thread_storage), error);
    return machine_keep(machine, machine->storage_fd, error) &&
           rings_open(&machine->rings, ring_size, error) && scope_open(machine, scope, error);
}

void machine_close(struct machine *machine)
{
    while (machine->owned.count > 0)
        close(machine->owned.items[--machine->owned.count]);
    VECTOR_FREE(&machine->owned);
    scope_close(&machine->scope);
    rings_close(&machine->rings);
    unload_array(machine->shared_fd, machine->shared, sizeof *machine->shared, 1);
    *machine = (struct machine){0};
}
