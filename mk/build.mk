# The programs and the library. SANITIZE=1 builds them with ASan and UBSan; give it a BUILD of its own.

CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla
ALL_CPPFLAGS = -I. -Ilib -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DCGSCHED_VERSION='"$(VERSION)"' $(CPPFLAGS)
ALL_CFLAGS = -std=gnu11 -fPIC -ffunction-sections $(WARNINGS) $(SANITIZERS) $(CFLAGS)
# With lazy binding, each child of the keeper would resolve its symbols again.
ALL_LDFLAGS = -Wl,--as-needed,--gc-sections,-z,relro,-z,now $(SANITIZERS) $(LDFLAGS)
ifdef SANITIZE
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
endif

PACKAGES += gcc libbpf-dev libc6-dev libcgroup-dev libcsv-dev libinih-dev libjansson-dev \
	libncurses-dev libsqlite3-dev libsystemd-dev liburing-dev libxxhash-dev pkgconf
DAEMON_LIBS = -luring -lsystemd -lsqlite3 $(if $(LIBCGROUP),-lcgroup) -lbpf -ljansson -linih -lxxhash -lm
CLI_LIBS := -lsystemd -ljansson -lcsv

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
# Before 2.34, glibc has libdl and libpthread apart.
link = $(CC) $(ALL_LDFLAGS) -o $@ $(filter %.o %.a,$^) -ldl -pthread

# RHEL has no libcgroup, so it is used only where it is found. LIBCGROUP= builds without it.
LIBCGROUP ?= $(shell $(PKG_CONFIG) --atleast-version=2 libcgroup && echo 1)
$(call objects,cgroup/modify.c): ALL_CPPFLAGS += $(if $(LIBCGROUP),-DHAVE_LIBCGROUP)

# These have VERSION compiled in, so a new one must rebuild them.
$(call objects,daemon/main.c daemon/bus/methods/admin.c keeper/serve.c lib/client.c): Makefile

# base/ and protocol/, which every program has.
BASE := $(BUILD)/base.a
# cgroup/, and proctrack/ above it.
CGROUP := $(BUILD)/cgroup.a
DAEMON := $(BUILD)/daemon.a
CLIENT := $(BUILD)/libcgsched.a
KEEPER_SOURCES := $(wildcard keeper/*.c)
DAEMON_SOURCES := $(filter-out daemon/main.c,$(wildcard daemon/*.c daemon/*/*.c daemon/*/*/*.c))
# All of the CLI but its main(), and `top`, which is a program of its own.
CLI_SOURCES := $(filter-out cli/top/%,$(wildcard cli/*/*.c))

.PHONY: all clean
all: $(BUILD)/cgsched $(BUILD)/cgschedd $(BUILD)/cgsched-keeper $(BUILD)/cgsched-stamp $(BUILD)/libcgsched.so ## build everything

$(BASE): $(call objects,$(wildcard base/*.c protocol/*.c))
$(CGROUP): $(call objects,$(wildcard cgroup/*.c proctrack/*.c))
$(DAEMON): $(call objects,$(DAEMON_SOURCES))
$(CLIENT): $(call objects,$(wildcard lib/*.c))

$(BUILD)/cgschedd: $(call objects,daemon/main.c) $(DAEMON) $(CGROUP) $(BASE)
	$(link) $(DAEMON_LIBS)

$(BUILD)/cgsched-keeper: $(call objects,$(KEEPER_SOURCES)) $(CGROUP) $(BASE)
	$(link)

$(BUILD)/cgsched-stamp: $(call objects,$(wildcard stamp/*.c)) $(BASE)
	$(link) -lxxhash

# The CLI links the library statically: one shared object fewer to load for each command.
$(BUILD)/cgsched: $(call objects,cli/main.c $(CLI_SOURCES)) $(CLIENT) $(CGROUP) $(BASE)
	$(link) $(CLI_LIBS)

$(BUILD)/libcgsched.so.1: $(call objects,$(wildcard lib/*.c)) $(BASE) lib/libcgsched.sym
	$(link) -shared -Wl,-soname,$(@F),--version-script=lib/libcgsched.sym,-z,defs -lsystemd

$(BUILD)/libcgsched.so: $(BUILD)/libcgsched.so.1
	ln -sf $(<F) $@

$(BUILD)/%.a:
	@rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/libraries-checked: tools/check-libraries | $(SETUP)
	@CC='$(CC) $(CPPFLAGS)' PKG_CONFIG='$(PKG_CONFIG)' $<
	@mkdir -p $(@D) && touch $@

$(BUILD)/obj/%.o: %.c | $(BUILD)/libraries-checked
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

clean: ## remove what was built
	rm -rf $(BUILD)

-include $(wildcard $(BUILD)/obj/*/*.d $(BUILD)/obj/*/*/*.d $(BUILD)/obj/*/*/*/*.d)
