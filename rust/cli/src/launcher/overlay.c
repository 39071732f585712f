// Preloaded into a compiler, this makes it read rewritten text under the original file's name.
//
// CUDAXFORM_OVERLAY lists "KEY=PATH;" pairs, after a leading ";". A key is a file's DEVICE:INODE,
// so that every spelling of its path leads to the same text. The key "directory" gives a directory
// with more texts, each named by its key.
// CUDAXFORM_HIDDEN is an ending, such as ".gch", of files that are to seem absent.

#define _GNU_SOURCE
// Each of these would make the headers rename the functions that are defined here.
#undef _FILE_OFFSET_BITS
#undef _FORTIFY_SOURCE
#undef _TIME_BITS

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LONGEST = 96 };

static bool ends_with(const char *text, const char *ending) {
  size_t length = strlen(text), tail = strlen(ending);
  return length >= tail && strcmp(text + length - tail, ending) == 0;
}

// Whether the overlay's directory has a text for `file`. If so, `buffer` is its path.
static bool find_in_directory(const char *overlay, const struct stat *file, char buffer[LONGEST]) {
  static const char key[] = ";directory=";
  const char *directory = strstr(overlay, key);
  if (!directory)
    return false;
  directory += strlen(key);
  snprintf(buffer, LONGEST, "%.*s/%ju:%ju", (int)strcspn(directory, ";"), directory,
           (uintmax_t)file->st_dev, (uintmax_t)file->st_ino);
  int saved_errno = errno;
  bool exists = syscall(SYS_faccessat, AT_FDCWD, buffer, F_OK) == 0;
  errno = saved_errno;
  return exists;
}

// The path to use in place of `path`; `path` itself if nothing stands in for it.
static const char *look_up(int folder, const char *path, int flags, char room[LONGEST]) {
  const char *overlay = getenv("CUDAXFORM_OVERLAY"), *hidden = getenv("CUDAXFORM_HIDDEN");
  if (!overlay || !path)
    return path;
  if (hidden && ends_with(path, hidden))
    return WITNESS ".absent";

  struct stat file;
  int saved = errno;
  bool exists = syscall(SYS_newfstatat, folder, path, &file, flags & AT_SYMLINK_NOFOLLOW) == 0;
  errno = saved;
  if (exists)
    snprintf(room, LONGEST, ";%ju:%ju=", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino);
  else if (strcmp(path, WITNESS) == 0)
    strcpy(room, ";witness=");
  else
    return path;

  const char *entry = strstr(overlay, room);
  if (!entry)
    return exists && find_in_directory(overlay, &file, room) ? room : path;
  entry += strlen(room);
  snprintf(room, LONGEST, "%.*s", (int)strcspn(entry, ";"), entry);
  return room;
}

#define NEXT(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))
#define STAND_IN(folder, flags) look_up(folder, path, flags, (char[LONGEST]){0})
#define TO_OPEN(folder) ((flags & O_ACCMODE) == O_RDONLY ? STAND_IN(folder, 0) : path)

// A stand-in is a link under /proc, which must be followed even where the original would not be.
#define TO_OPEN_FLAGS (other == path ? flags : flags & ~O_NOFOLLOW)
#define TO_STAT_FLAGS (other == path ? flags : flags & ~AT_SYMLINK_NOFOLLOW)

#define READ_MODE                                                                                  \
  va_list rest;                                                                                    \
  va_start(rest, flags);                                                                           \
  mode_t mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;  \
  va_end(rest)

// The C library has each function twice: plain, and for 64-bit offsets. `__open_2` is `open` in a
// fortified program, and `__xstat` is `stat` in one that was linked to glibc before 2.33.
#define DEFINE_FUNCTIONS(bits)                                                                     \
  int open##bits(const char *path, int flags, ...) {                                               \
    READ_MODE;                                                                                     \
    const char *other = TO_OPEN(AT_FDCWD);                                                         \
    return NEXT(open##bits)(other, TO_OPEN_FLAGS, mode);                                           \
  }                                                                                                \
  int openat##bits(int folder, const char *path, int flags, ...) {                                 \
    READ_MODE;                                                                                     \
    const char *other = TO_OPEN(folder);                                                           \
    return NEXT(openat##bits)(folder, other, TO_OPEN_FLAGS, mode);                                 \
  }                                                                                                \
  int __open##bits##_2(const char *path, int flags) { return open##bits(path, flags); }            \
  int __openat##bits##_2(int folder, const char *path, int flags) {                                \
    return openat##bits(folder, path, flags);                                                      \
  }                                                                                                \
  FILE *fopen##bits(const char *path, const char *mode) {                                          \
    bool reads = mode[0] == 'r' && !strchr(mode, '+');                                             \
    return NEXT(fopen##bits)(reads ? STAND_IN(AT_FDCWD, 0) : path, mode);                          \
  }                                                                                                \
  int fstatat##bits(int folder, const char *path, struct stat##bits *out, int flags) {             \
    const char *other = STAND_IN(folder, flags);                                                   \
    return (int)syscall(SYS_newfstatat, folder, other, out, TO_STAT_FLAGS);                        \
  }                                                                                                \
  int stat##bits(const char *path, struct stat##bits *out) {                                       \
    return fstatat##bits(AT_FDCWD, path, out, 0);                                                  \
  }                                                                                                \
  int lstat##bits(const char *path, struct stat##bits *out) {                                      \
    return fstatat##bits(AT_FDCWD, path, out, AT_SYMLINK_NOFOLLOW);                                \
  }                                                                                                \
  int __xstat##bits(int version, const char *path, struct stat##bits *out) {                       \
    return stat##bits(path, out);                                                                  \
  }                                                                                                \
  int __lxstat##bits(int version, const char *path, struct stat##bits *out) {                      \
    return lstat##bits(path, out);                                                                 \
  }                                                                                                \
  int __fxstatat##bits(int version, int folder, const char *path, struct stat##bits *out,          \
                       int flags) {                                                                \
    return fstatat##bits(folder, path, out, flags);                                                \
  }

DEFINE_FUNCTIONS()
DEFINE_FUNCTIONS(64)

int statx(int folder, const char *path, int flags, unsigned mask, struct statx *out) {
  const char *other = STAND_IN(folder, flags);
  return (int)syscall(SYS_statx, folder, other, TO_STAT_FLAGS, mask, out);
}
