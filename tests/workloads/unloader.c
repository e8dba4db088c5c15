/* unloader SECONDS LIBRARY MARKER: runs the library's `main` for that long, closes it, makes the
 * file MARKER, and sleeps. */
#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    void *library = argc == 4 ? dlopen(argv[2], RTLD_NOW) : NULL;
    int (*run)(int, char **) = library ? (int (*)(int, char **))dlsym(library, "main") : NULL;

    if (!run || run(argc, argv) || dlclose(library) || creat(argv[3], 0600) < 0)
        return 1;
    return pause();
}
