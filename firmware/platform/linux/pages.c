#include "firmware/platform/linux/pages.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "firmware/platform/linux/memory.h"

#define FILE_NAME "zynqlmd-memory"
#define HUGETLBFS_MAGIC 0x958458F6
#define SMALLEST_PAGE (32 << 20)      /* ZL_MOST_SPANS of them hold any model */
#define WORDS_BEFORE_ORDERS 4         /* in a line of /proc/buddyinfo: Node 0, zone DMA */
#define FRAME_MASK ((1ULL << 55) - 1) /* of an entry of /proc/self/pagemap */

typedef struct {
    uint64_t address;
    off_t offset; /* in the file */
} Page;

static int directory = -1, file = -1;
static uint64_t page_bytes;
static Page pages[ZL_MOST_SPANS];
static size_t page_count;

void zl_release_pages(void) {
    if (file >= 0) {
        unlinkat(directory, FILE_NAME, 0);
    }
}

/* 0 if Linux doesn't tell. */
static uint64_t physical_address(int pagemap, off_t offset) {
    const uint64_t small = (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t entry = 0;
    void *view = mmap(NULL, page_bytes, PROT_READ, MAP_SHARED | MAP_POPULATE, file, offset);
    if (view == MAP_FAILED) {
        return 0;
    }
    const off_t at = (off_t)((uintptr_t)view / small * sizeof entry);
    const bool told = pread(pagemap, &entry, sizeof entry, at) == sizeof entry;
    munmap(view, page_bytes);
    return told ? (entry & FRAME_MASK) * small : 0;
}

static int lower_first(const void *a, const void *b) {
    const uint64_t first = ((const Page *)a)->address;
    const uint64_t second = ((const Page *)b)->address;
    return (first > second) - (first < second);
}

/* Takes every page that the folder gives, in the order of their addresses. */
static bool take_pages(void) {
    const int pagemap = open("/proc/self/pagemap", O_RDONLY);
    bool told = true;
    for (size_t i = 0; told && i < ZL_MOST_SPANS; i++) {
        const off_t offset = (off_t)(i * page_bytes);
        if (fallocate(file, 0, offset, (off_t)page_bytes) != 0) {
            break;
        }
        const uint64_t address = physical_address(pagemap, offset);
        told = address != 0;
        if (address > ZL_PLAN_ADDRESS) { /* the core takes nothing lower for its own */
            pages[page_count++] = (Page){address, offset};
        }
    }
    close(pagemap);
    qsort(pages, page_count, sizeof *pages, lower_first);
    return told;
}

/* Maps the pages side by side, so that neighbours in DDR are neighbours for us too. */
static size_t join_pages(uint8_t *view, ZlSpan *spans) {
    size_t count = 0;
    for (size_t i = 0; i < page_count; i++, view += page_bytes) {
        if (mmap(view, page_bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_POPULATE,
                 file, pages[i].offset) == MAP_FAILED) {
            break;
        }
        if (i == 0 || pages[i].address != pages[i - 1].address + page_bytes) {
            spans[count++] = (ZlSpan){.address = pages[i].address, .view = view};
        }
        spans[count - 1].bytes += page_bytes;
    }
    return count;
}

static unsigned long long pages_for(uint64_t bytes) {
    return (bytes + page_bytes - 1) / page_bytes;
}

static const char *too_few(const ZlBundle *bundle, const ZlSpan *spans, size_t count) {
    static char why[256];
    const ZlPlan *plan = &bundle->plan;
    if (plan->weights_rest.bytes != 0) {
        (void)snprintf(why, sizeof why,
                       "the weights need %llu adjoining huge pages of %llu MiB, and %llu more that "
                       "adjoin above them. Reserve all that Linux can spare at boot, or run this "
                       "model without Linux (`zynqlm load --sd`)",
                       pages_for(plan->weights.bytes), (unsigned long long)(page_bytes >> 20),
                       pages_for(zl_bundle_bytes(bundle) - plan->weights.bytes));
        return why;
    }
    uint64_t longest = 0;
    for (size_t i = 0; i < count; i++) {
        longest = spans[i].bytes > longest ? spans[i].bytes : longest;
    }
    (void)snprintf(why, sizeof why,
                   "the model needs %llu adjoining huge pages of %llu MiB, and only %llu adjoin. "
                   "Reserve more with `sudo PAGES=%llu ./fabric.sh up`, best just after booting",
                   pages_for(zl_bundle_bytes(bundle)), (unsigned long long)(page_bytes >> 20),
                   (unsigned long long)(longest / page_bytes),
                   (unsigned long long)((zl_bundle_bytes(bundle) + (page_count + 1) * page_bytes) /
                                        SMALLEST_PAGE));
    return why;
}

static const char *load(ZlBundle *bundle) {
    static ZlSpan spans[ZL_MOST_SPANS];
    if (!take_pages()) {
        return "Linux tells only root where its pages are. Start zynqlmd with sudo";
    }
    const uint64_t room = (page_count + 1) * page_bytes;
    uint8_t *view = mmap(NULL, room, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (view == MAP_FAILED) {
        return "the huge pages can't be mapped. Lift `ulimit -v`";
    }
    const size_t count = join_pages(view + (-(uintptr_t)view & (page_bytes - 1)), spans);
    if (!zl_load_bundle(bundle, spans, count)) {
        munmap(view, room);
        return too_few(bundle, spans, count);
    }
    return NULL;
}

/* To make room for a driver's buffer, Linux moves any huge page that is no larger than the largest
 * block of its page allocator. /proc/buddyinfo has a column for each size of block. */
static bool stays_in_place(void) {
    char line[1024] = "";
    FILE *blocks = fopen("/proc/buddyinfo", "r");
    if (blocks == NULL) {
        return false;
    }
    int orders = -WORDS_BEFORE_ORDERS;
    for (char *word = fgets(line, sizeof line, blocks) ? strtok(line, " \n") : NULL; word != NULL;
         word = strtok(NULL, " \n")) {
        orders++;
    }
    (void)fclose(blocks);
    return orders > 0 && orders < 32 && page_bytes >= (uint64_t)sysconf(_SC_PAGESIZE) << orders;
}

const char *zl_load_into_pages(ZlBundle *bundle, const char *folder) {
    struct statfs facts;
    directory = open(folder, O_RDONLY | O_DIRECTORY);
    if (directory < 0 || fstatfs(directory, &facts) != 0 || facts.f_type != HUGETLBFS_MAGIC ||
        facts.f_bsize < SMALLEST_PAGE) {
        return "no huge pages of 32 MiB or more are mounted for it. Run `sudo ./fabric.sh up`";
    }
    page_bytes = (uint64_t)facts.f_bsize;
    if (!stays_in_place()) {
        return "this Linux may move huge pages of that size while the accelerator uses them. Boot "
               "AMD's kernel for the board, or give --pages a hugetlbfs with pages of 1 GiB";
    }
    file = openat(directory, FILE_NAME, O_RDWR | O_CREAT | O_TRUNC | O_NOFOLLOW, 0600);
    if (file < 0) {
        return "the huge pages' folder can't be written to. Start zynqlmd with sudo";
    }
    const char *why = load(bundle);
    if (why != NULL) {
        zl_release_pages();
        close(file);
        file = -1;
    }
    return why;
}
