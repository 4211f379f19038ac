#include "tests/fuzz/support/machine.h"

#include <setjmp.h>
#include <string.h>
#include <sys/mman.h>

#include "firmware/core/model/model.h"
#include "firmware/platform/platform.h"
#include "hls/sim/accelerator.h"

#define ACCELERATOR_REACH (UINT64_C(1) << 37) /* twice over: any stray beat faults */
#define MOST_REGIONS 16
#define CLOCK_STEP_NS 10000

/* From <sanitizer/asan_interface.h>, which only a compiler with the sanitizers has. */
void forbid(const volatile void *start, size_t bytes) __asm__("__asan_poison_memory_region");
void permit(const volatile void *start, size_t bytes) __asm__("__asan_unpoison_memory_region");

static uint8_t *ddr;
static ZlRegion open_regions[MOST_REGIONS];
static size_t open_count;
static uint32_t registers[ZL_REG_LIMITS / 4 + 1];
static uint64_t now_ns;
static const Peer *other_end;
static Bytes arriving;
static jmp_buf firmware_end;

const Bundle *fuzz_bundle(unsigned index) {
    static Bundle bundles[FUZZ_BUNDLES];
    index %= FUZZ_BUNDLES;
    if (bundles[index].plan.data == NULL) {
        bundles[index] = (Bundle){fuzz_fixture("plan", index), fuzz_fixture("tokenizer", index),
                                  fuzz_fixture("weights", index), fuzz_fixture("selftest", index)};
    }
    return &bundles[index];
}

void fuzz_close_ddr(void) {
    if (ddr == NULL) {
        const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
        ddr = mmap(NULL, ACCELERATOR_REACH, PROT_NONE, flags, -1, 0);
        REQUIRE(ddr != MAP_FAILED);
        const size_t bytes = FUZZ_DDR_END - ZL_PLAN_ADDRESS;
        REQUIRE(mprotect(ddr + ZL_PLAN_ADDRESS, bytes, PROT_READ | PROT_WRITE) == 0);
        forbid(ddr + ZL_PLAN_ADDRESS, bytes);
    }
    for (; open_count > 0; open_count--) {
        const ZlRegion region = open_regions[open_count - 1];
        forbid(ddr + region.address, region.bytes);
    }
}

void *zl_ddr(uint64_t address, uint64_t bytes) {
    const bool inside =
        address >= ZL_PLAN_ADDRESS && address <= FUZZ_DDR_END && bytes <= FUZZ_DDR_END - address;
    return inside ? ddr + address : NULL;
}

void *fuzz_open_region(ZlRegion region, Bytes contents) {
    uint8_t *start = zl_ddr(region.address, region.bytes);
    if (start != NULL) {
        REQUIRE(open_count < MOST_REGIONS);
        open_regions[open_count++] = region;
        permit(start, region.bytes);
        memset(start, 0, region.bytes);
        if (contents.size > 0) {
            fuzz_overlay(&contents, start, region.bytes);
        }
    }
    return start;
}

void fuzz_load_bundle(const Bundle *bundle) {
    fuzz_close_ddr();
    const ZlPlan *plan = (const ZlPlan *)bundle->plan.data;
    fuzz_open_region(plan->cache, (Bytes){0});
    fuzz_open_region(plan->states, (Bytes){0});
    fuzz_open_region(plan->scratch, (Bytes){0});
    fuzz_open_region(plan->tokenizer, bundle->tokenizer);
    fuzz_open_region(plan->weights, bundle->weights);
    fuzz_open_region(plan->selftest, bundle->selftest);
    fuzz_open_region((ZlRegion){ZL_PLAN_ADDRESS, sizeof *plan}, bundle->plan);
}

void zl_cache_clean(const void *start, size_t bytes) {
    REQUIRE(bytes == 0 || zl_ddr((uint64_t)((const uint8_t *)start - ddr), bytes) != NULL);
}

void zl_cache_invalidate(const void *start, size_t bytes) { zl_cache_clean(start, bytes); }

const ZlMachine *zl_machine(void) {
    static const ZlMachine machine = {
        .machine = "native", .board = "fuzz", .cores = ZL_CORES, .is_virtual = true};
    return &machine;
}

void zl_run_on_cores(ZlShare work, void *context) {
    for (uint32_t share = 0; share < ZL_CORES; share++) {
        work(share, context);
    }
}

const char *zl_fabric_obstacle(void) { return NULL; }

uint32_t zl_accelerator_read(uint32_t offset) {
    const uint32_t value = registers[offset / 4];
    if (offset == ZL_REG_CONTROL) {
        registers[offset / 4] = 0;
        return value | ZL_CONTROL_IDLE;
    }
    return value;
}

void zl_accelerator_write(uint32_t offset, uint32_t value) {
    registers[offset / 4] = value;
    if (offset == ZL_REG_CONTROL && (value & ZL_CONTROL_START)) {
        zl_accelerator_run(ddr, registers);
        registers[offset / 4] = ZL_CONTROL_DONE;
    }
}

void zl_accelerator_wait(uint32_t microseconds) { fuzz_pass_time(microseconds); }

void fuzz_pass_time(uint64_t microseconds) { now_ns += 1000 * microseconds; }

uint64_t zl_nanoseconds(void) { return now_ns += CLOCK_STEP_NS; }

size_t zl_uart_read(uint8_t *bytes, size_t capacity) {
    if (other_end == NULL) {
        return 0;
    }
    if (arriving.size == 0) {
        arriving = other_end->next(false);
    }
    const size_t count = arriving.size < capacity ? arriving.size : capacity;
    if (count > 0) {
        fuzz_overlay(&arriving, bytes, count);
    }
    return count;
}

void zl_uart_write(const uint8_t *bytes, size_t count) {
    for (size_t at = 0; other_end != NULL && at < count; at++) {
        other_end->receive(bytes[at]);
    }
}

void zl_wait(uint32_t microseconds) {
    fuzz_pass_time(microseconds);
    if (arriving.size == 0) {
        if (other_end->has_ended()) {
            longjmp(firmware_end, 1);
        }
        arriving = other_end->next(true);
    }
}

void fuzz_run_firmware(const Peer *peer) {
    other_end = peer;
    arriving = (Bytes){0};
    now_ns = 0;
    if (setjmp(firmware_end) == 0) {
        zl_main();
    }
    zl_model_release_memory(); /* a real restart would clear what the model remembers */
}
