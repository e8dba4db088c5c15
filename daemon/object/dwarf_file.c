#include "object/dwarf_file.h"

#include "object/elf.h"

static bool uses_zstd(Elf *elf)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (elf_is_zstd(section))
            return true;
    }
    return false;
}

/* Leaves libdw the plain sections to find. */
static struct error *unpack_zstd(struct dwarf_file *file)
{
    GElf_Shdr header;
    size_t size_bytes = 0;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        if (!elf_is_zstd(section) || !gelf_getshdr(section, &header))
            continue;

        void *plain = elf_unpack_section(file->elf, section, SIZE_MAX, &size_bytes);
        if (!plain)
            return error_create(ERROR_CORRUPT, "a section that is compressed with zstd is damaged");
        array_push(&file->unpacked, plain);

        Elf_Data *data = elf_getdata(section, NULL);
        data->d_buf = plain;
        data->d_size = size_bytes;
        data->d_type = ELF_T_BYTE;
        header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
        gelf_update_shdr(section, &header);
    }
    return NULL;
}

struct error *dwarf_file_open(struct dwarf_file *file, int fd)
{
    AUTO_ELF Elf *headers = elf_open(fd);
    bool zstd = uses_zstd(headers);

    /* Only what libelf has read into its own memory can be changed. */
    *file = (struct dwarf_file){.elf = elf_begin(fd, zstd ? ELF_C_READ : ELF_C_READ_MMAP, NULL)};
    if (zstd)
        TRY(unpack_zstd(file));
    file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    return file->dwarf
               ? NULL
               : error_create(ERROR_CORRUPT, "the debug info cannot be read: %s", dwarf_errmsg(-1));
}

void dwarf_file_close(struct dwarf_file *file)
{
    dwarf_end(file->dwarf);
    elf_end(file->elf);
    array_each (plain, &file->unpacked)
        free(*plain);
    array_deinit(&file->unpacked);
}
