#include "assembly.h"

#include "backend/image.h"
#include "jobs.h"

static void include_file(FILE *file, const char *path) {
  fputs(".incbin \"", file);
  for (; *path; path++) // in octal, no byte of the name can be taken for syntax
    fprintf(file, "\\%03o", (unsigned char)*path);
  fputs("\"\n", file);
}

static void begin_symbol(FILE *file, const char *name) {
  fprintf(file, ".balign 16\n.globl %1$s\n.type %1$s,@object\n%1$s:\n", name);
}

static void end_symbol(FILE *file, const char *name) {
  fprintf(file, ".size %1$s, . - %1$s\n", name);
}

static void finish(FILE *file, const char *path) {
  fputs(".section .note.GNU-stack,\"\",@progbits\n", file);
  close_output(file, path);
}

const char *write_object_assembly(const char *const bitcode[BACKENDS]) {
  const char *path = temporary("object.s");
  FILE *file = open_output(path);
  for (enum backend backend = NVPTX; backend < BACKENDS; backend++) {
    fprintf(file, ".section .warpasync.%s,\"\",@progbits\n.balign 8\n", backend_name(backend));
    include_file(file, bitcode[backend]);
  }
  finish(file, path);
  return path;
}

// Defines each of the runtime's functions as a jump through the table .Lcalls. Returns their
// number.
static size_t write_cpu_calls(FILE *file) {
#define NAME(name) #name,
  static const char *const names[] = {WA__CPU_CALLS(NAME)};
  size_t count = sizeof names / sizeof *names;
  fputs(".text\n", file);
  for (size_t i = 0; i < count; i++)
    fprintf(file, ".globl %1$s\n.type %1$s,@function\n%1$s: jmp *.Lcalls+%2$zu(%%rip)\n", names[i],
            8 * i);
  fprintf(file, ".bss\n.balign 8\n.Lcalls: .zero %zu\n", 8 * count);
  return count;
}

const char *write_image_assembly(const char *module, const char *ptx, const char *cubin,
                                 bool is_apart) {
  const char *path = temporary("image.s");
  FILE *file = open_output(path);
  fputs(".section .rodata\n", file);
  begin_symbol(file, "wa__ptx");
  include_file(file, ptx);
  fputs(".byte 0\n", file);
  end_symbol(file, "wa__ptx");
  begin_symbol(file, "wa__cubin");
  if (cubin)
    include_file(file, cubin);
  fputs(".Lcubin_end:\n", file);
  end_symbol(file, "wa__cubin");
  begin_symbol(file, "wa__cubin_bytes");
  fputs(".quad .Lcubin_end - wa__cubin\n", file);
  end_symbol(file, "wa__cubin_bytes");
  size_t calls = is_apart ? write_cpu_calls(file) : 0;
  // struct wa_module, of runtime-host/backend/image.h.
  fputs(".section .data.rel.ro,\"aw\",@progbits\n", file);
  begin_symbol(file, module);
  fprintf(file, ".quad wa__ptx, %s, wa__cpu_kernels, wa__cpu_shared_bytes, %s, %zu\n",
          cubin ? "wa__cubin" : "0", calls ? ".Lcalls" : "0", calls);
  end_symbol(file, module);
  finish(file, path);
  return path;
}
