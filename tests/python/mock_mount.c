// For LD_PRELOAD: makes local folders behave as other mounts do, as these variables say.
//   MOCK_CALL    "link" or "rename": the call that publishes a file. The other one is unsupported.
//   MOCK_NAME    Text in the names for which that call reports MOCK_ERRNO.
//   MOCK_ACTS    If set, the call takes effect all the same.
//   MOCK_HIDES   If set, such a name cannot be opened, as under a stale cache of folder entries.
//   MOCK_NLINK   If set, every file has one link, as on many FUSE mounts.
//   MOCK_ROOT    A folder that stands in for /proc/self and /sys/fs/cgroup.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static int Fail(int code) {
  errno = code;
  return -1;
}

static int PublishesBy(const char* call) {
  return getenv("MOCK_CALL") == NULL || strcmp(getenv("MOCK_CALL"), call) == 0;
}

static int IsFaulty(const char* path) {
  return getenv("MOCK_NAME") != NULL && strstr(path, getenv("MOCK_NAME")) != NULL;
}

static int Publish(long call, const char* from, const char* to, unsigned flags) {
  if (!IsFaulty(to)) return (int)syscall(call, AT_FDCWD, from, AT_FDCWD, to, flags);
  if (getenv("MOCK_ACTS") != NULL) syscall(call, AT_FDCWD, from, AT_FDCWD, to, flags);
  return Fail(atoi(getenv("MOCK_ERRNO")));
}

int renameat2(int from_folder, const char* from, int to_folder, const char* to, unsigned flags) {
  return PublishesBy("rename") ? Publish(SYS_renameat2, from, to, flags) : Fail(EINVAL);
}

int link(const char* from, const char* to) {
  return PublishesBy("link") ? Publish(SYS_linkat, from, to, 0) : Fail(EPERM);
}

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int mode = va_arg(rest, int);
  va_end(rest);
  if (getenv("MOCK_HIDES") != NULL && IsFaulty(path)) return Fail(ENOENT);
  return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

// What `stat` calls in a program that was built for glibc before 2.33.
int __xstat(int version, const char* path, struct stat* status) {
  const int result = (int)syscall(SYS_newfstatat, AT_FDCWD, path, status, 0);
  if (result == 0 && getenv("MOCK_NLINK") != NULL) status->st_nlink = 1;
  return result;
}

FILE* fopen(const char* path, const char* mode) {
  char moved[4096];
  if (getenv("MOCK_ROOT") != NULL &&
      (strstr(path, "/proc/self/") == path || strstr(path, "/sys/fs/cgroup/") == path)) {
    snprintf(moved, sizeof(moved), "%s%s", getenv("MOCK_ROOT"), path);
    path = moved;
  }
  FILE* (*real)(const char*, const char*) = dlsym(RTLD_NEXT, "fopen");
  return real(path, mode);
}

FILE* fopen64(const char* path, const char* mode) { return fopen(path, mode); }
