// A stand-in for libcuda, so that the real bindings can be called where there is no GPU.

#include <stdlib.h>
#include <string.h>

enum { OK = 0, INVALID_VALUE = 1, NO_MEMORY = 2, BAD_IMAGE = 200, NO_CONTEXT = 201, FAILED = 719 };
static thread_local int contexts;
#define NEEDS_CONTEXT if (!contexts) return NO_CONTEXT

extern "C" {

// For the test to set and read.
bool (*loaded)(unsigned num_blocks, void** arguments);
int allocations, launches, is_full;

static int init(unsigned) { return OK; }
static int get_device(int* device, int ordinal) { return *device = ordinal, OK; }
static int get_attribute(int* value, int which, int) { return *value = which == 75 ? 9 : 0, OK; }
static int retain(void** context, int) { return *context = &allocations, OK; }
static int push(void* context) { return context == &allocations ? (++contexts, OK) : NO_CONTEXT; }
static int pop(void**) { return contexts-- ? OK : NO_CONTEXT; }

static int load(void** module, const void* image) {
    NEEDS_CONTEXT;
    *module = (void*)loaded;
    return memcmp(image, "\177ELF", 4) ? BAD_IMAGE : OK;
}

static int get_function(void** function, void* module, const char* name) {
    *function = module;
    return strcmp(name, "advance") ? INVALID_VALUE : OK;
}

static int allocate(void** address, size_t bytes) {
    NEEDS_CONTEXT;
    if (is_full) return NO_MEMORY;
    *address = memset(malloc(bytes), 0xFF, bytes);
    return ++allocations, OK;
}

static int release(void* address) { return free(address), --allocations, OK; }

static int copy(void* to, const void* from, size_t bytes) {
    NEEDS_CONTEXT;
    return memcpy(to, from, bytes), OK;
}

static int launch(decltype(loaded) function, unsigned blocks, unsigned, unsigned, unsigned threads,
                  unsigned, unsigned, unsigned, void*, void** arguments, void**) {
    NEEDS_CONTEXT;
    if (threads != 32) return INVALID_VALUE;
    return ++launches, function(blocks, arguments) ? OK : FAILED;
}

int cuGetProcAddress_v2(const char* name, void** function, int, unsigned long, int*) {
    const struct { const char* name; void* function; } known[] = {
        {"cuInit", (void*)init},
        {"cuDeviceGet", (void*)get_device},
        {"cuDeviceGetAttribute", (void*)get_attribute},
        {"cuDevicePrimaryCtxRetain", (void*)retain},
        {"cuCtxPushCurrent", (void*)push},
        {"cuCtxPopCurrent", (void*)pop},
        {"cuModuleLoadData", (void*)load},
        {"cuModuleGetFunction", (void*)get_function},
        {"cuMemAlloc", (void*)allocate},
        {"cuMemFree", (void*)release},
        {"cuMemcpyHtoD", (void*)copy},
        {"cuMemcpyDtoH", (void*)copy},
        {"cuLaunchKernel", (void*)launch},
    };
    *function = nullptr;
    for (auto each : known)
        if (!strcmp(name, each.name)) *function = each.function;
    return OK;
}
}
