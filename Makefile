VERSION := 0.1.0
BUILD ?= build

PACKAGES := mysqlclient openssl libevent libevent_pthreads libdeflate libzstd jansson libsystemd
# The broker outputs are built where their libraries are found. HAVE_KAFKA=0 leaves one out.
found = $(shell pkg-config --exists $(1) && echo 1)
HAVE_KAFKA ?= $(call found,rdkafka)
HAVE_REDIS ?= $(call found,hiredis)
FEATURES := $(foreach name,HAVE_KAFKA HAVE_REDIS,$(if $(filter 1,$($(name))),$(name)))
PACKAGES += $(if $(filter HAVE_KAFKA,$(FEATURES)),rdkafka) $(if $(filter HAVE_REDIS,$(FEATURES)),hiredis)
CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wvla $(if $(WERROR),-Werror)
SANITIZERS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all)
COMMON := $(FEATURES:%=-D%) -I. -D_GNU_SOURCE -DBINLOGD_VERSION='"$(VERSION)"' -pthread -MMD $(WARNINGS) $(SANITIZERS) \
	$(shell pkg-config --cflags $(PACKAGES))
LIBS := $(shell pkg-config --libs $(PACKAGES)) -lstdc++ -lm

SOURCES := $(wildcard decoder/*.c decoder/*.cc decoder/*/*.c decoder/*/*.cc protocol/*.c daemon/*.c daemon/*/*.c)
OBJECTS := $(patsubst %,$(BUILD)/%.o,$(filter-out daemon/main.c,$(SOURCES)))

$(BUILD)/binlogd: $(BUILD)/daemon/main.c.o $(BUILD)/libbinlogd.a
	$(CC) $(CFLAGS) $(SANITIZERS) -pthread $(LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/tests/%: $(BUILD)/tests/%.c.o $(BUILD)/libbinlogd.a
	$(CC) $(CFLAGS) $(SANITIZERS) -pthread $(LDFLAGS) -o $@ $^ $(LIBS) -lcmocka

$(BUILD)/libbinlogd.a: $(OBJECTS)
	rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/%.c.o: %.c
	@mkdir -p $(@D)
	$(CC) -std=c17 $(COMMON) -Wstrict-prototypes -Wmissing-prototypes $(CFLAGS) -c -o $@ $<

$(BUILD)/%.cc.o: %.cc
	@mkdir -p $(@D)
	$(CXX) -std=c++17 $(COMMON) $(CFLAGS) -c -o $@ $<

.SECONDARY:
-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
