/* The machine is a scratch folder with a sysfs and a stand-in NVML. Its GPUs' nodes are links to
 * harmless real devices, so the filter and the search of /proc are the kernel's own. */
#include <fcntl.h>
#include <mntent.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/file.h"
#include "daemon/gpu/drm-client.h"
#include "daemon/gpu/drm.h"
#include "daemon/gpu/outside.h"
#include "tests/support/expect.h"
#include "tests/support/scratch.h"

#define GIB ((uint64_t)1 << 30)
#define BY_BUS " CUDA_DEVICE_ORDER=PCI_BUS_ID"

static const char *const nodes[] = {"/dev/zero", "/dev/full", "/dev/random"};
static const char *root;
static Gpus *gpus;
static Settings settings;
static char *cgroup; /* made by the test, or NULL */
static pid_t holder;

static int setup(void **state) {
    int r = scratch_setup(state);
    root = *state;
    _cleanup_free_ char *nvml =
        xasprintf("%s/tests/standins/nvml.so", getenv("BUILD_DIR") ?: "build");
    return r | setenv("CGSCHED_GPU_ROOT", root, true) | setenv("CGSCHED_NVML", nvml, true);
}

static void end_holder(void) {
    if (holder > 0 && kill(holder, SIGKILL) == 0)
        waitpid(TAKE(holder, 0), NULL, 0);
}

static void remove_cgroup(void) {
    while (cgroup && rmdir(cgroup) < 0 && errno == EBUSY)
        usleep(1000);
    free(TAKE_PTR(cgroup));
}

static int teardown(void **state) {
    end_holder();
    remove_cgroup();
    gpus_free(TAKE_PTR(gpus));
    settings_clear(&settings);
    settings = (Settings){0};
    return scratch_teardown(state);
}

static void put(const char *name, const char *text) {
    free(scratch_write(root, name, text));
}

static void put_node(const char *name, const char *device) {
    _cleanup_free_ char *path = scratch_write(root, name, "");
    assert_int_equal(unlink(path), 0);
    assert_int_equal(symlink(device, path), 0);
}

static void put_pci(const char *address, const char *name, const char *text) {
    _cleanup_free_ char *path = xasprintf("sys/bus/pci/devices/%s/%s", address, name);
    put(path, text);
}

static void put_render_node(const char *address, const char *vendor, int index) {
    _cleanup_free_ char *entry = xasprintf("drm/renderD%d", 128 + index);
    _cleanup_free_ char *node = xasprintf("dev/dri/renderD%d", 128 + index);
    put_pci(address, "vendor", vendor);
    put_pci(address, entry, "");
    put_node(node, nodes[index]);
}

/* NVML's order is not that of the minor numbers, and the first has a twin in /dev/dri. */
static void put_nvidia_cards(void) {
    put("nvml/0", "GPU-a 1 81920 3b");
    put("nvml/1", "GPU-b 0 0 1a");
    put_node("dev/nvidia0", nodes[0]);
    put_node("dev/nvidia1", nodes[1]);
    put_render_node("0000:3b:00.0", "0x10de\n", 2);
}

static void put_amd_cards(void) {
    put_render_node("0000:03:00.0", "0x1002\n", 0);
    put_pci("0000:03:00.0", "mem_info_vram_total", "17179869184\n");
    put_pci("0000:03:00.0", "unique_id", "abc123\n");
    put_render_node("0000:04:00.0", "0x1002\n", 1);
    put_pci("0000:04:00.0", "mem_info_vram_total", "8589934592\n");
}

static int try_discover(const char *settings_text, Error *error) {
    _cleanup_free_ char *path = scratch_write(root, "cgsched.conf", settings_text);
    settings_clear(&settings);
    assert_int_equal(settings_load(&settings, path, NULL), 0);
    gpus_free(TAKE_PTR(gpus));
    return gpus_new(&settings, &gpus, error);
}

static void discover(const char *settings_text, size_t expected) {
    assert_int_equal(try_discover(settings_text, NULL), 0);
    assert_int_equal(gpus_count(gpus), expected);
}

static void check_environment(uint64_t mask, bool confined, const char *expected) {
    _cleanup_buffer_ Buffer list = {0};
    gpus_add_environment(gpus, mask, confined, &list);
    for (size_t i = 0; i + 1 < list.size; i++)
        list.data[i] = list.data[i] ?: ' ';
    assert_string_equal(buffer_string(&list), expected);
}

/* A fresh cgroup below our own. */
static int make_cgroup(void) {
    remove_cgroup();
    _cleanup_buffer_ Buffer own = {0};
    assert_int_equal(file_read_at(AT_FDCWD, "/proc/self/cgroup", 1 << 16, &own), 0);
    char *path = strstr(own.data, "0::");
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    for (const struct mntent *mount; path && !cgroup && (mount = getmntent(mounts));)
        if (streq(mount->mnt_type, "cgroup2"))
            cgroup = xasprintf("%s%.*s/gpu-test-%d", mount->mnt_dir, (int)strcspn(path + 3, "\n"),
                               path + 3, getpid());
    endmntent(mounts);
    return cgroup && mkdir(cgroup, 0755) == 0 ? open(cgroup, O_DIRECTORY | O_CLOEXEC) : -1;
}

static void require_filter(void) {
    int fd = make_cgroup();
    bool works = fd >= 0 && gpus_can_confine(gpus, fd);
    safe_close(fd);
    if (!works && (fd < 0 || geteuid() != 0)) {
        print_message("# attaching a device filter takes root and a writable cgroup\n");
        skip();
    }
    assert_true(works);
}

/* Bit N: a process confined to the mask can open nodes[N]. */
static int openable_nodes(uint64_t mask) {
    _cleanup_close_ int fd = make_cgroup();
    assert_int_equal(gpus_confine(gpus, fd, mask), 0);
    pid_t child = fork();
    if (child == 0) {
        int opened = write(openat(fd, "cgroup.procs", O_WRONLY), "0", 1) == 1 ? 0 : 64;
        for (size_t i = 0; i < ELEMENTSOF(nodes); i++)
            opened |= open(nodes[i], O_RDONLY) >= 0 ? 1 << i : errno == EPERM ? 0 : 32;
        _exit(open("/dev/null", O_RDWR) >= 0 ? opened : 16);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    return WEXITSTATUS(status);
}

static void start_holder(const char *name, const char *node) {
    end_holder();
    int ready[2];
    assert_int_equal(pipe(ready), 0);
    holder = fork();
    if (holder == 0) {
        if (prctl(PR_SET_NAME, name) == 0 && open(node, O_RDONLY) >= 0 && close(ready[1]) == 0)
            pause();
        _exit(1);
    }
    close(ready[1]);
    assert_int_equal(read(ready[0], &(char){0}, 1), 0);
    close(ready[0]);
}

static void test_without_gpus_nothing_is_done(_unused_ void **state) {
    discover("", 0);
    assert_int_equal(gpus_confine(gpus, -1, 0), 0);
    assert_false(gpus_own_variable(gpus, "CUDA_VISIBLE_DEVICES=0"));
    check_environment(0, false, "");
}

static void test_nvidia_discovery(_unused_ void **state) {
    put_nvidia_cards();
    discover("", 2);
    assert_string_equal(gpus_get(gpus, 0)->name, "Stand-in GPU");
    assert_int_equal(gpus_get(gpus, 0)->memory, 80 * GIB);
    assert_int_equal(gpus_get(gpus, 1)->memory, 0);
    assert_true(gpus_own_variable(gpus, "CUDA_VISIBLE_DEVICES=0"));
    assert_false(gpus_own_variable(gpus, "CUDA_VISIBLE_DEVICES_TOO=0"));
    check_environment(0, true, "CGSCHED_GPUS= CUDA_VISIBLE_DEVICES=");
    check_environment(3, true, "CGSCHED_GPUS=GPU-a,GPU-b CUDA_VISIBLE_DEVICES=0,1" BY_BUS);

    discover("discover-gpus = no", 0);
    put("nvml/0.lost", "");
    discover("", 1);
    assert_string_equal(gpus_get(gpus, 0)->uuid, "GPU-b");
}

static void test_cuda_numbers_name_the_right_card(_unused_ void **state) {
    put_nvidia_cards();
    discover("", 2);
    check_environment(1, true, "CGSCHED_GPUS=GPU-a CUDA_VISIBLE_DEVICES=0" BY_BUS);
    check_environment(1, false, "CGSCHED_GPUS=GPU-a CUDA_VISIBLE_DEVICES=1" BY_BUS);
    check_environment(2, false, "CGSCHED_GPUS=GPU-b CUDA_VISIBLE_DEVICES=0" BY_BUS);

    /* CUDA counts a card that is not in the pool too. */
    discover("[gpu.mine]\ndevices = /dev/full", 1);
    check_environment(1, false, "CGSCHED_GPUS=GPU-a CUDA_VISIBLE_DEVICES=1" BY_BUS);
    discover("[gpu.mine]\ndevices = /dev/full\nuuid = GPU-a", 1);
    check_environment(1, true, "CGSCHED_GPUS=GPU-a CUDA_VISIBLE_DEVICES=GPU-a" BY_BUS);

    /* Whether it counts a lost one is not known. */
    put("nvml/1.lost", "");
    discover("", 1);
    check_environment(1, false, "CGSCHED_GPUS=GPU-a CUDA_VISIBLE_DEVICES=GPU-a" BY_BUS);
    check_environment(1, true, "CGSCHED_GPUS=GPU-a CUDA_VISIBLE_DEVICES=0" BY_BUS);
}

static void test_amd_task_is_not_shown_an_nvidia_card(_unused_ void **state) {
    put("nvml/0", "GPU-a 1 81920 3b");
    put_amd_cards();
    discover("", 3);
    check_environment(4, false,
                      "CGSCHED_GPUS=PCI-0000:04:00.0 CUDA_VISIBLE_DEVICES= "
                      "ROCR_VISIBLE_DEVICES=1 HIP_VISIBLE_DEVICES=0");
}

static void test_amd_is_numbered_among_what_it_can_open(_unused_ void **state) {
    put_amd_cards();
    discover("", 2);
    assert_int_equal(gpus_get(gpus, 1)->memory, 8 * GIB);
    check_environment(
        0, true, "CGSCHED_GPUS= CUDA_VISIBLE_DEVICES= ROCR_VISIBLE_DEVICES= HIP_VISIBLE_DEVICES=");
    check_environment(1, true,
                      "CGSCHED_GPUS=GPU-0000000000abc123 CUDA_VISIBLE_DEVICES=0 "
                      "ROCR_VISIBLE_DEVICES=GPU-0000000000abc123 HIP_VISIBLE_DEVICES=0");
    check_environment(2, true,
                      "CGSCHED_GPUS=PCI-0000:04:00.0 CUDA_VISIBLE_DEVICES=0 "
                      "ROCR_VISIBLE_DEVICES=0 HIP_VISIBLE_DEVICES=0");
    check_environment(2, false,
                      "CGSCHED_GPUS=PCI-0000:04:00.0 CUDA_VISIBLE_DEVICES=0 "
                      "ROCR_VISIBLE_DEVICES=1 HIP_VISIBLE_DEVICES=0");
}

static void test_integrated_gpu_counts_only_alone(_unused_ void **state) {
    put_render_node("0000:00:02.0", "0x8086\n", 2);
    discover("", 1);
    check_environment(1, true,
                      "CGSCHED_GPUS=PCI-0000:00:02.0 CUDA_VISIBLE_DEVICES= "
                      "ZE_AFFINITY_MASK=0");
    put_amd_cards();
    discover("", 2);
    assert_string_equal(gpus_get(gpus, 0)->name, "AMD GPU");
}

static void test_settings_choose_among_the_discovered(_unused_ void **state) {
    put_nvidia_cards();
    discover("[gpu.mine]\ndevices = /dev/full", 1);
    assert_string_equal(gpus_get(gpus, 0)->uuid, "GPU-a");
    assert_string_equal(gpus_get(gpus, 0)->name, "mine");
    assert_int_equal(gpus_get(gpus, 0)->memory, 80 * GIB);
    require_filter();
    assert_int_equal(openable_nodes(1), 6);
    assert_int_equal(openable_nodes(0), 0);
}

static void test_bad_settings(_unused_ void **state) {
    static const char *const cases[][2] = {
        {"[gpu.x]\ndevices = /dev/absent", "[gpu.x] in the settings: cannot find /dev/absent"},
        {"[gpu.x]\ndevices = /dev", "/dev is not a character device"},
        {"[gpu.x]\ndevices = /dev/full\nuuid = GPU-b", "belong to GPU-a, not to GPU-b"},
        {"[gpu.x]\ndevices = /dev/null\n[gpu.y]\ndevices = /dev/null\nuuid = x", "same uuid"},
    };
    put_nvidia_cards();
    for (size_t i = 0; i < ELEMENTSOF(cases); i++) {
        Error error = {0};
        assert_true(try_discover(cases[i][0], &error) < 0);
        assert_contains(error.message, cases[i][1]);
    }
}

static void test_filter_follows_the_minor_number(_unused_ void **state) {
    put_nvidia_cards();
    discover("", 2);
    require_filter();
    assert_int_equal(openable_nodes(0), 0);
    assert_int_equal(openable_nodes(1), 6);
    assert_int_equal(openable_nodes(2), 1);
    assert_int_equal(openable_nodes(3), 7);
}

static void test_shared_node_and_many_filters(_unused_ void **state) {
    discover("[gpu.x]\ndevices = /dev/zero /dev/random\n[gpu.y]\ndevices = /dev/full /dev/random",
             2);
    require_filter();
    /* More masks than are cached, twice over. */
    for (uint64_t i = 0; i < 80; i++)
        assert_int_equal(openable_nodes(i % 40), i % 4 ? 4 | i % 4 : 0);
}

/* A plain file stands in for dmem.max, as only a real GPU's driver gives the controller regions. */
static void test_dmem_gets_the_share(_unused_ void **state) {
    put_amd_cards();
    put("sys/fs/cgroup/dmem.capacity",
        "drm/0000:03:00.0/vram 4000\ndrm/0000:03:00.0/stolen 64\ndrm/0000:04:00.0/vram 8000\n");
    _cleanup_(gpu_list_clear) GpuList list = {0};
    drm_discover(&list);
    drm_complete(&list.items[0]);

    _cleanup_close_ int folder = open(root, O_DIRECTORY | O_CLOEXEC);
    assert_int_equal(drm_limit_memory(&list.items[0], folder, 1000), -ENOENT);
    put("dmem.max", "");
    assert_int_equal(drm_limit_memory(&list.items[0], folder, 1000), 0);
    _cleanup_buffer_ Buffer written = {0};
    assert_int_equal(file_read_at(folder, "dmem.max", 4096, &written), 0);
    assert_string_equal(written.data, "drm/0000:03:00.0/vram 1000\n");
}

static void test_fdinfo_of_each_driver(_unused_ void **state) {
    DrmClient first, second;
    assert_false(drm_client_parse("pos:\t0\nflags:\t02\n", 1, &first));
    assert_true(drm_client_parse("drm-client-id:\t7\ndrm-memory-vram:\t2048 KiB\n"
                                 "drm-resident-vram:\t2 MiB\ndrm-resident-gtt:\t9 MiB",
                                 1, &first));
    assert_int_equal(first.memory, 2 << 20);

    assert_true(drm_client_parse("drm-client-id:\t7\ndrm-engine-render:\t0 ns\n", 1000000, &first));
    assert_true(drm_client_parse("drm-client-id:\t7\ndrm-engine-render:\t250000000 ns\n"
                                 "drm-engine-capacity-video:\t2\n",
                                 2000000, &second));
    assert_int_equal(drm_client_load(&second, &first), 25);
    assert_int_equal(drm_client_load(&second, NULL), GPU_UNKNOWN);
    assert_int_equal(second.memory, GPU_UNKNOWN);

    assert_true(drm_client_parse("drm-client-id:\t7\ndrm-cycles-ccs:\t10\n"
                                 "drm-total-cycles-ccs:\t100\n",
                                 1, &first));
    assert_true(
        drm_client_parse("drm-client-id:\t7\ndrm-cycles-ccs:\t90\ndrm-total-cycles-ccs:\t200\n"
                         "drm-resident-vram0:\t1 KiB\ndrm-resident-vram1:\t512\n",
                         2, &second));
    assert_int_equal(drm_client_load(&second, &first), 80);
    assert_int_equal(second.memory, 1536);
}

/* A mask of the GPUs that are in use outside. */
static uint64_t find_foreign(void) {
    _cleanup_(gpu_sample_clear) GpuSample sample;
    GpuSampler *sampler = gpu_sampler_new(gpus);
    gpu_sampler_take(sampler, NULL, &sample);
    gpu_sampler_free(sampler);
    uint64_t mask = 0;
    for (size_t i = 0; i < sample.readings.n; i++)
        mask |= (uint64_t)gpu_is_used_outside(&sample.readings.items[i], &settings) << i;
    return mask;
}

static void test_foreign_use_through_nvml(_unused_ void **state) {
    put_nvidia_cards();
    discover("", 2);
    assert_int_equal(find_foreign(), 0);

    start_holder("Xorg", "/dev/null");
    _cleanup_buffer_ Buffer pids = {0};
    for (int i = 0; i < 100; i++)
        buffer_printf(&pids, "%d\n", holder);
    put("nvml/1.pids", pids.data);
    assert_int_equal(find_foreign(), 0);
    buffer_printf(&pids, "%d\n", getpid());
    put("nvml/1.pids", pids.data);
    assert_int_equal(find_foreign(), 2);

    put("nvml/1.pids", "");
    put("nvml/0.pids", "99999999\n");
    assert_int_equal(find_foreign(), 1);
}

static void test_foreign_use_through_proc(_unused_ void **state) {
    discover("[gpu.x]\ndevices = /dev/full", 1);
    if (find_foreign() != 0) {
        print_message("# another process holds /dev/full, which stands for the GPU\n");
        skip();
    }
    start_holder("python", "/dev/full");
    assert_int_equal(find_foreign(), 1);
    start_holder("Xorg", "/dev/full");
    assert_int_equal(find_foreign(), 0);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, setup, teardown)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(test_without_gpus_nothing_is_done),
        TEST(test_nvidia_discovery),
        TEST(test_cuda_numbers_name_the_right_card),
        TEST(test_amd_task_is_not_shown_an_nvidia_card),
        TEST(test_fdinfo_of_each_driver),
        TEST(test_amd_is_numbered_among_what_it_can_open),
        TEST(test_integrated_gpu_counts_only_alone),
        TEST(test_settings_choose_among_the_discovered),
        TEST(test_bad_settings),
        TEST(test_filter_follows_the_minor_number),
        TEST(test_shared_node_and_many_filters),
        TEST(test_dmem_gets_the_share),
        TEST(test_foreign_use_through_nvml),
        TEST(test_foreign_use_through_proc),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
