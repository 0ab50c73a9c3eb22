/* For assembly files: LANDING_PAD, and the notes without which the linker would drop the program's protections. */
#if defined(__CET__)
#include <cet.h>
#define LANDING_PAD _CET_ENDBR
#elif defined(__ARM_FEATURE_BTI_DEFAULT)
#define LANDING_PAD bti c
  .section .note.gnu.property, "a"
  .p2align 3
  .long 4, 16, 5 /* the sizes of the name and the contents; NT_GNU_PROPERTY_TYPE_0 */
  .asciz "GNU"
  .long 0xc0000000, 4, 1, 0 /* GNU_PROPERTY_AARCH64_FEATURE_1_AND, its size, BTI, padding */
#else
#define LANDING_PAD
#endif

  .section .note.GNU-stack, "", %progbits
