#include "symbol/lookup/kernel_files.h"

#include <fcntl.h>
#include <sys/utsname.h>

#include "base/cursor.h"
#include "base/file.h"

bool kernel_files_build_id(const char *module, char hex[ELF_IDENTITY_SIZE])
{
    AUTO_FREE char *path = strcmp(module, "kernel") == 0
                               ? memory_copy_string("/sys/kernel/notes")
                               : memory_format("/sys/module/%s/notes/.note.gnu.build-id", module);
    AUTO_BUFFER struct buffer debug_info = {0};

    file_read_at(AT_FDCWD, path, 64 * KIB, &debug_info);
    for (struct cursor in = cursor_over(debug_info.at, debug_info.count); in.left;) {
        Elf64_Nhdr note = cursor_read(&in, Elf64_Nhdr);
        struct cursor name = cursor_split(&in, (note.n_namesz + UINT64_C(3)) / 4 * 4);
        const uint8_t *value = cursor_take(&in, (note.n_descsz + UINT64_C(3)) / 4 * 4);

        if (value && note.n_type == NT_GNU_BUILD_ID && note.n_descsz >= 2 &&
            note.n_descsz <= ELF_MAX_BUILD_ID_BYTES &&
            strcmp(cursor_string(&name), ELF_NOTE_GNU) == 0) {
            elf_format_build_id(value, note.n_descsz, hex);
            return true;
        }
    }
    return false;
}

/* The kernel has an underscore where the file's name may have a dash. */
static bool is_file_of(const char *file, const char *module)
{
    for (; *module && (*file == *module || (*file == '-' && *module == '_')); module++)
        file++;
    return !*module && strncmp(file, ".ko", strlen(".ko")) == 0;
}

/* Lines read "kernel/fs/xfs/xfs.ko.xz: what it needs". */
static void list_module(const char *release, const char *module, path_list *paths)
{
    AUTO_FREE char *index = memory_format("/lib/modules/%s/modules.dep", release);
    AUTO_FREE char *text = file_read_text(index, 16 * MIB);

    array_push(paths, memory_format("/%s.ko", module));
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        const char *path = strsep(&line, ":"), *name = file_name_of(path);
        int length = (int)((size_t)(name - path) + strlen(module));

        if (!is_file_of(name, module))
            continue;
        array_push(paths, memory_format("/lib/modules/%s/%.*s.ko", release, length, path));
        array_push(paths, memory_format("/lib/modules/%s/%.*s.ko.debug", release, length, path));
    }
}

void kernel_files_list(const char *module, path_list *paths)
{
    struct utsname system = {0};

    uname(&system);
    if (strcmp(module, "kernel") != 0) {
        list_module(system.release, module, paths);
        return;
    }
    array_push(paths, memory_format("/boot/vmlinux-%s", system.release));
    array_push(paths, memory_format("/lib/modules/%s/vmlinux", system.release));
    array_push(paths, memory_format("/lib/modules/%s/build/vmlinux", system.release));
    array_push(paths, memory_copy_string("/vmlinux"));
}
