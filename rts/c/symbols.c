/* Symbol look-up for error messages: the loaded file that contains an address, and the symbol's name. */

typedef struct {
  Word address;
  /* The file whose loaded segment holds the address, where that file was loaded, and whether the segment is code. */
  const char *file;
  Word bias;
  bool executable;
} AddressInfo;

static int searchSegments(struct dl_phdr_info *object, size_t size, void *data) {
  (void)size;
  AddressInfo *location = data;
  for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
    if (segment->p_type != PT_LOAD || location->address - object->dlpi_addr - segment->p_vaddr >= segment->p_memsz)
      continue;
    location->file = object->dlpi_name[0] == '\0' ? "/proc/self/exe" : object->dlpi_name;
    location->bias = object->dlpi_addr;
    location->executable = segment->p_flags & PF_X;
    return 1;
  }
  return 0;
}

/* `file` is null if the address is in no loaded file. */
static AddressInfo locateAddress(Word address) {
  AddressInfo location = {.address = address};
  dl_iterate_phdr(searchSegments, &location);
  return location;
}

/* The name of the last symbol at or before `offset` in an ELF file, or null. */
static const char *searchSymbols(const char *file, Word offset, Word *distance) {
  const ElfW(Ehdr) *header = (const void *)file;
  const ElfW(Shdr) *sections = (const void *)(file + header->e_shoff);
  const char *best = NULL;
  for (const ElfW(Shdr) *section = sections; section < sections + header->e_shnum; section++) {
    if (section->sh_type != SHT_SYMTAB) continue;
    const ElfW(Sym) *symbols = (const void *)(file + section->sh_offset);
    for (size_t i = 0; i < section->sh_size / sizeof *symbols; i++) {
      const char *name = file + sections[section->sh_link].sh_offset + symbols[i].st_name;
      // Arm and RISC-V have mapping symbols, whose names start with a dollar sign.
      if (name[0] == '\0' || name[0] == '$' || symbols[i].st_value > offset) continue;
      if (best != NULL && offset - symbols[i].st_value >= *distance) continue;
      best = name;
      *distance = offset - symbols[i].st_value;
    }
  }
  return best;
}

/* The symbol at an address, or else the address. The result stays valid during two more calls. */
static const char *describeCode(Word address) {
  static char texts[3][256];
  static size_t callCount;
  char *text = texts[callCount++ % 3];
  snprintf(text, sizeof *texts, "%p", (void *)address);
  AddressInfo location = locateAddress(address);
  FILE *stream = location.file == NULL ? NULL : fopen(location.file, "re");
  if (stream == NULL) return text;
  int file = fileno(stream);
  struct stat status;
  char *contents =
      fstat(file, &status) == 0 ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
  fclose(stream);
  if (contents == MAP_FAILED) return text;
  Word distance = 0;
  const char *name = searchSymbols(contents, address - location.bias, &distance);
  if (name != NULL) snprintf(text, sizeof *texts, distance == 0 ? "%s" : "%s+%zu", name, (size_t)distance);
  munmap(contents, (size_t)status.st_size);
  return text;
}
