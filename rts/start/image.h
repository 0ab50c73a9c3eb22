/* The description of static data that an executable or a shared library registers with the runtime. */
#include <stdbool.h>
#include <stdint.h>

/* A section that holds pairs of words. */
typedef struct {
  const uintptr_t *start, *end;
} PairList;

typedef struct {
  /* An exported symbol and the static closure that it keeps alive. An importing module cannot know that closure. */
  PairList exports;
  /* The address and the word count of each root declaration, and of all other writable data. */
  PairList roots, nonRoots;
  /* Whether C may call any exported procedure at any time. */
  bool isOpen;
} Image;

void cmmc_register_image(const Image *image);
