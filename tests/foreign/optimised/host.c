/* Loads the shared library late, as a host of plug-ins would, and runs its checks. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: host LIBRARY\n", stderr);
        return 2;
    }
    void *library = dlopen(argv[1], RTLD_NOW);
    void (*check)(void) = library ? dlsym(library, "check_goroutines") : NULL;
    if (!check) {
        fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    check();
    return dlclose(library);
}
