// Sorts the command line. An option that is not known here goes to Clang, which judges it.
#include "options.h"

#include "toolchain.h"

#include <fnmatch.h>
#include <string.h>

struct parser {
  struct options options;
  struct list arguments;
  size_t next;
  bool all_are_c; ///< After -x c.
  bool links_gpt2;
};

// Whether `text` matches one of the shell patterns.
#define MATCHES(text, ...) matches(text, (const char *[]){__VA_ARGS__, nullptr})
static bool matches(const char *text, const char *const *patterns) {
  for (; *patterns; patterns++)
    if (fnmatch(*patterns, text, 0) == 0)
      return true;
  return false;
}

// The value of `option` if `argument` is that option, whether joined to it or following it.
static const char *value_of(struct parser *parser, const char *argument, const char *option) {
  if (!starts_with(argument, option))
    return nullptr;
  if (!equal(argument, option))
    return argument + strlen(option);
  if (parser->next == parser->arguments.count)
    fail("'%s' needs a value", option);
  return parser->arguments.items[parser->next++];
}

static void add_input(struct options *options, struct input input) {
  options->inputs[options->input_count++] = input;
}

static void add_file(struct parser *parser, const char *path) {
  bool source = parser->all_are_c || equal(path, "-") || MATCHES(path, "*.[chi]");
  if (!source && MATCHES(path, "*.cc", "*.cpp", "*.cxx", "*.C", "*.cu", "*.[sS]", "*.ptx"))
    fail("'%s' is not C, the only language that wacc compiles", path);
  if (!source && MATCHES(base_name(path), "*.so", "*.so.[0-9]*"))
    fail("'%s' is a shared library; device code links only objects and archives from wacc", path);
  add_input(&parser->options, (struct input){source ? INPUT_SOURCE : INPUT_OBJECT, path});
}

static void raise_stage(struct options *options, enum stage stage) {
  if (stage > options->stage)
    options->stage = stage;
}

static bool parse_stage(struct options *options, const char *argument) {
  static const struct {
    const char *name;
    enum stage stage;
  } stages[] = {
      {"-c", STAGE_OBJECT},
      {"-S", STAGE_PTX},
      {"-fsyntax-only", STAGE_SYNTAX},
      {"-E", STAGE_PREPROCESS},
      {"--cflags", STAGE_CFLAGS},
      {"--host-cflags", STAGE_HOST_CFLAGS},
      {"--host-libs", STAGE_HOST_LIBS},
      {"-dumpversion", STAGE_DUMP_VERSION},
      {"--version", STAGE_VERSION},
      {"--help", STAGE_HELP},
  };
  for (size_t i = 0; i < sizeof stages / sizeof *stages; i++)
    if (equal(argument, stages[i].name)) {
      raise_stage(options, stages[i].stage);
      return true;
    }
  return false;
}

static bool parse_switch(struct options *options, const char *argument) {
  if (equal(argument, "-v"))
    options->verbose = true;
  else if (equal(argument, "-###"))
    options->dry_run = true;
  else if (MATCHES(argument, "-save-temps", "--save-temps"))
    options->save_temps = true;
  else if (MATCHES(argument, "-fcubin", "-fno-cubin"))
    options->cubin = equal(argument, "-fcubin");
  else if (equal(argument, "-fsanitize=address"))
    options->sanitize_address = true;
  else if (MATCHES(argument, "-fno-sanitize=address", "-fno-sanitize=all"))
    options->sanitize_address = false;
  else if (equal(argument, "-Rpass=warpasync"))
    options->remarks = true;
  else
    return false;
  return true;
}

static bool parse_dependencies(struct parser *parser, const char *argument) {
  struct options *options = &parser->options;
  const char *file = value_of(parser, argument, "-MF");
  if (file) {
    options->dependency_file = file;
  } else if (MATCHES(argument, "-M[TQ]*")) {
    const char *option = argument[2] == 'T' ? "-MT" : "-MQ";
    const char *target = value_of(parser, argument, option);
    LIST_ADD(&options->dependency_flags, option, target);
    options->names_dependency_target = true;
  } else if (MATCHES(argument, "-M", "-MM", "-MD", "-MMD", "-MP", "-MG")) {
    list_add(&options->dependency_flags, argument);
    options->wants_dependencies |= !MATCHES(argument, "-M[PG]");
    if (MATCHES(argument, "-M", "-MM"))
      raise_stage(options, STAGE_DEPENDENCIES);
  } else {
    return false;
  }
  return true;
}

static void add_host_input(struct options *options, const char *name) {
  if (MATCHES(name, "*.cc", "*.cpp", "*.cxx", "*.C", "*.cu"))
    fail("--host %s: wacc compiles only C; link the output of --host-object with that file's "
         "own compiler",
         name);
  list_add(&options->host_inputs, name);
}

static void add_library(struct parser *parser, const char *name) {
  struct options *options = &parser->options;
  add_input(options, (struct input){INPUT_LIBRARY, name});
  if (!equal(name, "warpasync-gpt2"))
    return;
  parser->links_gpt2 = true;
  // It comes with wacc, and has a half on the host, which only a constructor starts.
  list_add(&options->library_directories, installed("lib"));
  LIST_ADD(&options->host_inputs, "-Wl,--undefined=wa__gpt2_offer",
           installed("lib/libwarpasync-gpt2-host.a"), "-l:libjansson.a", "-l:libpcre2-8.a");
}

static const char *parse_module(const char *name) {
  // The runtime has no name that starts with wa__nn_: those are the nn library's modules.
  bool reserved = MATCHES(name, "wa__*") && !MATCHES(name, "wa__nn_*");
  if (!MATCHES(name, "[A-Za-z_]*") || MATCHES(name, "*[!A-Za-z0-9_]*") || reserved)
    fail("--module=%s: want a C identifier that does not start with wa__", name);
  return name;
}

static void set_product(struct options *options, enum product product) {
  if (options->product != PRODUCT_EXECUTABLE && options->product != product)
    fail("choose one of -shared and --host-object");
  options->product = product;
}

static bool parse_linking(struct parser *parser, const char *argument) {
  struct options *options = &parser->options;
  const char *value;
  if (MATCHES(argument, "-shared", "--host-object"))
    set_product(options, equal(argument, "-shared") ? PRODUCT_LIBRARY : PRODUCT_OBJECT);
  else if (starts_with(argument, "--module="))
    options->module = parse_module(argument + strlen("--module="));
  else if ((value = value_of(parser, argument, "-L")))
    list_add(&options->library_directories, value);
  else if ((value = value_of(parser, argument, "-l")))
    add_library(parser, value);
  else if (MATCHES(argument, "--host[!=]*"))
    fail("there is no option '%s'", argument);
  else if ((value = value_of(parser, argument, "--host")))
    add_host_input(options, value + (argument[strlen("--host")] == '='));
  else if ((value = value_of(parser, argument, "-Xlinker")))
    LIST_ADD(&options->host_link_flags, "-Xlinker", value);
  else if (MATCHES(argument, "-Wl,*", "-s", "-rdynamic", "-pie", "-no-pie"))
    list_add(&options->host_link_flags, argument);
  else
    return false;
  return true;
}

static const char *parse_architecture(const char *name) {
  if (equal(name, "native")) {
    int capability = local_capability();
    if (!capability)
      fail("-march=native: this machine has no NVIDIA GPU; name one, as in -march=sm_90");
    name = format("sm_%d", capability);
  }
  if (!MATCHES(name, "sm_[7-9][0-9]", "sm_90a", "sm_1[0-9][0-9]", "sm_1[0-9][0-9][af]"))
    fail("-march=%s: want a GPU architecture, sm_70 or later", name);
  return name;
}

static int parse_level(const char *level) {
  if (MATCHES(level, "[0-3]"))
    return level[0] - '0';
  if (MATCHES(level, "", "g"))
    return 1;
  return MATCHES(level, "[sz]") ? 2 : 3;
}

static void refuse_if_impossible(const char *argument) {
  if (equal(argument, "-r"))
    fail("'%s' is not supported: a device program is linked whole; use a static archive", argument);
  if (MATCHES(argument, "-static", "-static-pie"))
    fail("'%s' is not supported: a program loads the CUDA driver as it starts", argument);
  if (MATCHES(argument, "-fsanitize=*"))
    fail("'%s' is not supported: the only sanitizer is -fsanitize=address", argument);
  if (MATCHES(argument, "-m*", "--target=*", "-target", "-emit-llvm", "-pg", "--coverage",
              "-fprofile-*", "-fopenmp*", "-fshort-enums", "-fshort-wchar", "-fpack-struct*"))
    fail("'%s' is not supported in device code", argument);
}

static void parse_compile_flag(struct parser *parser, const char *argument) {
  struct options *options = &parser->options;
  // Build systems add these as a matter of course, and they mean nothing to device code.
  if (MATCHES(argument, "-pthread", "-pipe", "-f[pP][iI][cCeE]", "-fno-[pP][iI][cCeE]", "-flto*",
              "-fno-plt", "-ffat-lto-objects", "-fstack-protector*", "-fstack-clash-protection",
              "-fcf-protection*", "-m64", "-mtune=*", "-m*omit-leaf-frame-pointer"))
    return;
  refuse_if_impossible(argument);
  if (starts_with(argument, "-O"))
    options->link_level = parse_level(argument + 2);
  if (starts_with(argument, "-g"))
    options->debug = !equal(argument, "-g0");
  list_add(&options->compile_flags, argument);
  // The group operations expand __COUNTER__ in the user's code, which is not the user's fault.
  if (MATCHES(argument, "-pedantic*", "-Wpedantic", "-Werror=pedantic", "-Weverything"))
    list_add(&options->compile_flags, "-Wno-c2y-extensions");
  if (MATCHES(argument, "-[IDU]", "-include", "-imacros", "-isystem", "-iquote", "-idirafter",
              "-Xclang", "-Xpreprocessor", "--param"))
    list_add(&options->compile_flags, value_of(parser, argument, argument));
}

static void parse_option(struct parser *parser, const char *argument) {
  struct options *options = &parser->options;
  if (parse_stage(options, argument) || parse_switch(options, argument) ||
      parse_dependencies(parser, argument) || parse_linking(parser, argument))
    return;
  const char *value;
  if ((value = value_of(parser, argument, "-o"))) {
    options->output = value;
  } else if ((value = value_of(parser, argument, "-x"))) {
    if (!MATCHES(value, "c", "none"))
      fail("-x %s: C is the only language that wacc compiles", value);
    parser->all_are_c = equal(value, "c");
  } else if (starts_with(argument, "-march=")) {
    options->architecture = parse_architecture(argument + strlen("-march="));
  } else {
    parse_compile_flag(parser, argument);
  }
}

struct options parse_options(int argc, char **argv) {
  struct parser parser = {.options = {.module = "wa_program", .link_level = 2, .cubin = true}};
  for (int i = 1; i < argc; i++)
    expand_argument(&parser.arguments, argv[i]);
  parser.options.inputs = allocate(parser.arguments.count * sizeof(struct input));
  while (parser.next < parser.arguments.count) {
    const char *argument = parser.arguments.items[parser.next++];
    if (argument[0] == '-' && argument[1])
      parse_option(&parser, argument);
    else
      add_file(&parser, argument);
  }
  if (parser.options.product == PRODUCT_OBJECT && parser.links_gpt2)
    fail("--host-object holds device code alone, but -lwarpasync-gpt2 has host code too; have wacc "
         "make the executable, or use CMake's warpasync_add_program()");
  if (parser.options.product == PRODUCT_OBJECT && parser.options.host_inputs.count)
    fail("--host-object holds device code alone; give '%s' to the host's compiler",
         parser.options.host_inputs.items[0]);
  if (parser.options.product == PRODUCT_EXECUTABLE && !equal(parser.options.module, "wa_program"))
    fail("--module needs --host-object or -shared: an executable's own is always wa_program");
  return parser.options;
}
