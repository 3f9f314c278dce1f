// Opens the files that users give, and tells what is wrong with those that are not what they seem.
#include "files.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

int wa__file_error(const char *verb, const char *path) {
  int error = errno;
  return wa_fail(-error, "cannot %s %s: %s", verb, path, strerror(error));
}

static int make_path(char path[PATH_MAX], const char *start, size_t start_bytes, const char *name) {
  const char *slash = start_bytes && start[start_bytes - 1] != '/' ? "/" : "";
  if (start_bytes >= PATH_MAX ||
      snprintf(path, PATH_MAX, "%.*s%s%s", (int)start_bytes, start, slash, name) >= PATH_MAX)
    return WA__REFUSE(-ENAMETOOLONG, "the path of '%.100s' in '%.100s' is too long", name, start);
  return 0;
}

int wa__join_path(char path[PATH_MAX], const char *folder, const char *name) {
  return make_path(path, folder, strlen(folder), name);
}

int wa__sibling_path(char path[PATH_MAX], const char *other, const char *name) {
  const char *slash = strrchr(other, '/');
  return make_path(path, other, slash ? (size_t)(slash - other) + 1 : 0, name);
}

bool wa__is_folder(const char *path) {
  struct stat status;
  return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool wa__exists(const char *path) {
  struct stat status;
  return lstat(path, &status) == 0;
}

static bool starts_with(struct wa__bytes file, const char *start) {
  return file.size >= strlen(start) && strncasecmp(file.data, start, strlen(start)) == 0;
}

static int map_descriptor(const char *path, int fd, struct wa__bytes *file) {
  struct stat status;
  if (fstat(fd, &status) < 0)
    return wa__file_error("read", path);
  if (!S_ISREG(status.st_mode))
    return WA__REFUSE(-EINVAL, "%s is not a regular file", path);
  if (status.st_size == 0)
    return WA__REFUSE(-EINVAL, "%s is empty; is the download complete?", path);
  void *data = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
  if (data == MAP_FAILED)
    return wa__file_error("map", path);
  *file = (struct wa__bytes){data, status.st_size};
  return 0;
}

int wa__map_file(const char *path, struct wa__bytes *file) {
  *file = (struct wa__bytes){};
  int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); // A named pipe must not hold us up.
  if (fd < 0)
    return wa__file_error("open", path);
  struct wa__bytes mapped = {};
  int result = map_descriptor(path, fd, &mapped);
  close(fd);
  if (starts_with(mapped, "version https://git-lfs"))
    result = WA__REFUSE(-EINVAL, "%s is a Git LFS pointer, not the file; run `git lfs pull`", path);
  else if (starts_with(mapped, "<!doctype html") || starts_with(mapped, "<html>") ||
           starts_with(mapped, "<html "))
    result = WA__REFUSE(-EINVAL, "%s is a web page, not the file; download it again", path);
  if (result < 0)
    wa__unmap_file(mapped);
  else
    *file = mapped;
  return result;
}

void wa__unmap_file(struct wa__bytes file) {
  if (file.data)
    munmap((void *)file.data, file.size);
}

int wa__map_text(const char *path, struct wa__bytes *file, struct wa__bytes *text) {
  int result = wa__map_file(path, file);
  if (result < 0)
    return result;
  if (file->size > WA__MAX_TEXT_BYTES)
    result = WA__REFUSE(-EFBIG, "%s has %zu bytes, and the limit is %d", path, file->size,
                        WA__MAX_TEXT_BYTES);
  else if (starts_with(*file, "\xff\xfe") || starts_with(*file, "\xfe\xff") ||
           (file->size > 1 && !(file->data[0] && file->data[1])))
    result = WA__REFUSE(-EINVAL, "%s is UTF-16, or is not text; save it as UTF-8", path);
  if (result < 0) {
    wa__unmap_file(*file);
    *file = (struct wa__bytes){};
    return result;
  }
  size_t mark = starts_with(*file, "\xef\xbb\xbf") ? 3 : 0;
  *text = (struct wa__bytes){file->data + mark, file->size - mark};
  return 0;
}
