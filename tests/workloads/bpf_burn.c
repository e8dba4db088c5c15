/* bpf_burn SECONDS: loads a BPF program called "latecomer", attached to nothing, and runs it. */
#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "burn.h"

enum {
    LENGTH = 2000
};

int main(int argc, char **argv)
{
    static struct bpf_insn code[LENGTH] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1}};
    static union bpf_attr load = {
        .prog_type = BPF_PROG_TYPE_SOCKET_FILTER, .insn_cnt = LENGTH, .prog_name = "latecomer"};
    static union bpf_attr trial;
    static char packet[64];
    int64_t deadline_ns = duration_ns(argc, argv);

    for (int i = 1; i < LENGTH - 1; i++)
        code[i] = (struct bpf_insn){.code = BPF_ALU64 | BPF_MUL | BPF_K, .imm = 3};
    code[LENGTH - 1].code = BPF_JMP | BPF_EXIT;
    load.insns = (uintptr_t)code;
    load.license = (uintptr_t) "GPL";

    trial.test.prog_fd = (uint32_t)syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load);
    trial.test.data_in = (uintptr_t)packet;
    trial.test.data_size_in = sizeof packet;
    trial.test.repeat = 1000;
    while (used_ns() < deadline_ns) {
        if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &trial, sizeof trial) < 0) {
            perror("bpf");
            return 1;
        }
    }
    return 0;
}
