// The versions of the formats that users store. docs/compatibility.md has the rules.
#include "files.h"

#include <string.h>

int wa__check_version(const wa_safetensors *file, const char *path, const char *key,
                      const char *what) {
  const char *version = wa_safetensors_metadata(file, key);
  if (!version || strcmp(version, "1") == 0)
    return version != nullptr;
  if (*version < '1' || *version > '9' || version[strspn(version, "0123456789")])
    return WA__REFUSE(-EINVAL,
                      "%s: %s is '%.20s', which is no format version; is the file damaged?", path,
                      key, version);
  return WA__REFUSE(-ENOTSUP,
                    "%s holds %s of format version %.20s; this release reads 1, so it needs a "
                    "later release of warpasync",
                    path, what, version);
}
