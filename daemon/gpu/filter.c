#include "daemon/gpu/filter.h"

#include <bpf/bpf.h>
#include <sys/sysmacros.h>

typedef struct bpf_insn Instruction;
typedef VECTOR(Instruction) Program;

enum {
    RESULT = BPF_REG_0,
    CONTEXT = BPF_REG_1,
    TYPE = BPF_REG_2,
    MAJOR = BPF_REG_3,
    MINOR = BPF_REG_4,
};

enum {
    DENY,
    ALLOW
};

static void emit(Program *program, uint8_t code, uint8_t target, int16_t offset, int32_t value) {
    uint8_t source = BPF_CLASS(code) == BPF_LDX ? CONTEXT : 0;
    VECTOR_PUSH(program, (Instruction){code, target, source, offset, value});
}

static void emit_load(Program *program, uint8_t target, int16_t field) {
    emit(program, BPF_LDX | BPF_MEM | BPF_W, target, field, 0);
}

static void emit_skip_unless(Program *program, uint8_t source, unsigned value, int16_t count) {
    emit(program, BPF_JMP | BPF_JNE, source, count, (int32_t)value);
}

static void emit_return(Program *program, int32_t value) {
    emit(program, BPF_ALU64 | BPF_MOV, RESULT, 0, value);
    emit(program, BPF_JMP | BPF_EXIT, 0, 0, 0);
}

/* libbpf 0.6 added the first of these calls, with this header, and 1.0 removed the second. */
static int load_program(const Program *program) {
#if __has_include(<bpf/libbpf_version.h>)
    return bpf_prog_load(BPF_PROG_TYPE_CGROUP_DEVICE, "cgsched_gpus", "MIT", program->items,
                         program->n, NULL);
#else
    const struct bpf_load_program_attr attributes = {.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE,
                                                     .name = "cgsched_gpus",
                                                     .insns = program->items,
                                                     .insns_cnt = program->n,
                                                     .license = "MIT"};
    return bpf_load_program_xattr(&attributes, NULL, 0);
#endif
}

int device_filter_load(const DeviceList *denied) {
    _cleanup_vector_ Program program = {0};
    emit_load(&program, TYPE, offsetof(struct bpf_cgroup_dev_ctx, access_type));
    emit_load(&program, MAJOR, offsetof(struct bpf_cgroup_dev_ctx, major));
    emit_load(&program, MINOR, offsetof(struct bpf_cgroup_dev_ctx, minor));
    /* The upper half says whether it reads, writes or makes the node; all three are denied. */
    emit(&program, BPF_ALU64 | BPF_AND, TYPE, 0, 0xffff);

    for (size_t i = 0; i < denied->n; i++) {
        emit_skip_unless(&program, TYPE, BPF_DEVCG_DEV_CHAR, 4);
        emit_skip_unless(&program, MAJOR, major(denied->items[i]), 3);
        emit_skip_unless(&program, MINOR, minor(denied->items[i]), 2);
        emit_return(&program, DENY);
    }
    emit_return(&program, ALLOW);

    int fd = load_program(&program);
    return fd < 0 ? -errno : fd;
}

int device_filter_attach(int filter_fd, int cgroup_fd) {
    /* With ALLOW_MULTI, a program further down is run as well as this one, never in its place. */
    int r = bpf_prog_attach(filter_fd, cgroup_fd, BPF_CGROUP_DEVICE, BPF_F_ALLOW_MULTI);
    return r < 0 ? -errno : 0;
}

bool device_filter_works(int cgroup_fd) {
    _cleanup_close_ int fd = device_filter_load(&(DeviceList){0});
    return fd >= 0 && device_filter_attach(fd, cgroup_fd) >= 0 &&
           bpf_prog_detach2(fd, cgroup_fd, BPF_CGROUP_DEVICE) >= 0;
}
